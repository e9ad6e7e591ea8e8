//! A known input, and what the reference kernels make of it.

use super::{Generator, Interface};
use crate::engine::verify::noise;
use crate::engine::{Error, reference};
use crate::graph::Graph;
use crate::tensor::{Blob, Contents, DType, TensorType};

/// An input repeats after this many values, to save flash. A prime, so that no two rows are alike.
const PERIOD: usize = 1021;

impl Generator<'_> {
    /// The method `self_test`, for the graph that was compiled from `source`.
    pub(super) fn self_test(&mut self, source: &Graph, names: &Interface) -> Result<String, Error> {
        let mut fill = String::new();
        let mut inputs = Vec::new();
        for (seed, &id) in self.graph.inputs.iter().enumerate() {
            let ty = &self.graph[id].ty;
            let period = TensorType::new(ty.element.clone(), [ty.shape.elements().min(PERIOD)]);
            let pattern = Blob::new(noise(&period, seed as u64));
            inputs.push(pattern.iter().copied().cycle().take(ty.bytes()).collect::<Vec<_>>());
            let (pattern, place) = (self.constants.add(&pattern), self.place(id));
            fill += &format!("support::repeat({pattern}, &mut self.arena[{place:?}]);\n");
        }
        // A second inference shows that state is carried over.
        let has_state = source.tensors.iter().any(|tensor| tensor.contents == Contents::State);
        let mut engine = reference::Engine::new(source)?;
        let mut body = String::new();
        for _ in 0..1 + usize::from(has_state) {
            body += &format!("{fill}let outputs = self.inputs().run(npu)?;\n");
            let outputs = names.outputs.iter().zip(&source.outputs);
            for ((name, &id), expected) in outputs.zip(engine.run(&inputs)?) {
                let is_float = source[id].ty.dtype() == DType::F32;
                let compare = if is_float { "compare_floats" } else { "compare" };
                let expected = self.constants.add(&Blob::new(expected));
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
