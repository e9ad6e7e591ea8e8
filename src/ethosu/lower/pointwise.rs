//! Operations that compute each element from the elements at the same position, at any rank.

use super::{Builder, Map, tiling};
use crate::ethosu::program::{
    Activation, Element, Elementwise, Function, Kernel, Operand, OperandScaling, Pooling, Rounding,
    Scale, Window,
};

/// One side of a binary operation: `&map` or a number.
#[derive(Clone, Debug)]
pub enum Input {
    Map(Map),
    /// Of the other side's type.
    Scalar {
        value: i32,
        zero_point: i32,
    },
}

impl Input {
    pub fn with_zero_point(self, zero_point: i32) -> Self {
        match self {
            Self::Map(map) => Self::Map(Map { zero_point, ..map }),
            Self::Scalar { value, .. } => Self::Scalar { value, zero_point },
        }
    }
}

impl From<&Map> for Input {
    fn from(map: &Map) -> Self {
        Self::Map(map.clone())
    }
}

impl From<i32> for Input {
    fn from(value: i32) -> Self {
        Self::Scalar { value, zero_point: 0 }
    }
}

/// One pass over whole tensors, for [`Builder::write`] or [`Builder::compute`]:
/// `Pointwise::multiply(&a, &b).shift(31).natural()`. Operands broadcast as in NumPy.
#[derive(Clone, Debug)]
#[must_use]
pub struct Pointwise {
    /// `None` for a 1x1 average.
    mode: Option<Elementwise>,
    input: Map,
    second: Option<Input>,
    swap: bool,
    scale: Scale,
    rounding: Rounding,
    activation: Activation,
}

impl Pointwise {
    fn new(mode: Option<Elementwise>, input: Map, second: Option<Input>, swap: bool) -> Self {
        let (rounding, activation) = Default::default();
        Self { mode, input, second, swap, scale: Scale::ONE, rounding, activation }
    }

    /// `input` less its zero point: the start of a rescaling or an activation.
    pub fn identity(input: &Map) -> Self {
        match input.element {
            // Pooling reads no 32-bit data.
            Element::I32 => Self::add(input, 0),
            _ => Self::new(None, input.clone(), None, false),
        }
    }

    /// The stored values of `input` unchanged. A maximum is the fastest pass, and unlike pooling it
    /// loses no time on few channels.
    pub fn copy(input: &Map) -> Self {
        Self::binary(Elementwise::Max, &input.raw(), input.element.range().0)
    }

    pub fn unary(mode: Elementwise, input: &Map) -> Self {
        Self::new(Some(mode), input.clone(), None, false)
    }

    /// At least one side is a map.
    pub fn binary(mode: Elementwise, a: impl Into<Input>, b: impl Into<Input>) -> Self {
        match (a.into(), b.into()) {
            (Input::Map(a), b) => Self::new(Some(mode), a, Some(b), false),
            (a, Input::Map(b)) => Self::new(Some(mode), b, Some(a), true),
            _ => unreachable!("two numbers need no operation"),
        }
    }

    pub fn add(a: impl Into<Input>, b: impl Into<Input>) -> Self {
        Self::binary(Elementwise::Add(OperandScaling::NONE), a, b)
    }

    pub fn subtract(a: impl Into<Input>, b: impl Into<Input>) -> Self {
        Self::binary(Elementwise::Subtract(OperandScaling::NONE), a, b)
    }

    pub fn multiply(a: impl Into<Input>, b: impl Into<Input>) -> Self {
        Self::binary(Elementwise::Multiply, a, b)
    }

    /// 32-bit `input` times `scale`, whose multiplier must be below 2^31. On 32-bit data the
    /// hardware ignores the multiplier of an output scale, so it becomes an operand.
    pub fn rescale_wide(input: &Map, scale: Scale) -> Self {
        Self::multiply(input, scale.multiplier as i32).shift(scale.shift)
    }

    /// Only for 8- and 16-bit input and output; see [`Self::rescale_wide`].
    pub fn scale(self, scale: Scale) -> Self {
        Self { scale, ..self }
    }

    /// Divides by `2^shift`.
    pub fn shift(self, shift: u8) -> Self {
        self.scale(Scale { multiplier: 1, shift })
    }

    /// Rounds once, halves upwards, instead of as TensorFlow Lite's multiplication does.
    pub fn natural(self) -> Self {
        Self { rounding: Rounding::Natural, ..self }
    }

    /// The least and the greatest stored value.
    pub fn clamp(mut self, bounds: Option<(i32, i32)>) -> Self {
        self.activation.clamp = bounds;
        self
    }

    /// Applied last.
    pub fn function(mut self, function: Function) -> Self {
        self.activation.function = Some(function);
        self
    }

    /// The rounding, clamp and function at once.
    pub fn finish(self, rounding: Rounding, activation: Activation) -> Self {
        Self { rounding, activation, ..self }
    }

    fn shape(&self) -> Vec<usize> {
        let own = crate::tensor::Shape(self.input.shape());
        match &self.second {
            Some(Input::Map(second)) => {
                own.broadcast(&second.shape().into()).expect("the operands broadcast").0
            }
            _ => own.0,
        }
    }
}

impl Builder<'_> {
    /// The result of `pass` in new memory.
    pub fn compute(&mut self, element: Element, pass: Pointwise) -> Map {
        let output = self.temporary(element, &pass.shape());
        self.write(&output, pass);
        output
    }

    /// Stores the result of `pass` in `output`, in as few operations as the strides allow.
    pub fn write(&mut self, output: &Map, mut pass: Pointwise) {
        // The hardware does not clamp a 32-bit result.
        if output.element == Element::I32
            && pass.activation.function.is_none()
            && let Some((low, high)) = pass.activation.clamp.take()
        {
            for (mode, bound, free) in
                [(Elementwise::Max, low, i32::MIN), (Elementwise::Min, high, i32::MAX)]
            {
                if bound != free {
                    pass = Pointwise::binary(mode, &self.compute(Element::I32, pass), bound);
                }
            }
        }

        let shape = output.shape();
        let mut maps = Vec::with_capacity(3);
        maps.extend([output.clone(), pass.input.broadcast_to(&shape)]);
        if let Some(Input::Map(second)) = &pass.second {
            maps.push(second.broadcast_to(&shape));
        }
        // One operand must have the full shape.
        if maps[1..].iter().all(Map::is_broadcast) {
            maps[1] = self.packed(&maps[1]);
        }
        for piece in tiling::pieces(self, &maps) {
            let kernel = match pass.mode {
                None => Kernel::Pool {
                    mode: Pooling::Average,
                    window: Window::POINT,
                    scale: Some(pass.scale),
                },
                Some(mode) => {
                    let second = pass.second.as_ref().map(|second| match *second {
                        Input::Map(_) => Operand::Map(piece[2].view()),
                        Input::Scalar { value, zero_point } => {
                            Operand::Scalar { value, zero_point }
                        }
                    });
                    Kernel::Elementwise { mode, second, swap: pass.swap, scale: pass.scale }
                }
            };
            self.emit(kernel, &piece[1], &piece[0], pass.rounding, &pass.activation);
        }
    }
}
