//! An operator being imported, and the graph so far.

use std::collections::HashMap;

use crate::diagnostics::counted;
use crate::formats::error::{Error, Result};
use crate::formats::flatbuffer::{Slot, Table};
use crate::formats::tosa::read::{Block, Declared, Operator, require_addressable};
use crate::graph::{Builder, Graph, Tensor, TensorId};
use crate::ops::{Op, Reshape, relation};
use crate::tensor::{DType, Element, TensorType};

/// The most values of a constant that is made here and so is not bounded by the file's size.
const MOST_FILLED: usize = 1 << 20;

const NO_OPERATOR: &Operator =
    &Operator { code: 0, attributes: None, inputs: Vec::new(), outputs: Vec::new(), location: &[] };

pub struct Source<'a> {
    block: &'a Block<'a>,
    /// The one being translated.
    pub operator: &'a Operator<'a>,
    pub graph: Graph,
    values: HashMap<&'a str, TensorId>,
}

/// For the code that walks the block.
impl<'a> Source<'a> {
    pub fn new(block: &'a Block<'a>) -> Self {
        let (graph, values) = Default::default();
        Self { block, operator: NO_OPERATOR, graph, values }
    }

    /// Has `translate` give the results of the operator `index`.
    pub fn import(
        &mut self,
        index: usize,
        translate: impl FnOnce(&mut Self) -> Result<Vec<TensorId>>,
    ) -> Result<()> {
        self.operator = &self.block.operators[index];
        let (names, first_new) = (&self.operator.outputs, self.graph.tensors.len());
        let results = translate(self)?;
        if results.len() != names.len() {
            let (found, declared) = (counted(results.len(), "result"), names.len());
            return Err(Error::damaged(format!("it has {found}, but the file names {declared}")));
        }
        for (name, result) in names.iter().zip(results) {
            let (found, declared) = (self.ty(result), self.declared(name)?);
            if *found != declared {
                return Err(Error::new(format!(
                    "its result is `{found}`, but the file says `{declared}`"
                )));
            }
            if result.0 >= first_new {
                self.graph.named(result, name);
            }
            self.define(name, result)?;
        }
        Ok(())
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

    pub fn inputs(&mut self) -> Result<Vec<TensorId>> {
        (0..self.operator.inputs.len()).map(|index| self.input(index)).collect()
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
}

/// Adding to the graph.
impl Source<'_> {
    /// Gives a new tensor a provisional name after the operator's result.
    fn named(&mut self, id: TensorId) -> TensorId {
        self.graph.named(id, &format!("{}_{}", self.operator.outputs[0], id.0))
    }

    /// A constant that is `value` throughout.
    pub fn filled(&mut self, dtype: DType, shape: &[usize], value: i64) -> Result<TensorId> {
        let ty = TensorType::new(Element::plain(dtype), shape);
        let count = ty.shape.elements();
        if count > MOST_FILLED {
            return Err(Error::new(format!("it needs a constant `{ty}`, which is too large")));
        }
        let id = self.graph.integers(ty, std::iter::repeat_n(value, count));
        Ok(self.named(id))
    }

    pub fn apply(&mut self, op: Op, inputs: &[TensorId]) -> Result<TensorId> {
        if !relation::arity_fits(&op, inputs.len()) {
            return Err(Error::damaged("operands are missing"));
        }
        let result = self.graph.apply(op, inputs).map_err(|problem| Error::new(problem.message))?;
        require_addressable(&self.ty(result).shape)?;
        Ok(self.named(result))
    }

    /// For an operator whose results are all those of the file's.
    pub fn apply_all(&mut self, op: Op, inputs: &[TensorId]) -> Result<Vec<TensorId>> {
        self.graph.apply_all(op, inputs).map_err(|problem| Error::new(problem.message))
    }

    pub fn reshaped(&mut self, input: TensorId, shape: &[usize]) -> Result<TensorId> {
        if self.ty(input).shape[..] == *shape {
            return Ok(input);
        }
        self.apply(Op::Reshape(Reshape::to(shape)), &[input])
    }
}
