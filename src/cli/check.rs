use serde_json::{Value, json};

use super::open::{ModelArguments, Opened};
use super::{Failure, Format, Outcome, output};
use crate::analysis::build::{Build, Measured};
use crate::analysis::render::{line_and_column, printable};
use crate::analysis::{Diagnostic, Model, locate};
use crate::db::Db;
use crate::diagnostics::counted;
use crate::ethosu::binary::Layout;
use crate::graph::Placement;
use crate::import;

/// Show a model's diagnostics, and where each operator runs
#[derive(clap::Args)]
#[command(after_help = "Example:\n  avior check kws.avior --target ethos-u55-256")]
pub struct Check {
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    /// First apply the fixes that keep the results exact
    #[arg(long)]
    fix: bool,
    #[command(flatten)]
    model: ModelArguments,
}

impl Check {
    pub fn run(self) -> Outcome {
        if self.fix && import::is_foreign(&self.model.path) {
            return Err(Failure::Usage(
                "`--fix` edits text; `avior import` the model first".into(),
            ));
        }
        let mut opened = self.model.open()?;
        if self.fix {
            super::fix::apply_exact_fixes(&mut opened)?;
        }
        let db = &opened.db;
        let mut diagnostics = opened.diagnostics();
        let can_build = !diagnostics.iter().any(Diagnostic::is_error);
        // Scheduling is needed to judge a budget, and for the layouts in JSON.
        let builds = opened.models.iter().map(|&model| {
            let is_needed = can_build && (self.format == Format::Json || model.has_limits(db));
            let Measured { build, findings } = is_needed.then(|| model.measure(db, &()))?;
            diagnostics.extend(findings.into_iter().map(|finding| locate(db, finding)));
            build
        });
        let builds: Vec<_> = builds.collect();
        match self.format {
            Format::Json => {
                output::result(&format!("{:#}", to_json(&opened, &builds, &diagnostics)));
                if diagnostics.iter().any(Diagnostic::is_error) {
                    Err(Failure::Reported)
                } else {
                    Ok(())
                }
            }
            Format::Text => {
                opened.show(&diagnostics)?;
                opened.models.iter().for_each(|&model| output::result(&table(db, model)));
                Ok(())
            }
        }
    }
}

fn table(db: &dyn Db, model: Model) -> String {
    let (graph, placements) = (&model.expansion(db).graph, &model.placement(db).placements);
    let names = graph.nodes.iter().map(|node| node.name.chars().count()).max().unwrap_or(0).min(80);
    let operators = graph.nodes.iter().map(|node| node.op.name().len()).max().unwrap_or(0);
    let rows = graph.nodes.iter().zip(placements).map(|(node, placement)| {
        let results = node.outputs.iter().map(|&id| &graph[id].ty);
        let results: Vec<_> = results.map(|ty| format!("{}{}", ty.dtype(), ty.shape)).collect();
        let (place, name, op) = (placement.name(), printable(&node.name), node.op.name());
        format!("  {place:4}  {name:names$}  {op:operators$}  {}\n", results.join(", "))
    });
    let count = |wanted| placements.iter().filter(|&&placement| placement == wanted).count();
    format!(
        "{}{}: {} on {}, {} on the CPU",
        rows.collect::<String>(),
        graph.name,
        counted(count(Placement::Npu), "operator"),
        model.target(db).npu.name(),
        count(Placement::Cpu)
    )
}

fn to_json(opened: &Opened, builds: &[Option<Build>], diagnostics: &[Diagnostic]) -> Value {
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
    let models = opened.models.iter().zip(builds);
    let operators = models.flat_map(|(&model, build)| operators(db, model, build.as_ref()));
    json!({
        "diagnostics": diagnostics.collect::<Vec<_>>(),
        "operators": operators.collect::<Vec<_>>(),
    })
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
