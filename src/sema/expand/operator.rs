//! Turns a call of an operator into a node of the graph.

use super::part::Part;
use super::value::Value;
use super::{Expander, Origin};
use crate::diagnostics::{Place, Problem};
use crate::graph::{Editor, Node, Tensor, TensorId, overflow};
use crate::ops::variable::NOT_STATE;
use crate::ops::{Arity, Attribute, Attributes, Op, Signature, TRAINED};
use crate::passes::{self, CANCEL_BRICKS};
use crate::sema::arguments::Call;
use crate::sema::layer::{LayerKey, qnn_checks, type_relation};
use crate::syntax::tree::NodeId;
use crate::tensor::Contents;

const MAX_LAYERS: usize = 50_000;
/// A layer may have thousands, and each is a tensor of the graph.
const STEPS_FOR_A_RESULT: usize = 4;

impl Expander<'_> {
    pub(super) fn apply(
        &mut self,
        id: NodeId,
        signature: &'static Signature,
        call: &Call<'_>,
    ) -> Option<Value> {
        let mut origin = Origin {
            call: self.frame.id.at(id),
            callee: call.callee,
            operands: Vec::new(),
            attributes: Vec::new(),
            caller: self.context.caller.clone(),
            policy: self.context.policy,
        };
        // Both run before either gives up, so that every argument is checked.
        let inputs = self.operands(signature, call, &mut origin);
        let part = match call.named(TRAINED) {
            Some(node) => Some(self.part(node)?),
            None => None,
        };
        let attributes = self.attributes(signature, call, part.as_ref(), &mut origin);
        let inputs = match &part {
            Some(part) => self.stored_operands(signature, part, inputs?),
            None => inputs,
        };
        if self.out.graph.nodes.len() >= MAX_LAYERS {
            self.exhaust(call.callee, format!("the model has more than {MAX_LAYERS} layers"));
            return None;
        }
        let outputs = self.add_node((signature.build)(&attributes?), inputs?, origin)?;
        self.spend(STEPS_FOR_A_RESULT * outputs.len(), id)?;
        Some(match outputs[..] {
            [only] => Value::Tensor(only),
            _ => self.list(outputs.into_iter().map(Value::Tensor).collect(), id),
        })
    }

    /// Hands the readers of a layout change that undoes another the original tensor instead.
    pub(super) fn cancel_layout_pairs(&mut self) {
        let graph = &mut self.out.graph;
        if !graph.nodes.iter().any(|node| matches!(node.op, Op::Bricks(_))) {
            return;
        }
        // Every layer keeps its node, so that one which is gone has the placement `none`.
        let (after, sources) = passes::run_on(Editor::new(graph.clone()), &[&CANCEL_BRICKS]);
        let hosts = sources.hosts().into_iter().enumerate();
        self.out.cancelled =
            hosts.filter(|&(layer, host)| host != Some(layer)).map(|(layer, _)| layer).collect();
        for (index, node) in after.nodes.into_iter().enumerate() {
            graph.nodes[sources.layer(index)] = node;
        }
        graph.outputs = after.outputs;
    }

    fn operands(
        &mut self,
        signature: &Signature,
        call: &Call<'_>,
        origin: &mut Origin,
    ) -> Option<Vec<TensorId>> {
        let mut inputs = Vec::new();
        let ends_with_many = matches!(signature.operands, [_, last] if last.arity == Arity::Many);
        for (index, argument) in call.arguments.iter().take_while(|a| a.name.is_none()).enumerate()
        {
            let value = self.evaluate(argument.value);
            let takes_many = signature.operand(index).is_some_and(|s| s.arity == Arity::Many);
            let values = match &value {
                Value::List(list) if takes_many => &list.items[..],
                // As in `concat(parts, axis: 0)`, whose first operand is only the one that it needs.
                Value::List(list) if ends_with_many && !list.items.is_empty() => &list.items[..],
                single => std::slice::from_ref(single),
            };
            self.spend(values.len(), argument.value)?;
            inputs.extend(values.iter().map(|value| self.tensor(value, argument.value)));
            origin.operands.resize(inputs.len(), argument.value);
        }
        inputs.into_iter().collect()
    }

    fn attributes(
        &mut self,
        signature: &Signature,
        call: &Call<'_>,
        part: Option<&Part>,
        origin: &mut Origin,
    ) -> Option<Attributes> {
        let (mut attributes, mut valid) = (Attributes::default(), true);
        for spec in signature.attributes {
            let attribute = match (call.named(spec.name), part) {
                (Some(node), _) => {
                    origin.attributes.push((spec.name, node));
                    let attribute = self.attribute(spec, node);
                    valid &= attribute.is_some();
                    attribute
                }
                (_, Some(part)) if self.gives(part, spec) => {
                    Some(self.stored_attribute(part, spec.name)?)
                }
                _ => Attribute::default_of(spec),
            };
            if let Some(attribute) = attribute {
                attributes = attributes.with(spec.name, attribute);
            }
        }
        valid.then_some(attributes)
    }

    pub(super) fn add_node(
        &mut self,
        op: Op,
        inputs: Vec<TensorId>,
        origin: Origin,
    ) -> Option<Vec<TensorId>> {
        let db = self.db;
        let operands = inputs.iter().map(|&id| self.out.graph[id].operand()).collect();
        let layer = match type_relation(db, op.clone(), operands) {
            Ok(layer) => layer,
            Err(problem) => {
                self.report_finding(origin.locate(Problem::clone(problem)));
                return None;
            }
        };
        if let Some(problem) = repeated_state(&op, &inputs) {
            self.report_finding(origin.locate(problem));
            return None;
        }
        let problems = qnn_checks(db, LayerKey::new(db, layer.clone()));
        if problems.is_none() {
            self.check_trained_channels(layer, &origin);
        }
        if let Some(found) = problems.filter(|found| found.iter().any(Problem::is_error))
            && let Some(outputs) = self.add_mended(layer, found, &inputs, &origin)
        {
            return outputs;
        }
        for problem in problems.unwrap_or_default() {
            self.report_finding(origin.locate(problem.clone()));
        }
        let is_sound = problems.is_some_and(|problems| !problems.iter().any(Problem::is_error));
        let name = format!("{}{}", self.context.prefix, op.name());
        let tensors =
            layer.results.iter().map(|ty| Tensor::new(&name, ty.clone(), Contents::Runtime));
        let outputs: Vec<_> = tensors.map(|tensor| self.out.graph.add_tensor(tensor)).collect();
        let node = Node { name, op, inputs, outputs: outputs.clone() };
        if let Some(problem) =
            is_sound.then(|| overflow::check(&self.out.graph, &node, layer)).flatten()
        {
            self.report_finding(origin.locate(problem));
        }
        self.out.graph.nodes.push(node);
        self.out.layers.push(is_sound.then(|| layer.clone()));
        self.out.origins.push(origin);
        Some(outputs)
    }
}

/// A kernel cannot read a tensor while it writes over it.
fn repeated_state(op: &Op, inputs: &[TensorId]) -> Option<Problem> {
    let is_repeated =
        |at: &usize| op.updates().iter().any(|s| s != at && inputs[*s] == inputs[*at]);
    let place = Place::Operand((0..inputs.len()).find(is_repeated)?);
    let problem = Problem::new(&NOT_STATE, place, "the operator already changes this state");
    Some(problem.help("give it another tensor here, or a copy made by `read`"))
}
