//! Who reads each value, and an order in which the operators can run. A file need not have one.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::formats::error::{Error, Result};
use crate::formats::tosa::read::Block;

/// By value: the index of an operator for each use, and `None` for a use as an output.
pub struct Readers<'a>(HashMap<&'a str, Vec<Option<usize>>>);

impl<'a> Readers<'a> {
    pub fn of(block: &'a Block) -> Self {
        let mut readers: HashMap<&str, Vec<_>> = HashMap::new();
        for (index, operator) in block.operators.iter().enumerate() {
            for name in &operator.inputs {
                readers.entry(name).or_default().push(Some(index));
            }
        }
        for name in &block.outputs {
            readers.entry(name).or_default().push(None);
        }
        Self(readers)
    }

    /// The operator that reads `name`, if nothing else does.
    pub fn sole(&self, name: &str) -> Option<usize> {
        match self.0.get(name)?[..] {
            [only] => only,
            _ => None,
        }
    }
}

/// The file's own order, as far as it can be kept.
pub fn runnable(block: &Block, readers: &Readers) -> Result<Vec<usize>> {
    let operators = &block.operators;
    let mut pending = HashSet::new();
    if let Some(name) = operators.iter().flat_map(|op| &op.outputs).find(|&n| !pending.insert(n)) {
        return Err(Error::damaged(format!("{name:?} is computed twice")));
    }
    let awaited = |inputs: &[String]| inputs.iter().filter(|name| pending.contains(name)).count();
    let mut waiting: Vec<_> = operators.iter().map(|op| awaited(&op.inputs)).collect();
    let mut ready: BTreeSet<_> = (0..operators.len()).filter(|&at| waiting[at] == 0).collect();
    let mut order = Vec::new();
    while let Some(index) = ready.pop_first() {
        order.push(index);
        let uses = operators[index].outputs.iter().filter_map(|name| readers.0.get(name.as_str()));
        for &reader in uses.flatten().flatten() {
            waiting[reader] -= 1;
            ready.extend((waiting[reader] == 0).then_some(reader));
        }
    }
    match order.len() == operators.len() {
        true => Ok(order),
        false => Err(Error::damaged("its operators depend on each other in a circle")),
    }
}
