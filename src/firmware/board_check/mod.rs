//! A pack of small programs with known answers, to run on a board before any model.

mod source;

use std::ops::Range;
use std::path::Path;

use avior_rt::check::{checksum, noise};
use avior_rt::npu::Architecture;

pub use self::source::{c_header, rust_module};
use crate::analysis::Settings;
use crate::analysis::build::Build;
use crate::analysis::driver::{Opened, Purpose};
use crate::engine::arena::{MemoryPlan, npu_calls};
use crate::engine::{reference, verify};
use crate::ethosu::host::Host;
use crate::ethosu::target::TargetOptions;
use crate::graph::{Graph, TensorId};
use crate::tensor::{Blob, Contents};

const MODELS: &str = include_str!("probes.avior");

/// What a probe tries.
#[derive(Clone, Copy, PartialEq)]
enum Ground {
    /// Only what Vela's streams show, so a failure lies in the board's set-up.
    Known,
    /// A use that `--conservative` turns off. A target that never has it gets no such probe.
    Beyond,
}

/// Too little SRAM for whole feature maps, but enough for stripes of several rows.
const CRAMPED: Option<u64> = Some(7500);

/// The models of `probes.avior` for every NPU, each with its limit of SRAM.
const PROBES: &[(&str, Ground, Option<u64>)] = &[
    ("convolution", Ground::Known, None),
    ("depthwise_convolution", Ground::Known, None),
    ("dense_layer", Ground::Known, None),
    ("max_pool", Ground::Known, None),
    ("average_pool", Ground::Known, None),
    ("addition", Ground::Known, None),
    ("multiplication", Ground::Known, None),
    ("selection", Ground::Known, None),
    ("tables", Ground::Known, None),
    ("wide_arithmetic", Ground::Known, None),
    ("wide_convolution", Ground::Known, None),
    ("upscaling", Ground::Known, None),
    ("movement", Ground::Known, None),
    ("cascade", Ground::Known, CRAMPED),
    ("overlapping_pixels", Ground::Beyond, None),
    ("transposed_input", Ground::Beyond, None),
    ("transposed_output", Ground::Beyond, None),
    ("rolling_bricks", Ground::Beyond, CRAMPED),
    ("rolling_pixels", Ground::Beyond, CRAMPED),
];

/// The further probes for Ethos-U55 and U65.
const U55_PROBES: &[(&str, Ground, Option<u64>)] =
    &[("two_transfers", Ground::Beyond, None), ("written_weights", Ground::Beyond, None)];

/// The probe whose filters are 2:4 sparse.
const SPARSE: &str = "sparse_weights";

/// The further probes for Ethos-U85.
const U85_PROBES: &[(&str, Ground, Option<u64>)] = &[
    ("matrix_product", Ground::Known, None),
    ("blending", Ground::Known, None),
    ("reordering", Ground::Known, None),
    ("searches", Ground::Known, None),
    ("logic", Ground::Known, None),
    ("indexing", Ground::Known, None),
    (SPARSE, Ground::Known, None),
    ("fast_weights", Ground::Known, None),
    ("chain", Ground::Beyond, None),
    ("queued_transfers", Ground::Beyond, None),
];

/// One run of the NPU, and the checksum of what it must compute from [`noise`].
pub struct Probe {
    name: &'static str,
    ground: Ground,
    build: Build,
    inputs: Vec<Range<usize>>,
    outputs: Vec<Range<usize>>,
    checksum: u32,
}

/// The probes for the hardware of `options`. An error is a fault of ours.
pub fn probes(options: &TargetOptions) -> Result<Vec<Probe>, String> {
    let opened = Opened::with_text(Path::new("probes.avior"), MODELS.to_owned());
    let (db, models) = (&opened.db, opened.models());
    let target = options.resolve().map_err(|error| error.message)?;
    let has_dedicated_sram = target.has_dedicated_sram();
    let further = match target.npu.architecture() {
        Architecture::U55(_) => U55_PROBES,
        Architecture::U85(_) => U85_PROBES,
    };
    let mut probes = Vec::new();
    for &(name, ground, limit) in PROBES.iter().chain(further) {
        let model = models.iter().find(|model| model.id.name(db) == name);
        let source =
            with_weights(model.expect("each probe has a model").live_graph(db), name == SPARSE);
        // For speed, a feature map that a dedicated SRAM cannot hold would stay whole in DRAM.
        let goal = if limit.is_some() && has_dedicated_sram { "Size" } else { "Performance" };
        let (optimise, arena_cache_size) = (Some(goal.to_owned()), limit);
        let options = TargetOptions { optimise, arena_cache_size, ..options.clone() };
        let probe = Probe::new(name, ground, &source, &options);
        probes.extend(probe.map_err(|cause| format!("in the probe `{name}`: {cause}"))?);
    }
    Ok(probes)
}

fn with_weights(mut graph: Graph, is_sparse: bool) -> Graph {
    for (seed, tensor) in (0..).zip(&mut graph.tensors) {
        if tensor.contents == Contents::Placeholder {
            let mut values = verify::noise(&tensor.ty, seed);
            if is_sparse && tensor.ty.shape.rank() == 4 {
                // The sparse format has no -128.
                for (at, weight) in values.iter_mut().enumerate() {
                    *weight = if (at + at / 4) % 4 < 2 { *weight | 1 } else { 0 };
                }
            }
            tensor.contents = Contents::Constant(Blob::new(values));
        }
    }
    graph
}

fn compile(source: &Graph, options: &TargetOptions, conservative: bool) -> Result<Build, String> {
    let options = TargetOptions { conservative: Some(conservative), ..options.clone() };
    let settings = Settings { options, ..Settings::default() };
    let opened = Opened::import(source, Path::new("probe.tflite"), settings)?;
    let built = opened.build(opened.models()[0], Purpose::Run, &Host::default());
    built.accepted().map_err(|errors| errors.into_iter().map(|error| error.message).collect())
}

impl Probe {
    fn new(
        name: &'static str,
        ground: Ground,
        source: &Graph,
        options: &TargetOptions,
    ) -> Result<Option<Self>, String> {
        let mut build = compile(source, options, ground == Ground::Known)?;
        // Without the use, the model may not fit its limit.
        let is_same = |other: Build| other.compiled.graph == build.compiled.graph;
        if ground == Ground::Beyond && compile(source, options, true).is_ok_and(is_same) {
            return Ok(None);
        }
        // No firmware reads it, and it would be a seventh of the pack.
        build.compiled.graph.metadata.clear();
        let graph = &build.compiled.graph;
        let calls = npu_calls(graph).map_err(|error| error.to_string())?;
        if !matches!(calls[..], [Some(_)]) {
            return Err("it does not run on the NPU alone".to_owned());
        }
        let plan = MemoryPlan::new(graph, &calls).map_err(|error| error.to_string())?;
        let places = |ids: &[TensorId]| ids.iter().filter_map(|&id| plan.place_of(id)).collect();
        let (inputs, outputs): (Vec<_>, _) = (places(&graph.inputs), places(&graph.outputs));
        let mut noise = noise();
        let values = inputs.iter().map(|place| Vec::from_iter(noise.by_ref().take(place.len())));
        let answers = reference::Engine::new(source)
            .and_then(|mut engine| engine.run(&Vec::from_iter(values)))
            .map_err(|error| error.to_string())?;
        let checksum = checksum(answers.iter().flatten());
        Ok(Some(Self { name, ground, build, inputs, outputs, checksum }))
    }

    fn advice(&self) -> &'static str {
        match self.ground {
            Ground::Known => {
                "if all fail, check the cache hooks and that the NPU reaches the memory; else mark \
                 such layers #[cpu]"
            }
            Ground::Beyond => "build with --conservative",
        }
    }
}
