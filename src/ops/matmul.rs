//! The product of two stacks of matrices.

use super::relation::{self, shape_mismatch};
use super::signature::OUT;
use super::{
    Attribute, AttributeSpec, Attributes, Inferred, Kind, Layer, Op, OperandSpec, Operator,
    Signature, qnn,
};
use crate::diagnostics::{Place, Problem};
use crate::tensor::{DType, Element, Operand, Shape, TensorType};

/// TensorFlow Lite's kernels take no more.
const MAX_RANK: usize = 5;

pub static MATMUL: Signature = Signature {
    name: "matmul",
    doc: "Multiplies matrices, either of which may be computed at run time.\n\n\
          Up to three leading axes number the matrices, and broadcast. A constant `i8` right side \
          runs on the NPU as `dense` does. So does any other of some size, once the NPU has \
          written it as weights. A small one, or any in a conservative build for Ethos-U55 or U65, \
          takes two operations for each row or column of the result. A sum of `i8` products \
          must fit 32 bits.",
    stem: "product",
    operands: &[
        OperandSpec::one("left", "`[..., rows, inner]`."),
        OperandSpec::one("right", "`[..., inner, columns]`."),
    ],
    attributes: &[
        AttributeSpec::defaulted(
            "transpose_left",
            Kind::Bool,
            "false",
            "`left` is `[..., inner, rows]`.",
        ),
        AttributeSpec::defaulted(
            "transpose_right",
            Kind::Bool,
            "false",
            "`right` is `[..., columns, inner]`.",
        ),
        OUT,
    ],
    build: |attributes| {
        Op::Matmul(Matmul {
            transposed: ["transpose_left", "transpose_right"].map(|name| attributes.bool(name)),
            out: attributes.out(),
        })
    },
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Matmul {
    /// For the left and the right operand.
    pub transposed: [bool; 2],
    pub out: Option<Element>,
}

impl Matmul {
    /// Of operand `side`, which has this `shape`: the axis that the result keeps, and the one
    /// that is summed over.
    pub fn axes(&self, side: usize, shape: &[usize]) -> [usize; 2] {
        let [rows, columns] = [shape.len() - 2, shape.len() - 1];
        if self.transposed[side] == (side == 1) { [rows, columns] } else { [columns, rows] }
    }

    /// How many products make one element of the result.
    pub fn inner(&self, layer: &Layer) -> usize {
        let left = &layer.input().shape;
        left[self.axes(0, left)[1]]
    }
}

impl Operator for Matmul {
    fn signature(&self) -> &'static Signature {
        &MATMUL
    }

    fn attributes(&self) -> Attributes {
        Attributes::default()
            .with("transpose_left", Attribute::Bool(self.transposed[0]))
            .with("transpose_right", Attribute::Bool(self.transposed[1]))
            .with_out(&self.out)
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        let shapes = [0, 1].map(|side| &operands[side].ty.shape);
        if let Some(side) = shapes.iter().position(|s| !(2..=MAX_RANK).contains(&s.rank())) {
            return Err(shape_mismatch(
                Place::Operand(side),
                format!("expected matrices, found shape {}", shapes[side]),
                format!("the operator takes 2 to {MAX_RANK} axes"),
                "`reshape` it first",
            ));
        }
        let [[rows, inner], [columns, other]] =
            [0, 1].map(|side| self.axes(side, shapes[side]).map(|axis| shapes[side][axis]));
        let [left, right] = shapes.map(|shape| Shape::from(&shape[..shape.rank() - 2]));
        let Some(stack) = left.broadcast(&right).filter(|_| inner == other) else {
            let label = match inner == other {
                true => format!("the leading axes {left} and {right} do not broadcast"),
                false => format!("rows of {inner} values meet columns of {other}"),
            };
            let message = format!("cannot multiply shapes {} and {}", shapes[0], shapes[1]);
            let help = "check `transpose_left` and `transpose_right`";
            return Err(shape_mismatch(Place::Operand(1), message, label, help));
        };
        let input = relation::computed(operands, 0, &[DType::I8, DType::I16, DType::F32])?;
        relation::computed(operands, 1, &[input.dtype])?;
        let element = relation::rescaled(input, &self.out, &[input.dtype])?;
        Ok(vec![TensorType::new(element, [&stack[..], &[rows, columns]].concat())])
    }

    fn check_quantization(&self, layer: &Layer, problems: &mut Vec<Problem>) {
        qnn::per_tensor(Place::Operand(1), &layer.operands[1].ty.element, problems);
        if problems.is_empty() {
            qnn::check_weighted(layer, 0, problems);
        }
    }

    fn macs(&self, layer: &Layer) -> u64 {
        layer.output().shape.elements() as u64 * self.inner(layer) as u64
    }
}
