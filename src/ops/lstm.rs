//! A long short-term memory over a sequence.

use super::relation::{self, Checked, shape_mismatch};
use super::variable::require_state;
use super::{
    Attribute, AttributeSpec, Attributes, Inferred, Kind, Layer, Op, OperandSpec, Operator, Real,
    Signature, qnn,
};
use crate::diagnostics::{Place, Problem};
use crate::tensor::{DType, Element, Operand, TensorType};

const FILTER: &str = "`i8` of `[units, features]`.";
const RECURRENT: &str = "`i8` of `[units, units]`.";
const BIAS: &str = "`[units]`: `i32`, or `i64` for `i16` input.";

pub static LSTM: Signature = Signature {
    name: "lstm",
    doc: "Runs a long short-term memory over a sequence, and gives its hidden state at each step.\n\n\
          It starts from the states `hidden` and `cell` and leaves its last values in them, so a \
          stream can be fed in pieces. It has no peepholes, projection or layer normalization. On \
          the NPU each step takes nine operations, or eleven where memory is short.",
    stem: "lstm",
    operands: &[
        OperandSpec::one("input", "`i8` or `i16` of `[batch, steps, features]`."),
        OperandSpec::one("input_filter", FILTER),
        OperandSpec::one("forget_filter", FILTER),
        OperandSpec::one("cell_filter", FILTER),
        OperandSpec::one("output_filter", FILTER),
        OperandSpec::one("input_recurrent", RECURRENT),
        OperandSpec::one("forget_recurrent", RECURRENT),
        OperandSpec::one("cell_recurrent", RECURRENT),
        OperandSpec::one("output_recurrent", RECURRENT),
        OperandSpec::one("input_bias", BIAS),
        OperandSpec::one("forget_bias", BIAS),
        OperandSpec::one("cell_bias", BIAS),
        OperandSpec::one("output_bias", BIAS),
        OperandSpec::one("hidden", "A state of `[batch, units]`. The result has its element type."),
        OperandSpec::one("cell", "An `i16` state of `[batch, units]`, scaled by a power of two."),
    ],
    attributes: &[
        AttributeSpec::defaulted(
            "cell_clip",
            Kind::Real,
            "0.0",
            "The largest magnitude in the cell; 0 for no limit.",
        ),
        AttributeSpec::defaulted(
            "time_major",
            Kind::Bool,
            "false",
            "The input and the result have their steps first and the batch second.",
        ),
    ],
    build: |attributes| {
        let (cell_clip, time_major) = (attributes.real("cell_clip"), attributes.bool("time_major"));
        Op::Lstm(Lstm { cell_clip, time_major })
    },
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lstm {
    pub cell_clip: Real,
    pub time_major: bool,
}

impl Lstm {
    /// Input, forget, cell and output.
    pub const GATES: usize = 4;
    /// Positions among the operands. Each of the first three is followed by the other gates'.
    pub const FILTERS: usize = 1;
    pub const RECURRENTS: usize = 5;
    pub const BIASES: usize = 9;
    pub const HIDDEN: usize = 13;
    pub const CELL: usize = 14;

    /// The two dense layers whose sum is a gate's argument: of the input, and of the hidden state.
    pub fn gate(layer: &Layer, gate: usize) -> [Layer; 2] {
        let element = Element::quantized(DType::I16, 1.0 / 4096.0, 0);
        let shape = &layer.operands[Self::HIDDEN].ty.shape;
        let part = |operands: &[usize]| Layer {
            op: layer.op.clone(),
            operands: operands.iter().map(|&index| layer.operands[index].clone()).collect(),
            results: vec![TensorType::new(element.clone(), shape.clone())],
        };
        [
            part(&[0, Self::FILTERS + gate, Self::BIASES + gate]),
            part(&[Self::HIDDEN, Self::RECURRENTS + gate]),
        ]
    }

    /// `[batch, steps]`, from the input's shape.
    pub fn sequence(&self, input: &[usize]) -> [usize; 2] {
        if self.time_major { [input[1], input[0]] } else { [input[0], input[1]] }
    }
}

fn require(operands: &[Operand], index: usize, dtype: DType, shape: &[usize]) -> Checked {
    relation::computed(operands, index, &[dtype])?;
    let found = &operands[index].ty.shape;
    if found[..] == *shape {
        return Ok(());
    }
    Err(shape_mismatch(
        Place::Operand(index),
        format!("`{}` has the shape {found}", LSTM.operands[index].name),
        format!("expected {shape:?}"),
        "check the order of the operands, and that they belong to one layer",
    ))
}

impl Operator for Lstm {
    fn signature(&self) -> &'static Signature {
        &LSTM
    }

    fn attributes(&self) -> Attributes {
        Attributes::default()
            .with("cell_clip", Attribute::Real(self.cell_clip))
            .with("time_major", Attribute::Bool(self.time_major))
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        let input @ [outer, inner, features] =
            relation::extents(operands, 0, ["batch", "steps", "features"])?;
        let [units, _] = relation::extents(operands, Self::FILTERS, ["units", "features"])?;
        let dtype = relation::computed(operands, 0, &[DType::I8, DType::I16])?.dtype;
        let sum = if dtype == DType::I16 { DType::I64 } else { DType::I32 };
        for gate in 0..Self::GATES {
            require(operands, Self::FILTERS + gate, DType::I8, &[units, features])?;
            require(operands, Self::RECURRENTS + gate, DType::I8, &[units, units])?;
            require(operands, Self::BIASES + gate, sum, &[units])?;
        }
        for (index, dtype) in [(Self::HIDDEN, dtype), (Self::CELL, DType::I16)] {
            require_state(operands, index)?;
            require(operands, index, dtype, &[self.sequence(&input)[0], units])?;
        }
        Ok(vec![TensorType::new(operands[Self::HIDDEN].ty.element.clone(), [outer, inner, units])])
    }

    fn check_quantization(&self, layer: &Layer, problems: &mut Vec<Problem>) {
        for (index, operand) in layer.operands.iter().enumerate() {
            let (place, element) = (Place::Operand(index), &operand.ty.element);
            qnn::per_tensor(place, element, problems);
            let may_be_offset = matches!(index, 0 | Self::HIDDEN) && element.dtype == DType::I8;
            if !may_be_offset && element.zero_point() != 0 {
                let message = format!("the zero point {} must be 0", element.zero_point());
                let problem = Problem::new(&qnn::ZERO_POINT_RANGE, place, message)
                    .label("only an `i8` input and hidden state may have another")
                    .help("quantize this tensor symmetrically");
                problems.push(problem);
            }
        }
        check_state_scales(layer, problems);
        (0..Self::GATES).for_each(|gate| check_gate(layer, gate, problems));
    }

    fn macs(&self, layer: &Layer) -> u64 {
        let reads = layer.input().shape.depth() + layer.output().shape.depth();
        layer.output().shape.elements() as u64 * (Self::GATES * reads) as u64
    }

    fn updates(&self) -> &'static [usize] {
        &[Self::HIDDEN, Self::CELL]
    }
}

fn check_state_scales(layer: &Layer, problems: &mut Vec<Problem>) {
    let [hidden, cell] = [Lstm::HIDDEN, Lstm::CELL].map(|i| layer.operands[i].ty.element.scale());
    let power = cell.log2().round();
    if (cell.log2() - power).abs() > 1e-3 || !(-20.0..=-1.0).contains(&power) {
        let message = format!("the cell has the scale {:?}", cell as f32);
        let problem = Problem::new(&qnn::INVALID_SCALE, Place::Operand(Lstm::CELL), message)
            .label("it must be a power of two from 2^-20 to 2^-1")
            .help("use 0.00024414062, which is 2^-12 and holds -8 to 8");
        problems.push(problem);
    }
    if hidden.log2() <= -30.0 {
        let message = format!("the hidden state has the scale {:?}", hidden as f32);
        let problem = Problem::new(&qnn::MULTIPLIER_RANGE, Place::Operand(Lstm::HIDDEN), message)
            .label("nearly every value would saturate")
            .help("use a scale that holds -1 to 1");
        problems.push(problem);
    }
}

/// The checks of a dense layer, each reported at the operand of the whole that it is about.
fn check_gate(layer: &Layer, gate: usize, problems: &mut Vec<Problem>) {
    let filters = [Lstm::FILTERS, Lstm::RECURRENTS];
    for (part, filter) in Lstm::gate(layer, gate).iter().zip(filters) {
        let mut found = Vec::new();
        if problems.is_empty() {
            qnn::check_weighted(part, 0, &mut found);
        }
        let whole = |place| if place == Place::Operand(2) { Lstm::BIASES } else { filter };
        let found = found.into_iter();
        problems.extend(found.map(|p| p.map_place(|place| Place::Operand(whole(place) + gate))));
    }
}
