//! The rules for a chain of several kernels. The decoder has already checked that they connect.

use avior_rt::npu::u85::PoolMode;

use crate::stream::{Operation, Orientation};
use crate::u85::kernel::{Chain, Function};
use crate::violation::{Checked, fault, require};

/// The most feature maps that a chain reads from memory.
const MAX_INPUTS: usize = 3;

pub(crate) fn check(chain: &Chain) -> Checked {
    let [head, rest @ ..] = &chain.kernels[..] else { return Ok(()) };
    if rest.is_empty() {
        return Ok(());
    }
    require!(
        !matches!(head.function, Function::Resize(..) | Function::Pool(PoolMode::None, _)),
        Chain,
        "a {} cannot start a chain",
        head.name()
    );
    let inputs = chain.inputs().count();
    require!(
        inputs <= MAX_INPUTS,
        Chain,
        "the chain reads {inputs} feature maps from memory; the most is {MAX_INPUTS}"
    );
    for (position, kernel) in chain.kernels.iter().enumerate() {
        require!(
            (kernel.accumulators, kernel.block_dependency)
                == (head.accumulators, head.block_dependency),
            Chain,
            "ACC_FORMAT or BLOCKDEP changes between the kernels of a chain"
        );
        require!(
            kernel.output.as_ref().is_some_and(|output| output.orientation == Orientation::PLAIN),
            Chain,
            "a kernel of a chain transposes or reverses its output"
        );
        let Some(buffer) = kernel.hands_on() else { continue };
        require!(
            buffer == position,
            Chain,
            "kernel {position} of the chain writes chain buffer {buffer}"
        );
        let mut reads =
            chain.kernels[position + 1..].iter().flat_map(|later| later.chained_operands());
        require!(
            reads.any(|(read, _)| read == buffer),
            Chain,
            "nothing reads chain buffer {buffer}"
        );
    }
    Ok(())
}

pub(crate) fn check_rewritten(chain: &Chain) -> Checked {
    chain.kernels.iter().try_for_each(|kernel| {
        kernel.stale.map_or(Ok(()), |register| {
            Err(fault!(
                StaleRegister,
                "this {} uses {}, which must be written again for each kernel of a chain and after it",
                kernel.name(),
                register.name()
            ))
        })
    })
}
