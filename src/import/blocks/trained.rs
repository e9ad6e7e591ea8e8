//! Gives each of TOSA's integer layers one argument, `trained:`, for its constants and zero points.
//!
//! Zero points in the text would make blocks differ which are otherwise equal, and retraining
//! changes them.

use std::collections::HashMap;

use super::step::{Action, Argument, Body, Term};
use crate::formats::weights::{Entry, Origin, Weights};
use crate::graph::Graph;
use crate::import::printer::structure;
use crate::ops::{Attribute, OperandSpec, TRAINED};
use crate::tensor::{Blob, DType, Element, Shape, TensorType};

/// `body` has a step for each node of `graph`.
pub fn gather(body: &mut Body, graph: &Graph, weights: &mut Weights) {
    let mut structures = HashMap::new();
    for (index, (step, node)) in body.steps.iter_mut().zip(&graph.nodes).enumerate() {
        let signature = node.op.signature();
        let (Action::Layer(layer), true) = (&mut step.action, signature.takes_trained()) else {
            continue;
        };
        let name = layer.name.clone();
        let is_own = |(argument, spec): &(&Argument, &OperandSpec)| {
            let own = format!("{name}.{}", spec.name);
            matches!(&argument.term, Term::Key(key) if *key == own)
        };
        let operands = layer.arguments[..node.inputs.len()].iter().zip(signature.operands);
        let written = node.inputs.len() - operands.rev().take_while(is_own).count();
        let stored = layer.arguments.drain(written..node.inputs.len());
        let mut keys = Vec::from_iter(stored.filter_map(|argument| match argument.term {
            Term::Key(key) => Some(key),
            _ => None,
        }));

        let is_trained = |name: &str| signature.attribute(name).is_some_and(|it| it.is_trained());
        let (place, attributes) = (format!("operator {index}"), node.op.attributes());
        let structure = structure(graph, node, |name| !is_trained(name));
        for spec in signature.attributes.iter().filter(|spec| spec.is_trained()) {
            let Some(&Attribute::Int(number)) = attributes.get(spec.name) else { continue };
            let (key, place) = (format!("{name}.{}", spec.name), format!("{place}, {}", spec.name));
            weights.entries.insert(key.clone(), scalar(number));
            weights.origins.insert(key.clone(), Origin { place, structure: structure.clone() });
            keys.push(key);
        }
        layer.arguments.retain(|argument| !is_trained(argument.before.trim_end_matches(": ")));
        let term = Term::Part { name, keys };
        layer
            .arguments
            .insert(written, Argument { before: format!("{TRAINED}: "), term, after: "" });
        layer.lines = 1;
        weights.keyless.remove(&place);
        structures.insert(place, structure);
    }
    for Origin { place, structure } in weights.origins.values_mut() {
        if let Some(now) = place.split_once(',').and_then(|(layer, _)| structures.get(layer)) {
            structure.clone_from(now);
        }
    }
}

fn scalar(number: i64) -> Entry {
    let mut bytes = Vec::new();
    DType::I32.push_integer(number, &mut bytes);
    Entry::Tensor(TensorType::new(Element::plain(DType::I32), Shape(Vec::new())), Blob::new(bytes))
}
