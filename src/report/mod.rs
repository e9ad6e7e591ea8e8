//! A model's report: one HTML page without scripts or links to other files. `avior report` writes
//! it, and the editors show it.

mod charts;
mod diagram;

use std::sync::Arc;

use line_index::TextSize;

use crate::analysis::build::{Job, Scheduled};
use crate::analysis::render::{lines, printable};
use crate::analysis::{Diagnostic, Model};
use crate::db::Db;
use crate::diagnostics::{Severity, byte_size, grouped};
use crate::ethosu::host::Host;
use crate::graph::Placement;
use crate::ide::diagnostics::{full_message, shown_at};
use crate::ide::figures;
use crate::sema::expand::Caller;

/// All that the page shows, apart from the database, so that it can be drawn in the background.
pub struct Report {
    name: String,
    summary: String,
    source: String,
    /// Severity, line and message.
    remarks: Vec<(Severity, u32, String)>,
    layers: Vec<LayerRow>,
    diagram: diagram::Diagram,
    /// `None` if the model does not compile.
    measured: Option<Measured>,
}

struct LayerRow {
    name: String,
    operator: &'static str,
    shape: String,
    placement: Placement,
    /// The line of the model's own body that leads to it, from 1.
    line: u32,
    cycles: u64,
    weight_bytes: u64,
    live_bytes: u64,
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
        let build = scheduled.and_then(|scheduled| scheduled.as_ref().ok());
        let line_at = |offset| lines(db, file).line_col(TextSize::new(offset as u32)).line + 1;
        let nodes = expansion.graph.nodes.iter().zip(&expansion.origins).enumerate();
        let layers: Vec<_> = nodes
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
                    weight_bytes: facts.map_or(0, |facts| facts.weight_bytes.into()),
                    live_bytes: facts.map_or(0, |facts| facts.live_bytes),
                }
            })
            .collect();
        let remark = |found: &Diagnostic| {
            (found.severity, line_at(shown_at(db, file, found).start), full_message(found))
        };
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
            remarks: diagnostics.iter().map(remark).collect(),
            diagram: diagram::Diagram::of(expansion, line_at(model.site(db).locate(db).span.start)),
            layers,
            measured,
        }
    }

    pub fn to_html(&self, host: &Host<'_>) -> String {
        let sections = [
            ("Diagnostics", self.remarks()),
            (
                "Arena over time",
                self.measured.as_ref().map(|m| charts::arena(&self.layers, m)).unwrap_or_default(),
            ),
            (
                "SRAM against latency",
                self.measured.as_ref().map(|m| charts::trade(m, host)).unwrap_or_default(),
            ),
            ("Time per layer", self.table()),
            ("Text", self.listing()),
        ];
        let sections = sections.into_iter().filter(|(_, body)| !body.is_empty());
        let sections: String =
            sections.map(|(title, body)| format!("<h2>{title}</h2>\n{body}\n")).collect();
        let (name, summary, style) =
            (escape(&self.name), escape(&self.summary), include_str!("page.css"));
        format!(
            "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\
             <meta name=\"viewport\" content=\"width=device-width\"><title>{name}</title>\n\
             <style>\n{style}</style></head>\n<body><header><h1>{name}</h1><p>{summary}</p>\
             <p class=\"legend\"><b class=\"npu\">NPU</b> <b class=\"cpu\">CPU</b> \
             <b class=\"none\">not run</b> Times are estimates; none comes from silicon.</p></header>\n\
             <main><div class=\"pane graph\">{}</div>\n<div class=\"pane\">{sections}</div></main></body></html>\n",
            self.diagram.to_svg(&self.layers)
        )
    }

    fn remarks(&self) -> String {
        let remarks = self.remarks.iter().map(|(severity, line, message)| {
            let (severity, lines) = (severity.name(), message.lines().map(escape));
            let place = link(*line, &format!("{severity}, line {line}"));
            format!(
                "<p class=\"remark {severity}\">{place}: {}</p>",
                lines.collect::<Vec<_>>().join("<br>")
            )
        });
        let remarks: String = remarks.collect();
        if remarks.is_empty() { remarks } else { format!("<div class=\"remarks\">{remarks}</div>") }
    }

    fn table(&self) -> String {
        let slowest = self.layers.iter().map(|layer| layer.cycles).max().unwrap_or(0).max(1);
        let rows = self.layers.iter().map(|layer| {
            let time = match (layer.placement, &self.measured) {
                (Placement::Npu, Some(_)) => grouped(layer.cycles),
                (Placement::Cpu, _) => "CPU, not counted".to_owned(),
                _ => String::new(),
            };
            let weights = Some(layer.weight_bytes).filter(|&bytes| bytes > 0).map(byte_size).unwrap_or_default();
            format!(
                "<tr class=\"{}\"><td>{}</td><td>{}</td><td class=\"figure\">{weights}</td>\
                 <td class=\"figure\">{time}</td><td class=\"bar\"><i style=\"width:{}%\"></i></td></tr>\n",
                layer.placement.name(),
                link(layer.line, &escape(&layer.name)),
                layer.operator,
                100 * layer.cycles / slowest
            )
        });
        let head = "<tr><th>layer<th>operator<th class=\"figure\">weights<th class=\"figure\">cycles<th></tr>";
        format!("<table>{head}\n{}</table>", rows.collect::<String>())
    }

    fn listing(&self) -> String {
        let numbered = self.source.lines().zip(1..);
        let lines = numbered.map(|(text, line)| {
            format!("<li id=\"L{line}\">{}</li>\n", escape(&text.replace('\t', "    ")))
        });
        format!("<ol class=\"text\">{}</ol>", lines.collect::<String>())
    }
}

/// In a browser it leads to the listing; an editor takes `data-line` to its own text.
fn link(line: u32, content: &str) -> String {
    format!("<a href=\"#L{line}\" data-line=\"{line}\">{content}</a>")
}

fn escape(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}
