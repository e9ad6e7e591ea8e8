//! From a block in TOSA's own terms to bytes.

use super::schema::{self, block, operator, region, root, shape, tensor, version};
use crate::formats::error::{Error, Result};
use crate::formats::flatbuffer::Slot;
use crate::formats::flatbuffer::builder::{Builder, Offset, Value};
use crate::tensor::{Blob, DType, Shape};

/// FlatBuffers end at 2 GiB; the rest is room for the tables.
const MAX_CONSTANT_BYTES: usize = 3 << 29;

/// An index into [`Block::values`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Id(pub usize);

#[derive(Default)]
pub struct Block {
    pub values: Vec<Declared>,
    pub operators: Vec<Operator>,
    pub inputs: Vec<Id>,
    pub outputs: Vec<Id>,
}

pub struct Declared {
    pub name: String,
    /// `None` for a value that is itself a shape. `i64` stands for 48 bits.
    pub dtype: Option<DType>,
    pub shape: Shape,
    pub data: Option<Blob>,
}

pub struct Operator {
    pub name: &'static str,
    /// In the order of their slots.
    pub attributes: Vec<Field>,
    pub inputs: Vec<Id>,
    pub output: Id,
}

#[derive(Clone)]
pub enum Field {
    Flag(bool),
    Int(i32),
    Ints(Vec<i32>),
    Sizes(Vec<usize>),
    Bytes(Vec<u8>),
}

pub fn file(source: &Block) -> Result<Vec<u8>> {
    let constants: usize =
        source.values.iter().flat_map(|value| &value.data).map(|d| d.len()).sum();
    if constants > MAX_CONSTANT_BYTES {
        return Err(Error::new(format!(
            "{constants} bytes of constants are too many for one file"
        )));
    }
    let mut builder = Builder::with_capacity(constants + 256 * source.values.len());
    let out = &mut builder;
    let (mut tensors, mut shapes) = (Vec::new(), Vec::new());
    for value in &source.values {
        match value.dtype {
            Some(dtype) => tensors.push(write_tensor(out, value, dtype)?),
            None => shapes.push(write_shape(out, value)),
        }
    }
    let operators: Vec<_> =
        source.operators.iter().map(|op| write_operator(out, source, op)).collect();
    let name = out.string(b"main");
    let fields = [
        (block::NAME, name),
        (block::OPERATORS, out.list(&operators)),
        (block::TENSORS, out.list(&tensors)),
        (block::INPUTS, names(out, source, &source.inputs)),
        (block::OUTPUTS, names(out, source, &source.outputs)),
        (block::SHAPES, out.list(&shapes)),
    ];
    let main = out.table(&fields);
    let fields = [(region::NAME, name), (region::BLOCKS, out.list(&[main]))];
    let main = out.table(&fields);
    let version = out.table(&[
        (version::MAJOR, Value::Int(1)),
        (version::MINOR, Value::Int(0)),
        (version::PATCH, Value::Int(0)),
        (version::DRAFT, Value::Byte(0)),
    ]);
    let fields = [(root::VERSION, Value::Offset(version)), (root::REGIONS, out.list(&[main]))];
    let top = out.table(&fields);
    Ok(builder.finish(top, schema::IDENTIFIER))
}

fn names(out: &mut Builder, source: &Block, ids: &[Id]) -> Value {
    out.strings(&ids.iter().map(|id| source.values[id.0].name.as_str()).collect::<Vec<_>>())
}

fn write_tensor(out: &mut Builder, value: &Declared, dtype: DType) -> Result<Offset> {
    let lacking = || Error::new(format!("TOSA has no `{dtype}` for {:?}", value.name));
    let data = value.data.as_deref().unwrap_or_default();
    let data = match dtype {
        DType::I64 => {
            let low_bytes = data.chunks_exact(8).flat_map(|value| &value[..schema::INT48_BYTES]);
            out.aligned_bytes(&low_bytes.copied().collect::<Vec<_>>())
        }
        _ => out.aligned_bytes(data),
    };
    let fields = [
        (tensor::NAME, out.string(value.name.as_bytes())),
        (tensor::SHAPE, out.ints(value.shape.iter().map(|&extent| extent as i32))),
        (tensor::TYPE, Value::Int(schema::type_code(dtype).ok_or_else(lacking)?)),
        (tensor::DATA, data),
    ];
    Ok(out.table(&fields))
}

fn write_shape(out: &mut Builder, value: &Declared) -> Offset {
    let fields = [
        (shape::NAME, out.string(value.name.as_bytes())),
        (shape::RANK, Value::Int(value.shape.elements() as i32)),
        (shape::DATA, out.aligned_bytes(value.data.as_deref().unwrap_or_default())),
    ];
    out.table(&fields)
}

fn write_operator(out: &mut Builder, source: &Block, op: &Operator) -> Offset {
    let field = |field: &Field| match field {
        &Field::Flag(flag) => Value::Byte(flag.into()),
        &Field::Int(value) => Value::Int(value),
        Field::Ints(values) => out.ints(values.iter().copied()),
        Field::Sizes(sizes) => out.ints(sizes.iter().map(|&size| size as i32)),
        Field::Bytes(bytes) => out.aligned_bytes(bytes),
    };
    let attributes: Vec<(Slot, _)> = (0..).zip(op.attributes.iter().map(field)).collect();
    let code = schema::operator_code(op.name);
    let fields = [
        (operator::CODE, Value::Int(code.into())),
        (operator::ATTRIBUTE_CODE, Value::Byte(code)),
        (operator::ATTRIBUTES, Value::Offset(out.table(&attributes))),
        (operator::INPUTS, names(out, source, &op.inputs)),
        (operator::OUTPUTS, names(out, source, &[op.output])),
    ];
    out.table(&fields)
}
