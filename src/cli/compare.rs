use std::path::{Path, PathBuf};

use super::output::Format;
use super::progress::Progress;
use super::run::Labels;
use super::sample_flags::SampleFlags;
use super::target_flags::TargetFlags;
use super::{Failure, Outcome, output};
use crate::analysis::driver::Opened;
use crate::calibration::{self, Data, inputs_of};
use crate::diagnostics::counted;
use crate::ethosu::host::Monitor;
use crate::graph::{Graph, TensorId};
use crate::import::{self, names_onnx};
use crate::quantize::fidelity::{self, Fidelity};
use crate::quantize::report::columns;
use crate::quantize::{Samples, drift, takes_reals};

/// Run two models on the same samples, and say how far the second is from the first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  avior compare float.tflite net.avior --input samples.npy")]
pub struct Compare {
    /// The model to judge by: float, quantized or compiled
    #[arg(value_name = "A")]
    first: PathBuf,
    /// The model to judge, with the same inputs and outputs
    #[arg(value_name = "B")]
    second: PathBuf,
    /// For each input, in order: a .npy stack of samples, or a folder of arrays or images
    #[arg(short, long, value_name = "DATA", num_args = 1.., required = true)]
    input: Vec<PathBuf>,
    /// A .npy or text file with the class of each sample, to print both models' accuracy
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// End each ONNX model at these tensors, as `avior quantize --outputs` did
    #[arg(long, value_name = "NAME", num_args = 1..)]
    outputs: Vec<String>,
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    #[command(flatten)]
    samples: SampleFlags,
}

impl Compare {
    pub fn run(self) -> Outcome {
        if !self.outputs.is_empty() && !names_onnx(&self.first) && !names_onnx(&self.second) {
            return Err(Failure::Usage("`--outputs` is for an ONNX model".to_owned()));
        }
        let (first, second) = (self.open(&self.first)?, self.open(&self.second)?);
        let graphs = [&first, &second];
        self.require_same_ends(graphs)?;
        let mut data =
            Data::open(&self.first, &inputs_of(&first), &self.input, &self.samples.preparation())?;
        let is_quantized =
            |graph: &&Graph| graph.inputs.iter().any(|&id| graph[id].ty.element.is_quantized());
        data.suit(graphs.into_iter().find(is_quantized).unwrap_or(&first));
        if let Some(path) = &self.labels {
            data.labels = Labels::read(path, &first, data.count())?.classes();
        }
        let progress = Progress::new();
        let tell = |stage: &str, done, total| progress.progress(stage, done as u64, total as u64);
        let fidelity = fidelity::measure(graphs, &data, &Vec::from_iter(0..data.count()), &tell)?;
        let has_layers =
            self.format == Format::Text && !graphs.into_iter().any(import::is_compiled);
        let layers = if has_layers { drift::table(graphs, &data)? } else { Vec::new() };
        drop(progress);
        output::result(&match self.format {
            Format::Text => self.text(&fidelity, &layers),
            Format::Json => format!("{:#}", json(&fidelity)),
        });
        Ok(())
    }

    fn open(&self, path: &Path) -> Outcome<Graph> {
        let mut settings = TargetFlags::default().settings(path)?;
        if names_onnx(path) {
            settings.outputs.clone_from(&self.outputs);
        }
        if import::is_foreign(path) {
            return Ok(calibration::read_for(
                path,
                &settings,
                &self.input,
                &self.samples.preparation(),
            )?);
        }
        let opened = Opened::open(path, settings)?;
        let model = opened.checked(calibration::is_obstacle)?;
        opened.show_findings(model.placeholders(&opened.db))?;
        Ok(import::computable(model.live_graph(&opened.db)))
    }

    fn require_same_ends(&self, graphs: [&Graph; 2]) -> Outcome {
        let paths = [&self.first, &self.second].map(|path| path.display());
        for (role, ids) in
            [("input", graphs.map(|own| &own.inputs)), ("output", graphs.map(|own| &own.outputs))]
        {
            if ids[0].len() != ids[1].len() {
                let (count, other) = (counted(ids[0].len(), role), ids[1].len());
                return Err(
                    format!("`{}` has {count}, but `{}` has {other}", paths[0], paths[1]).into()
                );
            }
            let form = |graph: &Graph, id: TensorId| {
                let (ty, extents) = (&graph[id].ty, graph[id].ty.shape.iter().copied());
                let whole = (role == "input" && !takes_reals(&ty.element)).then(|| ty.dtype());
                (Vec::from_iter(extents.filter(|&extent| extent != 1)), whole)
            };
            let mut pairs = ids[0].iter().zip(ids[1]).enumerate();
            if let Some((position, (&a, &b))) =
                pairs.find(|(_, (a, b))| form(graphs[0], **a) != form(graphs[1], **b))
            {
                let (a, b) = (&graphs[0][a].ty, &graphs[1][b].ty);
                return Err(format!(
                    "{role} {position} is `{a}` in `{}`, but `{b}` in `{}`",
                    paths[0], paths[1]
                )
                .into());
            }
        }
        Ok(())
    }

    fn text(&self, fidelity: &Fidelity, layers: &[Vec<String>]) -> String {
        let [first, second] = [&self.first, &self.second].map(|path| path.display());
        let mut text =
            format!("{second} against {first}, on {}.\n", counted(fidelity.samples, "sample"));
        if let Some([right, own]) =
            fidelity.right.map(|right| right.map(|count| fidelity.percent(count)))
        {
            text += &format!("Accuracy: {own:.1}% against {right:.1}%.\n");
        }
        text += &format!("\n{}", columns(&fidelity.table()));
        if layers.len() > 1 {
            text += &format!("\n{}", columns(layers));
        }
        text
    }
}

fn json(fidelity: &Fidelity) -> serde_json::Value {
    let outputs = fidelity.outputs.iter().map(|output| {
        serde_json::json!({
            "name": output.name,
            "sqnr_db": output.energy.sqnr(),
            "exact": (output.energy.error == 0.0),
            "top1_agreement": output.agreed.map(|count| fidelity.percent(count)),
        })
    });
    serde_json::json!({
        "samples": fidelity.samples,
        "outputs": outputs.collect::<Vec<_>>(),
        "accuracy": fidelity.right.map(|right| right.map(|count| fidelity.percent(count))),
    })
}
