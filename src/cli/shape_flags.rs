//! The flags that size the inputs of a model whose file leaves them open, and choose its outputs.

use std::path::Path;

use super::{Failure, Outcome};
use crate::formats::input_shapes::InputShape;
use crate::graph::Graph;
use crate::import;
use crate::project::Search;

#[derive(clap::Args, Default)]
pub struct ShapeFlags {
    /// The size of an input that the file leaves open, such as 1,96,96,3 or image=1,96,96,3
    #[arg(long, value_name = "SHAPE")]
    pub input_shape: Vec<InputShape>,
    /// End an ONNX model at these tensors, and leave out the layers after them
    #[arg(long, value_name = "NAME", num_args = 1..)]
    pub outputs: Vec<String>,
}

impl ShapeFlags {
    /// The graph in `model`, a file of another format.
    pub fn read(&self, model: &Path) -> Outcome<Graph> {
        Ok(import::read_shaped(model, &self.shapes(model)?, &self.outputs)?)
    }

    pub fn outputs(&self, model: &Path) -> Outcome<Vec<String>> {
        match self.outputs.is_empty() || import::is_foreign(model) {
            true => Ok(self.outputs.clone()),
            false => Err(Failure::Usage(
                "`--outputs` is for an ONNX model; edit the result in the text".into(),
            )),
        }
    }

    /// The flags, or else what the project around `model` says.
    pub fn shapes(&self, model: &Path) -> Outcome<Vec<InputShape>> {
        match (self.input_shape.is_empty(), import::is_foreign(model)) {
            (true, _) => Ok(Search::default().options_for(model)?.input_shapes),
            (false, true) => Ok(self.input_shape.clone()),
            (false, false) => Err(Failure::Usage(
                "`--input-shape` is for a model to import; edit the input's type in the text"
                    .into(),
            )),
        }
    }
}
