//! Holds a model to its own budget and its project's.

use super::build::Build;
use super::{Model, target};
use crate::db::Db;
use crate::diagnostics::{Place, Problem, counted, rule};
use crate::ethosu::error::Overflow;
use crate::ethosu::target::Target;
use crate::graph::Placement;
use crate::sema::{Finding, Site, expand};

rule!(OVER_BUDGET, "over-budget", Error);
rule!(UNCOUNTED_LATENCY, "uncounted-latency", Note);

/// How many of the tensors alive at the peak an error lists.
const LISTED: usize = 6;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Limits {
    pub sram: Option<Limit>,
    pub flash: Option<Limit>,
    pub latency: Option<Limit>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Limit {
    pub amount: u64,
    /// `None` if the project sets it.
    site: Option<Site>,
}

impl Model {
    pub fn limits(self, db: &dyn Db) -> Limits {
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

    /// Whether [`Self::compile`] could find the model too large or too slow.
    pub fn has_limits(self, db: &dyn Db) -> bool {
        self.limits(db) != Limits::default() || self.target(db).arena_limit().is_some()
    }

    /// The note that a latency budget leaves out the layers on the CPU.
    pub(super) fn uncounted_latency(self, db: &dyn Db) -> Option<Finding> {
        let limit = self.limits(db).latency?;
        let placements = self.placement(db).placements.iter();
        let on_cpu = placements.filter(|&&placement| placement == Placement::Cpu).count();
        let message =
            format!("the latency budget leaves out {} on the CPU", counted(on_cpu, "layer"));
        let problem =
            Problem::new(&UNCOUNTED_LATENCY, limit.site.unwrap_or(self.site(db)), message)
                .label("only the NPU's time is held to this")
                .help("move those layers to the NPU, or time the model on the board");
        (on_cpu > 0).then_some(problem)
    }

    /// The errors for a binary that takes more flash or time than the budget allows.
    pub(super) fn overspending(self, db: &dyn Db, build: &Build) -> Vec<Finding> {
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

    pub(super) fn does_not_fit(self, db: &dyn Db, overflow: &Overflow) -> Finding {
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
}
