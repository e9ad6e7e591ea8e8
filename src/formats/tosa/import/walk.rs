//! Walks the main block, and those that its branches and loops name.

use std::collections::HashSet;

use super::source::Source;
use super::{Mapping, control, mapping, order};
use crate::formats::error::{Error, Result};
use crate::formats::tosa::read::{Block, Blocks};
use crate::graph::{Graph, Tensor, TensorId};
use crate::ops::ControlKind;
use crate::passes::control::{BYTES_PER_STEP, INNER_STEPS, MAX_DEPTH};
use crate::tensor::Contents;

pub struct Walk<'a> {
    blocks: &'a Blocks<'a>,
    /// The blocks around the one at hand, less the main one.
    open: Vec<String>,
    /// Many operators may name one block, so a small file could otherwise unfold into a huge graph.
    steps_left: usize,
}

/// How an operator is translated.
enum Kind {
    Plain(Mapping),
    Control(ControlKind),
    Custom,
    /// Its readers look it up by themselves.
    Shape,
}

fn kind(name: &str) -> Option<Kind> {
    match name {
        "COND_IF" => Some(Kind::Control(ControlKind::Branch)),
        "CONST_SHAPE" => Some(Kind::Shape),
        "CUSTOM" => Some(Kind::Custom),
        "WHILE_LOOP" => Some(Kind::Control(ControlKind::Repeat)),
        _ => mapping(name).map(Kind::Plain),
    }
}

pub fn graph(blocks: &Blocks) -> Result<Graph> {
    if blocks.main.operators.is_empty() {
        return Err(Error::damaged("it has no operator"));
    }
    Walk { blocks, open: Vec::new(), steps_left: INNER_STEPS }.graph(&blocks.main)
}

impl Walk<'_> {
    /// The block `name`, which an operator of the one at hand runs.
    pub fn subgraph(&mut self, name: &str) -> Result<Graph> {
        if name == self.blocks.main.name || self.open.iter().any(|open| open == name) {
            return Err(Error::damaged(format!("the block {name:?} runs itself")));
        }
        if self.open.len() == MAX_DEPTH {
            return Err(Error::nested_too_deep(MAX_DEPTH));
        }
        let block = self.blocks.named(name)?;
        let left = self.steps_left.checked_sub(steps(block));
        self.steps_left = left.ok_or_else(Error::control_too_large)?;
        self.open.push(name.to_owned());
        let graph = self.graph(block).map_err(|error| error.at(format!("block {name:?}")));
        self.open.pop();
        graph
    }

    fn graph(&mut self, block: &Block) -> Result<Graph> {
        require_known(block)?;
        if block.outputs.is_empty() {
            return Err(Error::no_outputs());
        }
        let mut source = Source::new(block);
        for name in &block.inputs {
            let tensor = Tensor::new(name, source.declared(name)?, Contents::Runtime);
            let id = source.graph.add_tensor(tensor);
            source.graph.inputs.push(id);
            source.define(name, id)?;
        }
        for index in order::runnable(block)? {
            let operator = &block.operators[index];
            let imported = match kind(operator.name()) {
                Some(Kind::Plain(mapping)) => source.import(index, |one| plain(one, mapping)),
                Some(Kind::Control(kind)) => {
                    source.import(index, |one| control::control(one, kind, self))
                }
                Some(Kind::Custom) => source.import(index, control::custom),
                Some(Kind::Shape) | None => continue,
            };
            let result = operator.outputs.first().map_or("", String::as_str);
            imported.map_err(|error| error.at(format!("{} {result:?}", operator.name())))?;
        }
        let outputs = block.outputs.iter().map(|name| source.tensor(name));
        source.graph.outputs =
            outputs.collect::<Result<_>>().map_err(|error| error.at("the outputs"))?;
        Ok(source.graph)
    }
}

fn plain(source: &mut Source, mapping: Mapping) -> Result<Vec<TensorId>> {
    match source.operator.outputs.len() {
        1 => Ok(vec![mapping(source)?]),
        _ => Err(Error::damaged("it must have one result")),
    }
}

/// What it costs to translate `block` once.
fn steps(block: &Block) -> usize {
    let operands = block.operators.iter().flat_map(|op| op.inputs.iter().chain(&op.outputs));
    let names = operands.chain(&block.inputs).chain(&block.outputs).chain([&block.name]);
    let constants: usize = block.tensors.values().map(|tensor| tensor.stored_bytes()).sum();
    let names: usize = names.map(|name| 1 + name.len() / BYTES_PER_STEP).sum();
    names + block.operators.len() + block.tensors.len() + constants / BYTES_PER_STEP
}

/// Names every operator that we lack, so that one attempt shows all the work.
fn require_known(block: &Block) -> Result<()> {
    let (mut seen, mut lacking) = (HashSet::new(), Vec::new());
    for operator in block.operators.iter().filter(|operator| seen.insert(operator.code)) {
        match operator.name() {
            "" => lacking.push(format!("number {}", operator.code)),
            name if kind(name).is_none() => lacking.push(name.into()),
            _ => {}
        }
    }
    if lacking.is_empty() {
        return Ok(());
    }
    let plural = if lacking.len() == 1 { "" } else { "s" };
    Err(Error::new(format!("Avior lacks the TOSA operator{plural} {}", lacking.join(", ")))
        .help("leave that part out of the exported graph, and compute it in the firmware"))
}
