//! Turns a float graph into a quantized one, with the help of sample inputs.
//!
//! It knows no file format and no NPU: samples come through [`Samples`], and what a graph costs
//! through [`Hardware`]. `docs/quantizing.md` describes the methods.

mod assemble;
pub mod drift;
mod dynamic_range;
mod equalise;
mod execute;
pub mod fidelity;
mod flash;
mod masks;
mod matrix;
mod network;
mod observe;
mod outputs;
mod plan;
mod plausibility;
mod prepare;
mod range;
pub mod report;
mod rule;
mod state;
mod sweep;
mod trials;
mod values;
mod weights;
mod widths;

use bytes::Bytes;

use self::network::Network;
pub use self::report::Report;
pub use self::values::{float_bytes, reals};
use self::weights::Price;
use crate::graph::Graph;
use crate::ops::Layer;
use crate::tensor::Element;

/// One sample in this many is set aside, to judge choices and the result by.
const ASIDE: usize = 5;

/// Inputs for a model.
pub trait Samples: Sync {
    fn count(&self) -> usize;

    /// For each input: its values in `f32`, or as stored if it holds no real values.
    fn read(&self, index: usize) -> Result<Vec<Bytes>, String>;

    /// What a message calls the sample.
    fn name(&self, index: usize) -> String {
        format!("sample {index}")
    }

    /// The right class, if that is known.
    fn label(&self, _index: usize) -> Option<usize> {
        None
    }
}

/// Whether a sample gives real values for an input of this element.
pub fn takes_reals(element: &Element) -> bool {
    element.dtype.is_float() || element.is_quantized()
}

/// What the model will run on.
pub trait Hardware {
    /// Whether the accelerator runs `layer`.
    fn accepts(&self, layer: &Layer) -> bool;

    /// Fails if the graph does not compile, as when it needs more SRAM than there is.
    fn measure(&self, graph: &Graph) -> Result<Cost, String>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cost {
    pub cycles: u64,
    pub node_cycles: Vec<u64>,
    /// In bytes.
    pub sram: u64,
    pub flash: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Activations {
    I8,
    I16,
    #[default]
    Mixed,
}

impl std::str::FromStr for Activations {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_lowercase().as_str() {
            "i8" | "int8" => Ok(Self::I8),
            "i16" | "int16" => Ok(Self::I16),
            "mixed" => Ok(Self::Mixed),
            _ => Err("expected `i8`, `i16` or `mixed`"),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    pub activations: Activations,
    /// The most that 16-bit activations may bring the model to.
    pub cycles: Option<u64>,
    /// In bytes. Weights become as coarse as this needs.
    pub flash: Option<u64>,
    /// Whether each layer must stay the operator that it is, as those of a sketch must.
    pub keeps_layers: bool,
}

pub struct Quantized {
    pub graph: Graph,
    pub report: Report,
}

/// Is told the name of a stage, how much of it is done, and of how much.
pub type Progress<'a> = &'a (dyn Fn(&str, usize, usize) + Sync);

/// What all stages share.
struct Session<'a> {
    samples: &'a dyn Samples,
    hardware: &'a dyn Hardware,
    progress: Progress<'a>,
    fitted: Vec<usize>,
    set_aside: Vec<usize>,
}

/// The result has the inputs and outputs of `float`, quantized, and its tensors keep their names.
/// An error's first line gives the cause, and any others help.
pub fn quantize(
    float: &Graph,
    samples: &dyn Samples,
    options: &Options,
    hardware: &dyn Hardware,
    progress: Progress<'_>,
) -> Result<Quantized, String> {
    let states = float.states().count();
    if states == 0 {
        return quantize_open(float, 0, samples, options, hardware, progress);
    }
    let open = state::expose(float);
    // Its message is clearer than a kernel's would be.
    Network::new(prepare::prepare(&open, options))?;
    let recording = state::Recording::new(float, &open, samples, progress)?;
    let Quantized { graph, mut report } =
        quantize_open(&open, states, &recording, options, hardware, progress)?;
    report.fidelity.outputs.truncate(float.outputs.len());
    Ok(Quantized { graph: state::enclose(float, graph), report })
}

/// For a graph whose last inputs and outputs stand for `states`.
fn quantize_open(
    float: &Graph,
    states: usize,
    samples: &dyn Samples,
    options: &Options,
    hardware: &dyn Hardware,
    progress: Progress<'_>,
) -> Result<Quantized, String> {
    let mut network = Network::new(prepare::prepare(float, options))?;
    if !network.tensors().any(|id| network.is_activation(id)) {
        return Err("it holds no float layer, so it is quantized already".to_owned());
    }
    let (set_aside, fitted) = (0..samples.count()).partition(|index| index % ASIDE == ASIDE - 1);
    let session = Session { samples, hardware, progress, fitted, set_aside };
    if session.fitted.is_empty() {
        return Err("there are no samples to calibrate with".to_owned());
    }
    let mut extents = observe::extents(&session, &network, &session.fitted)?;
    let given = &network.graph.inputs[..network.graph.inputs.len() - states];
    if let Some(&id) =
        given.iter().find(|&&id| network.is_float(id) && extents[id.0].power() == 0.0)
    {
        return Err(format!(
            "the input `{}` is 0 in every sample, which gives it no range\nuse values that it takes in real use",
            network.graph[id].name
        ));
    }
    let doubt = plausibility::doubt(&network, &extents);
    if !options.keeps_layers
        && let Some(rewritten) = dynamic_range::rewrite(&network, &extents, options.activations)?
    {
        extents = observe::extents(&session, &rewritten, &session.fitted)?;
        network = rewritten;
    }
    network.feedback = state::feedback(&network, &extents, states);
    let mut plan = trials::plan(&session, network, extents, options.activations)?;
    widths::choose(&session, &mut plan, options)?;
    let mut swept = sweep::sweep(&session, &plan, Price::default(), usize::MAX)?;
    if let Some(budget) = options.flash {
        swept = flash::fit(&session, &plan, swept, budget)?;
    }
    let mut report = Report::new(&session, float, &plan, &swept, states)?;
    // A transform of raw samples may be driven as hard as it likes: a logarithm follows.
    report.notes.extend(doubt.filter(|_| plan.network.front_end.is_empty()));
    Ok(Quantized { graph: swept.graph, report })
}
