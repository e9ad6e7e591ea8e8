//! Maximum and average pooling.

use super::activation::ACTIVATION;
use super::relation::{self, FEATURE_TYPES};
use super::window::{PADDING, STRIDE};
use super::{
    Activation, Attribute, AttributeSpec, Attributes, Inferred, Kind, Layer, Op, OperandSpec,
    Operator, Padding, Signature, Window, qnn,
};
use crate::diagnostics::{Place, Problem};
use crate::tensor::{Element, Operand, Shape, TensorType};

const OPERANDS: &[OperandSpec] =
    &[OperandSpec::one("input", "`[batch, height, width, channels]`.")];
const ATTRIBUTES: &[AttributeSpec] = &[
    AttributeSpec::required("size", Kind::Pair, "The window's height and width."),
    STRIDE,
    PADDING,
    ACTIVATION,
    AttributeSpec::optional("out", Kind::Element, "If given, it must equal the input's element."),
];

pub static MAX_POOL2D: Signature = Signature {
    name: "max_pool2d",
    doc: "Takes the largest value in each window.\n\n\
          Padding never wins, and nothing is rescaled.",
    stem: "pool",
    operands: OPERANDS,
    attributes: ATTRIBUTES,
    build: |attributes| Pool::build(PoolKind::Max, attributes),
};

pub static AVG_POOL2D: Signature = Signature {
    name: "avg_pool2d",
    doc: "Averages each window.\n\n\
          Padding is not counted, halves round away from a stored zero, and nothing is rescaled.",
    stem: "pool",
    operands: OPERANDS,
    attributes: ATTRIBUTES,
    build: |attributes| Pool::build(PoolKind::Average, attributes),
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PoolKind {
    Max,
    Average,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pool {
    pub kind: PoolKind,
    pub size: [usize; 2],
    pub stride: [usize; 2],
    pub padding: Padding,
    pub activation: Activation,
    /// `None` for the input's element, which is all that passes the checks.
    pub out: Option<Element>,
}

impl Pool {
    fn build(kind: PoolKind, attributes: &Attributes) -> Op {
        Op::Pool(Self {
            kind,
            size: attributes.pair("size"),
            stride: attributes.pair("stride"),
            padding: attributes.padding("padding"),
            activation: attributes.activation("activation"),
            out: attributes.out(),
        })
    }

    pub fn window(&self, input: &Shape) -> Window {
        let Self { size, stride, padding, .. } = *self;
        Window { input: [input[1], input[2]], size, stride, dilation: [1, 1], padding }
    }
}

impl Operator for Pool {
    fn signature(&self) -> &'static Signature {
        match self.kind {
            PoolKind::Max => &MAX_POOL2D,
            PoolKind::Average => &AVG_POOL2D,
        }
    }

    fn attributes(&self) -> Attributes {
        Attributes::default()
            .with("size", Attribute::Pair(self.size))
            .with("stride", Attribute::Pair(self.stride))
            .with("padding", Attribute::Padding(self.padding))
            .with("activation", Attribute::Activation(self.activation))
            .with_out(&self.out)
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        let input = &operands[0].ty;
        let [batch, _, _, depth] = relation::feature_map(operands, 0)?;
        relation::dtype_among(Place::Operand(0), input.dtype(), FEATURE_TYPES)?;
        let window = self.window(&input.shape);
        let [height, width] = window.fit(Place::Attribute("size"))?;
        let sides = window.sides_reached();
        if let Some(side) = (0..4).find(|&side| sides[side] >= self.size[side % 2]) {
            let extent = self.size[side % 2];
            let message = format!("padding of {} leaves a window with no input", sides[side]);
            let help = format!("pad by less than the window's extent, {extent}");
            return Err(relation::bad_attribute("padding", message, help));
        }
        let element = self.out.as_ref().unwrap_or(&input.element).clone();
        relation::dtype_among(Place::Attribute("out"), element.dtype, &[input.dtype()])?;
        Ok(vec![TensorType::new(element, [batch, height, width, depth])])
    }

    fn check_quantization(&self, layer: &Layer, problems: &mut Vec<Problem>) {
        let (input, output) = (&layer.input().element, &layer.output().element);
        qnn::per_tensor(Place::Operand(0), input, problems);
        qnn::unchanged(Place::Attribute("out"), output, input, problems);
        qnn::check_clip(self.activation, output, problems);
    }
}
