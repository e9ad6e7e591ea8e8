//! TensorFlow's tensor lists, in which a Keras loop collects its results.
//!
//! The language has no lists. Once a loop is unrolled every index is a constant, so a list is only
//! a record of which tensor lies where, and stacking it is a concatenation.

use std::collections::{BTreeMap, HashMap};

use super::{Mode, Scope, Translator};
use crate::diagnostics::Problem;
use crate::formats::tflite::error::{Error, Result};
use crate::formats::tflite::operator::Operator;
use crate::graph::{Builder, TensorId};
use crate::ops::{Concat, Op};
use crate::passes::control::MAX_UNROLLED_NODES;
use crate::tensor::{DType, Element, Shape, TensorType};

/// By the index of the constant that stands for each list in the graph.
#[derive(Default)]
pub(super) struct Lists(BTreeMap<usize, List>);

#[derive(Clone, Copy)]
struct List {
    length: usize,
    items: Items,
}

#[derive(Clone, Copy)]
enum Items {
    Unset,
    /// The slices of a tensor along its first axis.
    Rows(TensorId),
    /// Those of the list `before` but for one, so that no step of a loop copies them all.
    Changed {
        before: TensorId,
        index: usize,
        item: TensorId,
    },
}

impl Lists {
    /// Follows tensors that have been renumbered, in the lists from the tensor `first` on.
    pub fn renumber(&mut self, first: usize, numbers: &HashMap<TensorId, TensorId>) {
        for (_, list) in self.0.range_mut(first..) {
            if let Items::Rows(id) | Items::Changed { item: id, .. } = &mut list.items {
                *id = *numbers.get(id).unwrap_or(id);
            }
        }
    }
}

/// For a list that would have to exist at run time.
pub(super) fn unsupported(cause: &str) -> Error {
    Error::new(format!("Avior takes `variant` elements only as tensor lists that {cause}")).help(
        "convert the model with a fixed batch and number of steps, and builtin operators only",
    )
}

fn added(result: std::result::Result<TensorId, Box<Problem>>) -> Result<TensorId> {
    result.map_err(|problem| Error::new(problem.message))
}

impl Translator<'_, '_> {
    /// Translates an operator that reads or makes a list.
    pub(super) fn on_lists(
        &mut self,
        scope: &mut Scope,
        stored: &Operator,
        operator: &Operator,
    ) -> Result<()> {
        if !matches!(self.file.mode, Mode::Import) {
            return Err(unsupported("it unrolls itself"));
        }
        let mark = self.mark();
        let inputs: Vec<_> = operator.inputs.iter().copied().flatten().collect();
        // LiteRT's own list kernels have the same names and operands, without the prefix.
        let name = operator.code.name.strip_prefix("Flex").unwrap_or(&operator.code.name);
        let result = match (name, &inputs[..]) {
            ("TensorListReserve", &[_, length]) => {
                let length = self.count(length)?;
                self.add_list(length, Items::Unset)?
            }
            ("TensorListFromTensor", &[rows, _]) => {
                let length = self.graph[rows].ty.shape.first().copied();
                let length = length.ok_or_else(|| Error::damaged("a scalar has no rows"))?;
                self.add_list(length, Items::Rows(rows))?
            }
            ("TensorListSetItem", &[_, _, item]) if self.list(item).is_ok() => {
                return Err(unsupported("hold no lists"));
            }
            ("TensorListSetItem", &[before, index, item]) => {
                let (length, index) = (self.list(before)?.length, self.index(before, index)?);
                self.add_list(length, Items::Changed { before, index, item })?
            }
            ("TensorListGetItem", &[list, index, _]) => {
                let index = self.index(list, index)?;
                self.items(list, index..index + 1)?[0]
                    .ok_or_else(|| unsupported("are written before they are read"))?
            }
            ("TensorListLength", &[list]) => self.integer(self.list(list)?.length),
            ("TensorListStack", &[list, _]) => self.stacked(list)?,
            _ => return Err(unsupported("are only made, set, read and stacked")),
        };
        let fits = |&id: &TensorId| self.graph[id].ty.dtype() == self.graph[result].ty.dtype();
        if operator.outputs.len() != 1 || !operator.outputs.iter().all(fits) {
            return Err(Error::damaged("its result does not suit its operands"));
        }
        let results = self.handed_over(&[result], &operator.outputs)?;
        self.adopt(scope, stored, operator, results, mark, true)
    }

    fn integer(&mut self, value: usize) -> TensorId {
        self.graph.integers(TensorType::new(Element::plain(DType::I32), []), [value as i64])
    }

    fn add_list(&mut self, length: usize, items: Items) -> Result<TensorId> {
        if length > MAX_UNROLLED_NODES {
            return Err(unsupported(&format!("have at most {MAX_UNROLLED_NODES} items")));
        }
        let id = self.integer(0);
        self.lists.0.insert(id.0, List { length, items });
        Ok(id)
    }

    fn list(&self, id: TensorId) -> Result<List> {
        self.lists.0.get(&id.0).copied().ok_or_else(|| unsupported("the model makes itself"))
    }

    fn count(&self, id: TensorId) -> Result<usize> {
        let tensor = &self.graph[id];
        let is_count = tensor.ty.dtype() == DType::I32 && tensor.ty.shape.elements() == 1;
        let data = tensor.contents.data().filter(|_| is_count);
        let value = data.and_then(|data| DType::I32.integers(data).next());
        let count = value.and_then(|value| usize::try_from(value).ok());
        count.ok_or_else(|| unsupported("have constant lengths and indices from 0 up"))
    }

    fn index(&self, list: TensorId, index: TensorId) -> Result<usize> {
        let (index, length) = (self.count(index)?, self.list(list)?.length);
        (index < length).then_some(index).ok_or_else(|| unsupported("do not grow"))
    }

    /// The items at `wanted`; `None` for one that was never set.
    fn items(
        &mut self,
        mut list: TensorId,
        wanted: std::ops::Range<usize>,
    ) -> Result<Vec<Option<TensorId>>> {
        self.spend(wanted.len())?;
        let (mut items, mut missing) = (vec![None; wanted.len()], wanted.len());
        while missing > 0 {
            self.spend(1)?;
            match self.list(list)?.items {
                Items::Unset => break,
                Items::Rows(rows) => {
                    for (index, item) in wanted.zip(&mut items).filter(|(_, item)| item.is_none()) {
                        *item = Some(self.row(rows, index)?);
                    }
                    break;
                }
                Items::Changed { before, index, item } => {
                    if wanted.contains(&index) && items[index - wanted.start].is_none() {
                        items[index - wanted.start] = Some(item);
                        missing -= 1;
                    }
                    list = before;
                }
            }
        }
        Ok(items)
    }

    fn row(&mut self, rows: TensorId, index: usize) -> Result<TensorId> {
        let mut size = self.graph[rows].ty.shape.to_vec();
        let mut begin = vec![0; size.len()];
        (begin[0], size[0]) = (index, 1);
        let row = added(self.graph.sliced(rows, &begin, &size))?;
        added(self.graph.reshaped(row, &size[1..]))
    }

    /// An item that was never set is zeros, as in TensorFlow.
    fn stacked(&mut self, list: TensorId) -> Result<TensorId> {
        let items = self.items(list, 0..self.list(list)?.length)?;
        let first = items.iter().flatten().next();
        let first = first.ok_or_else(|| unsupported("are written before they are read"))?;
        let ty = self.graph[*first].ty.clone();
        if items.iter().flatten().any(|&id| self.graph[id].ty != ty) {
            return Err(Error::damaged("the items of its list differ in type"));
        }
        if items.len() == 1 {
            let shape = Shape([&[1], &ty.shape[..]].concat());
            return added(self.graph.reshaped(*first, &shape));
        }
        let mut zeros = *first;
        if items.contains(&None) {
            self.spend(ty.shape.elements())?;
            zeros = self.graph.constant(ty.clone(), vec![0; ty.bytes()]);
        }
        let parts: Vec<_> = items.iter().map(|item| item.unwrap_or(zeros)).collect();
        let stack = Op::Concat(Concat { axis: 0, new_axis: true, out: None });
        added(self.graph.apply(stack, &parts))
    }
}
