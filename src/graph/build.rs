//! Adds well-typed nodes to a graph, or to a patch of one.

use super::{Graph, Node, Tensor, TensorId};
use crate::ops::relation::Checked;
use crate::ops::{Layer, Op, Rearrange, Reinterpret, Reshape, Slice};
use crate::tensor::{Blob, Contents, DType, Element, TensorType};

/// What [`Graph`] and [`Patch`](super::Patch) have in common. New tensors have no name until
/// [`Builder::named`] gives them one.
pub trait Builder {
    fn tensor(&self, id: TensorId) -> &Tensor;

    fn push_tensor(&mut self, tensor: Tensor) -> TensorId;

    /// Appends `node` unchecked.
    fn push_node(&mut self, node: Node);

    /// Names a tensor that this builder has added, and the last node if that computes it.
    fn named(&mut self, id: TensorId, name: &str) -> TensorId;

    fn ty(&self, id: TensorId) -> &TensorType {
        &self.tensor(id).ty
    }

    /// `bytes` are little-endian and row-major.
    fn constant(&mut self, ty: TensorType, bytes: impl Into<bytes::Bytes>) -> TensorId {
        self.push_tensor(Tensor::new("", ty, Contents::Constant(Blob::new(bytes))))
    }

    /// A constant with these stored `values`, which `ty` must be able to hold.
    fn integers(&mut self, ty: TensorType, values: impl IntoIterator<Item = i64>) -> TensorId {
        let mut bytes = Vec::with_capacity(ty.bytes());
        values.into_iter().for_each(|value| ty.dtype().push_integer(value, &mut bytes));
        self.constant(ty, bytes)
    }

    fn floats(&mut self, shape: &[usize], values: impl IntoIterator<Item = f32>) -> TensorId {
        let bytes: Vec<_> = values.into_iter().flat_map(f32::to_le_bytes).collect();
        self.constant(TensorType::new(Element::plain(DType::F32), shape), bytes)
    }

    /// Appends `op`, with the results that its type relation gives.
    fn apply_all(&mut self, op: Op, inputs: &[TensorId]) -> Checked<Vec<TensorId>> {
        let operands = inputs.iter().map(|&id| self.tensor(id).operand()).collect();
        let Layer { op, results, .. } = Layer::infer(op, operands)?;
        let result = |ty| self.push_tensor(Tensor::new("", ty, Contents::Runtime));
        let outputs: Vec<_> = results.into_iter().map(result).collect();
        let (name, inputs) = (String::new(), inputs.to_vec());
        self.push_node(Node { name, op, inputs, outputs: outputs.clone() });
        Ok(outputs)
    }

    /// As [`Self::apply_all`], for an operator with one result.
    fn apply(&mut self, op: Op, inputs: &[TensorId]) -> Checked<TensorId> {
        Ok(self.apply_all(op, inputs)?[0])
    }

    /// `input` itself if it has that shape already.
    fn reshaped(&mut self, input: TensorId, shape: &[usize]) -> Checked<TensorId> {
        if self.ty(input).shape[..] == *shape {
            return Ok(input);
        }
        self.apply(Op::Reshape(Reshape::to(shape)), &[input])
    }

    /// `input` itself if it has that element already.
    fn reinterpreted(&mut self, input: TensorId, element: &Element) -> Checked<TensorId> {
        if self.ty(input).element == *element {
            return Ok(input);
        }
        self.apply(Op::Reinterpret(Reinterpret { out: element.clone() }), &[input])
    }

    /// The block of `size` from `begin`; `input` itself if that is all of it.
    fn sliced(&mut self, input: TensorId, begin: &[usize], size: &[usize]) -> Checked<TensorId> {
        if self.ty(input).shape[..] == *size {
            return Ok(input);
        }
        let [begin, size] = [begin, size].map(|list| list.iter().map(|&n| n as i64).collect());
        let slice = Slice { begin, size, step: None, shape: None };
        self.apply(Op::Rearrange(Rearrange::Slice(slice)), &[input])
    }

    /// `input` itself if `order` moves no axis.
    fn transposed(&mut self, input: TensorId, order: &[usize]) -> Checked<TensorId> {
        if order.iter().copied().eq(0..self.ty(input).shape.rank()) {
            return Ok(input);
        }
        let order = order.iter().map(|&axis| axis as i64).collect();
        self.apply(Op::Rearrange(Rearrange::Transpose { order }), &[input])
    }
}

impl Builder for Graph {
    fn tensor(&self, id: TensorId) -> &Tensor {
        &self[id]
    }

    fn push_tensor(&mut self, tensor: Tensor) -> TensorId {
        self.add_tensor(tensor)
    }

    fn push_node(&mut self, node: Node) {
        self.nodes.push(node);
    }

    fn named(&mut self, id: TensorId, name: &str) -> TensorId {
        self[id].name = name.to_owned();
        if let Some(node) = self.nodes.last_mut().filter(|node| node.outputs.first() == Some(&id)) {
            node.name = name.to_owned();
        }
        id
    }
}
