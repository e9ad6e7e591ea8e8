//! `avior check --format json`.

use std::path::Path;

use serde_json::{Value, json};

use crate::analysis::build::Build;
use crate::analysis::driver::Opened;
use crate::analysis::render::line_and_column;
use crate::analysis::{Diagnostic, Model};
use crate::db::Db;
use crate::ethosu::binary::Layout;
use crate::sema::scope::UNREADABLE_FILE;

/// Fields are added, but never removed or changed, under one version.
const VERSION: u32 = 1;

pub fn report(opened: &Opened, builds: &[Option<Build>], diagnostics: &[Diagnostic]) -> Value {
    let db = &opened.db;
    let diagnostics = diagnostics.iter().map(|diagnostic| {
        let (line, column) = line_and_column(db, &diagnostic.place);
        json!({
            "rule": diagnostic.rule.name,
            "severity": diagnostic.severity.name(),
            "message": diagnostic.message,
            "file": diagnostic.place.file.path(db).to_string_lossy(),
            "line": line,
            "column": column,
            "label": diagnostic.label,
            "help": diagnostic.help,
        })
    });
    let models = opened.models().into_iter().zip(builds);
    let operators = models.flat_map(|(model, build)| operators(db, model, build.as_ref()));
    json!({
        "version": VERSION,
        "diagnostics": diagnostics.collect::<Vec<_>>(),
        "operators": operators.collect::<Vec<_>>(),
    })
}

/// The report on a model that cannot be opened.
pub fn unreadable(path: &Path, cause: &str) -> Value {
    let diagnostic = json!({
        "rule": UNREADABLE_FILE.name,
        "severity": UNREADABLE_FILE.severity.name(),
        "message": cause,
        "file": path.to_string_lossy(),
        "line": 1,
        "column": 1,
        "label": null,
        "help": null,
    });
    json!({ "version": VERSION, "diagnostics": [diagnostic], "operators": [] })
}

fn operators(db: &dyn Db, model: Model, build: Option<&Build>) -> Vec<Value> {
    let (graph, placements) = (&model.expansion(db).graph, &model.placement(db).placements);
    let nodes = graph.nodes.iter().zip(placements).enumerate();
    let operators = nodes.map(|(index, (node, placement))| {
        let layout = build.and_then(|build| *build.compiled.nodes[index].layouts.first()?);
        json!({
            "model": graph.name,
            "name": node.name,
            "op": node.op.name(),
            "placement": placement.name(),
            "shape": node.outputs.first().map(|&id| &graph[id].ty.shape.0),
            "layout": layout.map(|layout| match layout {
                Layout::Nhwc => "NHWC",
                Layout::Nhcwb16 => "NHCWB16",
            }),
        })
    });
    operators.collect()
}
