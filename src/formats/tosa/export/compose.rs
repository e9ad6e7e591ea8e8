//! A block under construction, and TOSA's plainer operators.

use crate::formats::tosa::schema::PROPAGATE;
use crate::formats::tosa::write::{Block, Declared, Field, Id, Operator};
use crate::tensor::{Blob, DType, Shape};

#[derive(Default)]
pub struct Export {
    pub block: Block,
    /// What new values are named after.
    pub stem: String,
}

/// For operators that take a NaN mode, which integers never need.
pub const NAN_MODE: Field = Field::Int(PROPAGATE);

fn encode(dtype: DType, values: impl IntoIterator<Item = i64>) -> Vec<u8> {
    let mut bytes = Vec::new();
    values.into_iter().for_each(|value| dtype.push_integer(value, &mut bytes));
    bytes
}

impl Export {
    pub fn dtype(&self, id: Id) -> DType {
        self.block.values[id.0].dtype.expect("it is a tensor")
    }

    pub fn shape(&self, id: Id) -> Shape {
        self.block.values[id.0].shape.clone()
    }

    pub fn declare(&mut self, dtype: Option<DType>, shape: &[usize], data: Option<Blob>) -> Id {
        let id = Id(self.block.values.len());
        let name = format!("{}_{}", self.stem, id.0);
        self.block.values.push(Declared { name, dtype, shape: shape.into(), data });
        id
    }

    fn push(&mut self, name: &'static str, attributes: &[Field], inputs: &[Id], output: Id) -> Id {
        let (attributes, inputs) = (attributes.to_vec(), inputs.to_vec());
        self.block.operators.push(Operator { name, attributes, inputs, output });
        output
    }

    pub fn apply(
        &mut self,
        name: &'static str,
        attributes: &[Field],
        inputs: &[Id],
        dtype: DType,
        shape: &[usize],
    ) -> Id {
        let output = self.declare(Some(dtype), shape, None);
        self.push(name, attributes, inputs, output)
    }

    /// With the first input's type.
    pub fn shaped(
        &mut self,
        name: &'static str,
        attributes: &[Field],
        inputs: &[Id],
        shape: &[usize],
    ) -> Id {
        self.apply(name, attributes, inputs, self.dtype(inputs[0]), shape)
    }

    /// With the first input's type and shape.
    pub fn like(&mut self, name: &'static str, attributes: &[Field], inputs: &[Id]) -> Id {
        self.shaped(name, attributes, inputs, &self.shape(inputs[0]))
    }

    pub fn stored(&mut self, dtype: DType, shape: &[usize], data: Blob) -> Id {
        let output = self.declare(Some(dtype), shape, Some(data));
        self.push("CONST", &[], &[], output)
    }

    pub fn vector(&mut self, dtype: DType, values: impl IntoIterator<Item = i64>) -> Id {
        let bytes = encode(dtype, values);
        self.stored(dtype, &[bytes.len() / dtype.bytes()], Blob::new(bytes))
    }

    /// An `i32` operand for [`Self::binary`].
    pub fn number(&mut self, value: i64) -> Id {
        self.stored(DType::I32, &[], Blob::new(encode(DType::I32, [value])))
    }

    /// An operand that is a shape.
    pub fn extents(&mut self, values: impl IntoIterator<Item = i64>) -> Id {
        let bytes = encode(DType::I64, values);
        let output = self.declare(None, &[bytes.len() / 8], Some(Blob::new(bytes)));
        self.push("CONST_SHAPE", &[], &[], output)
    }

    pub fn sizes(&mut self, sizes: &[usize]) -> Id {
        self.extents(sizes.iter().map(|&size| size as i64))
    }

    /// Removes the constants that were only looked at, or were declared again in another shape.
    pub fn drop_unread(&mut self) {
        let Block { values, operators, inputs, outputs } = &mut self.block;
        let mut is_read = vec![false; values.len()];
        operators.iter().flat_map(|op| &op.inputs).for_each(|id| is_read[id.0] = true);
        let keep: Vec<_> =
            values.iter().zip(is_read).map(|(v, read)| read || v.data.is_none()).collect();
        operators.retain(|op| keep[op.output.0]);
        let mut moved = Vec::new();
        for (value, keep) in std::mem::take(values).into_iter().zip(keep) {
            moved.push(Id(values.len()));
            values.extend(keep.then_some(value));
        }
        let ids = operators.iter_mut().flat_map(|op| op.inputs.iter_mut().chain([&mut op.output]));
        ids.chain(inputs).chain(outputs).for_each(|id| *id = moved[id.0]);
    }
}

/// Each is left out where it would change nothing.
impl Export {
    pub fn reshape(&mut self, input: Id, shape: &[usize]) -> Id {
        match &self.block.values[input.0] {
            same if same.shape[..] == *shape => input,
            Declared { data: Some(data), .. } => {
                self.stored(self.dtype(input), shape, data.clone())
            }
            _ => {
                let extents = self.sizes(shape);
                self.shaped("RESHAPE", &[], &[input, extents], shape)
            }
        }
    }

    /// `count` positions of `axis`, from `start`.
    pub fn slice(&mut self, input: Id, axis: usize, start: usize, count: usize) -> Id {
        let mut shape = self.shape(input);
        if std::mem::replace(&mut shape.0[axis], count) == count {
            return input;
        }
        let mut origin = vec![0; shape.rank()];
        origin[axis] = start;
        let inputs = [input, self.sizes(&origin), self.sizes(&shape)];
        self.shaped("SLICE", &[], &inputs, &shape)
    }

    pub fn pad(&mut self, input: Id, before: &[usize], after: &[usize], value: i64) -> Id {
        let amounts: Vec<_> = before.iter().zip(after).flat_map(|(&a, &b)| [a, b]).collect();
        if amounts.iter().all(|&amount| amount == 0) {
            return input;
        }
        let mut shape = self.shape(input);
        (0..shape.rank()).for_each(|axis| shape.0[axis] += before[axis] + after[axis]);
        let inputs = [input, self.sizes(&amounts), self.vector(self.dtype(input), [value])];
        self.shaped("PAD", &[], &inputs, &shape)
    }

    pub fn concat(&mut self, inputs: &[Id], axis: usize) -> Id {
        if let &[only] = inputs {
            return only;
        }
        let mut shape = self.shape(inputs[0]);
        shape.0[axis] = inputs.iter().map(|&id| self.shape(id)[axis]).sum();
        self.shaped("CONCAT", &[Field::Int(axis as i32)], inputs, &shape)
    }

    /// TOSA's CLAMP does not take `i32`.
    pub fn clamp(&mut self, mut value: Id, [low, high]: [i64; 2]) -> Id {
        let dtype = self.dtype(value);
        let (least, greatest) = dtype.range().into_inner();
        if dtype != DType::I32 && (low, high) != (least, greatest) {
            let [low, high] = [low, high].map(|bound| Field::Bytes(encode(dtype, [bound])));
            return self.like("CLAMP", &[low, high, NAN_MODE], &[value]);
        }
        for (name, bound, free) in [("MAXIMUM", low, least), ("MINIMUM", high, greatest)] {
            if bound != free {
                value = self.with_number(name, value, bound);
            }
        }
        value
    }
}

/// Operands broadcast as in NumPy.
impl Export {
    fn aligned(&mut self, a: Id, b: Id) -> ([Id; 2], Shape) {
        let shape = self.shape(a).broadcast(&self.shape(b)).expect("the operands broadcast");
        let operands = [a, b].map(|id| {
            let own = self.shape(id);
            self.reshape(id, &[&vec![1; shape.rank() - own.rank()], &own[..]].concat())
        });
        (operands, shape)
    }

    pub fn binary(&mut self, name: &'static str, a: Id, b: Id) -> Id {
        let attributes: &[_] = match name {
            "MAXIMUM" | "MINIMUM" => &[NAN_MODE],
            // Ours always round.
            "ARITHMETIC_RIGHT_SHIFT" => &[Field::Flag(true)],
            _ => &[],
        };
        let (operands, shape) = self.aligned(a, b);
        self.shaped(name, attributes, &operands, &shape)
    }

    pub fn with_number(&mut self, name: &'static str, a: Id, b: i64) -> Id {
        let b = self.number(b);
        self.binary(name, a, b)
    }

    pub fn multiply(&mut self, a: Id, b: Id, shift: i64) -> Id {
        let ([a, b], shape) = self.aligned(a, b);
        let inputs = [a, b, self.vector(DType::I8, [shift])];
        self.apply("MUL", &[], &inputs, DType::I32, &shape)
    }

    pub fn table(&mut self, input: Id, table: Id) -> Id {
        let dtype = if self.dtype(input) == DType::I8 { DType::I8 } else { DType::I32 };
        self.apply("TABLE", &[], &[input, table], dtype, &self.shape(input))
    }

    pub fn reduce(&mut self, name: &'static str, input: Id, axis: usize, nan_mode: Field) -> Id {
        let mut shape = self.shape(input);
        shape.0[axis] = 1;
        let attributes = [Field::Int(axis as i32), nan_mode];
        let count = if matches!(name, "REDUCE_MAX" | "REDUCE_MIN") { 2 } else { 1 };
        self.shaped(name, &attributes[..count], &[input], &shape)
    }
}
