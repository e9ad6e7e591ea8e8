//! Quantizes a model with samples from files, for a target and within its budget.

mod cached;
mod data;
mod heading;
mod npu;
mod picture;
mod preparation;
mod shapes;
mod source;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

pub use self::cached::Calibrated;
pub use self::data::{Data, inputs_of};
pub use self::heading::Heading;
use self::npu::Npu;
pub use self::preparation::{Preparation, Resize, number};
use crate::analysis::driver::Opened;
use crate::analysis::{Diagnostic, Model, Settings};
use crate::db::Db;
use crate::ethosu::host::Monitor;
use crate::ethosu::target::Target;
use crate::graph::Graph;
use crate::import;
use crate::ops::Op;
use crate::quantize::report::Report;
use crate::quantize::{self, Activations, Options, Quantized};

/// What a user asks for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Calibration {
    /// One for each input.
    pub data: Vec<PathBuf>,
    pub preparation: Preparation,
    pub activations: Activations,
}

/// A float model with its samples.
pub struct FloatModel {
    path: PathBuf,
    pub graph: Graph,
    pub data: Data,
    activations: Activations,
    /// See [`Options::keeps_layers`].
    pub keeps_layers: bool,
}

/// The graph in a file of another format. The data gives the extents that it leaves open.
pub fn read_for(
    path: &Path,
    settings: &Settings,
    data: &[PathBuf],
    preparation: &Preparation,
) -> Result<Graph, String> {
    let graph = import::read_to_fit(path, &settings.input_shapes, &settings.outputs, |inputs| {
        Ok(Data::open(path, inputs, data, preparation)?.shapes())
    })?;
    import::as_floats(graph, path)
}

/// A float model as text, which has its target and its budget. For a file of another format, also
/// its own graph.
pub fn open(
    path: &Path,
    settings: Settings,
    calibration: &Calibration,
) -> Result<(Opened, Option<FloatModel>), String> {
    if !import::is_foreign(path) {
        return Ok((Opened::open(path, settings)?, None));
    }
    let graph = read_for(path, &settings, &calibration.data, &calibration.preparation)?;
    Ok((Opened::import(&graph, path, settings)?, Some(FloatModel::new(path, graph, calibration)?)))
}

/// Whether `found` keeps a model from being run on the host. That the NPU takes no floats does not.
pub fn is_obstacle(found: &Diagnostic) -> bool {
    found.is_error() && !found.rule.name.starts_with("npu-")
}

/// Whether calibration data has nothing to do for `opened`: it has errors to show, no weights yet,
/// or no float layer. A project's setting also reaches such models.
pub fn is_needless(opened: &Opened) -> bool {
    let is_float = |model: &Model| {
        let graph = &model.expansion(&opened.db).graph;
        let layers = graph.nodes.iter().filter(|node| !matches!(node.op, Op::Dequantize(_)));
        layers.flat_map(|node| &node.outputs).any(|&id| graph[id].ty.dtype().is_float())
            && model.placeholders(&opened.db).is_none()
    };
    opened.diagnostics().iter().any(is_obstacle) || !opened.models().iter().any(is_float)
}

impl FloatModel {
    /// For a `graph` that was made from `path`.
    pub fn new(path: &Path, graph: Graph, calibration: &Calibration) -> Result<Self, String> {
        let Calibration { data, preparation, activations } = calibration;
        let graph = import::computable(graph);
        let mut data = Data::open(path, &inputs_of(&graph), data, preparation)?;
        data.suit(&graph);
        Ok(Self {
            path: path.to_owned(),
            graph,
            data,
            activations: *activations,
            keeps_layers: false,
        })
    }

    /// For the target and the budget of `model`, which is this one as text.
    pub fn quantize(
        &self,
        db: &dyn Db,
        model: Model,
        monitor: &dyn Monitor,
    ) -> Result<Quantized, String> {
        let (target, options) = self.goal(db, model);
        let progress =
            |stage: &str, done, total| monitor.progress(stage, done as u64, total as u64);
        let result =
            quantize::quantize(&self.graph, &self.data, &options, &Npu::new(target), &progress);
        let mut quantized = result.map_err(|cause| match cause.starts_with("cannot ") {
            true => cause,
            false => format!("cannot quantize `{}`: {cause}", self.path.display()),
        })?;
        // A converter's metadata describes the float tensors, but a text's is the user's own.
        if !import::is_foreign(&self.path) {
            quantized.graph.metadata.clone_from(&self.graph.metadata);
        }
        Ok(quantized)
    }

    fn goal(&self, db: &dyn Db, model: Model) -> (Target, Options) {
        let (target, limits) = (model.target(db), model.limits(db));
        let cycles = |nanoseconds: u64| (nanoseconds as f64 * target.clock_hz as f64 / 1e9) as u64;
        let options = Options {
            activations: self.activations,
            cycles: limits.latency.map(|limit| cycles(limit.amount)),
            keeps_layers: self.keeps_layers,
            flash: limits.flash.map(|limit| limit.amount),
        };
        (target, options)
    }
}

/// Gives the layers in `report` the names that they have in `text`, a model of the quantized `graph`.
pub fn name_as_in_text(report: &mut Report, graph: &Graph, text: &Opened) {
    let Some(written) = text.models().first().map(|model| model.expansion(&text.db)) else {
        return;
    };
    let layers = graph.nodes.iter().zip(&written.graph.nodes);
    let layers = layers.flat_map(|(node, twin)| node.outputs.iter().map(|id| (id, &twin.name)));
    let named = graph.inputs.iter().zip(&written.input_names).chain(layers);
    let names: HashMap<_, _> = named.map(|(&id, name)| (&graph[id].name, name)).collect();
    for loss in &mut report.losses {
        if let Some(name) = names.get(&loss.name) {
            loss.name.clone_from(name);
        }
    }
}
