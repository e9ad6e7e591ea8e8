use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Value, json};

use super::matching::{Named, counterparts};
use super::table::{name, table};
use super::{FIGURES, Format, JSON_VERSION, Totals};
use crate::analysis::Diagnostic;
use crate::analysis::build::measured;
use crate::analysis::driver::{Built, Purpose};
use crate::cli::layers::{self, LayerFigures};
use crate::cli::open::ModelArguments;
use crate::cli::progress::Progress;
use crate::cli::target_flags::TargetFlags;
use crate::cli::{Failure, Outcome, deployed, inspect, output};
use crate::diagnostics::{byte_size, counted, grouped};
use crate::ethosu::host::Host;
use crate::formats::raw::Deployment;
use crate::graph::Placement;
use crate::import;
use crate::inspect::{Depth, Inspection};

/// Text and Markdown list the layers that changed most; JSON has them all.
const LISTED: usize = 20;
const NO_LAYERS: &str = "A compiled file does not record which layer a command came from.\n\
                         For layers, compare the models that were compiled.";

/// Compare two models or compiled files, in total and by layer
#[derive(clap::Args)]
#[command(after_help = "Example:\n  avior diff kws_vela.tflite kws.tflite --format markdown")]
pub struct Diff {
    /// A model, or a compiled .tflite, .npz or .pte file
    #[arg(value_name = "BEFORE")]
    before: PathBuf,
    #[arg(value_name = "AFTER")]
    after: PathBuf,
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    /// Which of each file's models, if they have several
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    #[command(flatten)]
    target: TargetFlags,
}

struct Side {
    totals: Totals,
    /// `None` for a compiled file, which does not record them.
    layers: Option<Vec<LayerFigures>>,
    /// By the NPU's name for them, such as `conv` or `dma`.
    operations: BTreeMap<&'static str, Operations>,
}

#[derive(Clone, Copy, Default, Serialize)]
struct Operations {
    count: u64,
    cycles: u64,
}

impl Side {
    fn new(found: &Inspection, layers: Option<Vec<LayerFigures>>) -> Self {
        let mut operations = BTreeMap::<_, Operations>::new();
        for one in found.runs.iter().flat_map(|run| &run.operations) {
            let total = operations.entry(one.name).or_default();
            (total.count, total.cycles) =
                (total.count + 1, total.cycles.saturating_add(one.cycles));
        }
        Self { totals: Totals::of(found), layers, operations }
    }
}

/// One layer, before and after.
type Pair<'a> = [Option<&'a LayerFigures>; 2];

impl Diff {
    pub fn run(self) -> Outcome {
        let sides = [self.measure(&self.before)?, self.measure(&self.after)?];
        let both = sides[0].layers.as_deref().zip(sides[1].layers.as_deref());
        let changed = both.map(|(before, after)| changed(before, after));
        output::result(&match (self.format, changed.as_deref()) {
            (Format::Json, changed) => format!("{:#}", self.json(&sides, changed)),
            (_, Some(changed)) => format!("{}\n{}", self.totals(&sides), self.layers(changed)),
            (_, None) => format!("{}\n{}", self.totals(&sides), self.operations(&sides)),
        });
        Ok(())
    }

    /// A model is measured even if it is over its budget.
    fn measure(&self, path: &Path) -> Outcome<Side> {
        if let Some(compiled) = read_compiled(path)? {
            let found = inspect::measure(&compiled, path, &self.target, Depth::Commands)?;
            return Ok(Side::new(&found, None));
        }
        let (model, target) = (self.model.clone(), self.target.clone());
        let (shapes, outputs_in_arena) = Default::default();
        let arguments =
            ModelArguments { path: path.to_owned(), model, shapes, target, outputs_in_arena };
        let opened = arguments.open()?;
        let model = opened.checked(Diagnostic::is_error)?;
        let host = Host { cache: None, monitor: &Progress::new() };
        let Built { scheduled, errors, .. } = opened.build(model, Purpose::Measure, &host);
        let Some(build) = scheduled.as_ref().and_then(measured) else {
            return Err(opened.show(&errors).err().unwrap_or(Failure::Reported));
        };
        Ok(Side::new(&build.inspection, Some(layers::figures(&opened.db, model, build))))
    }

    fn json(&self, sides: &[Side; 2], changed: Option<&[Pair<'_>]>) -> Value {
        let entry = |layer: &LayerFigures| layers::to_json(std::slice::from_ref(layer))[0].take();
        let pair = |&pair: &Pair<'_>| {
            let [before, after] = pair.map(|layer| layer.map(entry));
            json!({ "name": either(pair).name, "before": before, "after": after })
        };
        json!({
            "version": JSON_VERSION,
            "before": sides[0].totals,
            "after": sides[1].totals,
            "layers": changed.map(|all| all.iter().map(pair).collect::<Value>()),
            "operations": { "before": sides[0].operations, "after": sides[1].operations },
        })
    }

    fn totals(&self, [before, after]: &[Side; 2]) -> String {
        let [old, new] =
            [&self.before, &self.after].map(|it| name(&it.to_string_lossy(), self.format));
        let npus = [before, after].map(|side| side.totals.accelerator_config.to_owned());
        let mut rows = vec![vec![String::new(), old, new, "change".to_owned()]];
        rows.push([&["NPU".to_owned()], &npus[..], &[String::new()]].concat());
        rows.extend(FIGURES.map(|(heading, value, show)| {
            let (old, new) = (value(&before.totals), value(&after.totals));
            let percent = (old > 0 && old != new)
                .then(|| format!(" ({:+.1}%)", 100.0 * (new as f64 / old as f64 - 1.0)));
            let change = change(old, new, show) + &percent.unwrap_or_default();
            vec![heading.to_owned(), show(old), show(new), change]
        }));
        table(&rows, 1, self.format)
    }

    /// What two sides can be compared by when one has no layers.
    fn operations(&self, sides: &[Side; 2]) -> String {
        let kinds = BTreeSet::from_iter(sides.iter().flat_map(|side| side.operations.keys()));
        let both = |kind| {
            sides.each_ref().map(|it| *it.operations.get(kind).unwrap_or(&Default::default()))
        };
        let mut kinds = Vec::from_iter(kinds.into_iter().map(|kind| (kind, both(kind))));
        kinds.sort_by_key(|(_, [old, new])| Reverse(old.cycles.abs_diff(new.cycles)));
        let headings =
            ["NPU operation", "count before", "after", "cycles before", "after", "change"];
        let rows = kinds.into_iter().map(|(&kind, [old, new])| {
            let figures = [old.count, new.count, old.cycles, new.cycles].map(grouped);
            [&[kind.to_owned()], &figures[..], &[change(old.cycles, new.cycles, grouped)]].concat()
        });
        let rows = Vec::from_iter([headings.map(str::to_owned).into()].into_iter().chain(rows));
        format!("{}\n{NO_LAYERS}", table(&rows, 1, self.format))
    }

    fn layers(&self, changed: &[Pair<'_>]) -> String {
        if changed.is_empty() {
            return "No layer changed.".to_owned();
        }
        let headings = ["layer", "operator", "cycles before", "after", "change", "weights"];
        let rows = changed.iter().take(LISTED).map(|&pair| {
            let [old, new] = pair.map(|layer| match layer {
                None => "absent".to_owned(),
                Some(layer) if layer.placement == Placement::Cpu => "CPU".to_owned(),
                Some(layer) => grouped(layer.cycles),
            });
            let (cycles, weights) =
                (figures(pair, |it| it.cycles), figures(pair, |it| it.weight_bytes));
            let (layer, time) = (either(pair), change(cycles[0], cycles[1], grouped));
            let weights = change(weights[0], weights[1], byte_size);
            vec![name(&layer.name, self.format), layer.op.to_owned(), old, new, time, weights]
        });
        let rows = Vec::from_iter([headings.map(str::to_owned).into()].into_iter().chain(rows));
        let rest = changed.get(LISTED..).filter(|rest| !rest.is_empty());
        let rest =
            rest.map(|rest| format!("\n{} changed less.", counted(rest.len(), "more layer")));
        table(&rows, 2, self.format) + &rest.unwrap_or_default()
    }
}

/// `None` for a model that is still to be compiled.
fn read_compiled(path: &Path) -> Outcome<Option<Deployment>> {
    if let Some(deployment) = deployed::read(path)? {
        return Ok(Some(deployment));
    }
    let graph = import::is_foreign(path).then(|| import::read_as_stored(path)).transpose()?;
    let graph = graph.flatten().filter(import::is_compiled);
    Ok(graph.map(|graph| Deployment { parts: vec![graph], ..Deployment::default() }))
}

fn named(layers: &[LayerFigures]) -> Vec<Named<'_>> {
    layers.iter().map(|it| (it.name.as_str(), &it.layer)).collect()
}

/// The layers that differ: first those that left or reached the CPU, and then by the change in cycles.
fn changed<'a>(before: &'a [LayerFigures], after: &'a [LayerFigures]) -> Vec<Pair<'a>> {
    let found = counterparts(&named(before), &named(after));
    let kept = HashSet::<_>::from_iter(found.iter().flatten().copied());
    let gone = (0..before.len()).filter(|old| !kept.contains(old)).map(|old| &before[old]);
    let present =
        found.iter().zip(after).map(|(old, new)| [old.map(|old| &before[old]), Some(new)]);
    let mut pairs = Vec::from_iter(present.chain(gone.map(|layer| [Some(layer), None])));
    let facts = |it: &LayerFigures| (it.op, it.placement, it.cycles, it.weight_bytes);
    pairs.retain(|[old, new]| old.map(facts) != new.map(facts));
    pairs.sort_by_key(|&pair| {
        let [old, new] = figures(pair, |layer| layer.cycles);
        let on_cpu = figures(pair, |layer| (layer.placement == Placement::Cpu).into());
        Reverse((on_cpu[0] != on_cpu[1], old.abs_diff(new)))
    });
    pairs
}

fn either([before, after]: Pair<'_>) -> &LayerFigures {
    after.or(before).expect("a pair has a layer")
}

/// 0 for an absent layer.
fn figures(pair: Pair<'_>, figure: fn(&LayerFigures) -> u64) -> [u64; 2] {
    pair.map(|layer| layer.map_or(0, figure))
}

fn change(old: u64, new: u64, show: fn(u64) -> String) -> String {
    match new.abs_diff(old) {
        0 => String::new(),
        amount => format!("{}{}", if new > old { '+' } else { '-' }, show(amount)),
    }
}
