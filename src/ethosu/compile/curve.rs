//! The trade between SRAM and latency: one model, scheduled under several limits.

use super::{CompileError, Optimised, Prepared};
use crate::ethosu::binary::Binary;
use crate::ethosu::error::BackendError;
use crate::ethosu::generate;
use crate::ethosu::host::Host;
use crate::ethosu::target::{Optimise, Target};
use crate::graph::{Graph, Placement};

/// Limits that are tried, in equal ratios.
const STEPS: u32 = 10;
/// The smallest dedicated SRAM that is tried, as a share of the largest.
const CACHE_RANGE: u64 = 32;

/// A schedule that no other on the curve beats in both SRAM and time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CurvePoint {
    /// The arena, or the used part of the NPU's own SRAM if it has one.
    pub sram_bytes: u32,
    /// The `--arena-cache-size` that gives this schedule under `Performance`.
    pub limit: u64,
    /// By the simulator's cycle model.
    pub cycles: u64,
    /// Command streams and the NPU's constants.
    pub flash_bytes: u64,
}

/// By rising SRAM and falling cycles. The goal and limits of `target` are ignored.
///
/// This compiles the model about a dozen times.
pub fn sram_curve(
    graph: &Graph,
    placements: &[Placement],
    target: &Target,
    host: &Host<'_>,
) -> Result<Vec<CurvePoint>, CompileError> {
    let optimised = Optimised::new(graph, placements);
    let (graph, placements) = (&optimised.graph, &optimised.placements);
    let blame = |cause| optimised.blame(cause);
    let program =
        Prepared::new(graph, placements, target, false, host).map_err(blame)?.lowered.program;
    let under = |arena_cache_size| {
        let optimise = Optimise::Performance;
        let target = Target { optimise, arena_cache_size, arena_budget: None, ..target.clone() };
        generate(&program, &target, host)
    };
    let roomy = sram_bytes(&under(None).map_err(blame)?, target);
    // Room beyond that of whole feature maps lets weights be fetched further ahead.
    let most = 2 * u64::from(roomy).max(1);
    let least = match target.has_dedicated_sram() {
        true => most.div_ceil(CACHE_RANGE),
        false => match under(Some(0)) {
            Err(BackendError::DoesNotFit(overflow)) => overflow.needed,
            _ => most,
        },
    };
    let mut points = Vec::new();
    for limit in limits(least, most).chain([roomy.into()]) {
        match under(Some(limit)) {
            Ok(binary) => points.push(point(&binary, limit, target)),
            Err(BackendError::DoesNotFit(_)) => {}
            Err(cause) => return Err(blame(cause)),
        }
    }
    points.sort_by_key(|point| (point.sram_bytes, point.cycles));
    points.dedup_by(|next, kept| next.cycles >= kept.cycles);
    Ok(points)
}

/// Square roots alone, which round alike on every machine, give the ratio between two limits.
fn limits(least: u64, most: u64) -> impl Iterator<Item = u64> {
    let mut ratio = most as f64 / least as f64;
    (0..(STEPS - 1).ilog2()).for_each(|_| ratio = ratio.sqrt());
    let rising = std::iter::successors(Some(least as f64), move |limit| Some(limit * ratio));
    let coarse = rising.take(STEPS as usize - 1).map(|limit| limit as u64);
    // The curve is steepest just above the least size.
    coarse.chain([(least as f64 * ratio.sqrt()) as u64])
}

fn sram_bytes(binary: &Binary, target: &Target) -> u32 {
    target.sram_of(binary.arena_bytes, binary.fast_scratch_bytes)
}

fn point(binary: &Binary, limit: u64, target: &Target) -> CurvePoint {
    let (memory, stalls) = (target.memory_system(), target.calibration.stalls());
    let payloads = binary.runs.iter().map(|run| &run.payload);
    let programs = payloads.clone().filter_map(|payload| avior_sim::Program::decode(payload).ok());
    CurvePoint {
        sram_bytes: sram_bytes(binary, target),
        limit,
        cycles: programs.map(|each| avior_sim::estimate_with(&each, &memory, stalls).cycles).sum(),
        flash_bytes: (payloads.map(Vec::len).sum::<usize>() + binary.constants.len()) as u64,
    }
}
