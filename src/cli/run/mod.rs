mod image;
mod labels;
mod samples;

use std::path::PathBuf;

use super::calibration_flags::CalibrationFlags;
use super::open::ModelArguments;
use super::progress::Progress;
use super::{Failure, Outcome, deployed, destination, output};
use crate::analysis::Diagnostic;
use crate::analysis::driver::Purpose;
use crate::analysis::render::printable;
use crate::diagnostics::counted;
use crate::engine::{self, npu, reference};
use crate::ethosu::host::Monitor;
use crate::ethosu::target::Target;
use crate::formats::npy;
use crate::graph::{Graph, TensorId};
use crate::import;
use crate::inspect::{Depth, compiled_for, inspect};
pub use labels::Labels;
use samples::Samples;

/// Execute a model, or a file compiled by Avior or Vela
#[derive(clap::Args)]
#[command(after_help = "Example:\n  avior run kws.avior --input mfcc.npy --output scores.npy")]
pub struct Run {
    /// A .npy, PNG or JPEG file for each input, in order. One more leading axis makes an array a
    /// stack of samples
    #[arg(short, long, value_name = "FILE", num_args = 1..)]
    input: Vec<PathBuf>,
    /// A .npy file to write for each output, in order [default: print them]
    #[arg(short, long, value_name = "FILE", num_args = 1..)]
    output: Vec<PathBuf>,
    /// A folder in which to write output_0.npy, output_1.npy and so on
    #[arg(long, value_name = "FOLDER", conflicts_with = "output")]
    output_dir: Option<PathBuf>,
    /// A .npy or text file with the class of each sample, to print the accuracy of the first output
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    engine: Engine,
    #[command(flatten)]
    model: ModelArguments,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Engine {
    /// The command stream, on the simulator
    #[default]
    Npu,
    /// The uncompiled graph, on the CPU kernels
    Reference,
}

type Inference<'a> = Box<dyn FnMut(&[&[u8]]) -> Result<Vec<Vec<u8>>, engine::Error> + 'a>;

impl Run {
    pub fn run(mut self) -> Outcome {
        let spared = [&self.model.root_files(), &self.input, self.labels.as_slice()].concat();
        destination::check(&self.output, &spared)?;
        let graph = self.executable()?;
        if let Some(folder) = &self.output_dir {
            let names = (0..graph.outputs.len()).map(|index| format!("output_{index}.npy"));
            self.output = names.map(|name| folder.join(name)).collect();
            destination::check(&self.output, &[&spared[..], &self.input].concat())?;
        }
        self.require_files("--input", &self.input, &graph, &graph.inputs)?;
        if !self.output.is_empty() {
            self.require_files("--output", &self.output, &graph, &graph.outputs)?;
        }
        let samples = Samples::read(&self.input, &graph)?;
        let labels = self.labels.as_ref().map(|path| Labels::read(path, &graph, samples.count()));
        let labels = labels.transpose()?;
        let results = self
            .infer(&graph, &samples)
            .map_err(|error| format!("cannot run `{}`: {error}", self.model.path.display()))?;
        if let Some(labels) = &labels {
            output::result(&labels.accuracy(&results[0]));
        }
        let outputs = graph.outputs.iter().map(|&id| &graph[id]).zip(results);
        if self.output.is_empty() && labels.is_none() {
            outputs.for_each(|(tensor, bytes)| output::result(&samples.preview(tensor, &bytes)));
            return Ok(());
        }
        let arrays = outputs.map(|(t, data)| npy::write(t.ty.dtype(), &samples.shape_of(t), &data));
        let arrays: Vec<_> = arrays.collect();
        let files =
            self.output.iter().zip(&arrays).map(|(path, bytes)| (path.as_path(), &bytes[..]));
        destination::write(&files.collect::<Vec<_>>())
    }

    /// The graph for the chosen engine: compiled for the NPU, plain for the reference.
    fn executable(&self) -> Outcome<Graph> {
        let path = &self.model.path;
        if let Some(deployment) = deployed::read(path)? {
            let name = self.model.model.as_deref();
            return self.verified(deployed::select(deployment.parts, name, path)?);
        }
        let project = CalibrationFlags::default();
        let opened = match import::is_foreign(path).then(|| self.model.read()) {
            Some(Ok(graph)) if import::is_compiled(&graph) => return self.verified(graph),
            _ if project.applies(&self.model)? => project.open(&self.model, &self.output)?.0,
            Some(graph) => self.model.import(&import::computable(graph?))?,
            None => self.model.open()?,
        };
        self.model.spare_inputs(&opened, &self.output)?;
        let model =
            opened.checked(|found| self.engine == Engine::Npu || Diagnostic::is_error(found))?;
        opened.show_findings(model.placeholders(&opened.db))?;
        Ok(match self.engine {
            Engine::Npu => opened.binary(model, Purpose::Run, None)?.compiled.graph,
            Engine::Reference => import::computable(model.live_graph(&opened.db)),
        })
    }

    /// The simulator runs one command after another, and would hide a race that a board shows.
    fn verified(&self, graph: Graph) -> Outcome<Graph> {
        let path = self.model.path.display();
        if self.engine == Engine::Reference {
            return Err(format!("`{path}` is compiled, so only `--engine npu` can run it").into());
        }
        let (npu, options) = (compiled_for(&graph), self.model.target.options()?);
        if let Some(npu) = npu.filter(|_| !options.leaves_npu_open()) {
            let asked = options.resolve()?.npu;
            if asked != npu {
                return Err(Failure::Usage(format!(
                    "`{path}` is compiled for {}, and cannot run on {}\nleave the target out, or build the model again for it",
                    npu.name(),
                    asked.name()
                )));
            }
        }
        let target = npu.map(Target::standard).unwrap_or_default();
        let inspection = inspect(&graph, &target, Depth::Commands)
            .map_err(|error| format!("cannot run `{path}`: {error}"))?;
        if let Some(first) = inspection.violations.first() {
            output::note(&format!(
                "a board may compute something else: {first}\n`avior inspect` lists every violation"
            ));
        }
        Ok(graph)
    }

    fn require_files(
        &self,
        flag: &str,
        files: &[PathBuf],
        graph: &Graph,
        ids: &[TensorId],
    ) -> Outcome {
        if files.len() == ids.len() {
            return Ok(());
        }
        let tensors =
            ids.iter().map(|&id| format!("\n`{}`: {}", printable(&graph[id].name), graph[id].ty));
        Err(Failure::Usage(format!(
            "`{}` needs {} for `{flag}`, and got {}{}",
            self.model.path.display(),
            counted(ids.len(), "file"),
            files.len(),
            tensors.collect::<String>()
        )))
    }

    /// Each output's values for all samples, one after another. State carries over between them.
    fn infer(&self, graph: &Graph, samples: &Samples) -> Result<Vec<Vec<u8>>, engine::Error> {
        let mut inference: Inference<'_> = match self.engine {
            Engine::Npu => {
                npu::Engine::new(graph).map(|mut e| Box::new(move |x: &[&[u8]]| e.run(x)) as _)?
            }
            Engine::Reference => reference::Engine::new(graph)
                .map(|mut e| Box::new(move |x: &[&[u8]]| e.run(x)) as _)?,
        };
        let mut results = vec![Vec::new(); graph.outputs.len()];
        let progress = Progress::new();
        for (done, sample) in (0..).zip(samples.iter()) {
            progress.progress("Running", done, samples.count() as u64);
            results.iter_mut().zip(inference(&sample)?).for_each(|(all, one)| all.extend(one));
        }
        Ok(results)
    }
}
