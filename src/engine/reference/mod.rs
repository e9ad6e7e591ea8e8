//! Runs a graph on the CPU kernels of `avior-rt`, which define what each operator computes.
//!
//! A tensor's value is its little-endian, row-major bytes.

mod arithmetic;
mod binary;
mod bricks;
pub mod builtins;
pub mod call;
mod control;
mod convert;
mod correlation;
mod integer;
mod kernel;
mod logic;
mod matmul;
mod pad;
mod parameter;
mod pool;
mod rearrange;
mod reduce;
mod resize;
mod softmax;
mod state;
#[cfg(test)]
mod tests;
mod unary;
mod values;
mod weighted;

pub use kernel::{Kernel, MAX_TENSOR_BYTES};
pub use parameter::Literal;

use bytes::Bytes;

use super::Error;
use crate::graph::{Graph, Node, Tensor, TensorId};
use crate::tensor::Contents;

/// The outputs of one inference from a fresh state.
#[cfg(test)]
pub fn run(graph: &Graph, inputs: &[impl AsRef<[u8]>]) -> Result<Vec<Vec<u8>>, Error> {
    Engine::new(graph)?.run(inputs)
}

/// The results of one node, given the values of its inputs.
pub fn run_node(graph: &Graph, node: &Node, inputs: &[&[u8]]) -> Result<Vec<Vec<u8>>, Error> {
    Kernel::for_node(graph, node)?.execute(inputs).map_err(|error| error.at(node))
}

/// A graph whose kernels are prepared, with its state between inferences.
pub struct Engine<'a> {
    graph: &'a Graph,
    /// The nodes that an output or the state depends on.
    steps: Vec<(&'a Node, Kernel)>,
    /// By tensor: the last step that uses it, if nothing needs it after that.
    last_uses: Vec<Option<usize>>,
    values: Vec<Option<Bytes>>,
}

impl<'a> Engine<'a> {
    pub fn new(graph: &'a Graph) -> Result<Self, Error> {
        let live = graph.nodes.iter().zip(graph.live_nodes()).filter(|(_, live)| *live);
        let steps = live.map(|(node, _)| Ok((node, Kernel::for_node(graph, node)?)));
        let steps: Vec<_> = steps.collect::<Result<_, Error>>()?;
        let mut last_uses = vec![None; graph.tensors.len()];
        for (step, (node, _)) in steps.iter().enumerate() {
            for id in &node.inputs {
                last_uses[id.0] = (graph[*id].contents == Contents::Runtime).then_some(step);
            }
        }
        graph.outputs.iter().for_each(|id| last_uses[id.0] = None);
        let values = graph.tensors.iter().map(initial_value).collect::<Result<_, _>>()?;
        Ok(Self { graph, steps, last_uses, values })
    }

    /// The outputs of one inference.
    pub fn run(&mut self, inputs: &[impl AsRef<[u8]>]) -> Result<Vec<Vec<u8>>, Error> {
        check_inputs(self.graph, inputs)?;
        for (id, bytes) in self.graph.inputs.iter().zip(inputs) {
            self.values[id.0] = Some(Bytes::copy_from_slice(bytes.as_ref()));
        }
        for (step, (node, kernel)) in self.steps.iter().enumerate() {
            let operands = node.inputs.iter().map(|&id| self.value(id));
            let results = operands.collect::<Result<Vec<_>, _>>().and_then(|x| kernel.execute(&x));
            for (id, value) in node.written().zip(results.map_err(|error| error.at(node))?) {
                self.values[id.0] = Some(value.into());
            }
            for id in &node.inputs {
                if self.last_uses[id.0] == Some(step) {
                    self.values[id.0] = None;
                }
            }
        }
        self.graph.outputs.iter().map(|&id| Ok(self.value(id)?.to_vec())).collect()
    }

    fn value(&self, id: TensorId) -> Result<&[u8], Error> {
        let Tensor { name, contents, .. } = &self.graph[id];
        self.values[id.0].as_deref().ok_or_else(|| match contents {
            Contents::Placeholder => {
                Error::new(format!("the weights {name:?} have a shape but no values to run with"))
            }
            _ => Error::new(format!("nothing computes {name:?}")),
        })
    }
}

pub(super) fn check_inputs(graph: &Graph, inputs: &[impl AsRef<[u8]>]) -> Result<(), Error> {
    let (needed, given) = (graph.inputs.len(), inputs.len());
    if needed != given {
        return Err(Error::new(format!("the model takes {needed} inputs, not {given}")));
    }
    for (&id, bytes) in graph.inputs.iter().zip(inputs) {
        let Tensor { name, ty, .. } = &graph[id];
        let (needed, given) = (ty.bytes(), bytes.as_ref().len());
        if needed != given {
            return Err(Error::new(format!("input {name:?} takes {needed} bytes, not {given}")));
        }
    }
    Ok(())
}

pub fn initial_value(tensor: &Tensor) -> Result<Option<Bytes>, Error> {
    Ok(match &tensor.contents {
        Contents::Constant(data) => Some(data.bytes().clone()),
        Contents::State => {
            kernel::require_modest(&tensor.ty)?;
            Some(tensor.first_values().into())
        }
        Contents::Runtime | Contents::Placeholder => None,
    })
}
