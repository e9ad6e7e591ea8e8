//! The NPU computes what the reference kernels do, on seeded random models and on awkward ones.
//!
//! Set `AVIOR_SEEDS` to try more models than usual.

mod awkward;
mod compare;
mod layers;
mod movement;
mod native;
mod pointwise;
mod products;
mod pruned;
mod savings;
mod shortcuts;
mod sketch;
mod state;

use std::ops::{Range, RangeInclusive};

use self::compare::{assert_check_predicts_build, assert_engines_agree};
use self::layers::Layer;
use self::sketch::Sketch;

fn seeds() -> Range<u64> {
    0..std::env::var("AVIOR_SEEDS").map_or(24, |count| count.parse().expect("a number of seeds"))
}

fn single(layer: Layer) {
    for seed in seeds() {
        let mut sketch = Sketch::new(seed);
        let x = layers::feature_map(&mut sketch);
        let y = layer(&mut sketch, &x);
        assert_engines_agree(&sketch.source(&[y]), &sketch.inputs, 1, seed);
    }
}

macro_rules! single_layers {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            single(layers::$name);
        }
    )*};
}

single_layers!(conv2d, depthwise, dense, pool, arithmetic, pad, quantize, reshape, softmax);

#[test]
fn a_pad_before_a_window() {
    single(|sketch, x| {
        let padded = layers::pad(sketch, x);
        sketch.random.pick(&[layers::conv2d, layers::depthwise, layers::pool])(sketch, &padded)
    });
}

/// A network with branches, dead layers, and results that are both outputs and operands.
/// Each layer is drawn from what `next_family` gives.
fn assert_network_works(
    seed: u64,
    length: RangeInclusive<usize>,
    next_family: impl Fn(&mut Sketch) -> &'static [Layer],
) {
    const MOST_ELEMENTS: usize = 8_000;
    let mut sketch = Sketch::new(seed);
    let mut values = vec![layers::feature_map(&mut sketch)];
    for _ in 0..sketch.random.size(length) {
        let x = sketch.random.pick(&values[values.len().saturating_sub(2)..]);
        let family = next_family(&mut sketch);
        let y = sketch.random.pick(family)(&mut sketch, &x);
        let is_small = y.shape.iter().product::<usize>() <= MOST_ELEMENTS;
        values.extend((is_small && y.shape[0] < 9 && y.shape[3] < 150).then_some(y));
    }
    let mut outputs = sketch.results.clone();
    let last = outputs.pop();
    outputs.retain(|_| sketch.random.one_in(3));
    outputs.extend(last);
    let source = sketch.source(&outputs);
    assert_engines_agree(&source, &sketch.inputs, outputs.len(), seed);
    assert_check_predicts_build(&source, seed);
}

/// Every family, and some layers on the CPU.
#[test]
fn networks() {
    const FAMILIES: [&[Layer]; 5] =
        [layers::ALL, layers::ALL, movement::ANY_RANK, movement::FEATURE_MAPS, pointwise::LINKS];
    for seed in seeds().flat_map(|seed| [2 * seed, 2 * seed + 1]) {
        assert_network_works(seed, 2..=8, |sketch| {
            if sketch.random.one_in(6) {
                sketch.on_cpu();
            }
            sketch.random.pick(&FAMILIES)
        });
    }
}
