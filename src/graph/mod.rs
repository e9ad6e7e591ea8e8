//! The typed dataflow graph that the front end produces and every later stage consumes.
//!
//! It knows nothing of source text. A compiled model is a graph too: its NPU work sits in
//! [`Op::EthosU`] nodes and its tensors carry arena offsets.

mod build;
mod editor;
pub mod overflow;
mod patch;
mod print;
mod sources;
mod uses;
mod verify;

pub use build::Builder;
pub use editor::Editor;
pub use patch::Patch;
pub use print::print;
pub use sources::Sources;
pub use uses::Uses;
pub use verify::verify;

use crate::diagnostics::Problem;
use crate::ops::{Layer, Op, Subgraph};
use crate::tensor::{Blob, Contents, DType, Operand, TensorType};

/// An index into [`Graph::tensors`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TensorId(pub usize);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tensor {
    pub name: String,
    pub ty: TensorType,
    pub contents: Contents,
    /// Where a compiled model keeps the tensor in its arena.
    pub arena_offset: Option<usize>,
    /// What a state holds at first, unless that is real zero.
    pub initial: Option<Blob>,
}

impl Tensor {
    pub fn new(name: impl Into<String>, ty: TensorType, contents: Contents) -> Self {
        Self { name: name.into(), ty, contents, arena_offset: None, initial: None }
    }

    /// What a state holds before the first inference.
    pub fn first_values(&self) -> Vec<u8> {
        if let Some(initial) = &self.initial {
            return initial.to_vec();
        }
        let mut zero = Vec::new();
        self.ty.dtype().push_integer(self.ty.element.zero_point(), &mut zero);
        zero.repeat(self.ty.shape.elements())
    }

    pub fn start_at(&mut self, values: Blob) {
        self.initial = None;
        self.initial = (*values != self.first_values()).then_some(values);
    }

    /// Whether TensorFlow Lite Micro gives a variable tensor these first values by itself. It knows
    /// the zero point only of `i8`.
    pub fn is_reset_by_interpreter(&self) -> bool {
        let element = &self.ty.element;
        self.initial.is_none() && (element.dtype == DType::I8 || element.zero_point() == 0)
    }

    pub fn operand(&self) -> Operand {
        Operand { ty: self.ty.clone(), contents: self.contents.clone() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub name: String,
    pub op: Op,
    pub inputs: Vec<TensorId>,
    pub outputs: Vec<TensorId>,
}

impl Node {
    /// Whether it must run even if nothing reads its results.
    pub fn has_effect(&self) -> bool {
        self.outputs.is_empty() || !self.op.updates().is_empty()
    }

    /// Its results, then the states that it changes.
    pub fn written(&self) -> impl Iterator<Item = TensorId> {
        let updated = self.op.updates().iter().map(|&index| self.inputs[index]);
        self.outputs.iter().copied().chain(updated)
    }
}

/// Where a node runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Placement {
    Npu,
    Cpu,
    /// Nowhere: nothing needs its result.
    None,
}

impl Placement {
    pub fn name(self) -> &'static str {
        match self {
            Self::Npu => "npu",
            Self::Cpu => "cpu",
            Self::None => "none",
        }
    }
}

/// The keys under which a TFLite signature offers the inputs and outputs, in the graph's order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    pub name: String,
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Graph {
    pub name: String,
    pub tensors: Vec<Tensor>,
    /// In an order in which they can run.
    pub nodes: Vec<Node>,
    pub inputs: Vec<TensorId>,
    pub outputs: Vec<TensorId>,
    pub signature: Option<Signature>,
    /// Named bytes that a file carries for other tools.
    pub metadata: Vec<(String, Blob)>,
    /// What its [`Op::Control`] nodes run.
    pub subgraphs: Vec<Graph>,
    /// The other models of the file that it was read from.
    pub siblings: Vec<Graph>,
    /// What the user should know about how it was read.
    pub remarks: Vec<Problem<()>>,
}

impl Graph {
    pub fn add_tensor(&mut self, tensor: Tensor) -> TensorId {
        self.tensors.push(tensor);
        TensorId(self.tensors.len() - 1)
    }

    pub fn add_subgraph(&mut self, graph: Self) -> Subgraph {
        let types = |ids: &[TensorId]| ids.iter().map(|&id| graph[id].ty.clone()).collect();
        let (inputs, outputs) = (types(&graph.inputs), types(&graph.outputs));
        self.subgraphs.push(graph);
        Subgraph { index: self.subgraphs.len() - 1, inputs, outputs }
    }

    pub fn without_dead_nodes(mut self) -> Self {
        let mut live = self.live_nodes().into_iter();
        self.nodes.retain(|_| live.next() == Some(true));
        self
    }

    /// `node` by itself: all that its checks, kernel and lowering may depend on.
    pub fn layer(&self, node: &Node) -> Layer {
        Layer {
            op: node.op.clone(),
            operands: node.inputs.iter().map(|&id| self[id].operand()).collect(),
            results: node.outputs.iter().map(|&id| self[id].ty.clone()).collect(),
        }
    }

    pub fn states(&self) -> impl Iterator<Item = TensorId> {
        (0..self.tensors.len()).map(TensorId).filter(|&id| self[id].contents == Contents::State)
    }

    /// For each node, whether an output or a change of state depends on it.
    pub fn live_nodes(&self) -> Vec<bool> {
        let mut needed = vec![false; self.tensors.len()];
        for output in &self.outputs {
            needed[output.0] = true;
        }
        let mut live = vec![false; self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate().rev() {
            live[index] = node.has_effect() || node.outputs.iter().any(|id| needed[id.0]);
            for input in &node.inputs {
                needed[input.0] |= live[index];
            }
        }
        live
    }
}

impl std::ops::Index<TensorId> for Graph {
    type Output = Tensor;

    fn index(&self, id: TensorId) -> &Tensor {
        &self.tensors[id.0]
    }
}

impl std::ops::IndexMut<TensorId> for Graph {
    fn index_mut(&mut self, id: TensorId) -> &mut Tensor {
        &mut self.tensors[id.0]
    }
}
