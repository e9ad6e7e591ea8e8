//! The generated method that runs a model on known inputs.

use super::{Generator, Interface};
use crate::engine::Error;
use crate::firmware::known_answers::KnownAnswers;
use crate::graph::Graph;
use crate::tensor::DType;

impl Generator<'_> {
    /// The method `self_test`, for the graph that was compiled from `source`.
    pub(super) fn self_test(&mut self, source: &Graph, names: &Interface) -> Result<String, Error> {
        let answers = KnownAnswers::of(source)?;
        let mut fill = String::new();
        for (&id, pattern) in self.graph.inputs.iter().zip(&answers.patterns) {
            let (pattern, place) = (self.constants.add(pattern), self.place(id));
            fill += &format!("support::repeat({pattern}, &mut self.arena[{place:?}]);\n");
        }
        let mut body = String::new();
        for round in &answers.rounds {
            body += &format!("{fill}let outputs = self.inputs().run(npu)?;\n");
            for ((name, &id), expected) in names.outputs.iter().zip(&source.outputs).zip(round) {
                let is_float = source[id].ty.dtype() == DType::F32;
                let compare = if is_float { "compare_floats" } else { "compare" };
                let expected = self.constants.add(expected);
                body += &format!("support::{compare}(outputs.{name}, {expected})?;\n");
            }
        }
        Ok(format!(
            "
/// Runs a known input, and compares every output with what the reference kernels gave when the
/// model was compiled. It resets the state.
pub fn self_test(&mut self, npu: &mut impl Accelerator) -> Result<(), Error> {{
    // The right answer may still be there from the last test.
    self.arena.fill(0xa5);
    self.reset();
    {body}
    self.reset();
    Ok(())
}}",
            body = super::indent(&body),
        ))
    }
}
