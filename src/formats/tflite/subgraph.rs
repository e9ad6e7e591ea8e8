//! Reads a subgraph as the file has it.

use bytes::Bytes;

use super::builtins;
use super::error::{Error, Result};
use super::flatbuffer::{File, Slot, Table};
use super::operator::{Code, Operator};
use super::options::Options;
use super::schema::{code, operator, subgraph};
use super::tensors::{Buffers, Traits, appended, read_tensor};
use crate::graph::{Graph, TensorId};
use crate::tensor::{Blob, Contents};

#[derive(Clone)]
pub struct Subgraph {
    /// Has no nodes.
    pub graph: Graph,
    pub operators: Vec<Operator>,
    /// For each tensor that the file has.
    traits: Vec<Traits>,
}

impl Subgraph {
    pub fn read(file: &File, table: Table, buffers: &Buffers, codes: &[Code]) -> Result<Self> {
        let tensors = each(table, subgraph::TENSORS, "tensor", |one| read_tensor(one, buffers))?;
        let (tensors, traits) = tensors.into_iter().unzip();
        let mut graph = Graph { tensors, ..Graph::default() };
        read_interface(table, &mut graph).map_err(|error| error.at("the inputs and outputs"))?;
        let operators = each(table, subgraph::OPERATORS, "operator", |table| {
            read_operator(file, table, codes, &graph)
        })?;
        settle_contents(&mut graph, &operators);
        Ok(Self { graph, operators, traits })
    }

    pub fn traits(&self, id: TensorId) -> Traits {
        self.traits.get(id.0).copied().unwrap_or_default()
    }
}

pub fn subgraph_at(all: &[Subgraph], index: i64) -> Result<&Subgraph> {
    let found = usize::try_from(index).ok().and_then(|index| all.get(index));
    found.ok_or_else(|| Error::damaged(format!("it runs subgraph {index} of {}", all.len())))
}

/// Reads each table of a list, and says in an error which one was at fault.
pub fn each<'a, T>(
    parent: Table<'a>,
    slot: Slot,
    noun: &str,
    mut read: impl FnMut(Table<'a>) -> Result<T>,
) -> Result<Vec<T>> {
    let tables = parent.tables(slot).map_err(|error| error.at(format_args!("the {noun} list")))?;
    let item = |(index, table)| read(table).map_err(|e| e.at(format_args!("{noun} {index}")));
    tables.into_iter().enumerate().map(item).collect()
}

pub fn read_code(table: Table) -> Result<Code> {
    // Old files have only the one-byte field.
    let narrow = table.scalar(code::NARROW_BUILTIN, 0i8)?;
    let number = table.scalar(code::BUILTIN, 0i32)?.max(narrow.into());
    let custom = number == builtins::CUSTOM;
    let name = if custom { table.string(code::CUSTOM)? } else { builtins::operator_name(number) };
    if name.len() > 256 {
        return Err(Error::damaged(format!("its name is {} bytes long", name.len())));
    }
    Ok(Code { name, custom, version: table.scalar(code::VERSION, 1)?.max(0) })
}

fn tensor_id(index: i32, graph: &Graph) -> Result<TensorId> {
    let count = graph.tensors.len();
    let id = usize::try_from(index).ok().filter(|&index| index < count).map(TensorId);
    id.ok_or_else(|| Error::damaged(format!("it uses tensor {index} of {count}")))
}

fn tensor_ids(table: Table, slot: Slot, graph: &Graph) -> Result<Vec<TensorId>> {
    table.vector(slot)?.into_iter().map(|index| tensor_id(index, graph)).collect()
}

fn read_interface(main: Table, graph: &mut Graph) -> Result<()> {
    graph.name = main.string(subgraph::NAME)?;
    graph.inputs = tensor_ids(main, subgraph::INPUTS, graph)?;
    graph.outputs = tensor_ids(main, subgraph::OUTPUTS, graph)?;
    match graph.inputs.iter().find(|&&id| graph[id].contents == Contents::State) {
        Some(&id) => Err(Error::new(format!("the input {:?} is also a variable", graph[id].name))
            .help("convert the model with its state either kept inside, or passed in and out")),
        None => Ok(()),
    }
}

fn read_operator(file: &File, table: Table, codes: &[Code], graph: &Graph) -> Result<Operator> {
    let index = table.scalar(operator::CODE, 0u32)?;
    let code = codes.get(index as usize).cloned().ok_or_else(|| {
        Error::damaged(format!("it uses operator code {index} of {}", codes.len()))
    })?;
    if table.scalar(operator::STABLEHLO_TAG, 0u8)? != 0 {
        return Err(Error::new(format!("Avior does not support the options of {:?}", code.name))
            .help("convert the model to TFLite's builtin operators"));
    }
    let optional = |index| (index != -1).then(|| tensor_id(index, graph)).transpose();
    let inputs = table.vector(operator::INPUTS)?.into_iter().map(optional);
    let options = match (table.scalar(operator::OPTIONS_TAG, 0)?, table.table(operator::OPTIONS)?) {
        (0, _) | (_, None) => Options::default(),
        (tag, Some(options)) => Options::read(tag, options)?,
    };
    let offset = table.scalar(operator::CUSTOM_OPTIONS_OFFSET, 0)?;
    let custom = appended(file, offset, table.scalar(operator::CUSTOM_OPTIONS_SIZE, 0)?)?;
    let custom = custom.map_or_else(|| table.bytes(operator::CUSTOM_OPTIONS, 1), Ok)?;
    let intermediates = tensor_ids(table, operator::INTERMEDIATES, graph)?;
    Ok(Operator {
        code,
        inputs: inputs.collect::<Result<_>>()?,
        outputs: tensor_ids(table, operator::OUTPUTS, graph)?,
        options,
        custom_options: custom.to_vec(),
        intermediates: intermediates.iter().map(|&id| graph[id].ty.element.clone()).collect(),
    })
}

/// What is written at run time is no constant, whatever its buffer holds; an empty tensor that
/// nothing writes is one, though it has no buffer.
fn settle_contents(graph: &mut Graph, operators: &[Operator]) {
    for tensor in graph.tensors.iter_mut().filter(|tensor| tensor.ty.bytes() == 0) {
        tensor.contents = Contents::Constant(Blob::new(Bytes::new()));
    }
    for id in operators.iter().flat_map(|operator| &operator.outputs).chain(&graph.inputs) {
        let contents = &mut graph.tensors[id.0].contents;
        if contents.is_constant() {
            *contents = Contents::Runtime;
        }
    }
}
