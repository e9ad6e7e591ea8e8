//! The back end's entry point.

#[cfg(test)]
pub(super) mod tests;

use super::binary::{Binary, Layout, Placement, Region};
use super::constants;
use super::error::{BackendError, check_size};
use super::host::Host;
use super::program::{BufferId, Program, Step};
use super::schedule::Schedule;
use super::schedule::emission::{Constants, Emission};
use super::schedule::workload::Workload;
use super::target::Target;

/// Schedules `program`, compresses its weights, plans its memory and emits its command streams.
///
/// The result depends on nothing but `program` and `target`. With a `host` that caches, a second
/// call compresses only the weights that changed, which makes it cheap enough for an editor.
pub fn generate(
    program: &Program,
    target: &Target,
    host: &Host<'_>,
) -> Result<Binary, BackendError> {
    let workload = Workload::new(program, target, host.memo())?;
    let schedule = Schedule::new(&workload, target, host)?;
    let constants = constants::gather(&schedule, host)?;
    let emission = Emission::new(&schedule, &constants);
    let (arena_bytes, fast_scratch_bytes) = match target.has_dedicated_sram() {
        true => (schedule.memory.bytes(Region::Arena), emission.fast_bytes()),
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
        packed_bytes: schedule.memory.bytes(Region::Arena),
        fast_scratch_bytes,
        placements,
        nodes: emission.node_costs(),
        timeline: schedule.memory.timeline(&workload),
        peak: schedule.memory.peak(&workload),
        estimated: constants.estimated,
        constants: constants.bytes,
    })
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
