//! Returns the operands of a concatenation as outputs of their own, each at its own scale.

use super::{Culprit, Effect, Fix};
use crate::analysis::scores::way_out;
use crate::diagnostics::Place;
use crate::graph::Uses;
use crate::ops::Op;
use crate::sema::Location;
use crate::syntax::quote;
use crate::syntax::tree::Node;

pub(super) fn fix(concat: Culprit<'_>) -> Option<Fix> {
    let (db, graph, id) = (concat.db, concat.graph, concat.model.id);
    let origins = &concat.model.expansion(db).origins;
    let layer = |node| Culprit { node, origin: &origins[node], ..concat };
    let uses = Uses::of(graph);
    let (mut dropped, position) = way_out(graph, &uses, concat.node)?;
    let mut parts = Vec::new();
    for (index, &operand) in graph.nodes[concat.node].inputs.iter().enumerate() {
        let is_coarsening = |&node: &usize| matches!(graph.nodes[node].op, Op::Quantize(_));
        let coarsening =
            uses.writer(operand).filter(|node| is_coarsening(node) && uses.count(operand) == 1);
        let finer = coarsening.and_then(|node| origins[node].argument(Place::Operand(0)));
        dropped.extend(coarsening);
        parts.push(concat.source(finer.or(concat.origin.argument(Place::Operand(index)))?));
    }
    let is_listed = concat.origin.operands.windows(2).any(|pair| pair[0] == pair[1]);
    if is_listed || dropped.iter().any(|&node| origins[node].call.item != id) {
        return None;
    }

    let item = id.syntax(db);
    let Node::Block { result: Some(result), .. } = item[item.function()?.body] else { return None };
    let mut edits = vec![match &item[result] {
        Node::Tuple(all) | Node::List(all) => {
            (id.at(*all.get(position)?).locate(db), parts.join(", "))
        }
        _ if graph.outputs.len() == 1 => {
            (id.at(result).locate(db), format!("({})", parts.join(", ")))
        }
        _ => return None,
    }];
    for argument in item.annotations.iter().flat_map(|annotation| &annotation.arguments) {
        if argument.name.is_some_and(|name| matches!(item.text(name), "outputs" | "output_keys")) {
            let Node::List(names) = &item[argument.value] else { return None };
            let Node::Text(name) = &item[*names.get(position)?] else { return None };
            let numbered: Vec<_> =
                (0..parts.len()).map(|part| quote(&format!("{name}_{part}"))).collect();
            edits.push((id.at(names[position]).locate(db), numbered.join(", ")));
        }
    }
    for node in dropped {
        let removal = removal(layer(node)).map(|place| (place, String::new()));
        edits.extend(removal.filter(|removal| !edits.contains(removal)));
    }
    Some(Fix { action: "Split the output".to_owned(), effect: Effect::ChangesOutputs, edits })
}

/// The `let` around a layer with the space after it, if it has one.
fn removal(layer: Culprit<'_>) -> Option<Location> {
    let span = layer.statement().filter(|statement| statement.binding.is_some())?.span;
    let after = &layer.origin.call.item.file.text(layer.db)[span.end..];
    Some(layer.at(span.start..span.end + after.len() - after.trim_start().len()))
}
