//! An operator being imported, and the graph so far.

use std::collections::{HashMap, HashSet};

use super::Mapping;
use super::order::Readers;
use crate::engine::reference::Kernel;
use crate::formats::error::{Error, Result};
use crate::formats::flatbuffer::{Slot, Table};
use crate::formats::tosa::read::{Block, Declared, Operator, require_addressable};
use crate::graph::{Graph, Node, Tensor, TensorId};
use crate::ops::{Layer, Op, Rearrange, Reshape, relation};
use crate::tensor::{Blob, Contents, DType, Element, TensorType};

/// The most values of a constant that is made here and so is not bounded by the file's size.
pub const MOST_FILLED: usize = 1 << 20;

pub struct Source<'a> {
    block: &'a Block<'a>,
    readers: &'a Readers<'a>,
    /// The last one that has gone into the node at hand.
    pub operator: &'a Operator<'a>,
    pub graph: Graph,
    values: HashMap<&'a str, TensorId>,
    absorbed: HashSet<usize>,
}

/// For the code that walks the block.
impl<'a> Source<'a> {
    pub fn new(block: &'a Block<'a>, readers: &'a Readers<'a>, operator: &'a Operator<'a>) -> Self {
        let (graph, values, absorbed) = Default::default();
        Self { block, readers, operator, graph, values, absorbed }
    }

    pub fn import(&mut self, index: usize, mapping: Mapping) -> Result<()> {
        if self.absorbed.contains(&index) {
            return Ok(());
        }
        self.operator = &self.block.operators[index];
        let first_new = self.graph.tensors.len();
        let result = mapping(self)?;
        let (name, found) = (&self.operator.outputs[0], self.ty(result));
        let declared = self.declared(name)?;
        if *found != declared {
            return Err(Error::new(format!(
                "its result is `{found}`, but the file says `{declared}`"
            )));
        }
        if result.0 >= first_new {
            self.graph[result].name = name.clone();
            let maker = self.graph.nodes.last_mut().filter(|node| node.outputs == [result]);
            maker.into_iter().for_each(|node| node.name = name.clone());
        }
        self.define(name, result)
    }

    pub fn define(&mut self, name: &'a str, id: TensorId) -> Result<()> {
        match self.values.insert(name, id) {
            Some(earlier) if earlier != id => {
                Err(Error::damaged(format!("{name:?} has two sources")))
            }
            _ => Ok(()),
        }
    }

    fn declaration(&self, name: &str) -> Result<&'a Declared<'a>> {
        let missing = || Error::damaged(format!("there is no tensor {name:?}"));
        self.block.tensors.get(name).ok_or_else(missing)
    }

    pub fn declared(&self, name: &str) -> Result<TensorType> {
        self.declaration(name)?.ty().map_err(|error| error.at(format!("tensor {name:?}")))
    }

    pub fn tensor(&mut self, name: &'a str) -> Result<TensorId> {
        if let Some(&id) = self.values.get(name) {
            return Ok(id);
        }
        let declared = self.declaration(name)?;
        if !declared.is_constant() {
            return Err(Error::new(format!(
                "{name:?} is no input, has no data and is never computed"
            ))
            .help("serialize the graph with its constants embedded"));
        }
        let tensor =
            declared.constant(name).map_err(|error| error.at(format!("tensor {name:?}")))?;
        let id = self.graph.add_tensor(tensor);
        self.values.insert(name, id);
        Ok(id)
    }
}

/// What the operator says.
impl<'a> Source<'a> {
    fn input_name(&self, index: usize) -> Result<&'a str> {
        let name = self.operator.inputs.get(index);
        Ok(name.ok_or_else(|| Error::damaged(format!("operand {index} is missing")))?)
    }

    pub fn input(&mut self, index: usize) -> Result<TensorId> {
        self.tensor(self.input_name(index)?)
    }

    /// Operand `index`, which must be of one of the `types`.
    pub fn input_of(&mut self, index: usize, types: &[DType]) -> Result<TensorId> {
        let id = self.input(index)?;
        let dtype = self.ty(id).dtype();
        if types.contains(&dtype) {
            return Ok(id);
        }
        let expected = crate::diagnostics::alternatives(types);
        Err(Error::new(format!("Avior takes {expected} here, not `{dtype}`"))
            .help("quantize the model, and export it for TOSA's integer profile"))
    }

    pub fn ty(&self, id: TensorId) -> &TensorType {
        &self.graph[id].ty
    }

    /// As the file declares it.
    pub fn result(&self) -> Result<TensorType> {
        self.declared(&self.operator.outputs[0])
    }

    /// The one value of the constant operand `index`, such as a zero point.
    pub fn number(&mut self, index: usize) -> Result<i64> {
        let id = self.input(index)?;
        let Tensor { name, ty, contents, .. } = &self.graph[id];
        let values = contents.data().filter(|_| ty.shape.elements() == 1);
        let value = values.and_then(|data| ty.dtype().floats(data).next());
        let whole =
            value.filter(|&value| value == f64::from(value as i32)).map(|value| value as i64);
        whole.ok_or_else(|| Error::new(format!("{name:?} must be one constant whole number")))
    }

    /// The shape operand `index`.
    pub fn shape(&self, index: usize) -> Result<&'a [i64]> {
        let name = self.input_name(index)?;
        let fits = |values: &&Vec<i64>| values.iter().all(|&value| i32::try_from(value).is_ok());
        let values = self.block.shapes.get(name).filter(fits);
        Ok(values.ok_or_else(|| Error::damaged(format!("{name:?} is no usable shape")))?)
    }

    pub fn attributes(&self) -> Result<Table<'a>> {
        self.operator.attributes.ok_or_else(|| Error::damaged("its attributes are missing"))
    }

    pub fn int(&self, slot: Slot) -> Result<i32> {
        self.attributes()?.scalar(slot, 0)
    }

    pub fn flag(&self, slot: Slot) -> Result<bool> {
        self.operator.attributes.map_or(Ok(false), |table| Ok(table.scalar(slot, 0_u8)? != 0))
    }

    pub fn ints(&self, slot: Slot) -> Result<Vec<i64>> {
        Ok(self.attributes()?.vector::<i32>(slot)?.into_iter().map(i64::from).collect())
    }

    /// The attribute `name`, which is `N` numbers of at least `least`.
    pub fn sizes<const N: usize>(&self, slot: Slot, name: &str, least: i64) -> Result<[usize; N]> {
        let values = self.ints(slot)?;
        let sizes =
            <[i64; N]>::try_from(&values[..]).ok().filter(|all| all.iter().all(|&v| v >= least));
        let message =
            || format!("its {name} must be {N} numbers of at least {least}, not {values:?}");
        Ok(sizes.ok_or_else(|| Error::new(message()))?.map(|size| size as usize))
    }

    /// Moves on to the only reader of the result if that is a `name` whose other operands are
    /// constants, and `suits`. The caller then computes both.
    pub fn absorb(&mut self, name: &str, suits: impl Fn(&Self) -> Result<bool>) -> Result<bool> {
        let (own, result) = (self.operator, &self.operator.outputs[0]);
        let Some(index) = self.readers.sole(result) else { return Ok(false) };
        let next = &self.block.operators[index];
        let is_constant = |name: &String| self.declaration(name).is_ok_and(Declared::is_constant);
        let is_simple = next.outputs.len() == 1 && next.inputs[1..].iter().all(is_constant);
        if next.name() != name || next.inputs[0] != *result || !is_simple {
            return Ok(false);
        }
        self.operator = next;
        let fits = suits(self)?;
        match fits {
            true => _ = self.absorbed.insert(index),
            false => self.operator = own,
        }
        Ok(fits)
    }
}

/// Adding to the graph.
impl Source<'_> {
    fn add(&mut self, ty: TensorType, contents: Contents) -> TensorId {
        let name = format!("{}_{}", self.operator.outputs[0], self.graph.tensors.len());
        self.graph.add_tensor(Tensor::new(name, ty, contents))
    }

    /// A constant that is `value` throughout.
    pub fn filled(&mut self, dtype: DType, shape: &[usize], value: i64) -> Result<TensorId> {
        let ty = TensorType::new(Element::plain(dtype), shape);
        if ty.shape.elements() > MOST_FILLED {
            return Err(Error::new(format!("it needs a constant `{ty}`, which is too large")));
        }
        let mut one = Vec::new();
        dtype.push_integer(value, &mut one);
        let data = Blob::new(one.repeat(ty.shape.elements()));
        Ok(self.add(ty, Contents::Constant(data)))
    }

    pub fn apply(&mut self, op: Op, inputs: &[TensorId]) -> Result<TensorId> {
        if !relation::arity_fits(&op, inputs.len()) {
            return Err(Error::damaged("operands are missing"));
        }
        let operands: Vec<_> = inputs.iter().map(|&id| self.graph[id].operand()).collect();
        let results = op.infer(&operands).map_err(|problem| Error::new(problem.message))?;
        require_addressable(&results[0].shape)?;
        let layer = Layer { op, operands, results };
        if let Some(data) = rearranged_constant(&layer) {
            return Ok(self.add(layer.output().clone(), Contents::Constant(data)));
        }
        let output = self.add(layer.output().clone(), Contents::Runtime);
        let name = self.graph[output].name.clone();
        self.graph.nodes.push(Node {
            name,
            op: layer.op,
            inputs: inputs.to_vec(),
            outputs: vec![output],
        });
        Ok(output)
    }

    pub fn reshaped(&mut self, input: TensorId, shape: &[usize]) -> Result<TensorId> {
        if self.ty(input).shape[..] == *shape {
            return Ok(input);
        }
        let shape = shape.iter().map(|&extent| extent as i64).collect();
        self.apply(Op::Reshape(Reshape { shape }), &[input])
    }
}

/// Exporters leave weights to be transposed and reshaped, and the NPU needs them constant.
fn rearranged_constant(layer: &Layer) -> Option<Blob> {
    use Rearrange::{Reverse, Slice, Transpose};
    let data = layer.operands[0].contents.data()?;
    match layer.op {
        Op::Reshape(_) => Some(data.clone()),
        Op::Rearrange(Reverse { .. } | Slice(_) | Transpose { .. }) => {
            Kernel::prepare(layer.clone()).ok()?.execute(&[data]).ok()?.pop().map(Blob::new)
        }
        _ => None,
    }
}
