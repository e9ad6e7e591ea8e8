use serde::Serialize;
use serde_json::json;

use super::table::{name, table};
use super::{FIGURES, Format, JSON_VERSION, Totals};
use crate::analysis::build::measured;
use crate::analysis::driver::{Opened, Purpose};
use crate::analysis::{Diagnostic, Model, Settings};
use crate::cli::open::ModelArguments;
use crate::cli::progress::Progress;
use crate::cli::{Outcome, output};
use crate::ethosu::cache::Cache;
use crate::ethosu::host::{Host, Monitor};
use crate::ethosu::target::{TargetOptions, board_names, find_board, npu_names, parse_npu};

/// Compare one model across NPUs and boards
#[derive(clap::Args)]
#[command(after_help = "Example:\n  avior sweep kws.tflite --on ethos-u55-128,nuvoton-m55m1")]
pub struct Sweep {
    /// The NPUs and boards, each with its own memories [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    on: Vec<String>,
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    #[command(flatten)]
    model: ModelArguments,
}

#[derive(Serialize)]
struct Row {
    name: &'static str,
    /// `None` if the model does not compile there.
    #[serde(flatten)]
    totals: Option<Totals>,
    /// The rules that keep it from building there.
    errors: Vec<&'static str>,
}

impl Sweep {
    pub fn run(self) -> Outcome {
        let proper = |name: &String| match find_board(name) {
            Some((board, _)) => Ok(board),
            None => parse_npu(name).map(|npu| npu.name()),
        };
        let names = match &self.on[..] {
            [] => [npu_names(), board_names()].concat(),
            given => given.iter().map(proper).collect::<Result<_, _>>()?,
        };
        let mut opened = self.model.open()?;
        // A layer that one NPU lacks is a result here, even under `#[require(npu)]`.
        let is_fatal =
            |found: &Diagnostic| found.is_error() && !found.rule.name.starts_with("npu-");
        let model = opened.checked(is_fatal)?;
        let (cache, progress) = (Cache::default(), Progress::new());
        let rows = Vec::from_iter((0..).zip(&names).map(|(done, &name)| {
            progress.progress(name, done, names.len() as u64);
            measure(&mut opened, model, name, &cache)
        }));
        drop(progress);
        output::result(&match self.format {
            Format::Json => format!("{:#}", json!({ "version": JSON_VERSION, "targets": rows })),
            format => show(&rows, format),
        });
        Ok(())
    }
}

fn measure(opened: &mut Opened, model: Model, name: &'static str, cache: &Cache) -> Row {
    let own = opened.unit.settings(&opened.db).clone();
    let board = find_board(name);
    let options = TargetOptions {
        board: board.map(|_| name.to_owned()),
        accelerator_config: Some(board.map_or(name, |(_, npu)| npu).to_owned()),
        optimise: own.options.optimise.clone(),
        ..TargetOptions::default()
    };
    opened.retarget(Settings { options, npu_from: None, ..own });
    let host = Host { cache: Some(cache), ..Host::default() };
    let built = model.job(&opened.db).map(|_| opened.build(model, Purpose::Measure, &host));
    cache.sweep();
    let late = built.iter().flat_map(|built| &built.errors);
    let errors = opened.diagnostics().iter().chain(late).filter(|found| found.is_error());
    let mut errors = Vec::from_iter(errors.map(|found| found.rule.name));
    errors.sort_unstable();
    errors.dedup();
    let build = built.as_ref().and_then(|built| measured(built.scheduled.as_ref()?));
    Row { name, totals: build.map(|build| Totals::of(&build.inspection)), errors }
}

fn show(rows: &[Row], format: Format) -> String {
    let headings = ["target"].into_iter().chain(FIGURES.map(|figure| figure.0)).chain(["errors"]);
    let rows = rows.iter().map(|row| {
        let figures = FIGURES.map(|(_, value, show)| row.totals.as_ref().map(value).map(show));
        let figures = figures.into_iter().map(Option::unwrap_or_default);
        [name(row.name, format)].into_iter().chain(figures).chain([row.errors.join(", ")]).collect()
    });
    let headings = headings.map(str::to_owned).collect();
    table(&Vec::from_iter([headings].into_iter().chain(rows)), 1, format)
}
