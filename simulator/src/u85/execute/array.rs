//! What the MAC array leaves in the accumulators.

use avior_rt::npu::u85::PoolMode;

use crate::execute::output::check_accumulators;
use crate::execute::plane::{Padded, Sweep};
use crate::execute::pool::{self, Fold};
use crate::execute::{Filters, Machine, convolution};
use crate::u85::kernel::{Function, Kernel, Operand, Start};
use crate::violation::Checked;

/// An arg-max has its index above this many bits of something else.
pub(super) const INDEX_SHIFT: u32 = 16;

pub(super) fn run(
    kernel: &Kernel,
    filters: Option<&Filters>,
    machine: &mut Machine,
) -> Checked<Vec<i64>> {
    let mut sums = from_zero(kernel, filters, machine)?;
    if kernel.accumulators.start == Start::Kept {
        let keeps_maximum = matches!(kernel.function, Function::Pool(PoolMode::Max, _));
        for (sum, &kept) in sums.iter_mut().zip(&machine.accumulators) {
            *sum = if keeps_maximum { kept.max(*sum) } else { kept + *sum };
        }
    }
    check_accumulators(kernel.accumulators.bits, &sums)?;
    Ok(sums)
}

fn from_zero(kernel: &Kernel, filters: Option<&Filters>, machine: &Machine) -> Checked<Vec<i64>> {
    let ifm2 =
        || kernel.operands[1].as_ref().and_then(Operand::map).expect("the kernel has an IFM2");
    let Some(ifm) = kernel.ifm() else { return machine.load_wide(ifm2(), "the IFM2") };
    let input = machine.load(ifm, "the IFM")?;
    let ofm = kernel.grid.shape;
    let sweep = Sweep { window: kernel.window(), ifm: ifm.shape, element: ifm.element, ofm };
    let mut sums = Vec::with_capacity(ofm.elements() as usize);
    let keep = |pixel: &[i64]| {
        sums.extend_from_slice(pixel);
        Ok(())
    };
    match kernel.function {
        Function::Pool(mode, _) => {
            let fold = match mode {
                PoolMode::Max => Fold::Max,
                PoolMode::Min => Fold::Min,
                PoolMode::Average => Fold::Mean,
                PoolMode::Sum | PoolMode::None => Fold::Sum,
                PoolMode::ReduceSum => Fold::DepthSum,
                PoolMode::ArgMaxX | PoolMode::ArgMaxY => return Ok(arg_max(&sweep, &input)),
            };
            pool::fold(&sweep, &input, fold, keep)?;
        }
        Function::Matmul => {
            return Ok(matmul(
                &input,
                &machine.load(ifm2(), "the IFM2")?,
                ifm.shape.depth as usize,
            ));
        }
        _ => {
            let filters = filters.expect("a convolution has filters");
            convolution::sum(&sweep, &input, filters, kernel.slab.is_none(), keep)?;
        }
    }
    Ok(sums)
}

/// Each row of `left` times each row of `right`. Rows have `depth` elements.
fn matmul(left: &[i32], right: &[i32], depth: usize) -> Vec<i64> {
    // Only 32-bit elements could wrap, and the verifier refuses them.
    let dot = |a: &[i32], b: &[i32]| {
        a.iter().zip(b).fold(0_i64, |sum, (&a, &b)| sum.wrapping_add(i64::from(a) * i64::from(b)))
    };
    let row = |a| right.chunks_exact(depth).map(move |b| dot(a, b));
    left.chunks_exact(depth).flat_map(row).collect()
}

/// The position of the first maximum in each window.
fn arg_max(sweep: &Sweep, input: &[i32]) -> Vec<i64> {
    let padded = Padded::new(sweep, input, i32::MIN, |sample| sample);
    let mut results = Vec::with_capacity(sweep.ofm.elements() as usize);
    for pixel in 0..(sweep.ofm.height * sweep.ofm.width) as usize {
        let mut best = vec![(i32::MIN, 0); sweep.ofm.depth as usize];
        let mut tap = 0_i64;
        padded.for_each_tap(pixel, |samples| {
            for (best, &sample) in
                best.iter_mut().zip(samples).filter(|(best, sample)| **sample > best.0)
            {
                *best = (sample, tap);
            }
            tap += 1;
        });
        results.extend(best.iter().map(|&(_, tap)| tap << INDEX_SHIFT));
    }
    results
}
