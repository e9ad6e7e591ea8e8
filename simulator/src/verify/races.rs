//! Hazards between the blocks of two kernels in a row.
//!
//! They do not depend on what the memory holds, so they are looked for apart from all the others.

use smallvec::SmallVec;

use super::footprint::{AddressSpace, check_regions};
use crate::generation::Generation;
use crate::stream::{Action, Operation, Step};
use crate::violation::{Checked, Violation, fault, require};

/// Up to the first kernel that leaves its regions, which is reported elsewhere.
pub(super) fn between_kernels<G: Generation>(
    npu: G,
    steps: &[Step<G::Kernel>],
    space: AddressSpace,
) -> Vec<Violation> {
    let (mut running, mut violations) = (None, Vec::new());
    for step in steps {
        match &step.action {
            Action::Kernel(kernel) if check_regions(space, &**kernel).is_err() => break,
            Action::Kernel(kernel) => {
                let Some(previous) = running.replace(&**kernel) else { continue };
                let checked = check_block_dependency(npu, space, previous, kernel);
                violations.extend(checked.err().map(|fault| fault.at(step.word)));
            }
            Action::KernelWait(0) => running = None,
            Action::ChainStart(_) | Action::KernelWait(_) | Action::Dma(_) | Action::DmaWait(_) => {
            }
        }
    }
    violations
}

/// With BLOCKDEP n, job i of a kernel may run before the last n - i blocks of the one before it.
fn check_block_dependency<G: Generation>(
    npu: G,
    space: AddressSpace,
    previous: &G::Kernel,
    kernel: &G::Kernel,
) -> Checked {
    let allowed = kernel.block_dependency();
    require!(
        allowed == 0 || previous.tables().next().is_none() || !npu.destroys_tables(kernel),
        BlockDependency,
        "BLOCKDEP is {allowed}, but must be 0: the kernel overwrites the table that the one before it reads"
    );
    let Some(ofm) = previous.output() else { return Ok(()) };
    let result = space.span(ofm.extent());
    let is_near = |span| space.span(span).intersects(&result);
    let near: SmallVec<[_; 2]> =
        kernel.inputs().filter(|input| is_near(input.map.extent())).collect();
    if near.is_empty() && !kernel.streams().any(|(_, span)| is_near(span)) {
        return Ok(());
    }
    for (from_end, block) in previous.grid().blocks().rev().take(allowed).enumerate() {
        let written = space.written(ofm, &previous.orientation().area(&block, ofm.shape));
        require!(
            !kernel.streams().any(|(_, span)| space.span(span).intersects(&written)),
            BlockDependency,
            "BLOCKDEP is {allowed}, but the kernel before this one writes its weights or scales"
        );
        for input in &near {
            let name = input.name;
            let mut jobs = input.jobs(kernel.grid()).take(allowed - from_end);
            if let Some(job) =
                jobs.position(|area| space.elements(input.map, &area).intersects(&written))
            {
                return Err(fault!(
                    BlockDependency,
                    "BLOCKDEP is {allowed}, but at most {} is safe: job {job} reads {name} that the \
                     previous kernel writes {from_end} blocks before its last",
                    job + from_end
                ));
            }
        }
    }
    Ok(())
}
