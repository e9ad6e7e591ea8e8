//! FlowNet's cost volume.

mod scaling;

pub use self::scaling::CorrelationScaling;
use self::scaling::Unscalable;
use super::relation::{self, shape_mismatch};
use super::signature::OUT;
use super::window::WINDOW_TOO_LARGE;
use super::{
    Attribute, AttributeSpec, Attributes, Inferred, Kind, Op, OperandSpec, Operator, Padding,
    Signature, Window, qnn,
};
use crate::diagnostics::{LIMIT_EXCEEDED, Place, Problem};
use crate::ops::Layer;
use crate::tensor::{DType, Element, Operand, Shape, TensorType};

const POSITIVE: Kind = Kind::Int { min: 1 };

pub static CORRELATION: Signature = Signature {
    name: "correlation",
    doc: "Compares each patch of `a` with displaced patches of `b`: FlowNet's cost volume.\n\n\
          With `r = max_displacement / stride2` and `D = 2r + 1`, the result has `D * D` channels. \
          Channel `q` holds the mean, over a patch and all channels, of `a * b` or `|a - b|`, where \
          `b` is read `(q / D - r) * stride2` rows down and `(q % D - r) * stride2` columns to the \
          right. The patch for row `i` starts at padded row `i * stride1 + max_displacement`, and \
          columns go alike.\n\n\
          A quantized result is within one step of that formula, and the same on the NPU and the \
          CPU. The NPU takes two operations for each displacement, or three for `subtract`. \
          Products of many channels run on its MAC array instead.",
    stem: "cost",
    operands: &[
        OperandSpec::one("a", "`[batch, height, width, channels]` of `i8`, `u8` or `f32`."),
        OperandSpec::one("b", "Of the same shape and stored type; its scale may differ."),
    ],
    attributes: &[
        AttributeSpec::defaulted("kernel_size", POSITIVE, "1", "A patch's side, which is odd."),
        AttributeSpec::defaulted(
            "max_displacement",
            Kind::Int { min: 0 },
            "1",
            "How far `b` is displaced each way.",
        ),
        AttributeSpec::defaulted("stride1", POSITIVE, "1", "The step between patches of `a`."),
        AttributeSpec::defaulted("stride2", POSITIVE, "1", "The step between displacements."),
        AttributeSpec::defaulted(
            "padding",
            Kind::Padding,
            "valid",
            "Real zeros around both inputs. `same` centres a patch on the first pixel.",
        ),
        AttributeSpec::defaulted(
            "mode",
            Kind::Word(&["multiply", "subtract"]),
            "multiply",
            "Products, or absolute differences.",
        ),
        OUT,
    ],
    build: |attributes| {
        let size = |name| attributes.int(name) as usize;
        Op::Correlation(Correlation {
            kernel_size: size("kernel_size"),
            max_displacement: size("max_displacement"),
            stride1: size("stride1"),
            stride2: size("stride2"),
            padding: attributes.padding("padding"),
            multiplies: attributes.word("mode") == "multiply",
            out: attributes.out(),
        })
    },
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Correlation {
    pub kernel_size: usize,
    pub max_displacement: usize,
    pub stride1: usize,
    pub stride2: usize,
    pub padding: Padding,
    /// Otherwise it takes absolute differences.
    pub multiplies: bool,
    pub out: Option<Element>,
}

impl Correlation {
    /// The displacements to each side.
    pub fn radius(&self) -> usize {
        self.max_displacement / self.stride2
    }

    /// For each channel of the result, where `b` is read: `[down, right]` of the first displacement.
    pub fn displacement(&self, channel: usize) -> [usize; 2] {
        let side = 2 * self.radius() + 1;
        [channel / side, channel % side].map(|steps| steps * self.stride2)
    }

    /// `[top, left, bottom, right]`.
    pub fn sides(&self) -> [usize; 4] {
        match self.padding {
            Padding::Valid => [0; 4],
            Padding::Same => [self.border(); 4],
            Padding::Explicit(sides) => sides,
        }
    }

    /// A window that visits each pixel of the padded `input`.
    pub fn padded_pixels(&self, input: &Shape) -> Window {
        let (input, padding) = ([input[1], input[2]], Padding::Explicit(self.sides()));
        Window { input, size: [1, 1], stride: [1, 1], dilation: [1, 1], padding }
    }

    /// The row and column of `a` where the first patch starts; negative within the padding.
    pub fn origin(&self) -> [i64; 2] {
        [0, 1].map(|axis| self.max_displacement as i64 - self.sides()[axis] as i64)
    }

    fn border(&self) -> usize {
        self.max_displacement + self.kernel_size / 2
    }

    /// How many values make one result.
    pub fn terms(&self, layer: &Layer) -> usize {
        self.kernel_size.pow(2).saturating_mul(layer.input().shape.depth())
    }

    /// The arithmetic of a quantized layer.
    pub fn scaling(&self, layer: &Layer) -> Result<CorrelationScaling, Unscalable> {
        let inputs = [0, 1].map(|index| &layer.operands[index].ty.element);
        let new = match self.multiplies {
            true => CorrelationScaling::of_products,
            false => CorrelationScaling::of_differences,
        };
        new(inputs, &layer.output().element, self.terms(layer))
    }

    fn positions(&self, input: &Shape) -> relation::Checked<[usize; 2]> {
        let padded = self.padded_pixels(input).output();
        let reach = 2 * self.border() + 1;
        if padded.iter().all(|&extent| extent >= reach) {
            return Ok(padded.map(|extent| (extent - reach) / self.stride1 + 1));
        }
        let [height, width] = padded;
        let message =
            format!("patches displaced over {reach}x{reach} do not fit in {height}x{width}");
        Err(Problem::new(&WINDOW_TOO_LARGE, Place::Attribute("max_displacement"), message)
            .label("the padded input must hold `kernel_size + 2 * max_displacement` each way")
            .help("displace less, or use `padding: same`")
            .into())
    }
}

impl Operator for Correlation {
    fn signature(&self) -> &'static Signature {
        &CORRELATION
    }

    fn attributes(&self) -> Attributes {
        Attributes::default()
            .with("kernel_size", Attribute::Int(self.kernel_size as i64))
            .with("max_displacement", Attribute::Int(self.max_displacement as i64))
            .with("stride1", Attribute::Int(self.stride1 as i64))
            .with("stride2", Attribute::Int(self.stride2 as i64))
            .with("padding", Attribute::Padding(self.padding))
            .with("mode", Attribute::Word(if self.multiplies { "multiply" } else { "subtract" }))
            .with_out(&self.out)
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        let [batch, ..] = relation::feature_map(operands, 0)?;
        let a = relation::computed(operands, 0, &[DType::I8, DType::U8, DType::F32])?;
        relation::computed(operands, 1, &[a.dtype])?;
        let [first, second] = [0, 1].map(|index| &operands[index].ty.shape);
        if first != second {
            return Err(shape_mismatch(
                Place::Operand(1),
                format!("cannot correlate the shapes {first} and {second}"),
                format!("this must be {first} too"),
                "`slice` or `pad` one of them",
            ));
        }
        if self.kernel_size.is_multiple_of(2) {
            let message = format!("a patch of side {} has no centre", self.kernel_size);
            return Err(relation::bad_attribute("kernel_size", message, "use an odd size"));
        }
        let [rows, columns] = self.positions(first)?;
        let allowed: &[_] =
            if a.dtype.is_float() { &[DType::F32] } else { &[DType::I8, DType::U8, DType::I16] };
        let element = relation::rescaled(a, &self.out, allowed)?;
        let side = 2 * self.radius() + 1;
        Ok(vec![TensorType::new(element, [batch, rows, columns, side.saturating_mul(side)])])
    }

    fn check_quantization(&self, layer: &Layer, problems: &mut Vec<Problem>) {
        qnn::per_tensor_ends(layer, problems);
        qnn::per_tensor(Place::Operand(1), &layer.operands[1].ty.element, problems);
        if layer.input().dtype().is_float() {
            return;
        }
        match self.scaling(layer) {
            Ok(scaling) => qnn::factor_below(scaling.factor, f64::from(1 << 30), problems),
            Err(Unscalable::TooManyTerms { most }) => {
                let message = format!("a sum of {} terms can overflow `i32`", self.terms(layer));
                let problem = Problem::new(&LIMIT_EXCEEDED, Place::Operand(0), message)
                    .label(format!("with these zero points a patch may hold {most} values"))
                    .help("use fewer channels or a smaller `kernel_size`");
                problems.push(problem);
            }
            Err(Unscalable::TooFine) => {
                let message = "the result's steps are too fine for the difference of these scales";
                let problem =
                    Problem::new(&qnn::MULTIPLIER_RANGE, Place::Attribute("out"), message)
                        .label("32-bit sums could not keep it within one step of the formula")
                        .help("give both inputs one scale, or the result a larger one");
                problems.push(problem);
            }
        }
    }

    fn macs(&self, layer: &Layer) -> u64 {
        (layer.output().shape.elements() as u64).saturating_mul(self.terms(layer) as u64)
    }
}
