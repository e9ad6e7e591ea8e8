//! A graph on its way to becoming TFLite operators.

use std::collections::BTreeMap;

use super::operator::Operator;
use crate::graph::{Graph, Node, Tensor, TensorId};
use crate::ops::Layer;
use crate::tensor::{Blob, Contents, DType, Element, Shape, TensorType};

pub struct Export {
    /// The graph's own, then those that its operators turn out to need.
    pub tensors: Vec<Tensor>,
    pub operators: Vec<Operator>,
    /// The operators that run once, before the first inference.
    pub setup: Vec<Operator>,
    /// For each state that is a resource variable, the tensor that refers to it.
    pub handles: BTreeMap<TensorId, TensorId>,
    /// The number in the file of the first of the graph's subgraphs.
    pub first_subgraph: usize,
}

impl Export {
    pub fn new(graph: &Graph) -> Self {
        let (operators, setup, handles) = Default::default();
        Self { tensors: graph.tensors.clone(), operators, setup, handles, first_subgraph: 0 }
    }

    pub fn ty(&self, id: TensorId) -> &TensorType {
        &self.tensors[id.0].ty
    }

    /// `node` with the types of its tensors.
    pub fn layer(&self, node: &Node) -> Layer {
        let operands = node.inputs.iter().map(|id| self.tensors[id.0].operand()).collect();
        let results = node.outputs.iter().map(|&id| self.ty(id).clone()).collect();
        Layer { op: node.op.clone(), operands, results }
    }

    pub fn push(&mut self, operator: Operator) {
        self.operators.push(operator);
    }

    /// A RESHAPE, for the caller to place.
    pub fn copy(&mut self, input: TensorId, output: TensorId) -> Operator {
        let shape = self.ty(output).shape.clone();
        Operator::builtin("RESHAPE", 1, &[input, self.sizes(&shape)], &[output])
    }

    /// An operator's version by the type of `id`: 1 for floats and `u8`, which came first.
    pub fn version(&self, id: TensorId, for_i8: i32, for_i16: i32) -> i32 {
        match self.ty(id).dtype() {
            DType::I8 => for_i8,
            DType::I16 => for_i16,
            _ => 1,
        }
    }

    pub fn add(&mut self, name: String, ty: TensorType, contents: Contents) -> TensorId {
        self.tensors.push(Tensor::new(name, ty, contents));
        TensorId(self.tensors.len() - 1)
    }

    /// A tensor between two operators that stand for one node, with the element of `like`.
    pub fn temporary(&mut self, like: TensorId, shape: impl Into<Shape>) -> TensorId {
        let name = format!("{}/{}", self.tensors[like.0].name, self.tensors.len());
        self.add(name, TensorType::new(self.ty(like).element.clone(), shape), Contents::Runtime)
    }

    /// A constant of stored values. It has no name, which would only cost flash.
    pub fn constant(&mut self, ty: TensorType, values: impl IntoIterator<Item = f64>) -> TensorId {
        let mut bytes = Vec::with_capacity(ty.bytes());
        values.into_iter().for_each(|value| ty.dtype().push_float(value, &mut bytes));
        self.add(String::new(), ty, Contents::Constant(Blob::new(bytes)))
    }

    /// One stored value with the element of `like`.
    pub fn scalar(&mut self, like: TensorId, value: f64) -> TensorId {
        self.constant(TensorType::new(self.ty(like).element.clone(), [1]), [value])
    }

    /// An `i32` vector.
    pub fn sizes(&mut self, sizes: &[usize]) -> TensorId {
        let ty = TensorType::new(Element::plain(DType::I32), [sizes.len()]);
        self.constant(ty, sizes.iter().map(|&size| size as f64))
    }
}
