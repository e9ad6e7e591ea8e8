//! A model's report: one HTML page without scripts or links to other files. `avior report` writes
//! it, and the editors show it.

mod charts;
mod diagram;
mod findings;
mod template;

use std::cmp::Reverse;
use std::sync::Arc;

use line_index::TextSize;
use serde_json::{Value, json};

use crate::analysis::build::{Job, Scheduled, measured};
use crate::analysis::cost::costs;
use crate::analysis::overspending::OVER_BUDGET;
use crate::analysis::render::lines;
use crate::analysis::{Diagnostic, Model};
use crate::db::Db;
use crate::diagnostics::{byte_size, grouped, share};
use crate::ethosu::host::Host;
use crate::graph::Placement;
use crate::ide::diagnostics::{full_message, shown_at};
use crate::ide::figures;
use crate::sema::expand::Caller;

/// All that the page shows. It borrows nothing from the database, so another thread can draw it.
pub struct Report {
    name: String,
    summary: String,
    source: String,
    remarks: Vec<Value>,
    layers: Vec<LayerRow>,
    findings: Option<Value>,
    diagram: diagram::Diagram,
    /// `None` if the model does not compile.
    measured: Option<Measured>,
    /// For a model that was float: `lines` of text, and `tables` whose first rows are headings.
    pub quantization: Option<Value>,
}

struct LayerRow {
    name: String,
    operator: &'static str,
    shape: String,
    placement: Placement,
    /// The line of the model's own body that leads to it, from 1.
    line: u32,
    cycles: u64,
    /// A rough estimate, in cycles of the CPU, for a layer that runs there.
    cpu_cycles: Option<u64>,
    weight_bytes: u64,
    live_bytes: u64,
    /// What bounds it and what would help, if it takes any time on the NPU.
    bound: Option<Value>,
}

struct Measured {
    job: Arc<Job>,
    cycles: u64,
    clock_hz: u64,
    arena_bytes: u64,
    sram_bytes: u64,
}

impl Report {
    pub fn gather(
        db: &dyn Db,
        model: Model,
        scheduled: Option<&Scheduled>,
        diagnostics: &[Diagnostic],
    ) -> Self {
        let (expansion, file) = (model.expansion(db), model.unit.file(db));
        let build = scheduled.and_then(measured);
        let line_at = |offset| lines(db, file).line_col(TextSize::new(offset as u32)).line + 1;
        let nodes = expansion.graph.nodes.iter().zip(&expansion.origins).enumerate();
        let mut layers: Vec<_> = nodes
            .map(|(index, (node, origin))| {
                let outermost =
                    Caller::chain(&origin.caller).last().map_or(origin.call, |caller| caller.call);
                let site = if outermost.item.file == file { outermost } else { model.site(db) };
                let facts = build.map(|build| &build.compiled.nodes[index]);
                LayerRow {
                    name: node.name.clone(),
                    operator: node.op.name(),
                    shape: node
                        .outputs
                        .first()
                        .map(|&id| expansion.graph[id].ty.shape.to_string())
                        .unwrap_or_default(),
                    placement: model.placement(db).placements[index],
                    line: line_at(site.locate(db).span.start),
                    cycles: build.map_or(0, |build| build.cycles_of(index)),
                    cpu_cycles: model.cpu_cycles_of(db, index),
                    weight_bytes: facts.map_or(0, |facts| facts.weight_bytes.into()),
                    live_bytes: facts.map_or(0, |facts| facts.live_bytes),
                    bound: None,
                }
            })
            .collect();
        let findings = build.map(|build| {
            let costs = costs(&expansion.graph, build);
            for cost in costs.iter().filter(|cost| cost.cycles > 0) {
                let why = format!("{}; {}", cost.verdict(), cost.advice());
                let name = cost.bound_name().trim_start_matches("the ");
                layers[cost.node].bound = Some(json!({ "name": name, "why": why }));
            }
            findings::gather(&layers, &costs, build)
        });
        let remark = |found: &Diagnostic| {
            let message = full_message(found);
            json!({
                "severity": found.severity.name(),
                "line": line_at(shown_at(db, file, found).start),
                "title": message.lines().next(),
                "details": message.lines().skip(1).collect::<Value>(),
                "is_open": diagnostics.len() == 1 || *found.rule == OVER_BUDGET,
            })
        };
        let mut gravest_first = Vec::from_iter(diagnostics);
        gravest_first.sort_by_key(|found| Reverse(found.severity));
        let measured = build.zip(model.job(db)).map(|(build, job)| Measured {
            job: job.clone(),
            cycles: build.inspection.cycles(),
            clock_hz: build.inspection.target.clock_hz,
            arena_bytes: build.inspection.arena_bytes as u64,
            sram_bytes: build.sram_bytes(),
        });
        Self {
            name: expansion.graph.name.clone(),
            summary: figures::summary(db, model, scheduled),
            source: file.text(db).to_owned(),
            remarks: gravest_first.into_iter().map(remark).collect(),
            diagram: diagram::Diagram::of(expansion, line_at(model.site(db).locate(db).span.start)),
            layers,
            findings,
            measured,
            quantization: None,
        }
    }

    pub fn to_html(&self, host: &Host<'_>) -> String {
        let measured = self.measured.as_ref();
        let listing = self.source.lines().zip(1..);
        let listing = listing
            .map(|(text, number)| json!({ "number": number, "text": text.replace('\t', "    ") }));
        let summary = self.summary.split(" · ");
        let summary =
            summary.map(|part| json!({ "text": part, "is_over": figures::is_over(part) }));
        let values = json!({
            "name": self.name,
            "summary": summary.collect::<Value>(),
            "diagram": self.diagram.draw(&self.layers),
            "max_boxes": diagram::MAX_BOXES,
            "remarks": self.remarks,
            "findings": self.findings,
            "quantization": self.quantization,
            "arena": measured.map(|measured| charts::arena(&self.layers, measured)),
            "trade": measured.and_then(|measured| charts::trade(measured, host)),
            "table": { "rows": self.rows() },
            "listing": listing.collect::<Value>(),
        });
        template::render("page.html", values)
    }

    /// The slowest first. Each has its rank in the other orders, by which the style sheet sorts.
    fn rows(&self) -> Value {
        let layers = &self.layers;
        let ranks = |key: fn(&LayerRow) -> u64| {
            let mut order = Vec::from_iter(0..layers.len());
            order.sort_by_key(|&index| Reverse(key(&layers[index])));
            let mut ranks = vec![0; layers.len()];
            order.into_iter().enumerate().for_each(|(rank, index)| ranks[index] = rank);
            ranks
        };
        let (by_weights, by_arena) = (ranks(|it| it.weight_bytes), ranks(|it| it.live_bytes));
        let mut slowest_first = Vec::from_iter(layers.iter().enumerate());
        slowest_first.sort_by_key(|(_, layer)| Reverse(layer.cycles));
        let size = |bytes| (bytes > 0).then(|| byte_size(bytes));
        let rows = slowest_first.into_iter().map(|(index, layer)| {
            let (cycles, share) = match (layer.placement, &self.measured) {
                (Placement::Npu, Some(all)) => {
                    (grouped(layer.cycles), share(layer.cycles, all.cycles))
                }
                (Placement::Cpu, _) => {
                    let cycles =
                        layer.cpu_cycles.map(|cycles| format!("roughly {}", grouped(cycles)));
                    (cycles.unwrap_or_else(|| "unknown".to_owned()), "CPU".to_owned())
                }
                _ => Default::default(),
            };
            json!({
                "name": layer.name,
                "line": layer.line,
                "operator": layer.operator,
                "placement": layer.placement.name(),
                "weights": size(layer.weight_bytes),
                "arena": size(layer.live_bytes),
                "cycles": cycles,
                "share": share,
                "bound": layer.bound,
                "ranks": [index, by_weights[index], by_arena[index]],
            })
        });
        rows.collect()
    }
}
