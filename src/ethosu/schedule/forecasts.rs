//! Remembers the best block of each kind of pass. Models repeat their layers, a matrix product is
//! thousands of equal passes, and the scheduler asks about each several times.

use std::mem::{Discriminant, discriminant};
use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;

use crate::ethosu::program::{
    BufferId, Elementwise, Function, Kernel, Pooling, Scale, Shape, View, Window,
};
use crate::ethosu::u55::{Access, Block, Work};

/// For one NPU and memory system.
#[derive(Default)]
pub struct Forecasts(Mutex<FxHashMap<Profile, Option<(Block, f64)>>>);

impl Forecasts {
    pub fn best_block(&self, work: &Work<'_>) -> Option<(Block, f64)> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *known.entry(Profile::of(work)).or_insert_with(|| work.best_block())
    }
}

/// A pass without its addresses and its trained numbers, on which no block's cost depends.
#[derive(PartialEq, Eq, Hash)]
struct Profile {
    shape: Shape,
    accesses: ([Option<Access>; 2], Access),
    /// Compressed bytes, and their port.
    weights: (u64, usize),
    views: [Option<View>; 3],
    window: Window,
    kernel: (Discriminant<Kernel>, Details),
    function: Option<Discriminant<Function>>,
}

#[derive(PartialEq, Eq, Hash)]
enum Details {
    Filter { shape: [u32; 4], is_wide: bool },
    Pool(Pooling, Option<Scale>),
    Elementwise { mode: Elementwise, is_binary: bool, scale: Scale },
}

impl Profile {
    fn of(work: &Work<'_>) -> Self {
        let operation = work.operation;
        let views = [Some(&operation.input), operation.inputs().nth(1), Some(&operation.output)];
        let anywhere =
            |view: &View| View { buffer: BufferId(0), offset: 0, zero_point: 0, ..*view };
        let details = match operation.kernel {
            Kernel::Convolution(ref convolution) | Kernel::Depthwise(ref convolution) => {
                let (shape, is_wide) =
                    (convolution.filter.weights.shape, convolution.wide_accumulators);
                Details::Filter { shape, is_wide }
            }
            Kernel::Pool { mode, scale, .. } => Details::Pool(mode, scale),
            Kernel::Elementwise { mode, second, scale, .. } => {
                Details::Elementwise { mode, is_binary: second.is_some(), scale }
            }
        };
        Self {
            shape: work.shape,
            accesses: (work.inputs, work.output),
            weights: (work.weight_bytes, work.weight_port),
            views: views.map(|view| view.map(anywhere)),
            window: *operation.kernel.window(),
            kernel: (discriminant(&operation.kernel), details),
            function: operation.activation.function.as_ref().map(discriminant),
        }
    }
}
