//! Executes one Ethos-U55 kernel.

use avior_rt::npu::u55::PoolMode;

use super::elementwise;
use super::kernel::{Function, Kernel};
use crate::execute::output::{Output, check_accumulators, scale};
use crate::execute::plane::Sweep;
use crate::execute::pool::{self, Fold};
use crate::execute::{Filters, Machine, convolution};
use crate::violation::Checked;

pub(super) fn run(kernel: &Kernel, filters: Option<&Filters>, machine: &mut Machine) -> Checked {
    let Kernel { ifm, ofm, window, .. } = kernel;
    let input = machine.load(ifm, "the IFM")?;
    let output = Output::new(&kernel.output, &machine.tables);
    let sweep = Sweep { window, ifm: ifm.shape, element: ifm.element, ofm: ofm.shape };
    let accumulator_bits = 8 * kernel.accumulator_bytes;
    let mut stored = Vec::new();
    match &kernel.function {
        Function::Convolution(_) => {
            let filters = filters.expect("a convolution has filters");
            let rounding = kernel.output.rounding;
            convolution::sum(&sweep, &input, filters, !kernel.sums_depth(), |sums| {
                check_accumulators(accumulator_bits, sums)?;
                let channels = sums.iter().zip(&filters.scales);
                let scaled =
                    channels.map(|(sum, each)| scale(sum + each.bias, each.scale, rounding));
                output.finish(scaled, &mut stored);
                Ok(())
            })?;
        }
        Function::Pool(mode) => {
            let fold = match mode {
                PoolMode::Max => Fold::Max,
                PoolMode::Average if window.is_padded() => Fold::Mean,
                PoolMode::Average => Fold::Sum,
                PoolMode::ReduceSum => Fold::DepthSum,
            };
            pool::fold(&sweep, &input, fold, |totals| {
                check_accumulators(accumulator_bits, totals)?;
                output.finish(totals.iter().map(|&total| output.scale(total)), &mut stored);
                Ok(())
            })?;
        }
        Function::Elementwise(operation) => {
            let second = kernel.ifm2().map(|map| machine.load(map, "the IFM2")).transpose()?;
            stored = elementwise::run(kernel, operation, input, second, &output)?;
        }
    }
    machine.store(ofm, &stored)
}
