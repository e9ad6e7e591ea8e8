//! Hazards between the blocks of two kernels in a row.
//!
//! They do not depend on what the memory holds, so they are looked for apart from all the others.

use avior_rt::npu::Npu;
use smallvec::SmallVec;

use super::footprint::{AddressSpace, check_regions, streams};
use super::shram::destroys_tables;
use crate::stream::{Action, Kernel, Program};
use crate::violation::{Checked, Violation, fault, require};

/// Up to the first kernel that leaves its regions, which is reported elsewhere.
pub(super) fn between_kernels(program: &Program, space: AddressSpace) -> Vec<Violation> {
    let (mut running, mut violations) = (None, Vec::new());
    for step in &program.steps {
        match &step.action {
            Action::Kernel(kernel) if check_regions(space, kernel).is_err() => break,
            Action::Kernel(kernel) => {
                let Some(previous) = running.replace(kernel) else { continue };
                let checked = check_block_dependency(program.npu(), space, previous, kernel);
                violations.extend(checked.err().map(|fault| fault.at(step.word)));
            }
            Action::KernelWait(0) => running = None,
            Action::KernelWait(_) | Action::Dma(_) | Action::DmaWait(_) => {}
        }
    }
    violations
}

/// With BLOCKDEP n, job i of a kernel may run before the last n - i blocks of the one before it.
fn check_block_dependency(
    npu: Npu,
    space: AddressSpace,
    previous: &Kernel,
    kernel: &Kernel,
) -> Checked {
    let allowed = kernel.block_dependency as usize;
    require!(
        allowed == 0 || previous.table().is_none() || !destroys_tables(npu, kernel),
        BlockDependency,
        "BLOCKDEP is {allowed}, but must be 0: the kernel overwrites the table that the one before it reads"
    );
    let result = space.span(previous.ofm.extent());
    let is_near = |span| space.span(span).intersects(&result);
    let near: SmallVec<[_; 2]> = kernel.inputs().filter(|(_, map)| is_near(map.extent())).collect();
    if near.is_empty() && !streams(kernel).any(|(_, span)| is_near(span)) {
        return Ok(());
    }
    for (from_end, block) in previous.blocks().rev().take(allowed).enumerate() {
        let written = space.written(&previous.ofm, &block);
        require!(
            !streams(kernel).any(|(_, span)| space.span(span).intersects(&written)),
            BlockDependency,
            "BLOCKDEP is {allowed}, but the kernel before this one writes its weights or scales"
        );
        for (name, input) in &near {
            let mut jobs = kernel.jobs(input).take(allowed - from_end);
            if let Some(job) =
                jobs.position(|area| space.elements(input, &area).intersects(&written))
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
