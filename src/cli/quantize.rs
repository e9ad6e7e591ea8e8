use std::path::{Path, PathBuf};

use super::fill::Sketch;
use super::import::pair::Pair;
use super::open::ModelArguments;
use super::progress::Progress;
use super::run::Labels;
use super::sample_flags::SampleFlags;
use super::target_flags::byte_count;
use super::{Failure, Outcome, destination, output};
use crate::analysis::Model;
use crate::analysis::driver::Opened;
use crate::calibration::{self, Calibration, FloatModel, Heading, name_as_in_text};
use crate::db::Db;
use crate::files;
use crate::formats::tflite;
use crate::formats::weights::Loss;
use crate::graph::Graph;
use crate::import::{self, Imported};
use crate::quantize::{Activations, Quantized, Report, Samples};

/// Turn a float model into a quantized one, with the help of sample inputs
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  avior quantize float.tflite --calibration samples.npy -o net.avior"
)]
pub struct Quantize {
    /// For each input, in order: a .npy stack of samples, or a folder of arrays or images
    #[arg(long, value_name = "DATA", num_args = 1.., required = true)]
    calibration: Vec<PathBuf>,
    /// The activations' type: i8, i16, or mixed for 16 bits only where they pay [default: mixed, or
    /// with --weights that of the sketch]
    #[arg(long, value_name = "TYPE")]
    activations: Option<Activations>,
    /// Fill a sketch with this state_dict (safetensors) of the module that `avior export` wrote
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,
    /// Keep all of a float model's text and layers, and add the two lines that name their numbers
    #[arg(long, conflicts_with = "weights")]
    keep_text: bool,
    /// One `let` for each layer, with no `fn`, no loop and no wrapping
    #[arg(long, conflicts_with_all = ["weights", "keep_text"])]
    flat: bool,
    /// The .avior file to write, with its weights beside it, or a plain .tflite file
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// A .npy or text file with the class of each sample, to print the accuracy
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// Make the weights as coarse as it takes to compile into this much, such as 64KiB
    #[arg(long, value_name = "BYTES", value_parser = byte_count)]
    flash_budget: Option<u64>,
    /// Overwrite a .avior file whose text differs from the result's
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    samples: SampleFlags,
    #[command(flatten)]
    model: ModelArguments,
}

impl Quantize {
    pub fn run(self) -> Outcome {
        let is_text = !import::is_foreign(&self.output);
        if !is_text
            && self.output.extension().is_some_and(|own| !own.eq_ignore_ascii_case("tflite"))
        {
            let path = self.output.display();
            return Err(Failure::Usage(format!(
                "`{path}` must have the extension `.avior` or `.tflite`"
            )));
        }
        if self.keep_text && !is_text {
            return Err(Failure::Usage("`--keep-text` writes a `.avior` file".to_owned()));
        }
        let (data, preparation) = (self.calibration.clone(), self.samples.preparation());
        let sketch = (self.weights.is_some() || self.keep_text)
            .then(|| Sketch::open(&self.model, self.flash_budget))
            .transpose()?;
        let designed = sketch.as_ref().filter(|_| !self.keep_text).map(Sketch::activations);
        let activations = self.activations.or(designed).unwrap_or_default();
        let calibration = Calibration { data, preparation, activations };
        let whole;
        let (mut float, opened, model) = match &sketch {
            Some(sketch) => {
                let graph = sketch.float_graph(self.weights.as_deref())?;
                let mut float = FloatModel::new(&self.model.path, graph, &calibration)?;
                float.keeps_layers = is_text;
                (float, &sketch.opened, sketch.model)
            }
            None => {
                let (float, opened, model) =
                    open_float(&self.model, &calibration, self.flash_budget)?;
                whole = opened;
                (float, &whole, model)
            }
        };
        self.spare_inputs(opened, sketch.as_ref(), is_text)?;
        if let Some(path) = &self.labels {
            float.data.labels = Labels::read(path, &float.graph, float.data.count())?.classes();
        }
        let Quantized { graph, mut report } =
            float.quantize(&opened.db, model, &Progress::new())?;
        let written = if let Some(sketch) = sketch.as_ref().filter(|_| is_text) {
            sketch.write(&graph, &self.model.path, &self.output, self.force)?
        } else if is_text {
            self.write_text(&graph, &mut report, &opened.db, model)?
        } else {
            let cannot = |error| format!("cannot write `{}`: {error}", self.output.display());
            destination::write(&[(&self.output, &tflite::write(&graph).map_err(cannot)?)])?;
            self.output.display().to_string()
        };
        let is_piped = destination::is_standard_output(&self.output);
        let tell = if is_piped { output::status } else { output::result };
        tell(&format!("{report}\n{}Wrote {written}", interface(&graph)));
        report.notes.iter().for_each(|note| output::note(note));
        Ok(())
    }

    fn spare_inputs(&self, opened: &Opened, sketch: Option<&Sketch>, is_text: bool) -> Outcome {
        let mut read =
            [self.model.root_files(), opened.files_read(), self.calibration.clone()].concat();
        if sketch.is_some() && is_text {
            // A sketch is filled in place.
            read.retain(|path| files::destination(path) != files::destination(&self.model.path));
        }
        read.extend(self.weights.clone());
        if !is_text {
            return destination::check(std::slice::from_ref(&self.output), &read);
        }
        if read.iter().any(|path| files::destination(path) == files::destination(&self.output)) {
            let path = self.output.display();
            return Err(Failure::Usage(format!(
                "the output `{path}` would replace a file that this command reads"
            )));
        }
        let weights = sketch.map(|sketch| sketch.weights_path(&self.output));
        destination::check(&[weights.unwrap_or(self.output.with_extension("safetensors"))], &read)
    }

    /// As `import` would, with the name and the heading of `source`, the float model.
    fn write_text(
        &self,
        graph: &Graph,
        report: &mut Report,
        db: &dyn Db,
        source: Model,
    ) -> Outcome<String> {
        let (text_path, weights_path) = (&self.output, self.output.with_extension("safetensors"));
        let (heading, named) = (Heading::of(db, source), format!("{}.avior", source.id.name(db)));
        let print = |weights: &Path| {
            let name = weights.file_name().unwrap_or_default().to_string_lossy();
            let flat = import::import(graph, Path::new(&named), &name)?;
            let own = if self.flat { flat } else { import::blocks::restructure(graph, flat) };
            Ok::<_, String>(Imported { text: heading.above(&own.text), ..own })
        };
        let mut imported = print(&weights_path)?;
        let mut written = Opened::with_text(text_path, imported.text.clone());
        written.set_weights(&weights_path, imported.weights.clone());
        name_as_in_text(report, graph, &written);
        if heading.is_partial && !import::is_foreign(&self.model.path) {
            report.notes.push(
                "the layers are written anew, without the source's functions, or its comments and annotations among them\n`--keep-text` keeps all of the text".to_owned(),
            );
        }
        imported.weights.losses.extend(report.losses.iter().map(|loss| {
            let share_ppm = (loss.shares.iter().sum::<f64>() * 1e6).round() as u32;
            (loss.name.clone(), Loss { share_ppm, decibels: loss.energy.sqnr().round() as i32 })
        }));
        let pair = Pair::new(text_path, imported)?;
        if !self.force && (pair.loses_text || pair.loses_weights) {
            let path = if pair.loses_text { text_path } else { &weights_path }.display();
            return Err(format!("`{path}` exists, and differs from the result\nchoose another name with `-o`; `--force` overwrites it").into());
        }
        pair.write(|interim| Ok(print(interim)?.text))?;
        Ok(format!("{} and {}", text_path.display(), weights_path.display()))
    }
}

/// The float model with its samples, and the same as text, which has its target and its budget.
pub(super) fn open_float(
    arguments: &ModelArguments,
    calibration: &Calibration,
    flash_budget: Option<u64>,
) -> Outcome<(FloatModel, Opened, Model)> {
    let path = &arguments.path;
    let mut settings = arguments.settings()?;
    settings.budget.flash = flash_budget.or(settings.budget.flash);
    let (opened, read) = calibration::open(path, settings, calibration)?;
    let opened = arguments.select(opened)?;
    let model = opened.checked(calibration::is_obstacle)?;
    opened.show_findings(model.placeholders(&opened.db))?;
    let float =
        read.map_or_else(|| FloatModel::new(path, model.live_graph(&opened.db), calibration), Ok)?;
    Ok((float, opened, model))
}

/// What the firmware must give and gets back.
fn interface(graph: &Graph) -> String {
    let ends = [("input", &graph.inputs), ("output", &graph.outputs)];
    let ends =
        ends.into_iter().flat_map(|(role, ids)| ids.iter().map(move |&id| (role, &graph[id])));
    ends.map(|(role, own)| format!("{role:6} {}: {}\n", own.name.escape_debug(), own.ty)).collect()
}
