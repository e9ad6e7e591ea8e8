//! The NPU's brick layout, NHCWB16, as a tensor of its own.

use super::relation::{self, shape_mismatch};
use super::{
    Attribute, AttributeSpec, Attributes, Inferred, Kind, Layer, Op, OperandSpec, Operator,
    Signature, qnn,
};
use crate::diagnostics::{Place, Problem, counted};
use crate::tensor::{Operand, TensorType};

/// The channels in a brick.
pub const LANES: usize = 16;

pub static TO_NHCWB16: Signature = Signature {
    name: "to_nhcwb16",
    doc: "Stores a feature map in the NPU's brick layout.\n\n\
          `[n, h, w, c]` becomes `[n, h, ceil(c / 16), w, 16]`, with element `(y, x, c)` at \
          `[y][c / 16][x][c % 16]`. Lanes past the last channel hold a stored 0, not the zero point. \
          It is for data that leaves the model: inside one, the compiler picks layouts by itself.",
    stem: "bricks",
    operands: &[OperandSpec::one("input", "`[batch, height, width, channels]`.")],
    attributes: &[],
    build: |_| Op::Bricks(Bricks::Pack),
};

pub static TO_NHWC: Signature = Signature {
    name: "to_nhwc",
    doc: "Turns the NPU's brick layout back into a feature map.\n\n\
          It cancels a `to_nhcwb16` of as many channels: a layer of the pair that nothing else \
          needs has the placement `none`.",
    stem: "pixels",
    operands: &[OperandSpec::one("input", "`[batch, height, bricks, width, 16]`.")],
    attributes: &[AttributeSpec::required(
        "channels",
        Kind::Int { min: 1 },
        "How many channels the bricks hold, which their shape does not say.",
    )],
    build: |attributes| {
        Op::Bricks(Bricks::Unpack { channels: attributes.int("channels") as usize })
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bricks {
    Pack,
    Unpack { channels: usize },
}

impl Bricks {
    /// The extents of whichever side is NHWC.
    pub fn nhwc(self, input: &[usize]) -> [usize; 4] {
        match self {
            Self::Pack => [input[0], input[1], input[2], input[3]],
            Self::Unpack { channels } => [input[0], input[1], input[3], channels],
        }
    }

    /// Whether this gives back, unchanged, the `original` that `earlier` was applied to.
    pub fn undoes(self, earlier: Self, original: &TensorType) -> bool {
        match (earlier, self) {
            (Self::Pack, Self::Unpack { channels }) => original.shape.depth() == channels,
            // Spare lanes would be cleared on the way.
            (Self::Unpack { channels }, Self::Pack) => channels.is_multiple_of(LANES),
            _ => false,
        }
    }
}

impl Operator for Bricks {
    fn signature(&self) -> &'static Signature {
        if *self == Self::Pack { &TO_NHCWB16 } else { &TO_NHWC }
    }

    fn attributes(&self) -> Attributes {
        match *self {
            Self::Pack => Attributes::default(),
            Self::Unpack { channels } => {
                Attributes::default().with("channels", Attribute::Int(channels as i64))
            }
        }
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        let input = &operands[0].ty;
        let Self::Unpack { channels } = *self else {
            let [batch, height, width, depth] = relation::feature_map(operands, 0)?;
            let shape = [batch, height, depth.div_ceil(LANES), width, LANES];
            return Ok(vec![TensorType::new(input.element.clone(), shape)]);
        };
        let axes = ["batch", "height", "bricks", "width", "16"];
        let [_, _, bricks, _, lanes] = relation::extents(operands, 0, axes)?;
        if lanes != LANES {
            return Err(shape_mismatch(
                Place::Operand(0),
                format!("the shape {} is not in bricks", input.shape),
                format!("its last extent must be {LANES}"),
                "make bricks with `to_nhcwb16`",
            ));
        }
        if channels.div_ceil(LANES) != bricks {
            let (found, held) = (counted(channels, "channel"), counted(bricks, "brick"));
            let help = format!("give {} to {}", (bricks - 1) * LANES + 1, bricks * LANES);
            let message = format!("{found} would not be stored as {held}");
            return Err(relation::bad_attribute("channels", message, help));
        }
        Ok(vec![TensorType::new(input.element.clone(), self.nhwc(&input.shape))])
    }

    fn check_quantization(&self, layer: &Layer, problems: &mut Vec<Problem>) {
        qnn::per_tensor(Place::Operand(0), &layer.input().element, problems);
    }
}
