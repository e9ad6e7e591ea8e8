//! The `quantize` layers that a converter puts before a `concat` or a `pack`, as one call.
//!
//! It adds one only for an operand whose scale differs from the result's, which is a matter of
//! chance. That would make blocks differ which are otherwise equal.

use std::collections::HashSet;

use super::step::{Action, Argument, Body, OperatorCall, Step, Term};
use crate::formats::weights::Weights;
use crate::graph::{Graph, Uses};

pub const NAME: &str = "rescaled";
/// With fewer places, the `fn` is longer than what it saves.
const LEAST_PLACES: usize = 4;
const DEFINITION: &str = "/// Gives `parts` one scale, from the last to the first.
fn rescaled(parts, count, to) {
    for i in 0..count from done = [] {
        let part = parts[count - 1 - i];
        [if part.element == to { part } else { quantize(part, out: to) }] + done
    }
}

";

/// Replaces each such run of layers, and gives the definition of the `fn` if there was any.
pub fn gather(
    body: &mut Body,
    graph: &Graph,
    taken: &HashSet<String>,
    weights: &mut Weights,
) -> Option<String> {
    let uses = Uses::of(graph);
    let places =
        (0..graph.nodes.len()).filter_map(|at| Some((at, run_before(body, graph, &uses, at)?)));
    let places = Vec::from_iter(places);
    if places.len() < LEAST_PLACES || taken.contains(NAME) {
        return None;
    }
    for (at, count) in places.into_iter().rev() {
        let run = Vec::from_iter(body.steps.drain(at - count..at));
        let (join, list) = (&mut body.steps[at - count], body.names.len());
        let original =
            |&value| run.iter().find(|it| it.results == [value]).map_or(value, |it| it.inputs[0]);
        let inputs = Vec::from_iter(join.inputs.iter().map(original));
        let mut scales = run.iter().flat_map(Step::layers).map(|(_, it)| it.arguments[1].clone());
        let mut scale = scales.next()?;
        scale.before = scale.before.replace("out: ", "");
        for spare in scales {
            if let Term::Key(key) = spare.term {
                weights.entries.remove(&key);
                weights.origins.remove(&key);
            }
        }
        let Action::Layer(layer) = &mut join.action else { continue };
        let mut arguments = Vec::from_iter(layer.arguments.drain(1..inputs.len()));
        arguments.insert(0, Argument { before: "[".to_owned(), term: Term::Input, after: "" });
        arguments[inputs.len() - 1].after = "]";
        let count_term = Term::Fixed(inputs.len().to_string());
        arguments.extend([Argument { before: String::new(), term: count_term, after: "" }, scale]);
        let call = OperatorCall {
            callee: NAME.to_owned(),
            arguments,
            name: layer.name.clone(),
            source: layer.source.clone(),
            lines: 1,
            is_effect: false,
        };
        join.inputs = vec![list];
        body.names.push(body.names[run[0].results[0]].clone());
        body.steps
            .insert(at - count, Step { inputs, results: vec![list], action: Action::Layer(call) });
    }
    Some(DEFINITION.to_owned())
}

/// How many nodes just before node `at` are exactly those that the `fn` would give for its operands.
fn run_before(body: &Body, graph: &Graph, uses: &Uses, at: usize) -> Option<usize> {
    let join = &graph.nodes[at];
    let is_join = matches!(join.op.name(), "concat" | "pack") && join.inputs.len() > 1;
    let to = &graph[*join.outputs.first().filter(|_| is_join)?].ty.element;
    if body.steps[at].inputs.len() < join.inputs.len() || to.quantization.is_none() {
        return None;
    }
    let mut count = 0;
    for &operand in &join.inputs {
        let before =
            at.checked_sub(count + 1).filter(|&before| uses.writer(operand) == Some(before));
        let is_rescaling = |&before: &usize| {
            let node = &graph.nodes[before];
            node.op.name() == "quantize"
                && uses.count(operand) == 1
                && body.steps[before].inputs.len() == 1
                && graph[node.inputs[0]].ty.element != *to
        };
        count += usize::from(before.filter(is_rescaling).is_some());
        (graph[operand].ty.element == *to).then_some(())?;
    }
    (count > 0).then_some(count)
}
