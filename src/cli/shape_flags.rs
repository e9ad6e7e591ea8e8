//! The flag that sizes the inputs of a model whose file leaves them open.

use std::path::Path;

use super::{Failure, Outcome};
use crate::formats::input_shapes::InputShape;
use crate::import;
use crate::project::Search;

#[derive(clap::Args, Default)]
pub struct ShapeFlags {
    /// The size of an input that the file leaves open, such as 1,96,96,3 or image=1,96,96,3
    #[arg(long, value_name = "SHAPE")]
    input_shape: Vec<InputShape>,
}

impl ShapeFlags {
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
