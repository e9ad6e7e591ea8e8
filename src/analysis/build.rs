//! Compiles a model, verifies the result, and holds it to the model's budget.

use super::{Model, target};
use crate::db::Db;
use crate::diagnostics::{LIMIT_EXCEEDED, Place, Problem, rule};
use crate::ethosu::error::{BackendError, Overflow};
use crate::ethosu::host::Host;
use crate::ethosu::target::Target;
use crate::ethosu::{self, CompileError, Compiled};
use crate::graph::{Contents, Graph, Placement};
use crate::inspect::{Depth, Inspection, inspect};
use crate::sema::{Finding, Site, expand};

rule!(OVER_BUDGET, "over-budget", Error);
rule!(PLACEHOLDER_WEIGHTS, "placeholder-weights", Error);
rule!(pub INTERNAL_ERROR, "internal-error", Error);

/// How many of the tensors alive at the peak an error lists.
const LISTED: usize = 6;

#[derive(Clone, Copy, Default, PartialEq)]
struct Limits {
    sram: Option<Limit>,
    flash: Option<Limit>,
    latency: Option<Limit>,
}

#[derive(Clone, Copy, PartialEq)]
struct Limit {
    amount: u64,
    /// `None` if the project sets it.
    site: Option<Site>,
}

/// A binary that has passed the verifier.
#[derive(Clone, Debug, PartialEq)]
pub struct Build {
    pub compiled: Compiled,
    pub inspection: Inspection,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Measured {
    /// Also there if it is over its flash or latency budget, so that the editor can show why.
    pub build: Option<Build>,
    /// Errors, all of them.
    pub findings: Vec<Finding>,
}

impl Build {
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

    fn limits(self, db: &dyn Db) -> Limits {
        let (own, project) = (self.expansion(db).budget, self.unit.settings(db).budget);
        let tighter = |own: Option<expand::Limit>, project: Option<u64>| {
            let own = own.map(|own| Limit { amount: own.amount, site: Some(own.site) });
            let project = project.map(|amount| Limit { amount, site: None });
            own.into_iter().chain(project).min_by_key(|limit| limit.amount)
        };
        Limits {
            sram: tighter(own.sram, project.sram),
            flash: tighter(own.flash, project.flash),
            latency: tighter(own.latency, project.latency),
        }
    }

    /// The unit's target, with the model's SRAM budget as its limit.
    pub fn target(self, db: &dyn Db) -> Target {
        let mut target = target::target(db, self.unit).clone();
        let budget = self.limits(db).sram.map(|limit| limit.amount);
        if target.has_dedicated_sram() {
            // The arena is then in DRAM, and the cache is all the SRAM that the model uses.
            target.arena_cache_size = target.arena_cache_size.into_iter().chain(budget).min();
        } else {
            target.arena_budget = budget;
        }
        target
    }

    /// Whether [`Self::build`] could find the model too large or too slow.
    pub fn has_limits(self, db: &dyn Db) -> bool {
        self.limits(db) != Limits::default() || self.target(db).arena_limit().is_some()
    }

    /// The error for wanting the values of a model that is only a sketch.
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
        let mut graph = self.expansion(db).graph.clone();
        let mut live = graph.live_nodes().into_iter();
        graph.nodes.retain(|_| live.next() == Some(true));
        graph
    }

    /// Compiles the model, whose diagnostics must hold no error, and holds it to its budget.
    pub fn measure(self, db: &dyn Db, host: &dyn Host) -> Measured {
        match self.build(db, host) {
            Ok(build) => Measured { findings: self.overspending(db, &build), build: Some(build) },
            Err(finding) => Measured { build: None, findings: vec![*finding] },
        }
    }

    /// As [`Self::measure`], but blind to the flash and latency budgets.
    pub fn build(self, db: &dyn Db, host: &dyn Host) -> Result<Build, Box<Finding>> {
        let (model, target) = (self.expansion(db), self.target(db));
        if !model.complete || model.layers.contains(&None) {
            return Err(self.internal(db, "the model was compiled in spite of its errors"));
        }
        let compiled = ethosu::compile(&model.graph, &self.placement(db).placements, &target, host)
            .map_err(|error| self.explain(db, error))?;
        let inspection = inspect(&compiled.graph, &target, Depth::Commands)
            .map_err(|error| self.internal(db, error))?;
        match inspection.violations.first() {
            Some(violation) => {
                Err(self.internal(db, format!("the binary fails verification: {violation}")))
            }
            None => Ok(Build { compiled, inspection }),
        }
    }

    /// The errors for a binary that takes more flash or time than the budget allows.
    pub fn overspending(self, db: &dyn Db, build: &Build) -> Vec<Finding> {
        let budget = self.limits(db);
        let nodes = 0..build.compiled.nodes.len();
        let mut findings = Vec::new();
        let flash = build.inspection.flash_bytes() as u64;
        if let Some(limit) = budget.flash.filter(|limit| flash > limit.amount) {
            let largest = nodes.clone().max_by_key(|&node| build.compiled.nodes[node].weight_bytes);
            let message = format!(
                "the model needs {flash} bytes of flash, but its budget is {}",
                limit.amount
            );
            let finding = self
                .over(db, largest, Some(limit), message)
                .label("this layer has the most weights");
            findings.push(finding.help("use fewer channels, or raise the budget"));
        }
        let milliseconds = build.inspection.milliseconds();
        if let Some(limit) = budget.latency.filter(|limit| milliseconds * 1e6 > limit.amount as f64)
        {
            let slowest = nodes.max_by_key(|&node| build.cycles_of(node));
            let allowed = limit.amount as f64 / 1e6;
            let message = format!(
                "the model takes about {milliseconds:.3} ms, but its budget is {allowed} ms"
            );
            let mut finding =
                self.over(db, slowest, Some(limit), message).label("this layer takes longest");
            if self.placement(db).placements.contains(&Placement::Cpu) {
                finding = finding.note("the layers on the CPU are not counted, and add to this");
            }
            findings
                .push(finding.help("use a smaller input or fewer channels, or raise the budget"));
        }
        findings
    }

    fn over(
        self,
        db: &dyn Db,
        node: Option<usize>,
        limit: Option<Limit>,
        message: String,
    ) -> Finding {
        let finding = self.at_node(db, node, Problem::new(&OVER_BUDGET, Place::Operator, message));
        match limit.map(|limit| limit.site) {
            Some(Some(site)) => finding.related(site, "the budget"),
            Some(None) => finding.note("the budget is the project's, in Cargo.toml or avior.toml"),
            None => finding,
        }
    }

    fn at_node(self, db: &dyn Db, node: Option<usize>, problem: Problem) -> Finding {
        match node.and_then(|node| self.expansion(db).origins.get(node)) {
            Some(origin) => origin.locate(problem),
            None => problem.map_place(|_| self.site(db)),
        }
    }

    fn explain(self, db: &dyn Db, error: CompileError) -> Box<Finding> {
        match error.cause {
            BackendError::DoesNotFit(overflow) => self.does_not_fit(db, &overflow).into(),
            BackendError::Unsupported { .. } => self.internal(db, error),
            cause => {
                let problem = Problem::new(&LIMIT_EXCEEDED, self.site(db), cause.to_string());
                problem.help("use smaller tensors").into()
            }
        }
    }

    fn does_not_fit(self, db: &dyn Db, overflow: &Overflow) -> Finding {
        let Overflow { limit, needed, node, alive } = overflow;
        let budget = self.limits(db).sram.filter(|budget| budget.amount == *limit);
        let message =
            format!("the model needs an arena of {needed} bytes, but the limit is {limit}");
        let listed =
            alive.iter().take(LISTED).map(|(name, bytes)| format!("`{name}` ({bytes} bytes)"));
        let more = (alive.len() > LISTED).then(|| format!("{} more", alive.len() - LISTED));
        self.over(db, Some(*node), budget, message)
            .label("memory use peaks here")
            .note(format!(
                "alive at the peak: {}",
                listed.chain(more).collect::<Vec<_>>().join(", ")
            ))
            .help(format!("make these tensors smaller, or allow {needed} bytes"))
    }

    pub fn internal(self, db: &dyn Db, cause: impl std::fmt::Display) -> Box<Finding> {
        Problem::new(&INTERNAL_ERROR, self.site(db), cause.to_string())
            .label("this is a fault in Avior, not in the model")
            .help("please report it; `#[cpu]` on the layer concerned avoids it meanwhile")
            .into()
    }
}
