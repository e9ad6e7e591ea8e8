//! Why a graph cannot be run.

use std::fmt;

use crate::graph::Node;
use crate::ops::Layer;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub message: String,
}

impl Error {
    pub fn new(message: String) -> Self {
        Self { message }
    }

    /// There is a kernel for the operator, but not for these types.
    pub(super) fn unsupported(layer: &Layer) -> Self {
        let (name, input, output) = (layer.op.name(), layer.input(), layer.output());
        Self::new(format!("there is no `{name}` kernel from `{input}` to `{output}`"))
    }

    pub fn at(self, node: &Node) -> Self {
        Self::new(format!("cannot compute {:?}: {}", node.name, self.message))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
