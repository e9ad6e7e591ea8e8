//! One message for a model whose layers with weights compute in floating point.

use std::path::Path;

use super::Model;
use crate::db::Db;
use crate::diagnostics::{Place, Problem, Severity, counted, rule};
use crate::ops::{Layer, Op};
use crate::sema::Finding;
use crate::tensor::TensorType;

rule!(UNQUANTIZED, "npu-unquantized-model", Warning);

fn is_float(ty: &TensorType) -> bool {
    ty.dtype().is_float()
}

/// Whether quantizing the model would change or remove `layer`.
pub fn involves_floats(layer: &Layer) -> bool {
    layer.operands.iter().map(|operand| &operand.ty).chain(&layer.results).any(is_float)
}

/// The weights of a layer that computes in floating point with them.
fn weights(layer: &Layer) -> Option<&TensorType> {
    let (constants, computed): (Vec<_>, Vec<_>) =
        layer.operands.iter().partition(|operand| operand.contents.is_constant());
    let weights = match &layer.op {
        Op::Convolution(_) | Op::Dense(_) | Op::TransposeConv(_) => &layer.operands[1],
        // With only their weights quantized, these layers are imported as foreign operators.
        Op::Foreign(foreign) if foreign.custom => return None,
        Op::Foreign(_) | Op::Matmul(_) => constants.into_iter().find(|x| x.ty.shape.rank() > 1)?,
        _ => return None,
    };
    computed.iter().any(|operand| is_float(&operand.ty)).then_some(&weights.ty)
}

/// Given the layers that floats keep on the CPU: the index of the first one with weights, and one
/// problem to report there in place of a warning for each.
pub fn problem(layers: &[&Layer], live: usize, file: &Path) -> Option<(usize, Problem)> {
    let first = layers.iter().position(|layer| weights(layer).is_some())?;
    let has_integer_weights = layers.iter().filter_map(|l| weights(l)).any(|ty| !is_float(ty));
    let state = match has_integer_weights {
        true => "only the weights of this model are quantized",
        false if layers.len() < live => "this model is only partly quantized",
        false => "this model is not quantized",
    };
    let message = format!("{state}, which keeps {} on the CPU", counted(layers.len(), "layer"));
    let problem = Problem::new(&UNQUANTIZED, Place::Operator, message)
        .label("the NPU computes only with integers, activations as well as weights")
        .help(format!(
            "with a hundred or so real inputs in samples.npy, run `avior quantize {} --calibration \
             samples.npy -o {}`",
            argument(&file.file_name().unwrap_or_default().to_string_lossy()),
            argument(&format!(
                "{}_quantized.tflite",
                file.file_stem().unwrap_or_default().display()
            ))
        ));
    Some((first, problem))
}

impl Model {
    /// Whether this is the float form of a model that the project has quantized in each build.
    pub(super) fn awaits_quantizing(self, db: &dyn Db) -> bool {
        self.unit.settings(db).is_quantized_later
            && self.placement(db).findings.iter().any(|found| found.rule.name == UNQUANTIZED.name)
    }

    /// What keeps layers on the CPU. That the model is not quantized yet is then no fault.
    pub(super) fn placement_findings(self, db: &dyn Db) -> Vec<Finding> {
        let mut findings = self.placement(db).findings.clone();
        let is_later = self.unit.settings(db).is_quantized_later;
        for found in findings.iter_mut().filter(|own| is_later && own.rule.name == UNQUANTIZED.name)
        {
            let message = "the figures here are the float model's, which each build quantizes";
            let note = Problem::new(&UNQUANTIZED, found.place, message)
                .help("`avior check` and `avior report` give those of the quantized model");
            *found = Problem { severity: Severity::Note, ..note };
        }
        findings
    }
}

/// `word` as a shell takes it.
fn argument(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', "'\\''")) }
}
