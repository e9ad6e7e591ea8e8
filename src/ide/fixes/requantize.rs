//! Inserts the `quantize` that an operand lacks.

use super::{Culprit, Effect, Fix};
use crate::diagnostics::Place;
use crate::syntax::tree::Node;
use crate::tensor::Element;

pub(super) fn fix(layer: Culprit<'_>, place: Place) -> Option<Fix> {
    let Place::Operand(index) = place else { return None };
    let (node, origin) = (&layer.graph.nodes[layer.node], layer.origin);
    let (from, to) =
        (&layer.graph[node.inputs[index]].ty.element, &layer.graph[node.outputs[0]].ty.element);
    let is_own_argument =
        origin.operands.iter().filter(|&&o| o == origin.operands[index]).count() == 1;
    if !is_own_argument || !from.is_quantized() || !to.is_quantized() {
        return None;
    }
    // Spelt without numbers where possible, so that the text survives retraining.
    let first = origin.argument(Place::Operand(0))?;
    let out = match (
        origin.argument(Place::Attribute("out")),
        &first.item.syntax(layer.db)[first.node],
    ) {
        (Some(out), _) => layer.source(out).to_owned(),
        (None, Node::Name(name)) => format!("{name}.element"),
        _ => to.to_string(),
    };
    let operand = origin.argument(place)?;
    let (action, effect) = match covers(to, from) {
        true => ("Requantize this operand", Effect::Exact),
        false => ("Requantize this operand, which clips its range", Effect::NeedsRetraining),
    };
    let call = format!("quantize({}, out: {out})", layer.source(operand));
    Some(Fix { action: action.to_owned(), effect, edits: vec![(operand.locate(layer.db), call)] })
}

/// Whether `wide` holds every real value of `narrow`, to within one of its steps.
fn covers(wide: &Element, narrow: &Element) -> bool {
    let real_range = |element: &Element| {
        let (low, high) = element.dtype.range().into_inner();
        [low, high].map(|stored| (stored as f64 - element.zero_point() as f64) * element.scale())
    };
    let ([low, high], [least, most]) = (real_range(wide), real_range(narrow));
    low - wide.scale() <= least && most <= high + wide.scale()
}
