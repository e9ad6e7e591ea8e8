//! An operator's calling convention. Checking, printing, completion, hover and the reference
//! page are all driven from it.

use super::{Attributes, Op};

/// The argument that names the part of a weights file with a layer's constants and zero points.
pub const TRAINED: &str = "trained";

pub struct Signature {
    pub name: &'static str,
    /// Markdown; the first paragraph is the summary.
    pub doc: &'static str,
    /// The stem of the names that `avior import` gives to its results.
    pub stem: &'static str,
    pub operands: &'static [OperandSpec],
    pub attributes: &'static [AttributeSpec],
    /// Its argument has passed [`Self::attributes`]: kinds are right and defaults are filled in.
    pub build: fn(&Attributes) -> Op,
}

impl Signature {
    pub fn attribute(&self, name: &str) -> Option<&'static AttributeSpec> {
        self.attributes.iter().find(|spec| spec.name == name)
    }

    /// Whether it takes [`TRAINED`]: the operators on stored values, which have zero points, do.
    pub fn takes_trained(&self) -> bool {
        self.attributes.iter().any(|spec| spec.name.ends_with("_zero_point"))
    }

    /// The description of the operand at `index`.
    pub fn operand(&self, index: usize) -> Option<&'static OperandSpec> {
        let repeated = self.operands.last().filter(|last| last.arity == Arity::Many);
        self.operands.get(index).or(repeated)
    }
}

impl PartialEq for Signature {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Signature {}

impl std::fmt::Debug for Signature {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arity {
    One,
    /// May be left out, along with all later operands.
    Optional,
    /// Any number; only last.
    Many,
}

pub struct OperandSpec {
    pub name: &'static str,
    pub doc: &'static str,
    pub arity: Arity,
}

impl OperandSpec {
    pub const fn one(name: &'static str, doc: &'static str) -> Self {
        Self { name, doc, arity: Arity::One }
    }

    pub const fn optional(name: &'static str, doc: &'static str) -> Self {
        Self { name, doc, arity: Arity::Optional }
    }

    pub const fn many(name: &'static str, doc: &'static str) -> Self {
        Self { name, doc, arity: Arity::Many }
    }
}

/// What an attribute accepts. Whole numbers are also held to the range of an `i32`, as in TFLite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bool,
    /// A whole number of at least `min`.
    Int {
        min: i32,
    },
    /// A list of whole numbers of at least `min`.
    Ints {
        min: i32,
    },
    /// `[height, width]`, or one number for both; at least 1.
    Pair,
    /// A finite number.
    Real,
    /// One of these bare words.
    Word(&'static [&'static str]),
    Text,
    /// `same`, `valid` or `[top, left, bottom, right]`.
    Padding,
    /// `none`, `relu`, `relu6`, `relu_n1_to_1` or `clip(low, high)`.
    Activation,
    /// An element type, such as `i8(0.5, 0)`.
    Element,
    /// A list of tensor types.
    Types,
    /// The name of a `fn` whose parameters all have types.
    Subgraph,
}

impl Kind {
    /// The type relation checks an axis against the rank.
    pub const AXIS: Self = Self::Int { min: i32::MIN };
    pub const AXES: Self = Self::Ints { min: i32::MIN };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Required,
    Optional,
    /// The value when left out, as source text.
    Default(&'static str),
}

#[derive(Debug)]
pub struct AttributeSpec {
    pub name: &'static str,
    pub doc: &'static str,
    pub kind: Kind,
    pub presence: Presence,
}

impl AttributeSpec {
    /// Whether retraining changes it, in an operator that takes [`TRAINED`].
    pub fn is_trained(&self) -> bool {
        self.name.ends_with("_zero_point") || matches!(self.name, "low" | "high")
    }

    pub const fn required(name: &'static str, kind: Kind, doc: &'static str) -> Self {
        Self { name, doc, kind, presence: Presence::Required }
    }

    pub const fn optional(name: &'static str, kind: Kind, doc: &'static str) -> Self {
        Self { name, doc, kind, presence: Presence::Optional }
    }

    pub const fn defaulted(
        name: &'static str,
        kind: Kind,
        default: &'static str,
        doc: &'static str,
    ) -> Self {
        Self { name, doc, kind, presence: Presence::Default(default) }
    }
}

pub const OUT: AttributeSpec = AttributeSpec::optional(
    "out",
    Kind::Element,
    "The result's element type. A quantized operator needs it.",
);
