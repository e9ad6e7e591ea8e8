//! A model's limits: the tighter of its own budget and its project's.

use super::{Model, target};
use crate::db::Db;
use crate::diagnostics::{Problem, counted, rule};
use crate::ethosu::target::Target;
use crate::graph::Placement;
use crate::inspect::cpu_cycles;
use crate::sema::{Finding, Site, expand};

rule!(UNCOUNTED_LATENCY, "uncounted-latency", Note);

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
    pub(super) site: Option<Site>,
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
            target.sram_is_limited |= budget.is_some();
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
}
