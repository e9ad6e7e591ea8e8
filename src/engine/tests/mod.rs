//! Models as text, compiled and run on both engines.

mod arithmetic;
mod bricks;
mod correlation;
mod max_pool;
mod reductions;

use std::cell::Cell;

use avior_rt::npu::AnyNpu;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{npu, reference, verify};
use crate::analysis::tests::Fixture;
use crate::diagnostics::Severity;
use crate::graph::{Graph, Placement};
use crate::tensor::TensorType;

/// A model that has been checked and compiled.
struct Trial {
    text: String,
    source: Graph,
    compiled: Graph,
    placements: Vec<Placement>,
    /// How many the NPU carries out.
    operations: usize,
}

impl Trial {
    fn new(text: &str) -> Self {
        Self::for_npu(text, AnyNpu::U55_128)
    }

    fn for_npu(text: &str, npu: AnyNpu) -> Self {
        let text = format!("target \"{npu}\";\n{text}");
        let fixture = Fixture::new(&text);
        let is_sound = fixture.diagnostics().iter().all(|found| !found.is_error());
        assert!(is_sound, "{}", fixture.rendered());
        let (db, model) = (&fixture.db, fixture.model());
        let build = model
            .compile(db, &Default::default())
            .unwrap_or_else(|error| panic!("{error:?}\n{text}"));
        let (compiled, placements) = (build.compiled.graph, model.placement(db).placements.clone());
        let operations = build.inspection.feature_maps.len();
        Self { source: model.live_graph(db), operations, compiled, placements, text }
    }

    /// Requires that nothing runs on the CPU.
    fn offloaded(self) -> Self {
        assert!(!self.placements.contains(&Placement::Cpu), "not offloaded:\n{}", self.text);
        self
    }

    /// The stored values of each output, on which both engines must agree.
    fn run<T: Copy + Into<f64>>(&self, inputs: &[&[T]]) -> Vec<Vec<f64>> {
        let inputs = self.encode(inputs);
        let expected = reference::run(&self.source, &inputs).unwrap();
        let found = npu::run(&self.compiled, &inputs).unwrap();
        assert!(found == expected, "the engines disagree on\n{}", self.text);
        let outputs = self.source.outputs.iter().zip(found);
        outputs.map(|(&id, bytes)| self.source[id].ty.dtype().floats(&bytes).collect()).collect()
    }

    /// The first output, of whole numbers.
    fn integers(&self, inputs: &[&[i32]]) -> Vec<i32> {
        self.run(inputs)[0].iter().map(|&value| value as i32).collect()
    }

    fn encode<T: Copy + Into<f64>>(&self, inputs: &[&[T]]) -> Vec<Vec<u8>> {
        let encode = |(&id, values): (_, &&[T])| {
            let (dtype, mut bytes) = (self.source[id].ty.dtype(), Vec::new());
            values.iter().for_each(|&value| dtype.push_float(value.into(), &mut bytes));
            bytes
        };
        self.source.inputs.iter().zip(inputs).map(encode).collect()
    }

    /// Seeded stored values for each input.
    fn noise(&self, seed: u64) -> Vec<Vec<f64>> {
        let types = self.source.inputs.iter().map(|&id| &self.source[id].ty);
        let values =
            |(ty, seed): (&TensorType, _)| ty.dtype().floats(&verify::noise(ty, seed)).collect();
        types.zip(seed << 8..).map(values).collect()
    }

    fn run_all(&self, inputs: &[Vec<f64>]) -> Vec<Vec<f64>> {
        self.run(&inputs.iter().map(Vec::as_slice).collect::<Vec<_>>())
    }
}

/// The rule and severity of each diagnostic.
fn verdicts(text: &str) -> Vec<(&'static str, Severity)> {
    Fixture::new(text).diagnostics().iter().map(|found| (found.rule.name, found.severity)).collect()
}

fn assert_refused(text: &str, rule: &str) {
    assert_eq!(verdicts(text), [(rule, Severity::Error)], "{text}");
}

/// Seeded choices for a random model.
struct Dice {
    seed: u64,
    throws: Cell<u64>,
}

impl Dice {
    /// One for each seed. Set `AVIOR_SEEDS` to try more than usual.
    fn all() -> impl Iterator<Item = Self> {
        let count = std::env::var("AVIOR_SEEDS").map_or(60, |count| count.parse().unwrap());
        (0..count).map(|seed| Self { seed, throws: Cell::new(0) })
    }

    fn between(&self, least: usize, greatest: usize) -> usize {
        let throw = self.throws.replace(self.throws.get() + 1);
        least + xxh3_64_with_seed(&throw.to_le_bytes(), self.seed) as usize % (greatest - least + 1)
    }

    fn pick<T: Clone>(&self, items: &[T]) -> T {
        items[self.between(0, items.len() - 1)].clone()
    }

    fn flip(&self) -> bool {
        self.pick(&[false, true])
    }

    /// Of a few thousand elements at most.
    fn shape(&self, rank: usize) -> Vec<usize> {
        let longest = [0, 300, 70, 18, 9, 5, 4][rank];
        (0..rank).map(|_| self.pick(&[1, 2, self.between(1, longest), longest])).collect()
    }

    /// From a half to twice `middle`.
    fn near(&self, middle: f64) -> f32 {
        (middle * (self.between(0, 2000) as f64 / 1000.0 - 1.0).exp2()) as f32
    }

    fn zero_point(&self, dtype: &str) -> i32 {
        let offset = self.pick(&[0, -128, self.between(0, 120) as i32 - 60]);
        match dtype {
            "u8" => offset + 128,
            "i16" => 0,
            _ => offset,
        }
    }

    fn element(&self, dtype: &str, scale: f64) -> String {
        format!("{dtype}({:?}, {})", self.near(scale), self.zero_point(dtype))
    }

    /// `text` compiled for this seed's NPU, wholly offloaded.
    fn trial(&self, text: &str) -> Trial {
        Trial::for_npu(text, AnyNpu::ALL[self.seed as usize % AnyNpu::ALL.len()]).offloaded()
    }

    fn assert_engines_agree(&self, text: &str) {
        let trial = self.trial(text);
        trial.run_all(&trial.noise(self.seed));
    }
}

/// The largest magnitude in [`verify::noise`].
fn magnitude(dtype: &str) -> f64 {
    match dtype {
        "i16" => 32768.0,
        "i32" => 1000.0,
        _ => 128.0,
    }
}

#[test]
fn the_models_that_the_language_grew_from_run_wholly_on_the_npu() {
    let reductions = "
model reductions(x: i8(0.5, -1)[1, 8, 8, 16], n: i32[4, 6], m: bool[4, 6]) {
    let pooled = max_pool2d(x, size: [3, 3], stride: [2, 2], padding: [1, 1, 1, 1], activation: clip(-100, 100));
    let total = sum(pooled, axes: [3], keep_dims: true, exclude: false, activation: clip(-100, 100), out: i8(4.0, 0));
    (total, reduce_sum(n, axis: 1), reduce_any(m, axis: 0))  // also reduce_all, _max, _min, _product
}";
    let flow = "
model flow(a: i8(0.05, 0)[1, 12, 12, 20], b: i8(0.04, 3)[1, 12, 12, 20]) {
    let delta = subtract(a, b, out: i8(0.08, 0));  // also add, multiply; all broadcast
    let cost = correlation(a, b, kernel_size: 1, max_displacement: 2, stride1: 1, stride2: 1,
                           padding: [2, 2, 2, 2], mode: multiply, out: i8(0.1, 0));  // or mode: subtract
    let bricks = to_nhcwb16(delta);  // shape [1, 12, 2, 12, 16]
    (cost, bricks, to_nhwc(bricks, channels: 20))
}";
    assert_eq!(verdicts(reductions), [("sum-overflow", Severity::Note)]);
    assert_eq!(verdicts(flow), []);
    for dice in Dice::all().take(AnyNpu::ALL.len()) {
        dice.assert_engines_agree(reductions);
        dice.assert_engines_agree(flow);
    }
}
