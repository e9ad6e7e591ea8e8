//! Holds a model to its own budget and its project's.

use super::build::Build;
use super::{Model, target};
use crate::db::Db;
use crate::diagnostics::{Place, Problem, byte_size, counted, rule};
use crate::ethosu::error::Overflow;
use crate::ethosu::target::Target;
use crate::graph::Placement;
use crate::inspect::cpu_cycles;
use crate::sema::{Finding, Site, expand};

rule!(OVER_BUDGET, "over-budget", Error);
rule!(BOARD_MEMORY, "board-memory", Warning);
rule!(TIGHT_LATENCY, "tight-latency", Warning);
rule!(UNCOUNTED_LATENCY, "uncounted-latency", Note);

/// How many of the tensors alive at the peak an error lists.
const LISTED: usize = 6;
/// The CPU's time is a rough estimate, so only this share of it can fail a build.
const SURE_CPU_SHARE: f64 = 0.5;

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
        let target = self.target(db);
        self.limits(db) != Limits::default()
            || target.arena_limit().is_some()
            || target.board.is_some()
    }

    /// A rough estimate for a layer on the CPU. `None` for any other, and for an unknown operator.
    pub fn cpu_cycles_of(self, db: &dyn Db, node: usize) -> Option<u64> {
        let is_on_cpu = self.placement(db).placements[node] == Placement::Cpu;
        self.expansion(db).layers[node].as_deref().filter(|_| is_on_cpu).and_then(cpu_cycles)
    }

    /// The note that a latency budget leaves out the layers on the CPU.
    pub(super) fn uncounted_latency(self, db: &dyn Db) -> Option<Finding> {
        let limit = self.limits(db).latency?;
        let placements = self.placement(db).placements.iter().enumerate();
        let on_cpu = placements.filter(|&(_, &placement)| placement == Placement::Cpu);
        let on_cpu = on_cpu.filter(|&(node, _)| self.cpu_cycles_of(db, node).is_none()).count();
        let message =
            format!("the latency budget leaves out {} on the CPU", counted(on_cpu, "layer"));
        let problem =
            Problem::new(&UNCOUNTED_LATENCY, limit.site.unwrap_or(self.site(db)), message)
                .label("there is no estimate for an unknown operator")
                .help("use Avior's own operators, or time the model on the board");
        (on_cpu > 0).then_some(problem)
    }

    /// The findings for a binary that takes more than its budget allows or its board has.
    pub fn overspending(self, db: &dyn Db, build: &Build) -> Vec<Finding> {
        let budget = self.limits(db);
        let nodes = 0..build.compiled.nodes.len();
        let mut findings = Vec::new();
        let flash = build.inspection.flash_bytes() as u64;
        if let Some(limit) = budget.flash.filter(|limit| flash > limit.amount) {
            let largest = nodes.max_by_key(|&node| build.compiled.nodes[node].weight_bytes);
            let message = format!(
                "the model needs {flash} bytes of flash, but its budget is {}",
                limit.amount
            );
            let finding = self
                .over(db, largest, Some(limit), message)
                .label("this layer has the most weights");
            findings.push(finding.help("use fewer channels, or raise the budget"));
        }
        findings.extend(budget.latency.and_then(|limit| self.too_slow(db, build, limit)));
        findings.extend(self.beyond_the_board(db, build));
        findings
    }

    fn too_slow(self, db: &dyn Db, build: &Build, limit: Limit) -> Option<Finding> {
        let found = &build.inspection;
        let (npu, cpu) = (found.milliseconds(), found.cpu_milliseconds());
        let allowed = limit.amount as f64 / 1e6;
        if npu + cpu <= allowed {
            return None;
        }
        let cpu_cycle = found.target.clock_hz as f64 / found.target.calibration.cpu_clock_hz as f64;
        let slowest = (0..build.compiled.nodes.len()).max_by_key(|&node| {
            let on_cpu = self.cpu_cycles_of(db, node).unwrap_or(0) as f64 * cpu_cycle;
            build.cycles_of(node).max(on_cpu as u64)
        });
        let message =
            format!("the model takes about {:.3} ms, but its budget is {allowed} ms", npu + cpu);
        let is_sure = npu + cpu * SURE_CPU_SHARE > allowed;
        let rule = if is_sure { &OVER_BUDGET } else { &TIGHT_LATENCY };
        let finding = self.at_node(db, slowest, Problem::new(rule, Place::Operator, message));
        let finding = with_budget(finding, Some(limit)).label("this layer takes longest");
        Some(match found.cpu_cycles[..] {
            [] => finding.help("use a smaller input or fewer channels, or raise the budget"),
            _ => finding
                .note(format!("{cpu:.3} ms of that is a rough estimate for the layers on the CPU"))
                .help("move those layers to the NPU, use smaller tensors, or raise the budget"),
        })
    }

    /// The board's memories are the budgets that the user has not set.
    fn beyond_the_board(self, db: &dyn Db, build: &Build) -> Vec<Finding> {
        let (found, target) = (&build.inspection, &build.inspection.target);
        let Some(board) = target.board else { return Vec::new() };
        let flash = found.flash_bytes() as u64;
        let has_weights_in_sram = target.memory_system().region_ports[0] == target.arena_port;
        let sram = found.arena_bytes as u64 + if has_weights_in_sram { flash } else { 0 };
        let board_flash = board.flash_bytes.filter(|_| self.limits(db).flash.is_none());
        let memories = [("SRAM", sram, target.board_sram()), ("flash", flash, board_flash)];
        let finding = |(memory, needed, present): (&str, u64, Option<u64>)| {
            let present = byte_size(present.filter(|&present| needed > present)?);
            let (needed, board) = (byte_size(needed), board.name);
            let message =
                format!("the model needs {needed} of {memory}, and `{board}` has {present}");
            let label = match memory == "SRAM" && has_weights_in_sram {
                true => "with its weights, which this memory mode keeps in SRAM",
                false => "the firmware needs room there too",
            };
            let key = memory.to_lowercase();
            let help = format!("make the model smaller, or set a `{key}` budget if you have more");
            Some(Problem::new(&BOARD_MEMORY, self.site(db), message).label(label).help(help))
        };
        memories.into_iter().filter_map(finding).collect()
    }

    fn over(
        self,
        db: &dyn Db,
        node: Option<usize>,
        limit: Option<Limit>,
        message: String,
    ) -> Finding {
        with_budget(
            self.at_node(db, node, Problem::new(&OVER_BUDGET, Place::Operator, message)),
            limit,
        )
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

/// Says where `limit` was set.
fn with_budget(finding: Finding, limit: Option<Limit>) -> Finding {
    match limit.map(|limit| limit.site) {
        Some(Some(site)) => finding.related(site, "the budget"),
        Some(None) => finding.note("the budget is the project's, in Cargo.toml or avior.toml"),
        None => finding,
    }
}
