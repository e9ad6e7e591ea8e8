//! `#[trained(w)]`: a sketch's layers take their numbers from a weights file, by their names.
//!
//! The model is expanded as it is written, and its layers are then typed again with the file's
//! constants and elements. `docs/weights.md` lists the keys.

use std::collections::HashMap;

use super::value::Value;
use super::{Expander, MISSING_WEIGHT, Origin};
use crate::diagnostics::{Place, Problem};
use crate::formats::weights::{Entry, Weights};
use crate::graph::{Node, Tensor, TensorId, overflow};
use crate::ops::{Arity, Op, Quantize, qnn};
use crate::sema::layer::{LayerKey, qnn_checks, type_relation};
use crate::sema::resolve::ANNOTATION;
use crate::syntax::tree::Annotation;
use crate::tensor::{Blob, Contents, Element, TensorType};

pub const TRAINED: &str = "trained";
const AGAIN: &str = "the sketch has changed since it was filled: export it, train it, and run \
                     `avior quantize --weights` again";

/// The key of operand `position` of `node`, if its operator has one there.
pub fn operand_key(node: &Node, position: usize) -> Option<String> {
    Some(match node.op.signature().operand(position)? {
        spec if spec.arity == Arity::Many => format!("{}.input{position}", node.name),
        spec => format!("{}.{}", node.name, spec.name),
    })
}

pub fn result_key(node: &Node) -> String {
    format!("{}.out", node.name)
}

fn entry<'w>(weights: &'w Weights, key: &str) -> Option<(&'w TensorType, &'w Blob)> {
    match weights.entries.get(key)? {
        Entry::Tensor(ty, data) => Some((ty, data)),
        _ => None,
    }
}

impl Expander<'_> {
    pub(super) fn take_trained_values(&mut self, annotations: &[Annotation]) -> Option<()> {
        let item = self.frame.item;
        let annotation = annotations.iter().find(|own| item.text(own.name) == TRAINED)?;
        let arguments: Vec<_> =
            annotation.arguments.iter().map(|own| self.evaluate(own.value)).collect();
        let file = match &arguments[..] {
            [Value::Path(file, key)] if key.is_empty() => *file,
            [Value::Poison] => return None,
            _ => {
                let problem =
                    Problem::new(&ANNOTATION, annotation.name, "`trained` takes a weights file");
                self.fail(problem.help("write `#[trained(w)]`, with the name of a `weights` line"));
                return None;
            }
        };
        let weights = file.contents(self.db).as_ref().ok().filter(|_| self.out.complete)?;
        let written = self.out.graph.clone();
        for &id in &written.inputs {
            let Some((ty, _)) = entry(weights, &written[id].name) else { continue };
            self.out.graph[id].ty.element = ty.element.clone();
            if let Some(problem) = qnn::check_element(Place::Operator, &ty.element) {
                self.report(problem.map_place(|_| annotation.name));
            }
        }
        let origins = std::mem::take(&mut self.out.origins);
        (self.out.graph.nodes, self.out.layers) = Default::default();
        let mut conversions = HashMap::new();
        let layers = written.nodes.iter().zip(origins).zip(written.live_nodes());
        for ((node, origin), _) in layers.filter(|(_, is_live)| *is_live) {
            let mut inputs = Vec::new();
            for position in 0..=node.inputs.len() {
                let key = operand_key(node, position).unwrap_or_default();
                let operand = match (node.inputs.get(position), entry(weights, &key)) {
                    (Some(&id), Some((ty, _))) if !written[id].contents.is_constant() => {
                        Some(self.converted(id, &ty.element, key, &origin, &mut conversions)?)
                    }
                    (old, Some((ty, data)))
                        if old.is_none_or(|&id| written[id].ty.shape == ty.shape) =>
                    {
                        let tensor = Tensor::new(key, ty.clone(), Contents::Constant(data.clone()));
                        let id = self.out.graph.add_tensor(tensor);
                        self.out.sources.insert(id, origin.call);
                        Some(id)
                    }
                    (Some(&id), found)
                        if found.is_some() || written[id].contents == Contents::Placeholder =>
                    {
                        let message = format!(
                            "there is no trained `{key}` of shape {}",
                            written[id].ty.shape
                        );
                        let problem =
                            Problem::new(&MISSING_WEIGHT, Place::Operand(position), message);
                        self.report_finding(origin.locate(problem.help(AGAIN)));
                        self.poison();
                        return None;
                    }
                    (old, _) => old.copied(),
                };
                inputs.extend(operand);
            }
            let out = entry(weights, &result_key(node)).map(|(ty, _)| ty.element.clone());
            let op = match node.outputs.first().map(|&id| &written[id].ty.element) {
                Some(old) if out.is_some() || old.is_quantized() => node.op.with_result(old, out),
                _ => node.op.clone(),
            };
            self.add_again(Node { op, inputs, ..node.clone() }, &origin)?;
        }
        Some(())
    }

    /// `id` as `element`, which a layer needs and the layer before it cannot give.
    fn converted(
        &mut self,
        id: TensorId,
        element: &Element,
        name: String,
        origin: &Origin,
        made: &mut HashMap<(TensorId, Element), TensorId>,
    ) -> Option<TensorId> {
        if let Some(&earlier) = made.get(&(id, element.clone())) {
            return Some(earlier);
        }
        let tensor = Tensor::new(&name, self.out.graph[id].ty.clone(), Contents::Runtime);
        let result = self.out.graph.add_tensor(tensor);
        made.insert((id, element.clone()), result);
        let op = Op::Quantize(Quantize { out: element.clone() });
        self.add_again(Node { name, op, inputs: vec![id], outputs: vec![result] }, origin)?;
        Some(result)
    }

    /// Appends `node`, whose results exist, and gives them their new types.
    fn add_again(&mut self, node: Node, origin: &Origin) -> Option<()> {
        let (db, graph) = (self.db, &mut self.out.graph);
        let operands = node.inputs.iter().map(|&id| graph[id].operand()).collect();
        let layer = match type_relation(db, node.op.clone(), operands) {
            Ok(layer) => layer,
            Err(problem) => {
                self.report_finding(origin.locate(with_cause(problem)));
                self.poison();
                return None;
            }
        };
        node.outputs.iter().zip(&layer.results).for_each(|(&id, ty)| graph[id].ty = ty.clone());
        let problems = qnn_checks(db, LayerKey::new(db, layer.clone()));
        let is_sound = problems.is_some_and(|problems| !problems.iter().any(Problem::is_error));
        let mut problems = problems.unwrap_or_default().to_vec();
        problems.extend(is_sound.then(|| overflow::check(graph, &node, layer)).flatten());
        let types = layer.operands.iter().map(|operand| &operand.ty).chain(&layer.results);
        problems.extend(types.filter_map(|ty| {
            qnn::check_element(Place::Operator, &ty.element)
                .or_else(|| qnn::check_channels(Place::Operator, &ty.element, &ty.shape))
        }));
        graph.nodes.push(node);
        self.out.layers.push(is_sound.then(|| layer.clone()));
        self.out.origins.push(origin.clone());
        problems.iter().for_each(|problem| self.report_finding(origin.locate(with_cause(problem))));
        Some(())
    }
}

/// No edit of the text would mend what the weights file decides.
fn with_cause(problem: &Problem) -> Problem {
    let problem = Problem { replacement: None, ..problem.clone() };
    problem.note("`#[trained]` takes this layer's types from its weights file").help(AGAIN)
}
