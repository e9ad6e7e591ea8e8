//! From a plan of the feature maps to a binary.

use crate::ethosu::binary::{Binary, Layout, Placement, Region};
use crate::ethosu::constants;
use crate::ethosu::error::{BackendError, check_size};
use crate::ethosu::host::Host;
use crate::ethosu::program::{BufferId, Step};
use crate::ethosu::schedule::emission::{Constants, Emission};
use crate::ethosu::schedule::{Ceiling, Fit, Schedule};
use crate::ethosu::target::Target;

/// Slices, compresses and stages the weights, and emits the command streams.
pub fn assemble(fit: &Fit<'_>, ceiling: Ceiling, host: &Host<'_>) -> Result<Binary, BackendError> {
    let (workload, program) = (fit.workload, fit.workload.program);
    let schedule = Schedule::new(fit, ceiling, host)?;
    let constants = constants::gather(&schedule, host)?;
    let emission = Emission::new(&schedule, &constants);
    let (arena_bytes, fast_scratch_bytes) = match workload.target.has_dedicated_sram() {
        true => (fit.arena_bytes(), emission.fast_bytes()),
        false => (emission.fast_bytes(), 0),
    };
    let arena_bytes = check_size("the arena", arena_bytes)?;
    let fast_scratch_bytes = check_size("the cache", fast_scratch_bytes)?;

    let ids = (0..workload.buffers.len()).map(BufferId);
    let mut placements: Vec<_> = ids.map(|id| placement(&schedule, &constants, id)).collect();
    let npu_steps =
        (0..program.steps.len()).filter(|&step| matches!(program.steps[step], Step::Npu(_)));
    let runs = emission.emit(npu_steps, &placements)?;
    placements.truncate(program.buffers.len());
    Ok(Binary {
        runs,
        arena_bytes,
        packed_bytes: fit.memory.bytes(Region::Arena),
        fast_scratch_bytes,
        placements,
        nodes: emission.node_costs(),
        timeline: fit.memory.timeline(workload),
        peak: fit.memory.peak(workload),
        estimated: constants.estimated,
        constants: constants.bytes.into(),
    })
}

/// What `binary` takes of the memory that a limit applies to.
pub fn sram_bytes(binary: &Binary, target: &Target) -> u64 {
    target.sram_of(binary.arena_bytes, binary.fast_scratch_bytes).into()
}

/// Every region's size has been checked, so its offsets fit.
fn placement(schedule: &Schedule<'_>, constants: &Constants, id: BufferId) -> Option<Placement> {
    let (region, offset, bytes, layout) = match (schedule.memory.home(id), constants.buffers[id.0])
    {
        (Some(home), _) => {
            (home.region, home.offset, home.need.bytes, schedule.memory.layouts.of(id))
        }
        (_, Some(extent)) => (extent.region, extent.start, extent.length, Layout::Nhwc),
        _ => return None,
    };
    Some(Placement { region, offset: offset as u32, bytes: bytes as u32, layout })
}
