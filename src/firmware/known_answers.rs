//! Seeded inputs and what the reference kernels make of them, for a model's self-test.

use crate::engine::verify::noise;
use crate::engine::{Error, reference};
use crate::graph::Graph;
use crate::tensor::{Blob, TensorType};

/// An input repeats after this many values, to save flash. A prime, so that no two rows are alike.
const PERIOD: usize = 1021;

pub struct KnownAnswers {
    /// For each input, the bytes to repeat until it is full.
    pub patterns: Vec<Blob>,
    /// Each inference's outputs. A second inference shows that state is carried over.
    pub rounds: Vec<Vec<Blob>>,
}

impl KnownAnswers {
    pub fn of(source: &Graph) -> Result<Self, Error> {
        let mut engine = reference::Engine::new(source)?;
        let (mut patterns, mut inputs) = (Vec::new(), Vec::new());
        for (seed, &id) in (0..).zip(&source.inputs) {
            let ty = &source[id].ty;
            let period = TensorType::new(ty.element.clone(), [ty.shape.elements().min(PERIOD)]);
            let pattern = Blob::new(noise(&period, seed));
            inputs.push(Vec::from_iter(pattern.iter().copied().cycle().take(ty.bytes())));
            patterns.push(pattern);
        }
        let round = |_| Ok(engine.run(&inputs)?.into_iter().map(Blob::new).collect());
        let count = 1 + usize::from(source.states().next().is_some());
        Ok(Self { patterns, rounds: (0..count).map(round).collect::<Result<_, Error>>()? })
    }
}
