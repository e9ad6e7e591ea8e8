//! The sizes of pooling windows.

use super::Check;
use crate::diagnostics::{Place, Problem, rule};
use crate::ethosu::generation::KernelLimit;
use crate::ethosu::lower::exact_average_taps;
use crate::ops::{Pool, PoolKind};
use crate::tensor::DType;

rule!(WINDOW_SIZE, "npu-window-size", Warning);

impl Check<'_> {
    pub(super) fn pool(&mut self, pool: &Pool) {
        let [height, width] = pool.size;
        let hardware = self.limits.pool_kernel;
        let exact_taps = match (pool.kind, self.layer.input().dtype()) {
            // Lowering halves the window of a maximum until it fits.
            (PoolKind::Max, _) if hardware.admits_either_way(pool.size) => return,
            (PoolKind::Max, _) => return self.padded_size(&pool.window(&self.layer.input().shape)),
            (PoolKind::Average, DType::I16) => {
                exact_average_taps(i16::BITS, self.limits.multiplier_bits)
            }
            _ => usize::MAX,
        };
        let limit = KernelLimit { area: hardware.area.min(exact_taps), ..hardware };
        if limit.admits_either_way(pool.size) {
            return;
        }
        let label = match limit.area < hardware.area {
            true => format!("Avior averages at most {} `i16` values exactly", limit.area),
            false => format!("{} hardware averages at most {} values", self.npu, limit.area),
        };
        let short = height.min(width).min(limit.height);
        let long = height.max(width).min(limit.area / short);
        let nearest = if height <= width { [short, long] } else { [long, short] };
        let message = format!("a {height}x{width} window is too large for the NPU");
        let problem = Problem::new(&WINDOW_SIZE, Place::Attribute("size"), message)
            .label(label)
            .help("pool in two layers, each with a smaller window")
            .replacement(format!("{nearest:?}"));
        self.problems.push(problem);
    }
}
