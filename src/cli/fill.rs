//! `avior quantize --weights` and `--keep-text`: give a model its numbers, and keep its text.

use std::path::{Path, PathBuf};

use super::open::ModelArguments;
use super::{Failure, Outcome, destination};
use crate::analysis::Model;
use crate::analysis::driver::Opened;
use crate::files;
use crate::formats::pytorch;
use crate::graph::{Graph, TensorId};
use crate::import::sketch;
use crate::quantize::Activations;
use crate::tensor::DType;

pub struct Sketch {
    pub opened: Opened,
    pub model: Model,
    /// Without the lines that an earlier filling added.
    text: String,
    graph: Graph,
}

impl Sketch {
    pub fn open(arguments: &ModelArguments, flash_budget: Option<u64>) -> Outcome<Self> {
        let (opened, model, text) = arguments.open_sketch(flash_budget)?;
        let message = "`--weights` and `--keep-text` are for a `.avior` file".to_owned();
        let (text, graph) = (text.ok_or(Failure::Usage(message))?, model.live_graph(&opened.db));
        Ok(Self { opened, model, text, graph })
    }

    /// The width that it was designed for.
    pub fn activations(&self) -> Activations {
        let graph = &self.graph;
        let is_wide = |id: &TensorId| graph[*id].ty.dtype() == DType::I16;
        let mut products = graph.nodes.iter().filter(|node| node.op.macs(&graph.layer(node)) > 0);
        match products.any(|node| node.outputs.iter().any(is_wide)) {
            true => Activations::I16,
            false => Activations::I8,
        }
    }

    /// Its float graph, with the values of the `state_dict` in `path`, or else with its own.
    pub fn float_graph(&self, path: Option<&Path>) -> Outcome<Graph> {
        let Some(path) = path else {
            self.opened.show_findings(self.model.placeholders(&self.opened.db))?;
            return Ok(self.graph.clone());
        };
        let read = |bytes: bytes::Bytes| {
            pytorch::trained(&self.graph, &bytes).map_err(|error| error.to_string())
        };
        let graph = files::read(path).and_then(read);
        Ok(graph.map_err(|cause| format!("cannot use `{}`: {cause}", path.display()))?)
    }

    /// Beside `output`, and with the model's name if another model or the text needs the plain one.
    pub fn weights_path(&self, output: &Path) -> PathBuf {
        let (db, plain) = (&self.opened.db, output.with_extension("safetensors"));
        let is_plain = |path: &PathBuf| files::destination(path) == files::destination(&plain);
        match self.opened.unit.models(db).len() > 1 || self.opened.files_read().iter().any(is_plain)
        {
            true => output.with_extension(format!("{}.safetensors", self.model.id.name(db))),
            false => plain,
        }
    }

    /// Writes the text to `output`, and the numbers of `quantized` beside it. Says what it wrote.
    pub fn write(
        &self,
        quantized: &Graph,
        source: &Path,
        output: &Path,
        force: bool,
    ) -> Outcome<String> {
        let weights_path = self.weights_path(output);
        let weights_name = weights_path.file_name().unwrap_or_default().to_string_lossy();
        let name = self.model.id.name(&self.opened.db).to_owned();
        let text = sketch::filled(&self.text, &name, &weights_name);
        let inputs = &self.model.expansion(&self.opened.db).input_names;
        let weights = sketch::weights(&self.graph, inputs, quantized)?;
        let bytes = weights.write()?;

        let is_in_place = files::destination(output) == files::destination(source);
        let is_refill = files::read_text(output).is_ok_and(|old| old.lines().eq(text.lines()));
        let in_the_way = [(output, !is_in_place), (&weights_path, true)];
        let in_the_way = in_the_way.into_iter().find(|(path, counts)| *counts && path.exists());
        if let Some((path, _)) = in_the_way.filter(|_| !is_refill && !force) {
            let path = path.display();
            return Err(format!(
                "`{path}` exists\nchoose another name with `-o`; `--force` overwrites it"
            )
            .into());
        }
        // Opened where it will lie, since the files that it uses are found from there.
        let mut result = Opened::with_text(output, text.clone()).select(Some(name));
        result.set_weights(&files::beside(output, &weights_name), weights);
        result.checked(|found| found.is_error() && !found.rule.name.starts_with("npu-"))?;
        destination::write(&[(&weights_path, &bytes), (output, text.as_bytes())])?;
        Ok(format!("{} and {}", output.display(), weights_path.display()))
    }
}
