//! The forms in which `avior build` writes a compiled model.

use std::path::Path;

use super::output;
use crate::analysis::build::Build;
use crate::diagnostics::counted;
use crate::ethosu::target::StateForm;
use crate::firmware::{c, raw};
use crate::formats::tflite;
use crate::graph::Graph;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum OutputFormat {
    /// The container that TensorFlow Lite Micro runs
    #[default]
    Tflite,
    /// That container as a C array, with its arena size and the kernels to register
    C,
    /// Vela's .npz file: the command stream, the weights and the memory map
    Raw,
}

impl OutputFormat {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Tflite => "tflite",
            Self::C => "h",
            Self::Raw => "npz",
        }
    }

    /// The contents for the file at `path`, from a `build` of `source`. The error gives the cause;
    /// the caller names the model.
    pub fn encode(self, path: &Path, source: &Graph, build: &Build) -> Result<Vec<u8>, String> {
        let (graph, found) = (&build.compiled.graph, &build.inspection);
        let variables = tflite::resource_variables(graph).unwrap_or(0);
        if found.target.state_form == Some(StateForm::Variables)
            && variables > 0
            && !matches!(self, Self::Raw)
        {
            output::note(&format!(
                "the state is in {}, which TensorFlow Lite Micro keeps in a `MicroResourceVariables`\n\
                 `--state-form in-place` needs none, but NXP's delegate and TensorFlow Lite Micro \
                 from before February 2023 lose such state",
                counted(variables, "resource variable")
            ));
        }
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        match self {
            Self::Tflite => tflite::write(graph),
            Self::C => note_missing_kernels(graph)
                .and_then(|()| c::write(&stem, source, graph, found))
                .map(String::into_bytes),
            Self::Raw => return raw::write(graph, found),
        }
        .map_err(|error| error.to_string())
    }
}

fn note_missing_kernels(graph: &Graph) -> Result<(), tflite::Error> {
    for kernel in tflite::kernels(graph)?.iter().filter(|kernel| kernel.method.is_none()) {
        output::note(&format!(
            "TensorFlow Lite Micro has no kernel for {:?}\nthe firmware must register its own",
            kernel.name
        ));
    }
    Ok(())
}
