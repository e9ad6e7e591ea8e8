//! The runs of layers that a person knows by one name, and that converters spell out.

use super::step::{Action, Step};

/// These say nothing about what a block is.
const MOVERS: [&str; 6] = ["pad", "rescale", "reshape", "slice", "split", "transpose"];
/// With its movers, no idiom has more steps.
const MAX_STEPS: usize = 24;

const IDIOMS: [(&str, &str); 8] = [
    ("integer_softmax", "reduce_max subtract table sum table multiply"),
    ("layer_norm", "sum multiply subtract multiply sum multiply add table multiply multiply add"),
    ("layer_norm", "sum multiply subtract multiply sum multiply add table multiply multiply"),
    ("layer_norm", "sum multiply subtract multiply sum multiply add table multiply"),
    ("squeeze_excite", "mean conv2d conv2d multiply"),
    ("squeeze_excite", "mean conv2d conv2d table multiply"),
    ("squeeze_excite", "mean conv2d conv2d logistic multiply"),
    ("squeeze_excite", "mean conv2d conv2d add multiply multiply"),
];

/// What the layers of `steps` compute, in order: each its operator, whichever form of it, or the
/// idiom that it is part of.
pub fn words(steps: &[Step]) -> Vec<&str> {
    let each = steps.iter().flat_map(|step| match &step.action {
        Action::Layer(layer) => Vec::from_iter(word(&layer.callee)),
        Action::Call { steps, .. } => words(steps),
    });
    let words = Vec::from_iter(each);
    name(&words).map_or(words, |name| vec![name])
}

/// The lengths of the idioms that `steps` start with, the longest first.
pub fn lengths(steps: &[Step]) -> Vec<usize> {
    let (mut words, mut lengths) = (Vec::new(), Vec::new());
    for (step, length) in steps.iter().zip(1..=MAX_STEPS) {
        let Action::Layer(layer) = &step.action else { break };
        let Some(word) = word(&layer.callee) else { continue };
        words.push(word);
        if name(&words).is_some() {
            lengths.insert(0, length);
        }
    }
    lengths
}

pub fn is_idiom(word: &str) -> bool {
    IDIOMS.iter().any(|&(name, _)| name == word)
}

fn word(operator: &str) -> Option<&str> {
    match operator.trim_start_matches("integer_").trim_start_matches("rescaled_") {
        "avg_pool2d" => Some("mean"),
        word => (!MOVERS.contains(&word)).then_some(word),
    }
}

fn name(words: &[&str]) -> Option<&'static str> {
    let is_spelt = |spelling: &str| spelling.split(' ').eq(words.iter().copied());
    IDIOMS.iter().find(|(_, spelling)| is_spelt(spelling)).map(|&(name, _)| name)
}
