//! An order in which the operators can run. A file need not have one.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::formats::error::{Error, Result};
use crate::formats::tosa::read::Block;

/// The file's own order, as far as it can be kept.
pub fn runnable(block: &Block) -> Result<Vec<usize>> {
    let operators = &block.operators;
    let mut readers: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, operator) in operators.iter().enumerate() {
        operator.inputs.iter().for_each(|name| readers.entry(name).or_default().push(index));
    }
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
        let uses = operators[index].outputs.iter().filter_map(|name| readers.get(name.as_str()));
        for &reader in uses.flatten() {
            waiting[reader] -= 1;
            ready.extend((waiting[reader] == 0).then_some(reader));
        }
    }
    match order.len() == operators.len() {
        true => Ok(order),
        false => Err(Error::damaged("its operators depend on each other in a circle")),
    }
}
