//! What the outputs need, where the largest of their values would crowd out the rest.

use super::network::Network;
use super::observe::Extent;
use super::rule::{Rule, blends};
use crate::graph::TensorId;
use crate::ops::Op;

/// Beside values this many times their size, scores keep at most 32 of the steps of `i8`.
const CROWDING: f32 = 8.0;

/// An output as the concatenations that make it, and the tensors that they join.
#[derive(Default)]
struct Pieces {
    joins: Vec<TensorId>,
    parts: Vec<TensorId>,
}

fn pieces(network: &Network, output: TensorId) -> Pieces {
    let (mut pieces, mut pending) = (Pieces::default(), vec![output]);
    while let Some(part) = pending.pop() {
        let mut source = part;
        while let Some((node, Rule::Keeps)) =
            network.producer(source).filter(|(n, _)| !blends(&n.op))
        {
            source = node.inputs[0];
        }
        match network.producer(source) {
            _ if pieces.joins.contains(&source) => {}
            Some((node, _)) if matches!(node.op, Op::Concat(_)) => {
                pieces.joins.push(source);
                pending.extend(node.inputs.iter().filter(|&&id| network.is_activation(id)));
            }
            _ => pieces.parts.push(part),
        }
    }
    pieces
}

/// An output that joins scores, which lie between 0 and 1, with much larger values.
pub struct Crowded {
    /// Its position among the outputs.
    pub output: usize,
    /// The concatenations that need 16 bits.
    pub joins: Vec<TensorId>,
    pub largest: f32,
}

pub fn crowded(network: &Network, extents: &[Extent]) -> Vec<Crowded> {
    let is_fed_back = |id| network.feedback.iter().any(|pair| pair.output == id);
    let outputs = network.graph.outputs.iter().enumerate().filter(|&(_, &id)| !is_fed_back(id));
    let found =
        outputs.filter(|&(_, &id)| network.is_activation(id)).filter_map(|(output, &id)| {
            let (Pieces { joins, parts }, [low, high]) =
                (pieces(network, id), extents[id.0].bounds());
            let is_score = |part: &TensorId| {
                let [low, high] = extents[part.0].bounds();
                low >= 0.0 && high > 0.0 && high <= 1.0
            };
            let largest = high.max(-low);
            (largest >= CROWDING && parts.iter().any(is_score)).then_some(Crowded {
                output,
                joins,
                largest,
            })
        });
    found.collect()
}

/// The tensors whose relative errors are to be small: the outputs that are not fed back, and the
/// parts of crowded ones.
/// Scores stand for the class or the probabilities that follow from them, since a confident
/// answer has no gradient.
pub fn scored_parts(network: &Network, extents: &[Extent]) -> Vec<TensorId> {
    let outputs = &network.graph.outputs;
    let mut parts = outputs.clone();
    parts.retain(|&id| !network.feedback.iter().any(|pair| pair.output == id));
    for crowded in crowded(network, extents) {
        parts.extend(pieces(network, outputs[crowded.output]).parts);
    }
    for index in 0..parts.len() {
        let mut id = parts[index];
        while let Some((node, rule)) = network.producer(id) {
            id = node.inputs[0];
            match node.op {
                Op::Softmax(_) | Op::ArgExtreme(_) => parts.push(id),
                _ if matches!(rule, Rule::Keeps | Rule::Untouched) => continue,
                _ => {}
            }
            break;
        }
    }
    parts.retain(|&id| network.is_activation(id));
    parts.sort();
    parts.dedup();
    parts
}
