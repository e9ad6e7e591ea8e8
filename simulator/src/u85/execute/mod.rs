//! Executes a chain, one whole kernel after another.

mod array;
mod elementwise;
mod output;
mod resize;

use avior_rt::npu::u85::CHAIN_BUFFERS;

use super::kernel::{Chain, Function, Kernel, Operand, Source, Target};
use crate::execute::plane::broadcast;
use crate::execute::{Filters, Machine};
use crate::stream::Element;
use crate::violation::Checked;

/// What each chain buffer would hold if a block were the whole OFM.
type Buffers = [Vec<i64>; CHAIN_BUFFERS as usize];

pub(super) fn run(chain: &Chain, filters: Option<&Filters>, machine: &mut Machine) -> Checked {
    let mut buffers = Buffers::default();
    for kernel in &chain.kernels {
        let mut values = results(kernel, filters, machine, &buffers)?;
        let Some(stage) = &kernel.output else {
            machine.accumulators = values;
            continue;
        };
        output::scale_results(kernel, stage, filters, &mut values)?;
        output::finish(stage, &machine.tables, &mut values)?;
        match &stage.target {
            Target::Memory(map) => {
                machine.store(map, &stage.orientation.arrange(values, kernel.grid.shape))?;
            }
            Target::ChainBuffer(buffer) => buffers[*buffer] = values,
        }
    }
    Ok(())
}

/// What enters the output stage, in NHWC order.
fn results(
    kernel: &Kernel,
    filters: Option<&Filters>,
    machine: &mut Machine,
    buffers: &Buffers,
) -> Checked<Vec<i64>> {
    match &kernel.function {
        Function::Elementwise(mode, scalings) => {
            let load = |index: usize| match &kernel.operands[index] {
                Some(operand) => pointwise(kernel, operand, machine, buffers),
                None => Ok(vec![0; kernel.grid.shape.elements() as usize]),
            };
            elementwise::run(kernel, *mode, scalings, load(0)?, load(1)?)
        }
        Function::Resize(mode, sampling) => {
            let ifm = kernel.ifm().expect("a resize reads memory");
            let input = machine.load(ifm, "the IFM")?;
            Ok(resize::run(*mode, sampling, &input, ifm.shape, kernel.grid.shape))
        }
        Function::Convolution(_) | Function::Matmul | Function::Pool(..) => {
            array::run(kernel, filters, machine)
        }
    }
}

/// An operand's value for each output, less its zero point.
fn pointwise(
    kernel: &Kernel,
    operand: &Operand,
    machine: &Machine,
    buffers: &Buffers,
) -> Checked<Vec<i64>> {
    let shape = kernel.grid.shape;
    let read = |bits: i64| wrap(bits, operand.element) - i64::from(operand.zero_point);
    Ok(match &operand.source {
        Source::Memory(map) => {
            let values = broadcast(machine.load(map, "an input")?, map.shape, shape);
            values.into_iter().map(i64::from).collect()
        }
        Source::ChainBuffer(buffer) => buffers[*buffer].iter().copied().map(read).collect(),
        Source::Scalar(value) => vec![read((*value).into()); shape.elements() as usize],
    })
}

/// The low bits of `value`, as a number of type `element`.
fn wrap(value: i64, element: Element) -> i64 {
    let unused = 64 - 8 * element.bytes;
    match element.signed {
        true => value << unused >> unused,
        false => (value.cast_unsigned() << unused >> unused).cast_signed(),
    }
}
