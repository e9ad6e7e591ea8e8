use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::table::{name, table};
use super::{FIGURES, Format, JSON_VERSION, Totals};
use crate::analysis::Diagnostic;
use crate::analysis::build::measured;
use crate::analysis::driver::{Built, Purpose};
use crate::cli::layers::{self, LayerFigures};
use crate::cli::open::ModelArguments;
use crate::cli::progress::Progress;
use crate::cli::target_flags::TargetFlags;
use crate::cli::{Failure, Outcome, output};
use crate::diagnostics::{byte_size, counted, grouped};
use crate::ethosu::host::Host;
use crate::graph::{Graph, Placement};
use crate::import;
use crate::inspect::{Depth, compiled_for, inspect};

/// Text and Markdown list the layers that changed most; JSON has them all.
const LISTED: usize = 20;

/// Compare two models or compiled files, in total and by layer
#[derive(clap::Args)]
#[command(after_help = "Example:\n  avior diff kws_vela.tflite kws.tflite --format markdown")]
pub struct Diff {
    /// A model, or a compiled .tflite file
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
}

/// The layer of one name, before and after.
type Pair<'a> = [Option<&'a LayerFigures>; 2];

impl Diff {
    pub fn run(self) -> Outcome {
        let sides = [self.measure(&self.before)?, self.measure(&self.after)?];
        let both = sides[0].layers.as_deref().zip(sides[1].layers.as_deref());
        let changed = both.map(|(before, after)| changed(before, after));
        output::result(&match self.format {
            Format::Json => format!("{:#}", self.json(&sides, changed.as_deref())),
            _ => format!("{}\n{}", self.totals(&sides), self.layers(changed.as_deref())),
        });
        Ok(())
    }

    /// A model is measured even if it is over its budget.
    fn measure(&self, path: &Path) -> Outcome<Side> {
        let (model, target) = (self.model.clone(), self.target.clone());
        let (shapes, outputs_in_arena) = Default::default();
        let arguments =
            ModelArguments { path: path.to_owned(), model, shapes, target, outputs_in_arena };
        let opened = match import::is_foreign(path)
            .then(|| import::read_as_stored(path))
            .transpose()?
            .flatten()
        {
            Some(graph) if import::is_compiled(&graph) => return self.inspect(path, &graph),
            _ => arguments.open()?,
        };
        let model = opened.checked(Diagnostic::is_error)?;
        let host = Host { cache: None, monitor: &Progress::new() };
        let Built { scheduled, errors, .. } = opened.build(model, Purpose::Measure, &host);
        let Some(build) = scheduled.as_ref().and_then(measured) else {
            return Err(opened.show(&errors).err().unwrap_or(Failure::Reported));
        };
        let layers = Some(layers::figures(&opened.db, model, build));
        Ok(Side { totals: Totals::of(&build.inspection), layers })
    }

    fn inspect(&self, path: &Path, graph: &Graph) -> Outcome<Side> {
        let mut options = self.target.options()?;
        if options.leaves_npu_open() {
            options.accelerator_config = compiled_for(graph).map(|npu| npu.name().to_owned());
        }
        let found = inspect(graph, &options.resolve()?, Depth::Commands)
            .map_err(|error| format!("cannot inspect `{}`: {error}", path.display()))?;
        Ok(Side { totals: Totals::of(&found), layers: None })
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

    fn layers(&self, changed: Option<&[Pair<'_>]>) -> String {
        let changed = match changed {
            None => {
                return "A compiled file records no layers; compare the models for those.".into();
            }
            Some([]) => return "No layer changed.".to_owned(),
            Some(changed) => changed,
        };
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

/// The layers that differ, matched by name: first those that left or reached the CPU, and then by
/// the change in cycles.
fn changed<'a>(before: &'a [LayerFigures], after: &'a [LayerFigures]) -> Vec<Pair<'a>> {
    let old: HashMap<_, _> = before.iter().map(|layer| (&layer.name, layer)).collect();
    let new: HashSet<_> = after.iter().map(|layer| &layer.name).collect();
    let gone = before.iter().filter(|layer| !new.contains(&layer.name));
    let present = after.iter().map(|layer| [old.get(&layer.name).copied(), Some(layer)]);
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
