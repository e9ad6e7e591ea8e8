//! The figures shown beside the text: a hint on each layer's line, and a summary on each model.

use std::collections::BTreeMap;

use line_index::TextSize;

use super::Document;
use crate::analysis::Model;
use crate::analysis::budget::Limit;
use crate::analysis::build::{Build, BuildError, Scheduled, measured};
use crate::analysis::render::lines;
use crate::analysis::target::{is_known, title};
use crate::db::Db;
use crate::diagnostics::{self, byte_size, counted, duration};
use crate::formats::weights::Loss;
use crate::graph::Placement;
use crate::sema::expand::Caller;
use crate::sema::scope::weights_files;
use crate::syntax::Span;
use crate::syntax::lexer::{Token, lex};

const OVER_BUDGET: &str = ": over budget";
const OVER_BOARD: &str = ": too large";
const MIB: u64 = 1 << 20;

pub struct Hint {
    pub offset: usize,
    pub label: String,
}

/// The layers that one line of text gives, through loops and calls.
struct Line {
    model: Model,
    nodes: Vec<usize>,
    /// In the model's own body, where the last layer is the line's result.
    is_outermost: bool,
}

pub fn hints(document: Document<'_>) -> Vec<Hint> {
    let (db, file, text) = (document.db, document.file(), document.text());
    let index = lines(db, file);
    let mut by_line: BTreeMap<u32, Line> = BTreeMap::new();
    for model in document.models() {
        for (node, origin) in model.expansion(db).origins.iter().enumerate() {
            let calls = Caller::chain(&origin.caller).map(|caller| caller.call);
            for site in calls.chain([origin.call]).filter(|site| site.item.file == file) {
                let start = TextSize::new(site.locate(db).span.start as u32);
                let is_outermost = site.item == model.id;
                let line = by_line.entry(index.line_col(start).line);
                let line = line.or_insert(Line { model, nodes: Vec::new(), is_outermost });
                if line.model == model && line.nodes.last() != Some(&node) {
                    line.nodes.push(node);
                }
            }
        }
    }
    let models = document.models().into_iter();
    let builds: Vec<_> =
        models.filter_map(|m| Some((m, document.schedules.build(db, m)?))).collect();
    let hints = by_line.into_iter().filter_map(|(number, line)| {
        let span = Span::from(index.line(number)?);
        let last = lex(&text[span.clone()]).into_iter().rfind(|l| l.token != Token::Comment)?;
        let build = builds.iter().find(|built| built.0 == line.model).map(|built| built.1);
        Some(Hint { offset: span.start + last.span.end, label: label(document, &line, build) })
    });
    hints.collect()
}

fn label(document: Document<'_>, line: &Line, build: Option<&Build>) -> String {
    let graph = &line.model.expansion(document.db).graph;
    let placements = &line.model.placement(document.db).placements;
    let shape = |&node: &usize| graph.nodes[node].outputs.first().map(|&id| &graph[id].ty.shape);
    let count = |wanted| line.nodes.iter().filter(|&&node| placements[node] == wanted).count();
    let last = line.nodes.last().and_then(shape);
    let last = last.filter(|_| line.is_outermost || line.nodes.iter().all(|n| shape(n) == last));
    let mut parts: Vec<String> = last.iter().map(ToString::to_string).collect();
    if line.nodes.len() > 1 {
        parts.push(counted(line.nodes.len(), "layer"));
    }
    if !is_known(document.db, line.model.unit) {
        return parts.join(" · ");
    }
    let (on_npu, on_cpu) = (count(Placement::Npu), count(Placement::Cpu));
    if on_npu > 0 {
        parts.push("NPU".to_owned());
        parts.extend(build.map(|build| share(build, &line.nodes)));
    }
    match (on_npu, on_cpu) {
        (_, 0) => {}
        (0, _) => parts.push(format!("CPU · {}", cpu_time(document.db, line.model, &line.nodes))),
        _ => parts.push(format!(
            "{on_cpu} on the CPU, {}",
            cpu_time(document.db, line.model, &line.nodes)
        )),
    }
    let losses =
        Vec::from_iter(line.nodes.iter().filter_map(|&node| loss(document.db, line.model, node)));
    if !losses.is_empty() {
        let millionths: u64 = losses.iter().map(|loss| u64::from(loss.share_ppm)).sum();
        parts.push(format!(
            "{} of the quantization error",
            diagnostics::share(millionths, 1_000_000)
        ));
    }
    if line.model.unit != document.unit {
        parts.push(format!("in {}", line.model.id.name(document.db)));
    }
    parts.join(" · ")
}

/// What those of `nodes` take that run on the CPU.
pub(super) fn cpu_time(db: &dyn Db, model: Model, nodes: &[usize]) -> String {
    let cycles = nodes.iter().filter_map(|&node| model.cpu_cycles_of(db, node));
    let hertz = model.target(db).calibration.cpu_clock_hz as f64;
    match cycles.reduce(u64::saturating_add) {
        Some(cycles) => format!("roughly {}", duration((cycles as f64 * 1e9 / hertz) as u64)),
        None => "time unknown".to_owned(),
    }
}

/// What `avior quantize` recorded about the layer of this name.
pub(super) fn loss(db: &dyn Db, model: Model, node: usize) -> Option<Loss> {
    let name = &model.expansion(db).graph.nodes[node].name;
    let mut files = weights_files(db, model.id.file).into_iter().flat_map(|file| file.contents(db));
    files.find_map(|weights| weights.losses.get(name).copied())
}

/// The part of the NPU's time that `nodes` take.
pub(super) fn share(build: &Build, nodes: &[usize]) -> String {
    let cycles: u64 = nodes.iter().map(|&node| build.cycles_of(node)).sum();
    diagnostics::share(cycles, build.inspection.cycles())
}

/// Operators offloaded, then SRAM, flash and latency, each against its budget.
pub fn summary(db: &dyn Db, model: Model, scheduled: Option<&Scheduled>) -> String {
    let placements = &model.placement(db).placements;
    let count = |wanted| placements.iter().filter(|&&placement| placement == wanted).count();
    let (on_npu, on_cpu) = (count(Placement::Npu), count(Placement::Cpu));
    let (all, target) = (counted(on_npu + on_cpu, "operator"), model.target(db));
    let offloaded = format!("{on_npu} of {all} on {}", title(db, model.unit));
    let budget = model.limits(db);
    let build = match (scheduled, scheduled.and_then(measured)) {
        _ if !is_known(db, model.unit) => return "no figures until the target is fixed".to_owned(),
        (_, Some(build)) => build,
        (Some(_), _) => return format!("{offloaded} · does not compile"),
        _ if model.job(db).is_some() => return format!("{offloaded} · scheduling…"),
        _ => return "no figures until the errors are fixed".to_owned(),
    };
    let inspection = &build.inspection;
    let mut memory = match scheduled {
        Some(Err(BuildError::DoesNotFit(over, _))) => {
            format!("{} of {}{OVER_BUDGET}", byte_size(over.needed), byte_size(over.limit))
        }
        _ => memory_against(build.sram_bytes(), budget.sram, target.board_sram()),
    };
    if target.has_dedicated_sram() {
        memory += &format!(" · DRAM {}", byte_size(inspection.arena_bytes as u64));
    }
    let board_flash = target.board.and_then(|board| board.flash_bytes);
    let flash = memory_against(inspection.flash_bytes() as u64, budget.flash, board_flash);
    let estimate = if build.compiled.estimated { " (estimate)" } else { "" };
    let cpu = build.cpu_nanoseconds();
    let time = against(build.nanoseconds().saturating_add(cpu), budget.latency, duration);
    let mut time = match (inspection.runs.len(), cpu) {
        (0, 0) if on_cpu > 0 => "time unknown".to_owned(),
        (_, 0) => format!("about {time}"),
        (0, _) => format!("roughly {time}, on the CPU"),
        _ => format!("about {time}, with roughly {} on the CPU", duration(cpu)),
    };
    if inspection.untimed_operators() > 0 {
        time += &format!(
            ", {} not counted",
            counted(inspection.untimed_operators(), "unknown operator")
        );
    }
    format!("{offloaded} · SRAM {memory} · flash {flash}{estimate} · {time}")
}

/// Whether a part of a [`summary`] says that a budget or the board's memory is exceeded.
pub fn is_over(part: &str) -> bool {
    part.contains(OVER_BUDGET) || part.contains(OVER_BOARD)
}

/// `bytes` against the budget, or else against what the board has.
fn memory_against(bytes: u64, budget: Option<Limit>, on_board: Option<u64>) -> String {
    let (None, Some(present)) = (budget, on_board) else {
        return against(bytes, budget, byte_size);
    };
    let size = if present.is_multiple_of(MIB) {
        format!("{} MiB", present / MIB)
    } else {
        byte_size(present)
    };
    let verdict = if bytes > present { OVER_BOARD } else { "" };
    format!("{} of the board's {size}{verdict}", byte_size(bytes))
}

fn against(amount: u64, limit: Option<Limit>, show: fn(u64) -> String) -> String {
    match limit.map(|limit| limit.amount) {
        Some(limit) if amount > limit => {
            format!("{} of {}{OVER_BUDGET}", show(amount), show(limit))
        }
        Some(limit) => format!("{} of {}", show(amount), show(limit)),
        None => show(amount),
    }
}
