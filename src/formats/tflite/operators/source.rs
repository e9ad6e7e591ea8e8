//! An operator being imported, with the tensors around it.

use std::cell::Cell;

use super::{Imported, Operator, Options, activation};
use crate::graph::{Graph, TensorId};
use crate::ops::{Activation, Op};
use crate::tensor::{Blob, Element, TensorType};

/// Why an operator has no form in the language.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Refusal {
    Unknown,
    /// The input at this position must be a constant.
    Computed(usize),
    /// The operands' shapes do not suit the operator.
    Shapes(String),
    Because(String),
    #[default]
    Options,
}

pub struct Source<'a> {
    pub operator: &'a Operator,
    /// The operator's results have the types that the file records.
    pub graph: &'a Graph,
    /// Whether the recorded shapes of the results may be only placeholders.
    pub is_stale: bool,
    /// The code of an activation that the imported operator leaves out; 0 for none.
    pub unfused: Cell<i64>,
    /// The last reason for which a question had no answer.
    pub refusal: Cell<Refusal>,
}

impl<'a> Source<'a> {
    pub fn new(operator: &'a Operator, graph: &'a Graph, is_stale: bool) -> Self {
        Self { operator, graph, is_stale, unfused: Cell::new(0), refusal: Cell::default() }
    }

    pub fn refuse<T>(&self, reason: &str) -> Option<T> {
        self.refusal.set(Refusal::Because(reason.to_owned()));
        None
    }

    pub fn unknown(&self) -> Imported {
        self.refusal.set(Refusal::Unknown);
        None
    }

    /// The kernels clamp for the activations that are clamps, and skip the others.
    pub fn activation(&self, code: i64) -> Option<Activation> {
        activation::import(code).or_else(|| {
            self.unfused.set(code);
            Some(Activation::None)
        })
    }

    pub fn constant(&self, index: usize) -> Option<&Blob> {
        let data = self.graph[self.input(index)?].contents.data();
        data.is_none().then(|| self.refusal.set(Refusal::Computed(index)));
        data
    }

    pub fn options(&self, table: &str) -> Option<&Options> {
        self.operator.options.of(table)
    }

    pub fn input(&self, index: usize) -> Option<TensorId> {
        *self.operator.inputs.get(index)?
    }

    pub fn input_type(&self, index: usize) -> Option<&TensorType> {
        Some(&self.graph[self.input(index)?].ty)
    }

    /// The stored values of a constant integer input.
    pub fn integers(&self, index: usize) -> Option<Vec<i64>> {
        let dtype = Some(self.input_type(index)?.dtype()).filter(|dtype| dtype.is_integer())?;
        Some(dtype.integers(self.constant(index)?).collect())
    }

    /// The values of a constant input that becomes an attribute, and so must fit an `i32`.
    pub fn parameters(&self, index: usize) -> Option<Vec<i64>> {
        self.integers(index).filter(|values| values.iter().all(|&n| i32::try_from(n).is_ok()))
    }

    pub fn output(&self) -> Option<&TensorType> {
        Some(&self.graph[*self.operator.outputs.first()?].ty)
    }

    pub fn results(&self) -> Vec<TensorType> {
        self.operator.outputs.iter().map(|&id| self.graph[id].ty.clone()).collect()
    }

    /// The `out:` of an operator that rescales: the result's element, if it is quantized.
    pub fn out(&self) -> Option<Element> {
        self.output().map(|ty| ty.element.clone()).filter(Element::is_quantized)
    }

    /// The `out:` of an operator whose result is `usual` unless it says otherwise.
    pub fn out_unless(&self, usual: &Element) -> Option<Element> {
        self.output().map(|ty| ty.element.clone()).filter(|element| element != usual)
    }

    /// `op` applied to all the inputs. Only the last ones may be left out.
    pub fn on_all(&self, op: Op) -> Imported {
        let inputs = &self.operator.inputs;
        let count = inputs.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        Some((op, inputs[..count].iter().copied().collect::<Option<_>>()?))
    }

    /// `op` applied to the first input, the others having become attributes.
    pub fn on_first(&self, op: Op) -> Imported {
        Some((op, vec![self.input(0)?]))
    }
}
