//! From the bytes of a file to a graph.

use bytes::Bytes;

use super::error::{Error, Result};
use super::flatbuffer::{File, Scalar, Slot, Table};
use super::operator::{Code, Operator};
use super::options::Options;
use super::schema::{self, code, metadata, model, operator, signature, subgraph, tensor_map};
use super::state::{self, Subgraph};
use super::tensors::{appended, buffer_at, is_handle, read_buffer, read_tensor};
use super::{builtins, identify, operators};
use crate::graph::{Graph, Signature, TensorId};
use crate::ops::Op;
use crate::passes::{self, shapes::ShapeFolder};
use crate::tensor::{Blob, Contents};

/// Reads a plain or compiled model. Constants are views of `bytes`.
///
/// Tensors keep their indices, so some may be unused. Every node is well typed, and reads only
/// what has a value by then; an operator that does not fit one of ours is [`Op::Foreign`].
pub fn read(bytes: impl Into<Bytes>) -> Result<Graph> {
    let bytes = bytes.into();
    identify::require_tflite(&bytes)?;
    let file = File::new(&bytes);
    let root = file.root().map_err(|error| error.at("the header"))?;
    each(root, model::METADATA, "metadata", require_uncompressed)?;
    let buffers = each(root, model::BUFFERS, "buffer", |table| read_buffer(&bytes, &file, table))?;
    let codes = each(root, model::CODES, "operator code", read_code)?;
    let tables = subgraph_tables(root, &codes).map_err(|error| error.at("the model"))?;
    let read = |(index, &table): (usize, &Table)| {
        let subgraph = read_subgraph(&file, table, &buffers, &codes);
        subgraph.map_err(|e| if index == 0 { e } else { e.at(format_args!("subgraph {index}")) })
    };
    let mut subgraphs = tables.iter().enumerate().map(read).collect::<Result<Vec<_>>>()?;
    each(root, model::METADATA, "metadata", |t| read_arena_plan(t, &buffers, &mut subgraphs))?;

    let mut main = subgraphs.remove(0);
    state::resolve(&mut main, &subgraphs).map_err(|error| error.at("the model"))?;
    let Subgraph { mut graph, operators, .. } = main;
    if graph.outputs.is_empty() {
        return Err(Error::no_outputs());
    }
    settle_contents(&mut graph, &operators);
    translate(&operators, &mut graph);
    check_order(&graph)?;
    // The copies in a compiled file are what its firmware runs.
    if graph.tensors.iter().all(|tensor| tensor.arena_offset.is_none()) {
        graph = passes::run(graph, &[&passes::SKIP_STATE_COPIES]);
    }

    let signatures = each(root, model::SIGNATURES, "signature", |t| read_signature(t, &graph))?;
    graph.signature = signatures.into_iter().flatten().next();
    Ok(graph)
}

/// Reads each table of a list, and says in an error which one was at fault.
fn each<'a, T>(
    parent: Table<'a>,
    slot: Slot,
    noun: &str,
    mut read: impl FnMut(Table<'a>) -> Result<T>,
) -> Result<Vec<T>> {
    let tables = parent.tables(slot).map_err(|error| error.at(format_args!("the {noun} list")))?;
    let item = |(index, table)| read(table).map_err(|e| e.at(format_args!("{noun} {index}")));
    tables.into_iter().enumerate().map(item).collect()
}

/// The main subgraph, and any that set up its state.
fn subgraph_tables<'a>(root: Table<'a>, codes: &[Code]) -> Result<Vec<Table<'a>>> {
    let version = root.scalar(model::VERSION, 0u32)?;
    if version != schema::VERSION {
        let message = format!("its format is version {version}, not {}", schema::VERSION);
        return Err(Error::new(message).help("convert it again with a current converter"));
    }
    let tables = root.tables(model::SUBGRAPHS)?;
    match tables.len() {
        0 => Err(Error::damaged("it has no graph")),
        count @ 2.. if !codes.iter().any(|code| code.name == "CALL_ONCE") => {
            Err(state::too_many_subgraphs(count))
        }
        _ => Ok(tables),
    }
}

fn read_subgraph(file: &File, table: Table, buffers: &[Blob], codes: &[Code]) -> Result<Subgraph> {
    let read = |table| Ok((read_tensor(table, buffers)?, is_handle(table)?));
    let (tensors, is_handle) = each(table, subgraph::TENSORS, "tensor", read)?.into_iter().unzip();
    let mut graph = Graph { tensors, ..Graph::default() };
    read_interface(table, &mut graph).map_err(|error| error.at("the inputs and outputs"))?;
    let operators = each(table, subgraph::OPERATORS, "operator", |table| {
        read_operator(file, table, codes, &graph)
    })?;
    Ok(Subgraph { graph, operators, is_handle })
}

fn read_code(table: Table) -> Result<Code> {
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
    Ok(())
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

fn translate(found: &[Operator], graph: &mut Graph) {
    // The operators of a compiled file are what its firmware runs, and are reported as such.
    let is_compiled = found.iter().any(|operator| operator.code.name == "ethos-u");
    let mut folder = ShapeFolder::new(graph);
    for operator in found {
        let node = operators::import(operator, graph);
        if is_compiled { graph.nodes.push(node) } else { folder.fold_or_push(graph, node) }
    }
}

fn check_order(graph: &Graph) -> Result<()> {
    let mut ready: Vec<_> = graph.tensors.iter().map(|t| t.contents != Contents::Runtime).collect();
    for id in &graph.inputs {
        ready[id.0] = true;
    }
    let fault = |subject: &str, id: TensorId, cause: &str| {
        Err(Error::damaged(format!("{subject} tensor {} ({:?}), {cause}", id.0, graph[id].name)))
    };
    for (index, node) in graph.nodes.iter().enumerate() {
        // An NPU run's scratch operands are bare memory.
        let inputs = node.inputs.iter().skip(if matches!(node.op, Op::EthosU(_)) { 4 } else { 0 });
        if let Some(&id) = inputs.into_iter().find(|id| !ready[id.0]) {
            return fault(&format!("operator {index} reads"), id, "which has no value yet");
        }
        for &id in &node.outputs {
            if std::mem::replace(&mut ready[id.0], true) && graph[id].contents != Contents::State {
                return fault(&format!("operator {index} writes"), id, "which has a value already");
            }
        }
    }
    match graph.outputs.iter().find(|id| !ready[id.0]) {
        Some(&id) => fault("the model returns", id, "which nothing computes"),
        None => Ok(()),
    }
}

/// `None` unless it is the main subgraph's, and has a key for each input and output.
fn read_signature(table: Table, graph: &Graph) -> Result<Option<Signature>> {
    if table.scalar(signature::SUBGRAPH, 0u32)? != 0 {
        return Ok(None);
    }
    let keys = |slot, ids: &[TensorId]| -> Result<Option<Vec<String>>> {
        let entry = |entry: Table| {
            let tensor = entry.scalar(tensor_map::TENSOR, 0u32)?;
            Ok((TensorId(tensor as usize), entry.string(tensor_map::NAME)?))
        };
        let mut entries = each(table, slot, "key", entry)?;
        let mut take =
            |id: &TensorId| Some(entries.remove(entries.iter().position(|(own, _)| own == id)?).1);
        Ok(ids.iter().map(&mut take).collect())
    };
    let name = table.string(signature::KEY)?;
    let both =
        keys(signature::INPUTS, &graph.inputs)?.zip(keys(signature::OUTPUTS, &graph.outputs)?);
    Ok(both.map(|(inputs, outputs)| Signature { name, inputs, outputs }))
}

fn require_uncompressed(table: Table) -> Result<()> {
    if table.string(metadata::NAME)? == schema::COMPRESSION {
        return Err(Error::new("the weights are compressed for TensorFlow Lite Micro")
            .help("pass the model from before that step; Avior compresses weights for the NPU"));
    }
    Ok(())
}

fn read_arena_plan(table: Table, buffers: &[Blob], subgraphs: &mut [Subgraph]) -> Result<()> {
    if table.string(metadata::NAME)? != schema::ARENA_PLAN {
        return Ok(());
    }
    let plan = buffer_at(buffers, table.scalar(metadata::BUFFER, 0)?)?;
    let offsets = plan.and_then(|plan| plan.get(12..)).unwrap_or_default().chunks_exact(4);
    let tensors: Vec<_> = subgraphs.iter_mut().flat_map(|each| &mut each.graph.tensors).collect();
    if offsets.len() != tensors.len() {
        let (found, needed) = (offsets.len(), tensors.len());
        return Err(Error::damaged(format!("the arena plan places {found} tensors of {needed}")));
    }
    for (tensor, offset) in tensors.into_iter().zip(offsets) {
        tensor.arena_offset = usize::try_from(i32::decode(offset)).ok();
    }
    Ok(())
}
