//! An operator in TFLite's own terms.

use super::builtins;
use super::options::Options;
use crate::graph::TensorId;
use crate::tensor::Element;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Code {
    /// A builtin's name, such as `CONV_2D`, or a custom code.
    pub name: String,
    pub custom: bool,
    pub version: i32,
}

impl Code {
    pub fn number(&self) -> Option<i32> {
        if self.custom { Some(builtins::CUSTOM) } else { builtins::operator_code(&self.name) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operator {
    pub code: Code,
    /// `None` for an optional input that is left out.
    pub inputs: Vec<Option<TensorId>>,
    pub outputs: Vec<TensorId>,
    pub options: Options,
    pub custom_options: Vec<u8>,
    /// Empty tensors that only carry the scales inside an LSTM.
    pub intermediates: Vec<Element>,
}

impl Operator {
    pub fn builtin(name: &str, version: i32, inputs: &[TensorId], outputs: &[TensorId]) -> Self {
        Self {
            code: Code { name: name.to_owned(), custom: false, version },
            inputs: inputs.iter().copied().map(Some).collect(),
            outputs: outputs.to_vec(),
            options: Options::default(),
            custom_options: Vec::new(),
            intermediates: Vec::new(),
        }
    }

    /// Empty for a custom operator.
    pub fn builtin_name(&self) -> &str {
        if self.code.custom { "" } else { &self.code.name }
    }

    pub fn with_options(self, table: &str, values: &[i64]) -> Self {
        Self { options: Options::new(table, values), ..self }
    }
}
