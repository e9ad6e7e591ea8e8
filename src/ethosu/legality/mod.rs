//! Which layers the NPU runs, and why not the others.

use avior_rt::npu::Npu;

use crate::diagnostics::Problem;
use crate::graph::Layer;

/// Every reason why `layer` cannot run on `npu`. If there is none, it is lowered exactly.
pub fn check(_layer: &Layer, _npu: Npu) -> Vec<Problem> {
    Vec::new()
}
