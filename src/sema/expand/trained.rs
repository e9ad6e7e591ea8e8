//! Scales from a weights file. One that is typed in the text and breaks a check is taken for a slip,
//! and is an error. A converter's cannot be edited, so whatever has a meaning is only a warning.

use std::sync::Arc;

use super::{Expander, Origin};
use crate::db::Db;
use crate::diagnostics::{Place, Problem, Severity};
use crate::graph::{Graph, TensorId};
use crate::ops::{Layer, qnn};
use crate::passes::mend::mend;
use crate::sema::layer::LayerKey;
use crate::syntax::tree::NodeId;
use crate::tensor::{DType, Element, Operand, Quantization};

#[salsa::tracked(returns(as_ref))]
fn mended<'db>(db: &'db dyn Db, key: LayerKey<'db>) -> Option<Graph> {
    mend(key.layer(db))
}

impl Expander<'_> {
    /// `stored` from the entry `key`, with the least `f32` in place of a scale of 0.
    pub(super) fn trained_quantization(
        &mut self,
        stored: &Quantization,
        key: &str,
        node: NodeId,
    ) -> Quantization {
        let usable = stored.without_zero_scales();
        // Any other unusable scale is an error, which a warning in the same words would hide.
        let is_mended = usable.scales().iter().all(|&scale| Quantization::is_usable_scale(scale));
        if is_mended && usable != *stored {
            let element = Element { dtype: DType::I64, quantization: Some(stored.clone()) };
            let problem = qnn::check_element(Place::Operator, &element).expect("a scale is 0");
            let problem = Problem { severity: Severity::Warning, ..problem.map_place(|_| node) };
            self.report(
                problem.note(format!("Avior takes the values of `{key}` with that scale as 0")),
            );
        }
        self.trained.insert(usable.clone());
        usable
    }

    /// A vendor's operator may count its scales as it likes, so a tensor from a weights file is held
    /// to its channels only where one of ours reads it.
    pub(super) fn check_trained_channels(&mut self, layer: &Layer, origin: &Origin) {
        for (index, Operand { ty, .. }) in layer.operands.iter().enumerate() {
            let is_trained =
                ty.element.quantization.as_ref().is_some_and(|one| self.trained.contains(one));
            let problem = qnn::check_channels(Place::Operand(index), &ty.element, &ty.shape);
            if let Some(problem) = problem.filter(|_| is_trained) {
                self.report_finding(origin.locate(problem));
            }
        }
    }

    /// Adds the layers that stand for `layer`, whose `problems` include errors, and reports those as
    /// warnings. `None`, with nothing done, if they are to remain errors.
    pub(super) fn add_mended(
        &mut self,
        layer: &Arc<Layer>,
        problems: &[Problem],
        inputs: &[TensorId],
        origin: &Origin,
    ) -> Option<Option<Vec<TensorId>>> {
        let types = layer.operands.iter().map(|operand| &operand.ty).chain(&layer.results);
        let mut scales = types.filter_map(|ty| ty.element.quantization.as_ref());
        let replacement = scales
            .any(|one| self.trained.contains(one))
            .then(|| mended(self.db, LayerKey::new(self.db, layer.clone())))??;
        for problem in problems {
            let note = problem.is_error().then_some(match problem.place {
                Place::Operand(2..) => {
                    "Avior adds the bias as it is stored, as TensorFlow Lite does"
                }
                _ => "Avior follows the real values, where a runtime may refuse or differ",
            });
            let mut problem = problem.clone();
            problem.severity = problem.severity.min(Severity::Warning);
            problem.notes.extend(note.map(str::to_owned));
            self.report_finding(origin.locate(problem));
        }
        let reported = self.out.findings.len();
        let results = self.splice(replacement, layer.op.name(), inputs, origin);
        // A note would be about a layer that nobody wrote.
        self.out
            .findings
            .extract_if(reported.., |found| found.severity == Severity::Note)
            .for_each(drop);
        Some(results)
    }

    /// Adds the nodes of `part`, whose first tensors are `inputs`, as layers of one call of the
    /// operator `written`.
    fn splice(
        &mut self,
        part: &Graph,
        written: &str,
        inputs: &[TensorId],
        origin: &Origin,
    ) -> Option<Vec<TensorId>> {
        let mut ids: Vec<_> = inputs.iter().copied().map(Some).collect();
        for tensor in &part.tensors[inputs.len()..] {
            let mut tensor = tensor.clone();
            tensor.name = format!("{}constant", self.context.prefix);
            ids.push(tensor.contents.is_constant().then(|| self.add_source(tensor, origin.callee)));
        }
        for node in &part.nodes {
            let operands = node.inputs.iter().map(|id| ids[id.0]).collect::<Option<_>>()?;
            // Only the layer that was written has arguments to point at, or for a fix to edit.
            let mut origin = origin.clone();
            if node.op.name() != written || node.inputs.len() != inputs.len() {
                (origin.operands, origin.attributes) = Default::default();
            }
            let results = self.add_node(node.op.clone(), operands, origin)?;
            node.outputs.iter().zip(results).for_each(|(id, result)| ids[id.0] = Some(result));
        }
        part.outputs.iter().map(|id| ids[id.0]).collect()
    }
}
