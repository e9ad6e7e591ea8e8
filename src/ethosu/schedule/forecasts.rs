//! Remembers the best block of each kind of pass. Models repeat their layers, a matrix product is
//! thousands of equal passes, and the scheduler asks about each several times.

use std::cell::RefCell;
use std::mem::{Discriminant, discriminant};

use rustc_hash::FxHashMap;

use crate::ethosu::memo::Memo;
use crate::ethosu::program::{
    BufferId, Elementwise, Function, Kernel, Pooling, Scale, Shape, View, Window,
};
use crate::ethosu::target::Target;
use crate::ethosu::u55::{Access, Block, Work};

/// A pass, and the depth that its block must have.
type Question = (Profile, Option<u32>);

/// For one NPU and memory system.
pub struct Forecasts<'a> {
    known: RefCell<FxHashMap<Question, Option<(Block, f64)>>>,
    /// With a hash of the target.
    memo: Option<(&'a Memo, u128)>,
}

impl<'a> Forecasts<'a> {
    pub fn new(target: &Target, memo: Option<&'a Memo>) -> Self {
        let memo =
            memo.map(|memo| (memo, xxhash_rust::xxh3::xxh3_128(format!("{target:?}").as_bytes())));
        Self { known: RefCell::default(), memo }
    }

    /// The fastest block and its cycles: of any depth, or only of this one.
    pub fn best_block(&self, work: &Work<'_>, depth: Option<u32>) -> Option<(Block, f64)> {
        let search = || depth.map_or_else(|| work.best_block(), |depth| work.best_of_depth(depth));
        let mut known = self.known.borrow_mut();
        *known.entry((Profile::of(work), depth)).or_insert_with_key(|question| {
            let Some((memo, target)) = self.memo else { return search() };
            let sides = |(Block { shape, .. }, _): (Block, f64)| {
                [shape.h, shape.w, shape.c].map(u32::cast_signed)
            };
            let found: Vec<i32> =
                memo.answer((target, question), || search().into_iter().flat_map(sides).collect());
            let [h, w, c] = found.as_array()?.map(i32::cast_unsigned);
            work.with_block(Shape::new(h, w, c))
        })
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
