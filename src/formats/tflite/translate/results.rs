//! Gives an operator's results their inferred shapes, and compares those with the file's.

use std::collections::HashMap;

use super::{Scope, Translator};
use crate::formats::tflite::error::{Error, Result};
use crate::formats::tflite::operator::Operator;
use crate::formats::tflite::operators::{self, Refusal};
use crate::formats::tflite::remarks;
use crate::graph::{Builder, Node, TensorId};
use crate::tensor::Contents;

/// How long the lists of a graph were at some moment.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    tensors: usize,
    pub nodes: usize,
    remarks: usize,
}

impl Translator<'_, '_> {
    pub(super) fn mark(&self) -> Mark {
        let graph = &self.graph;
        Mark {
            tensors: graph.tensors.len(),
            nodes: graph.nodes.len(),
            remarks: graph.remarks.len(),
        }
    }

    /// Takes back the nodes and remarks since `mark`.
    pub(super) fn undo(&mut self, mark: Mark) {
        self.graph.nodes.truncate(mark.nodes);
        self.graph.remarks.truncate(mark.remarks);
    }

    pub(super) fn import(
        &mut self,
        scope: &mut Scope,
        stored: &Operator,
        operator: &Operator,
    ) -> Result<()> {
        let recorded = scope.subgraph;
        let inputs = stored.inputs.iter().flatten().zip(operator.inputs.iter().flatten());
        let resized =
            inputs.filter(|(own, id)| recorded.graph[**own].ty.shape != self.graph[**id].ty.shape);
        let resized: Vec<_> = resized.map(|(&own, _)| own).collect();
        let open_axes =
            stored.outputs.iter().fold(0, |all, &id| all | recorded.traits(id).open_axes);
        let is_stale = !resized.is_empty() || open_axes != 0 || scope.inlined.is_some();

        let mark = self.mark();
        let writes_state =
            operator.outputs.iter().any(|&id| self.graph[id].contents == Contents::State);
        let translated = match writes_state {
            true => Err(Refusal::Options),
            false => operators::translate(operator, &mut self.graph, is_stale),
        };
        let refusal = match translated {
            Ok(results) => return self.adopt(scope, stored, operator, results, mark, is_stale),
            Err(refusal) => refusal,
        };
        self.undo(mark);
        self.graph.tensors.truncate(mark.tensors);
        match operators::result_shape(operator, &self.graph).filter(|_| !writes_state) {
            Some(shape) => {
                operator.outputs.iter().for_each(|&id| self.graph[id].ty.shape = shape.clone())
            }
            None => {
                // Results that the file calls fixed do not depend on extents that it calls open.
                let is_foreseen =
                    open_axes == 0 && resized.iter().all(|&id| recorded.traits(id).open_axes != 0);
                match refusal {
                    Refusal::Shapes(cause) if !resized.is_empty() || open_axes > 1 => {
                        return Err(Error::new(cause));
                    }
                    _ if !resized.is_empty() && !is_foreseen => {
                        return Err(Error::new("Avior cannot infer the shapes of its results")
                            .help("convert the model with fixed shapes"));
                    }
                    _ if open_axes > 1 || (open_axes == 1 && counts_values(operator)) => {
                        let remark =
                            remarks::open_result(operator, &self.graph[operator.outputs[0]]);
                        self.graph.remarks.push(remark);
                    }
                    _ => {}
                }
            }
        }
        let node = operators::foreign_node(operator, &self.graph);
        if let Some(&id) = node.inputs.iter().find(|&&id| !self.has_value(id)) {
            return Err(self.fault("it reads", id, "which has no value yet"));
        }
        self.folder.fold_or_push(&mut self.graph, node);
        Ok(())
    }

    /// Makes `results`, which the nodes since `mark` compute, the results of `operator`.
    pub(super) fn adopt(
        &mut self,
        scope: &mut Scope,
        stored: &Operator,
        operator: &Operator,
        results: Vec<TensorId>,
        mark: Mark,
        is_stale: bool,
    ) -> Result<()> {
        let mut taken_over = HashMap::new();
        for ((&stored, &own), mut result) in
            stored.outputs.iter().zip(&operator.outputs).zip(results)
        {
            let (recorded, inferred) =
                (self.graph[own].ty.shape.clone(), &self.graph[result].ty.shape);
            if recorded != *inferred && !is_stale {
                if recorded.elements() != inferred.elements() {
                    self.graph.remarks.push(remarks::recorded_shape(&self.graph[own], inferred));
                } else if recorded.elements() > 0 {
                    // TensorFlow Lite Micro's later operators would see the recorded shape.
                    result = self
                        .graph
                        .reshaped(result, &recorded)
                        .map_err(|problem| Error::new(problem.message))?;
                }
            }
            let is_new =
                result.0 >= mark.tensors && self.graph[result].contents == Contents::Runtime;
            if is_new && !taken_over.contains_key(&result) {
                self.graph[own].ty = self.graph[result].ty.clone();
                taken_over.insert(result, own);
            } else {
                scope.values.insert(stored, *taken_over.get(&result).unwrap_or(&result));
            }
        }
        for Node { op, mut inputs, mut outputs, .. } in self.graph.nodes.split_off(mark.nodes) {
            inputs
                .iter_mut()
                .chain(&mut outputs)
                .for_each(|id| *id = *taken_over.get(id).unwrap_or(id));
            self.computed.extend(&outputs);
            let name =
                outputs.first().map_or(&operator.code.name, |&id| &self.graph[id].name).clone();
            self.folder.fold_or_push(&mut self.graph, Node { name, op, inputs, outputs });
        }
        self.lists.renumber(mark.tensors, &taken_over);
        if taken_over.len() == self.graph.tensors.len() - mark.tensors {
            self.graph.tensors.truncate(mark.tensors);
        }
        Ok(())
    }
}

/// Whether the first axis of a result is a count that depends on the values, and not the batch.
fn counts_values(operator: &Operator) -> bool {
    let name = operator.code.name.as_str();
    matches!(name, "WHERE" | "UNIQUE" | "SEGMENT_SUM" | "RANGE")
        || name.starts_with("NON_MAX_SUPPRESSION")
}
