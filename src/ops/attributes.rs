//! Attribute values in a uniform shape, between source text and an operator's own struct.

use std::fmt;
use std::hash::{Hash, Hasher};

use super::{Activation, AttributeSpec, Kind, Padding, Presence, Subgraph};
use crate::tensor::{Element, TensorType};

/// An `f32` that compares by its bits, so that operators can be keys.
#[derive(Clone, Copy, Debug)]
pub struct Real(pub f32);

impl PartialEq for Real {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_bits() == other.0.to_bits()
    }
}

impl Eq for Real {}

impl Hash for Real {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.to_bits().hash(state);
    }
}

/// One variant for each [`Kind`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Attribute {
    Bool(bool),
    Int(i64),
    Ints(Vec<i64>),
    Pair([usize; 2]),
    Real(Real),
    Word(&'static str),
    Text(String),
    Padding(Padding),
    Activation(Activation),
    Element(Element),
    Types(Vec<TensorType>),
    Subgraph(Subgraph),
}

impl Attribute {
    pub fn sizes(sizes: &[usize]) -> Self {
        Self::Ints(sizes.iter().map(|&size| size as i64).collect())
    }

    /// The value that `spec` takes when left out.
    pub fn default_of(spec: &AttributeSpec) -> Option<Self> {
        let Presence::Default(text) = spec.presence else { return None };
        Some(match spec.kind {
            Kind::Bool => Self::Bool(text.parse().ok()?),
            Kind::Int { .. } => Self::Int(text.parse().ok()?),
            Kind::Ints { .. } => Self::Ints(serde_json::from_str(text).ok()?),
            Kind::Pair => Self::Pair([text.parse().ok()?; 2]),
            Kind::Real => Self::Real(Real(text.parse().ok()?)),
            Kind::Word(_) => Self::Word(text),
            Kind::Text => Self::Text(serde_json::from_str(text).ok()?),
            Kind::Padding => Self::Padding(Padding::from_word(text)?),
            Kind::Activation => Self::Activation(Activation::from_word(text)?),
            Kind::Element | Kind::Subgraph | Kind::Types => return None,
        })
    }
}

impl fmt::Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Ints(values) => write!(f, "{values:?}"),
            Self::Pair(pair) => write!(f, "{pair:?}"),
            Self::Real(real) => write!(f, "{:?}", real.0),
            Self::Word(word) => word.fmt(f),
            Self::Text(text) => write!(f, "{text:?}"),
            Self::Padding(padding) => padding.fmt(f),
            Self::Activation(activation) => activation.fmt(f),
            Self::Element(element) => element.fmt(f),
            Self::Subgraph(subgraph) => write!(f, "subgraph {}", subgraph.index),
            Self::Types(types) => {
                write!(
                    f,
                    "[{}]",
                    types.iter().map(|t| t.to_string()).collect::<Vec<_>>().join(", ")
                )
            }
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attributes(Vec<(&'static str, Attribute)>);

/// Typed getters. They panic when `build` disagrees with its own signature, which no input can
/// cause: a test builds every operator from its signature.
macro_rules! getters {
    ($($getter:ident: $variant:ident -> $type:ty,)*) => {$(
        pub fn $getter(&self, name: &str) -> $type {
            match self.get(name) {
                Some(Attribute::$variant(value)) => value.to_owned(),
                other => unreachable!("the signature disagrees about `{name}`: {other:?}"),
            }
        }
    )*};
}

impl Attributes {
    pub fn with(mut self, name: &'static str, value: Attribute) -> Self {
        self.0.push((name, value));
        self
    }

    pub fn replaced(mut self, name: &'static str, value: Attribute) -> Self {
        self.0.retain(|(own, _)| *own != name);
        self.with(name, value)
    }

    pub fn with_out(self, out: &Option<Element>) -> Self {
        self.with_some("out", out.clone().map(Attribute::Element))
    }

    pub fn with_some(mut self, name: &'static str, value: Option<Attribute>) -> Self {
        self.0.extend(value.map(|value| (name, value)));
        self
    }

    pub fn get(&self, name: &str) -> Option<&Attribute> {
        self.0.iter().find(|(own, _)| *own == name).map(|(_, value)| value)
    }

    getters! {
        bool: Bool -> bool,
        int: Int -> i64,
        ints: Ints -> Vec<i64>,
        pair: Pair -> [usize; 2],
        real: Real -> Real,
        word: Word -> &'static str,
        text: Text -> String,
        padding: Padding -> Padding,
        activation: Activation -> Activation,
        element: Element -> Element,
        subgraph: Subgraph -> Subgraph,
        types: Types -> Vec<TensorType>,
    }

    /// A list whose `min` is not negative.
    pub fn sizes(&self, name: &str) -> Vec<usize> {
        self.ints(name).into_iter().map(|size| size as usize).collect()
    }

    /// A list that may be left out.
    pub fn some_ints(&self, name: &str) -> Option<Vec<i64>> {
        self.get(name).map(|_| self.ints(name))
    }

    pub fn out(&self) -> Option<Element> {
        self.get("out").map(|_| self.element("out"))
    }
}
