//! The functions and bare words of the language that are not operators.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use crate::ops::{Activation, Kind, Padding, SIGNATURES};
use crate::tensor::DType;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Builtin {
    /// `i8(scale, zero_point)` and its like.
    Element(DType),
    Clip,
    Placeholder,
    State,
    Tensor,
}

impl Builtin {
    pub fn all() -> impl Iterator<Item = Self> {
        let elements = DType::ALL.into_iter().map(Self::Element);
        elements.chain([Self::Clip, Self::Placeholder, Self::State, Self::Tensor])
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|builtin| builtin.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Element(dtype) => dtype.name(),
            Self::Clip => "clip",
            Self::Placeholder => "placeholder",
            Self::State => "state",
            Self::Tensor => "tensor",
        }
    }

    /// The names of the parameters, and how many of them must be given.
    pub fn parameters(self) -> (&'static [&'static str], usize) {
        match self {
            Self::Element(_) => (&["scale", "zero_point", "axis"], 1),
            Self::Clip => (&["low", "high"], 2),
            Self::Placeholder => (&["type"], 1),
            Self::State => (&["type", "initial"], 1),
            Self::Tensor => (&["type", "values"], 2),
        }
    }

    pub fn doc(self) -> &'static str {
        match self {
            Self::Element(_) => {
                "An element type. With a scale and a zero point it is quantized: a stored `q` means \
                 `scale * (q - zero_point)`. One argument, a path in the weights file, gives both. \
                 Lists and an `axis` quantize per channel."
            }
            Self::Clip => {
                "An activation that clamps to `low..=high`. Whole numbers are stored units; \
                 numbers with a point are real units."
            }
            Self::Placeholder => "Weights that have only a type, for a sketch before training.",
            Self::State => {
                "A tensor that is kept between inferences, and that `assign` and `lstm` change. It \
                 starts at `initial`: stored values or a constant; without that, at real zero."
            }
            Self::Tensor => "A small constant, from its stored values or from one value for all.",
        }
    }
}

/// The bare words that an attribute of `kind` accepts.
pub fn words_of(kind: Kind) -> Vec<&'static str> {
    match kind {
        Kind::Word(words) => words.to_vec(),
        Kind::Padding => Padding::WORDS.to_vec(),
        Kind::Activation => Activation::WORDS.map(|(word, _)| word).to_vec(),
        _ => Vec::new(),
    }
}

/// `name`, if any operator accepts it as a bare word. It can then be passed through a `fn`.
pub fn word_named(name: &str) -> Option<&'static str> {
    static WORDS: LazyLock<BTreeSet<&str>> = LazyLock::new(|| {
        let attributes = SIGNATURES.iter().flat_map(|signature| signature.attributes);
        attributes.flat_map(|spec| words_of(spec.kind)).collect()
    });
    WORDS.get(name).copied()
}
