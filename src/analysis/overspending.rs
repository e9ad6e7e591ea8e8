//! The errors for a model that needs more memory or time than its limits, and what would mend each.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Model;
use super::budget::Limit;
use super::build::Build;
use super::cost::{costs, totals};
use crate::db::Db;
use crate::diagnostics::{Place, Problem, byte_size, duration, rule, share};
use crate::ethosu::error::Overflow;
use crate::sema::Finding;

rule!(pub OVER_BUDGET, "over-budget", Error);
rule!(BOARD_MEMORY, "board-memory", Warning);
rule!(TIGHT_LATENCY, "tight-latency", Warning);

/// How many of the tensors alive at the peak an error lists.
const LISTED: usize = 6;
/// How many kinds of layer a latency error lists.
const KINDS: usize = 3;
/// The CPU's time is a rough estimate, so only this share of it can fail a build.
const SURE_CPU_SHARE: f64 = 0.5;

impl Model {
    /// The findings for a binary that takes more than its budget allows or its board has.
    pub fn overspending(self, db: &dyn Db, build: &Build) -> Vec<Finding> {
        let (budget, flash) = (self.limits(db), build.inspection.flash_bytes() as u64);
        let large = budget.flash.filter(|limit| flash > limit.amount);
        let slow = budget.latency.and_then(|limit| self.too_slow(db, build, limit));
        let large = large.map(|limit| self.too_large(db, build, limit));
        large.into_iter().chain(slow).chain(self.beyond_the_board(db, build)).collect()
    }

    fn too_large(self, db: &dyn Db, build: &Build, limit: Limit) -> Finding {
        let found = &build.inspection;
        let (flash, commands) = (found.flash_bytes() as u64, found.command_bytes as u64);
        let graph = &self.expansion(db).graph;
        let costs = costs(graph, build);
        // The compiler makes constants of its own, as for a product of two activations. Those cannot
        // be pruned.
        let weights = graph.tensors.iter().filter(|tensor| tensor.contents.is_constant());
        let weights = weights.map(|tensor| tensor.ty.bytes() as u64).sum::<u64>();
        let longest = costs.iter().max_by_key(|cost| cost.command_bytes);
        let (node, label, help) = match longest.filter(|_| commands > weights.min(flash - commands))
        {
            Some(longest) => {
                let kind = longest.kind();
                let alike = costs.iter().filter(|cost| cost.kind() == kind);
                let bytes = byte_size(alike.map(|cost| cost.command_bytes).sum());
                let help =
                    format!("`{kind}` takes {bytes} of commands: use fewer or smaller such layers");
                (Some(longest.node), "this layer has the most commands", help)
            }
            None => {
                let nodes = build.compiled.nodes.iter().enumerate();
                let largest = nodes.max_by_key(|(_, facts)| facts.weight_bytes);
                let help = "use fewer channels, or prune the weights so that they compress";
                (largest.map(|(node, _)| node), "this layer has the most weights", help.to_owned())
            }
        };
        let message =
            format!("the model needs {flash} bytes of flash, but its budget is {}", limit.amount);
        let (needed, constants) = (byte_size(flash), byte_size(flash - commands));
        self.over(db, node, Some(limit), message, &needed)
            .label(label)
            .note(format!(
                "that is {} of commands and {constants} of constants",
                byte_size(commands)
            ))
            .help(format!("{help}; or allow {needed}"))
    }

    fn too_slow(self, db: &dyn Db, build: &Build, limit: Limit) -> Option<Finding> {
        let (npu, cpu) = (build.nanoseconds(), build.cpu_nanoseconds());
        let total = Some(npu.saturating_add(cpu)).filter(|&total| total > limit.amount)?;
        let costs = costs(&self.expansion(db).graph, build);
        let kinds = totals(&costs, |cost| cost.kind());
        let slowest = kinds.first().filter(|kind| build.nanoseconds_of(kind.cycles) >= cpu);
        let slowest = slowest.map(|kind| kind.layers[0]);
        let on_cpu =
            || (0..build.compiled.nodes.len()).max_by_key(|&it| self.cpu_cycles_of(db, it));
        let (needed, allowed) = (duration(total), limit.amount as f64 / 1e6);
        let message = format!("the model takes about {needed}, but its budget is {allowed} ms");
        let node = slowest.map(|cost| cost.node).or_else(on_cpu);
        let mut finding = self.over(db, node, Some(limit), message, &needed);
        if npu as f64 + cpu as f64 * SURE_CPU_SHARE <= limit.amount as f64 {
            (finding.rule, finding.severity) = (&TIGHT_LATENCY, TIGHT_LATENCY.severity);
            finding.replacement = None;
        }
        let shares = Vec::from_iter(kinds.iter().take(KINDS).map(|kind| {
            format!("`{}` {}", kind.name, share(kind.cycles, build.inspection.cycles()))
        }));
        if !shares.is_empty() {
            finding = finding.note(format!("the NPU's time goes to {}", shares.join(", ")));
        }
        if cpu > 0 {
            let cpu = duration(cpu);
            finding = finding
                .note(format!("{cpu} of that is a rough estimate for the layers on the CPU"));
        }
        let Some(slowest) = slowest else {
            let help = "move those layers to the NPU, use smaller tensors, or raise the budget";
            return Some(finding.label("this layer takes longest").help(help));
        };
        let finding = finding.label(format!("the slowest of its kind: {}", slowest.verdict()));
        let roomy =
            build.roomy.filter(|&(_, time)| time < npu).map(|(bytes, time)| (bytes, time + cpu));
        let with_room = |(bytes, time)| {
            format!("with {} of SRAM it would take {}", byte_size(bytes), duration(time))
        };
        Some(match roomy {
            Some(roomy) if roomy.1 <= limit.amount => {
                finding.help(format!("allow more SRAM: {}", with_room(roomy)))
            }
            Some(roomy) => finding.help(slowest.advice()).note(with_room(roomy)),
            None => finding.help(slowest.advice()),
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

    pub(super) fn does_not_fit(self, db: &dyn Db, overflow: &Overflow) -> Finding {
        let Overflow { limit, needed, node, alive } = overflow;
        let budget = self.limits(db).sram.filter(|budget| budget.amount == *limit);
        let message =
            format!("the model needs an arena of {needed} bytes, but the limit is {limit}");
        let named = by_name(alive);
        let listed =
            named.iter().take(LISTED).map(|(name, bytes)| format!("`{name}` ({bytes} bytes)"));
        let more = (named.len() > LISTED).then(|| format!("{} more", named.len() - LISTED));
        let listed = listed.chain(more).collect::<Vec<_>>().join(", ");
        let mut finding = self
            .over(db, Some(*node), budget, message, &byte_size(*needed))
            .label("memory use peaks here")
            .note(format!("alive at the peak: {listed}"))
            .help(format!("make these tensors smaller, or allow {}", byte_size(*needed)));
        finding.notes.extend(overlap(alive, *needed));
        finding
    }

    /// An error at `node`, whose replacement is the `needed` amount for the budget in the text.
    fn over(
        self,
        db: &dyn Db,
        node: Option<usize>,
        limit: Option<Limit>,
        message: String,
        needed: &str,
    ) -> Finding {
        let problem = Problem::new(&OVER_BUDGET, Place::Operator, message);
        let finding = match node.and_then(|node| self.expansion(db).origins.get(node)) {
            Some(origin) => origin.locate(problem),
            None => problem.map_place(|_| self.site(db)),
        };
        match limit.map(|limit| limit.site) {
            Some(Some(site)) => finding.related(site, "the budget").replacement(needed),
            Some(None) => finding.note("the budget is the project's, in Cargo.toml or avior.toml"),
            None => finding,
        }
    }
}

/// The total size for each name, the largest first. A layer's working memory is several tensors.
pub fn by_name(tensors: &[(String, u64)]) -> Vec<(&str, u64)> {
    let mut totals = BTreeMap::<_, u64>::new();
    tensors.iter().for_each(|(name, bytes)| *totals.entry(name.as_str()).or_default() += bytes);
    let mut totals = Vec::from_iter(totals);
    totals.sort_by_key(|&(_, bytes)| Reverse(bytes));
    totals
}

/// Why the `tensors` alive at the peak add up to more than the `bytes` that they take, if they do.
pub fn overlap(tensors: &[(String, u64)], bytes: u64) -> Option<String> {
    let sum: u64 = tensors.iter().map(|tensor| tensor.1).sum();
    (sum > bytes).then(|| {
        format!(
            "they add up to {}, but overlap: a layer writes its result over the part of its input that it has read",
            byte_size(sum)
        )
    })
}
