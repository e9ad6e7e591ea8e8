//! Compiles a model and verifies the result.

use std::sync::Arc;

use super::target::{self, is_known};
use super::{Model, Unit};
use crate::db::Db;
use crate::diagnostics::{LIMIT_EXCEEDED, Problem, rule};
use crate::ethosu::error::{BackendError, Overflow};
use crate::ethosu::host::Host;
use crate::ethosu::target::{Optimise, Target};
use crate::ethosu::{self, Compiled};
use crate::graph::{Graph, Placement};
use crate::inspect::{Depth, Inspection, inspect_with};
use crate::sema::{Finding, ItemId, Site};
use crate::tensor::Contents;

rule!(PLACEHOLDER_WEIGHTS, "placeholder-weights", Error);
rule!(pub INTERNAL_ERROR, "internal-error", Error);

/// The inputs of the back end. It borrows nothing from the database, so an edit need not wait for a
/// running build.
#[derive(Debug, PartialEq, Eq)]
pub struct Job {
    /// Its inputs and outputs have the names in the text, since errors quote them.
    graph: Graph,
    /// What the binary calls its inputs and then its outputs.
    interface: Vec<String>,
    placements: Vec<Placement>,
    target: Target,
    /// In nanoseconds.
    latency_budget: Option<u64>,
    /// The most bytes of SRAM that a budget could give the model.
    most_sram: u64,
}

#[salsa::tracked(returns(as_ref))]
fn job(db: &dyn Db, unit: Unit, id: ItemId) -> Option<Arc<Job>> {
    let model = Model { unit, id };
    let expansion = model.expansion(db);
    let is_sound = expansion.complete && expansion.layers.iter().all(Option::is_some);
    (is_sound && is_known(db, unit)).then(|| {
        let mut graph = expansion.graph.clone();
        let edges = graph.inputs.iter().chain(&graph.outputs);
        let interface = edges.map(|&id| graph[id].name.clone()).collect();
        name_edges(&mut graph, expansion.input_names.iter().chain(&expansion.output_names));
        let placements = model.placement(db).placements.clone();
        let latency_budget = model.limits(db).latency.map(|limit| limit.amount);
        let (own, target) = (target::target(db, unit), model.target(db));
        let most_sram = own.sram_of(None, own.arena_cache_size).unwrap_or(u64::MAX);
        Arc::new(Job { graph, interface, placements, target, latency_budget, most_sram })
    })
}

/// Names the inputs and then the outputs.
fn name_edges<'a>(graph: &mut Graph, names: impl IntoIterator<Item = &'a String>) {
    for (id, name) in graph.inputs.iter().chain(&graph.outputs).zip(names) {
        graph.tensors[id.0].name.clone_from(name);
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum BuildError {
    /// With a build in the least memory that would do, for its figures.
    DoesNotFit(Overflow, Option<Box<Build>>),
    TooLarge(String),
    Internal(String),
}

pub type Scheduled = Result<Build, BuildError>;

/// The build to take figures from, also for a model that does not fit. It must not be written.
pub fn measured(scheduled: &Scheduled) -> Option<&Build> {
    match scheduled {
        Ok(build) => Some(build),
        Err(BuildError::DoesNotFit(_, least)) => least.as_deref(),
        Err(_) => None,
    }
}

impl Job {
    /// For a graph that has no text.
    #[cfg(feature = "float")]
    pub fn bare(graph: Graph, placements: Vec<Placement>, target: Target) -> Self {
        Self {
            graph,
            interface: Vec::new(),
            placements,
            target,
            latency_budget: None,
            most_sram: u64::MAX,
        }
    }

    /// What more or less SRAM would do to the latency. Empty if the model does not compile.
    pub fn sram_curve(&self, host: &Host<'_>) -> Vec<ethosu::CurvePoint> {
        let Self { graph, placements, target, most_sram, .. } = self;
        ethosu::sram_curve(graph, placements, target, *most_sram, host).unwrap_or_default()
    }

    pub fn run(&self, host: &Host<'_>) -> Scheduled {
        let mut scheduled = self.run_for(&self.target, host);
        let build = match &mut scheduled {
            Ok(build) => Some(build),
            Err(BuildError::DoesNotFit(overflow, least)) => {
                let enough = self.target.with_arena_limit(Some(overflow.needed));
                *least = self.run_for(&enough, host).ok().map(Box::new);
                least.as_deref_mut()
            }
            Err(_) => None,
        };
        let Some((build, budget)) = build.zip(self.latency_budget) else { return scheduled };
        if build.meets(build.inspection.cycles(), budget) {
            return scheduled;
        }
        let curve = self.sram_curve(host);
        let enough = curve.iter().find(|point| build.meets(point.cycles, budget));
        build.roomy =
            enough.or(curve.last()).map(|at| (at.sram_bytes, build.nanoseconds_of(at.cycles)));
        match enough.and_then(|point| self.target_with(point.sram_bytes)) {
            Some(roomier) if scheduled.is_ok() => self.run_for(&roomier, host),
            _ => scheduled,
        }
    }

    /// The target whose build is the point of the curve at `sram_bytes`, if the limits allow that.
    fn target_with(&self, sram_bytes: u64) -> Option<Target> {
        let target = &self.target;
        let limit =
            target.sram_of(target.arena_limit().or(target.board_sram()), target.arena_cache_size);
        limit.is_none_or(|limit| sram_bytes <= limit).then(|| Target {
            optimise: Optimise::Performance,
            arena_cache_size: Some(sram_bytes),
            sram_is_limited: true,
            ..target.clone()
        })
    }

    fn run_for(&self, target: &Target, host: &Host<'_>) -> Scheduled {
        let Self { graph, interface, placements, .. } = self;
        let mut compiled = ethosu::compile(graph, placements, target, host).map_err(|error| {
            match error.cause {
                BackendError::DoesNotFit(overflow) => BuildError::DoesNotFit(overflow, None),
                BackendError::Unsupported { .. } => BuildError::Internal(error.to_string()),
                cause => BuildError::TooLarge(cause.to_string()),
            }
        })?;
        name_edges(&mut compiled.graph, interface);
        let progress = |share| host.monitor.share_done("Verifying", share);
        let inspection = inspect_with(&compiled.graph, target, Depth::Commands, &progress)
            .map_err(|error| BuildError::Internal(error.to_string()))?;
        // What is a warning in another compiler's binary is a fault in ours.
        match inspection.violations.first().or(inspection.warnings.first()) {
            Some(violation) if violation.rule == avior_sim::Rule::TooLarge.name() => {
                Err(BuildError::TooLarge(violation.message.clone()))
            }
            Some(violation) => {
                Err(BuildError::Internal(format!("the binary fails verification: {violation}")))
            }
            None => Ok(Build { compiled, inspection, roomy: None }),
        }
    }
}

/// A binary that has passed the verifier.
#[derive(Clone, Debug, PartialEq)]
pub struct Build {
    pub compiled: Compiled,
    pub inspection: Inspection,
    /// For a model over its latency budget: the SRAM bytes and the NPU's nanoseconds of the smallest
    /// build that would meet it, or else of the quickest.
    pub roomy: Option<(u64, u64)>,
}

impl Build {
    /// What `#[budget(sram: …)]` limits: the NPU's own SRAM if it has one, else the arena.
    pub fn sram_bytes(&self) -> u64 {
        let Inspection { target, arena_bytes, fast_scratch_bytes, .. } = &self.inspection;
        *target.sram_of(arena_bytes, fast_scratch_bytes) as u64
    }

    /// The NPU's time for one inference.
    pub fn nanoseconds(&self) -> u64 {
        self.nanoseconds_of(self.inspection.cycles())
    }

    /// A rough estimate for the layers on the CPU.
    pub fn cpu_nanoseconds(&self) -> u64 {
        (self.inspection.cpu_milliseconds() * 1e6) as u64
    }

    pub fn nanoseconds_of(&self, cycles: u64) -> u64 {
        (cycles as f64 * 1e9 / self.inspection.target.clock_hz as f64).ceil() as u64
    }

    /// Whether the NPU's `cycles` and the layers on the CPU take at most `nanoseconds`.
    fn meets(&self, cycles: u64, nanoseconds: u64) -> bool {
        self.nanoseconds_of(cycles).saturating_add(self.cpu_nanoseconds()) <= nanoseconds
    }

    /// The cycle model's figure for one node of the source graph.
    pub fn cycles_of(&self, node: usize) -> u64 {
        let commands = self.compiled.nodes[node].commands.iter();
        commands.map(|commands| self.inspection.cycles_of(commands.run, &commands.words)).sum()
    }
}

impl Model {
    /// The model's name, where a problem of the whole model is shown.
    pub fn site(self, db: &dyn Db) -> Site {
        self.id.at(self.id.syntax(db).head())
    }

    /// The error for a model that uses weights which have a shape but no values.
    pub fn placeholders(self, db: &dyn Db) -> Option<Finding> {
        let model = self.expansion(db);
        let graph = self.live_graph(db);
        let used = graph.nodes.iter().flat_map(|node| &node.inputs).chain(&graph.outputs);
        let first = used.into_iter().find(|&&id| graph[id].contents == Contents::Placeholder)?;
        let problem = Problem::new(&PLACEHOLDER_WEIGHTS, model.sources[first], "the model has no trained weights")
            .label("this has a shape but no values")
            .help("take the weights from a file; `avior build --allow-placeholders` makes a binary only to measure");
        Some(problem)
    }

    /// The graph without the layers that no output needs.
    pub fn live_graph(self, db: &dyn Db) -> Graph {
        self.expansion(db).graph.clone().without_dead_nodes()
    }

    /// All that compiling the model depends on; `None` while it has errors.
    pub fn job(self, db: &dyn Db) -> Option<&Arc<Job>> {
        job(db, self.unit, self.id)
    }

    /// Runs [`Self::job`]. The model's diagnostics must hold no error.
    pub fn compile(self, db: &dyn Db, host: &Host<'_>) -> Scheduled {
        let job = self.job(db).ok_or(BuildError::Internal("the model has errors".to_owned()))?;
        job.run(host)
    }

    pub(super) fn explain(self, db: &dyn Db, error: &BuildError) -> Box<Finding> {
        match error {
            BuildError::DoesNotFit(overflow, _) => self.does_not_fit(db, overflow).into(),
            BuildError::TooLarge(cause) => Problem::new(&LIMIT_EXCEEDED, self.site(db), cause)
                .help("use smaller tensors, or fewer")
                .into(),
            BuildError::Internal(cause) => self.internal(db, cause),
        }
    }

    pub fn internal(self, db: &dyn Db, cause: impl std::fmt::Display) -> Box<Finding> {
        Problem::new(&INTERNAL_ERROR, self.site(db), cause.to_string())
            .label("this is a fault in Avior, not in the model")
            .help("please report it; `#[cpu]` on the layer concerned avoids it meanwhile")
            .into()
    }
}
