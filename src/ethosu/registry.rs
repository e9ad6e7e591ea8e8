//! The one place that knows which generations there are.

use avior_rt::npu::Npu;

use super::generation::Generation;
use super::u55::U55;

pub fn generation(npu: Npu) -> &'static dyn Generation {
    U55::of(npu)
}
