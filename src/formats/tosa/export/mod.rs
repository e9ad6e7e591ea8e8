//! Maps the graph's operators to TOSA's, with the multipliers that the reference kernels use.
//!
//! TOSA has no unsigned tensors, so within the block a `u8` value is an `i8` that is 128 less.

mod arithmetic;
mod compose;
mod integer;
mod logic;
mod matmul;
mod movement;
mod reduce;
mod rescale;
mod softmax;
mod weighted;

use std::collections::HashSet;

use self::compose::{Export, NAN_MODE};
use self::rescale::Rescaling;
use super::write::{Block, Id};
use crate::formats::error::{Error, Result};
use crate::graph::{Graph, Tensor};
use crate::ops::{Layer, Op};
use crate::tensor::{Blob, Contents, DType, Element};

/// What is taken off a `u8` value.
const U8_OFFSET: i64 = 128;

fn export(out: &mut Export, layer: &Layer, inputs: &[Id]) -> Result<Vec<Id>> {
    let result = match &layer.op {
        Op::Aggregate(_) | Op::Reduce(_) => reduce::fold(out, layer, inputs[0]),
        Op::ArgExtreme(op) => reduce::position(out, op, layer, inputs[0]),
        Op::Arithmetic(op) => arithmetic::export(out, op, layer, inputs),
        Op::Binary(op) => arithmetic::binary(out, op, layer, inputs),
        Op::Bits(_) | Op::Cast(_) | Op::Compare(_) | Op::Gather(_) | Op::Select(_) => {
            logic::export(out, layer, inputs)
        }
        Op::Concat(op) => movement::concat(out, op, layer, inputs),
        Op::Convolution(op) => weighted::convolution(out, op, layer, inputs),
        Op::Dense(op) => weighted::dense(out, op, layer, inputs),
        Op::Integer(op) => integer::export(out, op, layer, inputs),
        Op::Lookup(_) if [layer.input(), layer.output()].map(|ty| ty.dtype()) == [DType::I8; 2] => {
            Ok(out.table(inputs[0], inputs[1]))
        }
        Op::Matmul(op) => matmul::export(out, op, layer, inputs),
        Op::Pad(op) => movement::pad(out, op, layer, inputs[0]),
        Op::Pool(op) => reduce::pool(out, op, layer, inputs[0]),
        Op::Quantize(_) => arithmetic::requantize(out, layer, inputs[0]),
        Op::Rearrange(op) => return Ok(movement::rearrange(out, op, inputs[0])),
        Op::Reinterpret(_) | Op::Reshape(_) => Ok(out.reshape(inputs[0], &layer.output().shape)),
        Op::Resize(op) => movement::resize(out, op, layer, inputs[0]),
        Op::Softmax(op) => softmax::export(out, op, layer, inputs[0]),
        Op::TransposeConv(op) => weighted::transposed(out, op, layer, inputs),
        Op::Unary(op) => arithmetic::unary(out, op, layer, inputs[0]),
        Op::Foreign(op) => Err(Error::new(format!("Avior cannot express {:?} in TOSA", op.name))),
        _ => Err(lacking(layer)),
    };
    Ok(vec![result?])
}

/// For an operator, or a form of one, that has no exact counterpart.
fn lacking(layer: &Layer) -> Error {
    let (name, input, output) = (layer.op.name(), layer.input().dtype(), layer.output().dtype());
    Error::new(format!("Avior cannot express this `{name}` from `{input}` to `{output}` in TOSA"))
        .help("export the model as `.tflite`, or end it before this layer")
}

fn require_integers(layer: &Layer) -> Result<()> {
    if layer.input().dtype().is_integer() { Ok(()) } else { Err(lacking(layer)) }
}

/// The type in the block.
fn signed(dtype: DType) -> DType {
    if dtype == DType::U8 { DType::I8 } else { dtype }
}

/// A stored `value` of `dtype`, as it is in the block.
fn in_block(value: i64, dtype: DType) -> i64 {
    if dtype == DType::U8 { value - U8_OFFSET } else { value }
}

fn zero_point(element: &Element) -> i64 {
    in_block(element.zero_point(), element.dtype)
}

pub fn block(graph: &Graph) -> Result<Block> {
    let mut out = Export::default();
    let mut values: Vec<Option<Id>> = vec![None; graph.tensors.len()];
    for &id in &graph.inputs {
        values[id.0] = Some(input(&mut out, &graph[id])?);
    }
    for node in &graph.nodes {
        out.stem = node.name.clone();
        let mut add = || {
            let inputs =
                node.inputs.iter().map(|&id| value(&mut out, &mut values[id.0], &graph[id]));
            let (inputs, first_new) = (inputs.collect::<Result<Vec<_>>>()?, out.block.values.len());
            for (&id, result) in
                node.outputs.iter().zip(export(&mut out, &graph.layer(node), &inputs)?)
            {
                values[id.0] = Some(result);
                if result.0 >= first_new && graph[id].ty.dtype() != DType::U8 {
                    out.block.values[result.0].name = graph[id].name.clone();
                }
            }
            Ok(())
        };
        add().map_err(|error: Error| error.at(format!("layer {:?}", node.name)))?;
    }
    for &id in &graph.outputs {
        let result = value(&mut out, &mut values[id.0], &graph[id])?;
        output(&mut out, result, &graph[id])?;
    }
    out.drop_unread();
    make_names_unique(&mut out.block);
    Ok(out.block)
}

fn input(out: &mut Export, tensor: &Tensor) -> Result<Id> {
    let dtype = tensor.ty.dtype();
    out.stem = tensor.name.clone();
    let id = out.declare(Some(signed(dtype)), &tensor.ty.shape, None);
    out.block.values[id.0].name = tensor.name.clone();
    out.block.inputs.push(id);
    match dtype {
        DType::U8 => out.rescale(id, &Rescaling::sign_change([true, false])),
        DType::I64 => Err(Error::new(format!("TOSA has no `i64` for the input {:?}", tensor.name))),
        _ => Ok(id),
    }
}

fn output(out: &mut Export, mut id: Id, tensor: &Tensor) -> Result<()> {
    out.stem = tensor.name.clone();
    let is_taken = out.block.inputs.contains(&id) || out.block.outputs.contains(&id);
    if tensor.ty.dtype() == DType::U8 {
        id = out.rescale(id, &Rescaling::sign_change([false, true]))?;
    } else if is_taken || out.block.values[id.0].data.is_some() {
        id = out.like("IDENTITY", &[], &[id]);
    }
    out.block.values[id.0].name = tensor.name.clone();
    out.block.outputs.push(id);
    Ok(())
}

/// A constant is declared when it is first needed.
fn value(out: &mut Export, known: &mut Option<Id>, tensor: &Tensor) -> Result<Id> {
    let (name, ty) = (&tensor.name, &tensor.ty);
    let data = match (*known, &tensor.contents, ty.dtype()) {
        (Some(id), ..) => return Ok(id),
        (_, Contents::Constant(data), DType::U8) => {
            Blob::new(data.iter().map(|byte| byte ^ 0x80).collect::<Vec<_>>())
        }
        (_, Contents::Constant(data), DType::I64)
            if DType::I64.integers(data).any(|value| value << 16 >> 16 != value) =>
        {
            return Err(Error::new(format!("{name:?} does not fit TOSA's 48 bits")));
        }
        (_, Contents::Constant(data), _) => data.clone(),
        (_, Contents::State, _) => {
            return Err(Error::new(format!("Avior cannot express the state {name:?} in TOSA")));
        }
        _ => return Err(Error::new(format!("{name:?} has no values"))),
    };
    Ok(*known.insert(out.stored(signed(ty.dtype()), &ty.shape, data)))
}

/// Operators refer to values by name. Inputs and outputs have the first claim to theirs.
fn make_names_unique(block: &mut Block) {
    let edges = block.inputs.iter().chain(&block.outputs).map(|id| id.0);
    let (mut seen, mut taken) = (HashSet::new(), HashSet::from([String::new()]));
    for index in edges.chain(0..block.values.len()).filter(|&index| seen.insert(index)) {
        let name = &mut block.values[index].name;
        while !taken.insert(name.clone()) {
            *name += &format!("_{index}");
        }
    }
}
