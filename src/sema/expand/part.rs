//! The argument `trained:`, with which an integer operator takes its constants and zero points from
//! one part of a weights file.

use std::rc::Rc;

use super::Expander;
use super::value::Value;
use crate::db::WeightsFile;
use crate::formats::weights::Entry;
use crate::graph::TensorId;
use crate::ops::{Arity, Attribute, AttributeSpec, Presence, Signature};
use crate::syntax::tree::NodeId;

pub(super) struct Part {
    file: WeightsFile,
    key: Rc<str>,
    node: NodeId,
}

impl Expander<'_> {
    pub(super) fn part(&mut self, node: NodeId) -> Option<Part> {
        match self.evaluate(node) {
            Value::Path(file, key) => Some(Part { file, key, node }),
            other => self.mismatch("a part of a weights file, such as `w.conv`", &other, node),
        }
    }

    /// Adds the operands that follow `inputs`, up to an optional one that `part` lacks.
    pub(super) fn stored_operands(
        &mut self,
        signature: &Signature,
        part: &Part,
        mut inputs: Vec<TensorId>,
    ) -> Option<Vec<TensorId>> {
        for spec in signature.operands.iter().skip(inputs.len()) {
            if spec.arity != Arity::One && !self.has(part, spec.name) {
                break;
            }
            let path = self.descend(part.file, &part.key, spec.name, part.node)?;
            inputs.push(self.tensor(&path, part.node)?);
        }
        Some(inputs)
    }

    /// Whether `part` must give an attribute that the call leaves out. A zero point that it lacks
    /// is an error, since the default would quietly give other results.
    pub(super) fn gives(&self, part: &Part, spec: &AttributeSpec) -> bool {
        spec.is_trained() && (spec.presence != Presence::Optional || self.has(part, spec.name))
    }

    pub(super) fn stored_attribute(&mut self, part: &Part, name: &str) -> Option<Attribute> {
        let path = self.descend(part.file, &part.key, name, part.node)?;
        let Value::Path(file, key) = &path else { return None };
        let number = match self.entry(*file, key, "a whole number", part.node)? {
            Entry::Tensor(ty, data) if ty.dtype().is_integer() && ty.shape.elements() == 1 => {
                ty.dtype().integers(data).find(|&number| i32::try_from(number).is_ok())
            }
            _ => None,
        };
        let expected = "one whole number of 32 bits";
        number.map(Attribute::Int).or_else(|| self.mismatch(expected, &path, part.node))
    }

    fn has(&self, Part { file, key, .. }: &Part, name: &str) -> bool {
        let key = if key.is_empty() { name.to_owned() } else { format!("{key}.{name}") };
        self.weights(*file).is_some_and(|weights| weights.reaches(&key))
    }
}
