//! The graph so far. An operator on constants is computed as it is added, since later nodes take
//! their shapes from such results.

use std::collections::{HashMap, HashSet};

use super::call::Call;
use super::{MAX_LAYERS, tensors};
use crate::engine::reference::Kernel;
use crate::formats::error::{Error, Result};
use crate::graph::{Graph, Node, Tensor, TensorId};
use crate::ops::{Layer, Op};
use crate::passes::constants;
use crate::tensor::{Blob, Contents, DType, Element, Shape, TensorType};

/// The bytes of constants that any model may compute, and how many more for each that it stores.
const BASE_BUDGET: usize = 64 << 20;
const BUDGET_PER_BYTE: usize = 16;
/// A product of constants costs as much of the budget as a byte for this many multiplications.
const STEPS_PER_BYTE: u64 = 4;

pub struct Emitter {
    pub graph: Graph,
    /// For the result of dequantizing a constant, that constant. It stays in its stored form,
    /// for the layers of a quantized model to use.
    pub stored_weights: HashMap<TensorId, TensorId>,
    /// Tensors that are never below zero, which makes their reciprocals cheaper.
    pub never_negative: HashSet<TensorId>,
    /// The index of the node that computes a tensor.
    writers: HashMap<TensorId, usize>,
    /// The tensors that a layer reads.
    read: HashSet<TensorId>,
    /// The name of the node at hand, if it is a layer with weights.
    stem: String,
    budget: usize,
}

impl Emitter {
    pub fn new() -> Self {
        let (graph, stored_weights, never_negative, writers, read, stem) = Default::default();
        Self { graph, stored_weights, never_negative, writers, read, stem, budget: BASE_BUDGET }
    }

    pub fn allow_for(&mut self, stored_bytes: usize) {
        self.budget = self.budget.saturating_add(stored_bytes.saturating_mul(BUDGET_PER_BYTE));
    }

    pub fn spend(&mut self, bytes: usize) -> Result<()> {
        self.budget = self.budget.checked_sub(bytes).ok_or_else(|| {
            Error::new(format!(
                "the model's constants pass the limit of {} MiB plus {BUDGET_PER_BYTE} times its \
                 own size",
                BASE_BUDGET >> 20
            ))
        })?;
        Ok(())
    }

    /// Begins on a node, and gives the first tensor that it will add. A layer is called after its
    /// weights where it can be: PyTorch gives those the name of their module.
    pub fn start(&mut self, call: &Call) -> TensorId {
        let weights = call.optional(1).map(|id| *self.stored_weights.get(&id).unwrap_or(&id));
        let module = weights.and_then(|id| self.graph[id].name.strip_suffix(".weight"));
        self.stem = module.map(|module| module.replace('.', "_")).unwrap_or_default();
        TensorId(self.graph.tensors.len())
    }

    /// Names a result of the node at hand, which the file calls `name`.
    pub fn name(&mut self, id: TensorId, name: &str) {
        if self.graph[id].name.is_empty() && !name.starts_with("onnx::") {
            name.clone_into(&mut self.graph[id].name);
        }
    }

    pub fn ty(&self, id: TensorId) -> &TensorType {
        &self.graph[id].ty
    }

    pub fn shape(&self, id: TensorId) -> Vec<usize> {
        self.ty(id).shape.to_vec()
    }

    pub fn rank(&self, id: TensorId) -> usize {
        self.ty(id).shape.rank()
    }

    pub fn data(&self, id: TensorId) -> Option<&Blob> {
        self.graph[id].contents.data()
    }

    /// Whether `id` is a constant, or will be once it is dequantized.
    pub fn is_fixed(&self, id: TensorId) -> bool {
        self.data(id).is_some() || self.stored_weights.contains_key(&id)
    }

    pub fn is_read(&self, id: TensorId) -> bool {
        self.read.contains(&id)
    }

    pub fn writer(&self, id: TensorId) -> Option<&Node> {
        self.writers.get(&id).map(|&index| &self.graph.nodes[index])
    }

    fn values(&self, id: TensorId) -> Result<&Blob> {
        self.data(id).ok_or_else(|| {
            Error::new("it is computed at run time, and Avior needs a constant")
                .help(super::order::CUT)
        })
    }

    pub fn integers(&self, id: TensorId) -> Result<Vec<i64>> {
        Ok(self.ty(id).dtype().integers(self.values(id)?).collect())
    }

    pub fn floats(&self, id: TensorId) -> Result<Vec<f64>> {
        Ok(self.ty(id).dtype().floats(self.values(id)?).collect())
    }

    pub fn number(&self, id: TensorId) -> Result<f32> {
        match self.ty(id).shape.elements() {
            1 => Ok(self.floats(id)?[0] as f32),
            _ => Err(Error::new(format!("expected one value, found `{}`", self.ty(id)))),
        }
    }

    pub fn constant(&mut self, ty: TensorType, data: Blob) -> TensorId {
        self.graph.add_tensor(Tensor::new("", ty, Contents::Constant(data)))
    }

    /// A constant whose elements `push` appends in order, given their positions.
    pub fn generate(
        &mut self,
        dtype: DType,
        shape: &[usize],
        mut push: impl FnMut(usize, &mut Vec<u8>),
    ) -> Result<TensorId> {
        let ty = TensorType::new(Element::plain(dtype), checked(shape)?);
        self.spend(ty.bytes())?;
        let mut bytes = Vec::with_capacity(ty.bytes());
        (0..ty.shape.elements()).for_each(|index| push(index, &mut bytes));
        Ok(self.constant(ty, Blob::new(bytes)))
    }

    pub fn integer_constant(&mut self, shape: &[usize], values: &[i64]) -> Result<TensorId> {
        self.generate(DType::I64, shape, |at, bytes| DType::I64.push_integer(values[at], bytes))
    }

    pub fn float_constant(
        &mut self,
        shape: &[usize],
        value: impl Fn(usize) -> f32,
    ) -> Result<TensorId> {
        self.generate(DType::F32, shape, |at, bytes| bytes.extend(value(at).to_le_bytes()))
    }

    pub fn apply(&mut self, op: Op, inputs: &[TensorId]) -> Result<TensorId> {
        Ok(self.apply_all(op, inputs)?[0])
    }

    pub fn apply_all(&mut self, op: Op, inputs: &[TensorId]) -> Result<Vec<TensorId>> {
        let layer = self.layer(op, inputs)?;
        let values: Option<Vec<_>> = inputs.iter().map(|&id| self.data(id).cloned()).collect();
        let Some(values) = values else { return self.push(layer, inputs) };
        let results = layer.results.clone();
        if let Op::Reshape(_) = layer.op {
            return Ok(vec![self.constant(results[0].clone(), values[0].clone())]);
        }
        self.spend(results.iter().map(TensorType::bytes).sum())?;
        self.spend((constants::steps(&layer) / STEPS_PER_BYTE).try_into().unwrap_or(usize::MAX))?;
        let values: Vec<_> = values.iter().map(|value| &value[..]).collect();
        let computed = Kernel::prepare(layer).and_then(|kernel| kernel.execute(&values));
        let computed = computed.map_err(|error| Error::new(error.to_string()))?;
        let constant = |(ty, bytes)| self.constant(ty, Blob::new(bytes));
        Ok(results.into_iter().zip(computed).map(constant).collect())
    }

    /// As [`Self::apply`], but a layer even on constants.
    pub fn defer(&mut self, op: Op, inputs: &[TensorId]) -> Result<TensorId> {
        let layer = self.layer(op, inputs)?;
        Ok(self.push(layer, inputs)?[0])
    }

    fn layer(&self, op: Op, inputs: &[TensorId]) -> Result<Layer> {
        let operands = inputs.iter().map(|&id| self.graph[id].operand()).collect();
        Layer::infer(op, operands).map_err(|problem| Error::new(problem.message))
    }

    fn push(&mut self, layer: Layer, inputs: &[TensorId]) -> Result<Vec<TensorId>> {
        if self.writers.len() + layer.results.len() > MAX_LAYERS {
            return Err(Error::new(format!("the model comes to more than {MAX_LAYERS} layers"))
                .help("give a recurrent layer fewer steps at a time, and carry its state over"));
        }
        let has_weights =
            matches!(layer.op, Op::Convolution(_) | Op::Dense(_) | Op::TransposeConv(_));
        let name = if has_weights { self.stem.clone() } else { String::new() };
        let tensor = |ty| self.graph.add_tensor(Tensor::new(&name, ty, Contents::Runtime));
        let outputs: Vec<_> = layer.results.into_iter().map(tensor).collect();
        self.writers.extend(outputs.iter().map(|&id| (id, self.graph.nodes.len())));
        self.read.extend(inputs);
        let inputs = inputs.to_vec();
        self.graph.nodes.push(Node { name, op: layer.op, inputs, outputs: outputs.clone() });
        Ok(outputs)
    }
}

pub fn signed(sizes: &[usize]) -> Vec<i64> {
    sizes.iter().map(|&size| i64::try_from(size).unwrap_or(i64::MAX)).collect()
}

fn checked(extents: &[usize]) -> Result<Shape> {
    tensors::shape(&signed(extents))
}
