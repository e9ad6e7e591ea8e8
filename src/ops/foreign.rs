//! Operators whose meaning lies outside Avior's own definitions.

use super::relation::bad_attribute;
use super::{
    Attribute, AttributeSpec, Attributes, Inferred, Kind, Op, OperandSpec, Operator, Signature,
};
use crate::tensor::{Operand, TensorType};

pub static FOREIGN: Signature = Signature {
    name: "foreign",
    doc: "A TensorFlow Lite operator that Avior does not know.\n\n\
          It passes through unchanged and runs on the CPU, in a kernel that the firmware provides.",
    stem: "foreign",
    operands: &[OperandSpec::many("inputs", "The operator's inputs.")],
    attributes: &[
        AttributeSpec::required(
            "name",
            Kind::Text,
            "A builtin such as `\"SVDF\"`, or a custom code.",
        ),
        AttributeSpec::defaulted("custom", Kind::Bool, "false", "Whether `name` is a custom code."),
        AttributeSpec::defaulted("version", Kind::Int { min: 0 }, "1", "The operator's version."),
        AttributeSpec::defaulted("options", Kind::Text, "\"\"", "Its options, in hexadecimal."),
        AttributeSpec::defaulted(
            "absent",
            Kind::Ints { min: 0 },
            "[]",
            "The positions of optional inputs that are left out.",
        ),
        AttributeSpec::required("results", Kind::Types, "The types of its results."),
    ],
    build: |attributes| {
        Op::Foreign(Foreign {
            name: attributes.text("name"),
            custom: attributes.bool("custom"),
            version: attributes.int("version") as i32,
            options: attributes.text("options"),
            absent: attributes.sizes("absent"),
            results: attributes.types("results"),
        })
    },
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Foreign {
    pub name: String,
    pub custom: bool,
    pub version: i32,
    /// Two hexadecimal digits for each byte; the TFLite reader and writer agree on their meaning.
    pub options: String,
    pub absent: Vec<usize>,
    pub results: Vec<TensorType>,
}

impl Foreign {
    /// `bytes` as [`Self::options`] holds them.
    pub fn hexadecimal(bytes: &[u8]) -> String {
        bytes.iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

impl Operator for Foreign {
    fn signature(&self) -> &'static Signature {
        &FOREIGN
    }

    fn attributes(&self) -> Attributes {
        Attributes::default()
            .with("name", Attribute::Text(self.name.clone()))
            .with("custom", Attribute::Bool(self.custom))
            .with("version", Attribute::Int(self.version.into()))
            .with("options", Attribute::Text(self.options.clone()))
            .with("absent", Attribute::sizes(&self.absent))
            .with("results", Attribute::Types(self.results.clone()))
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        let is_hexadecimal = self.options.bytes().all(|digit| digit.is_ascii_hexdigit());
        if !is_hexadecimal || !self.options.len().is_multiple_of(2) {
            let message = "the options are not pairs of hexadecimal digits".to_owned();
            return Err(bad_attribute(
                "options",
                message,
                "import the model again to restore them",
            ));
        }
        let positions = operands.len() + self.absent.len();
        if !self.absent.is_sorted_by(|a, b| a < b) || self.absent.last() >= Some(&positions) {
            let message = format!("{:?} are not positions among {positions} inputs", self.absent);
            return Err(bad_attribute("absent", message, "list each once, in rising order"));
        }
        Ok(self.results.clone())
    }
}

static ETHOS_U: Signature = Signature {
    name: "ethos-u",
    doc: "A compiled run of NPU work. It cannot be written in the language.",
    stem: "npu",
    operands: &[
        OperandSpec::one("payload", "The driver's header and the command stream."),
        OperandSpec::one("constants", "Region 0: weights, scales and tables."),
        OperandSpec::one("scratch", "Region 1: the arena."),
        OperandSpec::one("fast_scratch", "Region 2: dedicated SRAM, or the arena again."),
        OperandSpec::many("inputs", "The tensors that the run reads."),
    ],
    attributes: &[AttributeSpec::required("results", Kind::Types, "The types of its results.")],
    build: |attributes| Op::EthosU(EthosU { results: attributes.types("results") }),
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct EthosU {
    pub results: Vec<TensorType>,
}

impl Operator for EthosU {
    fn signature(&self) -> &'static Signature {
        &ETHOS_U
    }

    fn attributes(&self) -> Attributes {
        Attributes::default().with("results", Attribute::Types(self.results.clone()))
    }

    fn infer(&self, _operands: &[Operand]) -> Inferred {
        Ok(self.results.clone())
    }
}
