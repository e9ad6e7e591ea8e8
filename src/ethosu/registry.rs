//! The one place that knows which generations there are.

use avior_rt::npu::{AnyNpu, Architecture};

use super::generation::Generation;
use super::u55::U55;
use super::u85::U85;

pub fn generation(npu: AnyNpu) -> &'static dyn Generation {
    match npu.architecture() {
        Architecture::U55(npu) => U55::of(npu),
        Architecture::U85(size) => U85::of(size),
    }
}

/// An NPU of the next generation, which takes some layers that `npu` does not.
pub fn successor(npu: AnyNpu) -> Option<AnyNpu> {
    matches!(npu.architecture(), Architecture::U55(_)).then_some(AnyNpu::U85_256)
}
