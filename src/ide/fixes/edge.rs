//! Removes a conversion or a transposition at the model's edge, and leaves it to the caller.

use super::{Culprit, Effect, Fix};
use crate::analysis::edges::Adapter;
use crate::diagnostics::Place;
use crate::graph::TensorId;
use crate::ide::navigation::Symbol;
use crate::sema::resolve::{Binding, resolve};
use crate::sema::{Location, Site};
use crate::syntax::tree::Node;

type Edits = Vec<(Location, String)>;

pub(super) fn remove_adapter(layer: Culprit<'_>, adapter: Adapter) -> Option<Fix> {
    if !layer.is_alone() || layer.origin.call.item != layer.model.id {
        return None;
    }
    let node = &layer.graph.nodes[layer.node];
    let mut edits = bypass(layer)?;
    let action = match (adapter.input, adapter.transposes) {
        (Some(_), true) => "Take the input as NHWC".to_owned(),
        (None, true) => "Give the output as NHWC".to_owned(),
        (Some(_), false) => {
            format!("Take the input as `{}`", layer.graph[node.outputs[0]].ty.dtype())
        }
        (None, false) => format!("Give the output as `{}`", layer.graph[node.inputs[0]].ty.dtype()),
    };
    if let Some(input) = adapter.input {
        edits.push(retype(layer, adapter, input)?);
    }
    Some(Fix { action, effect: Effect::Exact, edits })
}

/// Makes the layer's readers read its operand.
fn bypass(layer: Culprit<'_>) -> Option<Edits> {
    let operand = layer.origin.argument(Place::Operand(0))?;
    let in_place = || vec![(layer.origin.call.locate(layer.db), layer.source(operand).to_owned())];
    Some(without_statement(layer, operand).unwrap_or_else(in_place))
}

/// Drops `let name = adapter(operand);` and writes `operand` for `name`, if no other name is in the way.
fn without_statement(layer: Culprit<'_>, operand: Site) -> Option<Edits> {
    let (db, id) = (layer.db, operand.item);
    let (item, names) = (id.syntax(db), resolve(db, id.file, id.index));
    let statement = layer.statement()?;
    let binding = statement
        .binding
        .filter(|b| b.value == layer.origin.call.node && b.annotations.is_empty())?;
    let Node::Name(spelling) = &item[operand.node] else { return None };
    let is_rebound = item.nodes().any(|(node, _)| {
        let binds = names.binding(node) == Some(Binding::Local(node));
        binds && node > binding.value && item.text(node) == spelling
    });
    if is_rebound {
        return None;
    }
    let name = id.at(binding.pattern);
    let uses = Symbol::at(db, id.file, name.locate(db).span.start)?.occurrences(&[id.file]);
    let uses = uses
        .into_iter()
        .filter(|&site| site != name)
        .map(|site| (site.locate(db), spelling.clone()));
    let after = &id.file.text(db)[statement.span.end..];
    let line = statement.span.start..statement.span.end + after.len() - after.trim_start().len();
    Some(uses.chain([(layer.at(line), String::new())]).collect())
}

/// Gives the model's parameter the element or the shape that the adapter gave it.
fn retype(layer: Culprit<'_>, adapter: Adapter, input: TensorId) -> Option<(Location, String)> {
    let (db, id) = (layer.db, layer.model.id);
    let (item, names) = (id.syntax(db), resolve(db, id.file, id.index));
    let name = layer.model.expansion(db).sources[&input].node;
    let parameter = item.function()?.parameters.iter().flatten().find(|p| p.name == name)?;
    // Any other use could read its `shape` or `element`, which are about to change.
    let mentions =
        item.nodes().filter(|(node, _)| names.binding(*node) == Some(Binding::Local(name)));
    let is_inspected = mentions.count() > 2;
    let (written, result) =
        (id.at(parameter.ty?), &layer.graph[layer.graph.nodes[layer.node].outputs[0]].ty);
    let element = match (adapter.transposes, &item[written.node]) {
        (true, Node::Index { base, .. }) => layer.source(id.at(*base)).to_owned(),
        (true, _) => format!("{}.element", layer.source(written)),
        (false, _) => match layer.origin.argument(Place::Attribute("out")) {
            Some(out) if !mentions_local(layer, out) => layer.source(out).to_owned(),
            _ => result.element.to_string(),
        },
    };
    (!is_inspected).then(|| (written.locate(db), format!("{element}{}", result.shape)))
}

fn mentions_local(layer: Culprit<'_>, site: Site) -> bool {
    let Site { item: id, node } = site;
    matches!(resolve(layer.db, id.file, id.index).binding(node), Some(Binding::Local(_)))
        || id.syntax(layer.db)[node]
            .operands()
            .into_iter()
            .any(|inner| mentions_local(layer, id.at(inner)))
}
