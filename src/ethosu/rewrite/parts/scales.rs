//! A dense layer with one scale and no bias still has a record of them for each channel. Cut into
//! equal parts, it reads one short stream of records again and again. That counts where each step
//! of an unrolled loop has the same weights and a scale of its own.

use std::collections::{HashMap, HashSet};

use super::part;
use crate::ethosu::command::{BRICK, SCALE_BYTES};
use crate::ethosu::program::{Filter, Kernel, Operation, Program, Shape, Step};

/// With more pixels, reading the input for each part takes time.
const MOST_PIXELS: u32 = 16;
/// The flash that a further part takes for its commands, and for its stream of weights.
const COMMAND_BYTES: u32 = 40;
const STREAM_BYTES: u32 = 32;
/// Shallower parts would leave the MAC array waiting for commands.
const LEAST_DEPTH: u32 = 2 * BRICK;

pub fn share_scales(program: &mut Program) {
    for step in &mut program.steps {
        let Step::Npu(run) = step else { continue };
        // By weights, which are stored once only if they are cut alike: the uses, and their scales.
        let mut uses: HashMap<_, (u32, HashSet<_>)> = HashMap::new();
        for filter in run.iter().filter_map(uniform_filter) {
            let (count, scales) = uses.entry(filter.weights.clone()).or_default();
            *count += 1;
            scales.insert(filter.channels[0]);
        }
        if uses.is_empty() {
            continue;
        }
        for whole in std::mem::take(run) {
            let total = whole.output.shape.c;
            let depth = uniform_filter(&whole).map_or(total, |filter| {
                let (count, scales) = &uses[&filter.weights];
                best_depth(total, *count, scales.len() as u32)
            });
            if depth == total {
                run.push(whole);
                continue;
            }
            let ranges = (0..total).step_by(depth as usize).map(|at| at..total.min(at + depth));
            run.extend(ranges.filter_map(|range| part(&whole, range)));
        }
    }
}

/// Of a convolution of a few pixels whose channels all have the same bias and scale.
fn uniform_filter(operation: &Operation) -> Option<&Filter> {
    let (Kernel::Convolution(convolution), Shape { h: 1, w: ..=MOST_PIXELS, c }) =
        (&operation.kernel, operation.output.shape)
    else {
        return None;
    };
    let channels = &convolution.filter.channels;
    (c > 2 * LEAST_DEPTH && channels.iter().all(|channel| *channel == channels[0]))
        .then_some(&convolution.filter)
}

/// The depth of parts that takes the least flash, for so many `uses` with so many distinct `scales`.
fn best_depth(total: u32, uses: u32, scales: u32) -> u32 {
    let bytes = |&depth: &u32| {
        let records = u64::from(scales) * u64::from((depth + total % depth) * SCALE_BYTES);
        let each = u64::from(uses) * u64::from(COMMAND_BYTES) + u64::from(STREAM_BYTES);
        records + u64::from(total.div_ceil(depth)) * each
    };
    let depths = (1..=total / LEAST_DEPTH).map(|count| total.div_ceil(count));
    depths.min_by_key(bytes).unwrap_or(total)
}
