//! Activations that fuse into the operator before them as a clamp.

use std::fmt;

use super::{AttributeSpec, Kind, Real};
use crate::tensor::Element;

pub const ACTIVATION: AttributeSpec = AttributeSpec::defaulted(
    "activation",
    Kind::Activation,
    "none",
    "Clamps the result. Whole `clip` bounds are stored units; those with a point are real units.",
);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bound {
    Stored(i64),
    Real(Real),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Activation {
    None,
    Relu,
    Relu6,
    ReluN1To1,
    Clip(Bound, Bound),
}

impl Activation {
    pub const WORDS: [(&str, Self); 4] = [
        ("none", Self::None),
        ("relu", Self::Relu),
        ("relu6", Self::Relu6),
        ("relu_n1_to_1", Self::ReluN1To1),
    ];

    pub fn from_word(word: &str) -> Option<Self> {
        Self::WORDS.into_iter().find(|(own, _)| *own == word).map(|(_, activation)| activation)
    }

    fn bounds(self) -> [Bound; 2] {
        let real = |low, high| [Bound::Real(Real(low)), Bound::Real(Real(high))];
        match self {
            Self::None => real(f32::NEG_INFINITY, f32::INFINITY),
            Self::Relu => real(0.0, f32::INFINITY),
            Self::Relu6 => real(0.0, 6.0),
            Self::ReluN1To1 => real(-1.0, 1.0),
            Self::Clip(low, high) => [low, high],
        }
    }

    /// The lowest and highest stored value of an integer result.
    pub fn stored_range(self, out: &Element) -> [i64; 2] {
        self.bounds().map(|bound| {
            out.dtype.saturate(match bound {
                Bound::Stored(stored) => stored,
                // TensorFlow Lite Micro divides in f32 here, so we do.
                Bound::Real(Real(real)) => {
                    ((real / out.scale() as f32).round() as i64).saturating_add(out.zero_point())
                }
            })
        })
    }

    /// The lowest and highest value of a float result.
    pub fn float_range(self) -> [f32; 2] {
        self.bounds().map(|bound| match bound {
            Bound::Stored(whole) => whole as f32,
            Bound::Real(Real(real)) => real,
        })
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stored(stored) => stored.fmt(f),
            Self::Real(Real(real)) => write!(f, "{real:?}"),
        }
    }
}

impl fmt::Display for Activation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Self::WORDS.iter().find(|(_, activation)| activation == self) {
            Some((word, _)) => f.write_str(word),
            None => write!(f, "clip({}, {})", self.bounds()[0], self.bounds()[1]),
        }
    }
}
