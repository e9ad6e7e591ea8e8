//! A new height and width for a feature map.

use avior_rt::kernels::resize::Sampling;

use super::relation::{FEATURE_TYPES, bad_attribute, dtype_among, feature_map};
use super::{
    Attribute, AttributeSpec, Attributes, Inferred, Kind, Layer, Op, OperandSpec, Operator,
    Signature, qnn,
};
use crate::diagnostics::{Place, Problem};
use crate::tensor::{Operand, Shape, TensorType};

const OPERANDS: &[OperandSpec] =
    &[OperandSpec::one("input", "`[batch, height, width, channels]`.")];
const ATTRIBUTES: &[AttributeSpec] = &[
    AttributeSpec::required("size", Kind::Pair, "The result's height and width."),
    AttributeSpec::defaulted(
        "align_corners",
        Kind::Bool,
        "false",
        "Lay the centres of the corner pixels over each other.",
    ),
    AttributeSpec::defaulted(
        "half_pixel",
        Kind::Bool,
        "false",
        "Sample at the centre of each pixel, as Keras does, not at its top left corner.",
    ),
];

pub static RESIZE_NEAREST: Signature = Signature {
    name: "resize_nearest",
    doc: "Resizes a feature map by copying the nearest pixel.\n\n\
          Any size runs on the NPU. Doubling is the fastest.",
    stem: "resized",
    operands: OPERANDS,
    attributes: ATTRIBUTES,
    build: |attributes| Resize::build(ResizeKind::Nearest, attributes),
};

pub static RESIZE_BILINEAR: Signature = Signature {
    name: "resize_bilinear",
    doc: "Resizes a feature map by blending the four nearest pixels.\n\n\
          For `i8` any size runs on the NPU; `u8` and `i16` need factors that are powers of two, \
          which are also the fastest.",
    stem: "resized",
    operands: OPERANDS,
    attributes: ATTRIBUTES,
    build: |attributes| Resize::build(ResizeKind::Bilinear, attributes),
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ResizeKind {
    Bilinear,
    Nearest,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resize {
    pub kind: ResizeKind,
    pub size: [usize; 2],
    pub align_corners: bool,
    pub half_pixel: bool,
}

impl Resize {
    fn build(kind: ResizeKind, attributes: &Attributes) -> Op {
        Op::Resize(Self {
            kind,
            size: attributes.pair("size"),
            align_corners: attributes.bool("align_corners"),
            half_pixel: attributes.bool("half_pixel"),
        })
    }

    /// For the rows and the columns.
    pub fn samplings(&self, input: &Shape) -> [Sampling; 2] {
        let Self { size, align_corners, half_pixel, .. } = *self;
        [0, 1].map(|at| Sampling {
            input: input[at + 1],
            output: size[at],
            align_corners,
            half_pixel,
        })
    }
}

impl Operator for Resize {
    fn signature(&self) -> &'static Signature {
        match self.kind {
            ResizeKind::Bilinear => &RESIZE_BILINEAR,
            ResizeKind::Nearest => &RESIZE_NEAREST,
        }
    }

    fn attributes(&self) -> Attributes {
        Attributes::default()
            .with("size", Attribute::Pair(self.size))
            .with("align_corners", Attribute::Bool(self.align_corners))
            .with("half_pixel", Attribute::Bool(self.half_pixel))
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        let [batch, rows, columns, channels] = feature_map(operands, 0)?;
        let element = &operands[0].ty.element;
        if rows == 0 || columns == 0 {
            let message = "an input without pixels cannot be resized".to_owned();
            return Err(bad_attribute("size", message, "remove this layer"));
        }
        if self.kind == ResizeKind::Bilinear {
            dtype_among(Place::Operand(0), element.dtype, FEATURE_TYPES)?;
            if self.align_corners && self.half_pixel {
                let message = "`half_pixel` contradicts `align_corners`".to_owned();
                return Err(bad_attribute("half_pixel", message, "keep one of the two"));
            }
        }
        Ok(vec![TensorType::new(element.clone(), [batch, self.size[0], self.size[1], channels])])
    }

    fn check_quantization(&self, layer: &Layer, problems: &mut Vec<Problem>) {
        qnn::per_tensor(Place::Operand(0), &layer.input().element, problems);
    }
}
