//! What quantizing a model cost.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Session;
use super::fidelity::{self, Energy, Fidelity};
use super::outputs::crowded;
use super::plan::Plan;
use super::sweep::Swept;
use super::values::spread;
use crate::diagnostics::{byte_size, counted, grouped};
use crate::graph::{Graph, TensorId};
use crate::tensor::{Contents, DType};

/// The most samples that the result is measured on.
const MEASURED: usize = 256;
/// In dB. An output below this gets a note.
const POOR_SQNR: f64 = 10.0;
/// The most layers that are listed.
pub const LISTED: usize = 5;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// How many samples the model was fitted to.
    pub fitted: usize,
    /// Whether `fidelity` is that of other samples.
    pub is_set_aside: bool,
    /// How many inputs and results have 8 bits, and how many 16.
    pub widths: [usize; 2],
    /// The real integer model against the float one.
    pub fidelity: Fidelity,
    /// The largest first.
    pub losses: Vec<Loss>,
    /// Cycles, and bytes of SRAM and of flash. `None` if the model does not compile.
    pub cost: Option<[u64; 3]>,
    /// Each a statement, and help on further lines.
    pub notes: Vec<String>,
}

/// The part of the output error that one layer causes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Loss {
    pub name: String,
    pub operator: String,
    /// The shares of rounding its result, and its weights.
    pub shares: [f64; 2],
    /// Of its result, with the errors of all layers before it.
    pub energy: Energy,
}

impl Report {
    pub(super) fn new(
        session: &Session<'_>,
        float: &Graph,
        plan: &Plan,
        swept: &Swept,
        states: usize,
    ) -> Result<Self, String> {
        let (graph, is_set_aside) = (&swept.graph, !session.set_aside.is_empty());
        let samples =
            spread(if is_set_aside { &session.set_aside } else { &session.fitted }, MEASURED);
        let activations = || graph.tensors.iter().filter(|own| own.contents == Contents::Runtime);
        let count = |dtype| activations().filter(|own| own.ty.dtype() == dtype).count();
        let mut notes = Vec::from_iter(crowded(&plan.network, &plan.extents).into_iter().map(|crowded| {
            let output = &graph[graph.outputs[crowded.output]];
            format!(
                "the output `{}` joins scores with values up to {:.0}, so it is `{}`\nits step is {:.2e}; return the scores as an output of their own for a finer one",
                output.name,
                crowded.largest,
                output.ty.dtype(),
                output.ty.element.scale()
            )
        }));
        let front_end = &plan.network.front_end;
        if 2 * front_end.iter().filter(|&&id| plan.is_wide(id)).count() < front_end.len() {
            notes.push("the model takes the logarithm of values that span many decades, for which 8 bits are too few\nuse `mixed` or `i16` with a budget that allows them, or compute the features before the model".to_owned());
        }
        let own_inputs = &plan.network.graph.inputs[float.inputs.len() - states..];
        let pairs = plan.network.feedback.iter().filter(|pair| !own_inputs.contains(&pair.input));
        notes.extend(pairs.map(|pair| {
            let [output, input] = [pair.output, pair.input].map(|id| &plan.network.graph[id].name);
            format!("the output `{output}` seems to be fed back into `{input}`, so both have one scale\nit counts by its effect on the next inference, and values without any may be clipped")
        }));
        let fidelity =
            fidelity::measure([float, graph], session.samples, &samples, session.progress)?;
        for (output, &id) in fidelity.outputs.iter().zip(&plan.network.graph.outputs) {
            let is_fed_back = plan.network.feedback.iter().any(|pair| pair.output == id);
            let sqnr = output.energy.sqnr();
            if !is_fed_back && (sqnr.is_nan() || sqnr < POOR_SQNR) {
                notes.push(format!(
                    "the output `{}` is far from the float model's: its SQNR is {}\ntry `mixed` or `i16`, or move the layers that lose most out of the model",
                    output.name, output.energy
                ));
            }
        }
        Ok(Self {
            fitted: session.fitted.len(),
            is_set_aside,
            widths: [DType::I8, DType::I16].map(count),
            fidelity,
            losses: losses(plan, swept),
            cost: session
                .hardware
                .measure(graph)
                .ok()
                .map(|cost| [cost.cycles, cost.sram, cost.flash]),
            notes,
        })
    }

    /// What was done, and on what the figures were measured.
    pub fn summary(&self) -> Vec<String> {
        let fidelity = &self.fidelity;
        let mut lines = vec![format!(
            "Fitted to {}: {} in i8 and {} in i16.",
            counted(self.fitted, "sample"),
            counted(self.widths[0], "tensor"),
            self.widths[1]
        )];
        lines.extend(self.cost.map(|[cycles, sram, flash]| {
            let (cycles, sram, flash) = (grouped(cycles), byte_size(sram), byte_size(flash));
            format!("It takes {cycles} cycles, {sram} of SRAM and {flash} of flash.")
        }));
        lines.push(match self.is_set_aside {
            true => format!(
                "Measured against float on {} set aside.",
                counted(fidelity.samples, "sample")
            ),
            false => "Measured against float on the same samples, which flatters it.".to_owned(),
        });
        lines.extend(fidelity.right.map(|right| {
            let [float, quantized] = right.map(|count| fidelity.percent(count));
            format!("Accuracy on them: {quantized:.1}%, and {float:.1}% in float.")
        }));
        lines
    }

    /// One row for each layer, under a row of headings.
    pub fn loss_table(&self) -> Vec<Vec<String>> {
        let headings = ["layers that lose most", "operator", "by result", "by weights", "SQNR"];
        let rows = self.losses.iter().take(LISTED).map(|loss| {
            let [result, weights] = loss.shares.map(|share| format!("{:.0}%", 100.0 * share));
            vec![loss.name.clone(), loss.operator.clone(), result, weights, loss.energy.to_string()]
        });
        [headings.map(str::to_owned).to_vec()].into_iter().chain(rows).collect()
    }
}

/// Without its notes.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [outputs, losses] =
            [self.fidelity.table(), self.loss_table()].map(|rows| columns(&rows));
        write!(f, "{}\n\n{outputs}\n{losses}", self.summary().join("\n"))
    }
}

/// Rows as aligned text. Converters' names can be paragraphs, so long ones lose their start.
pub fn columns(rows: &[Vec<String>]) -> String {
    const WIDEST: usize = 44;
    let short = |cell: &String| {
        let first = cell.split(';').next().unwrap_or_default().escape_debug().to_string();
        match first.chars().count().saturating_sub(WIDEST) {
            0 => first,
            excess => format!("…{}", String::from_iter(first.chars().skip(excess + 1))),
        }
    };
    let rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(short).collect()).collect();
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let line = |row: &Vec<String>| {
        let cells = row.iter().enumerate().map(|(column, cell)| match column {
            0 => format!("{cell:<0$}", width(0)),
            _ => format!("  {cell:>0$}", width(column)),
        });
        cells.collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

fn losses(plan: &Plan, swept: &Swept) -> Vec<Loss> {
    let (network, graph) = (&plan.network, &plan.network.graph);
    // One 8-bit reader sees the tensor in 8 bits.
    let mut is_wide = plan.wide.clone();
    for (_, node, _) in network.nodes().filter(|(_, node, _)| !node.outputs.is_empty()) {
        let is_narrow = network.is_float(node.outputs[0]) && !plan.is_wide(node.outputs[0]);
        node.inputs.iter().for_each(|&id| is_wide[network.root(id).0] &= !is_narrow);
    }
    let inputs = graph.inputs.iter().map(|&id| (id, "input", 0.0));
    let results = network.nodes().filter_map(|(index, node, _)| {
        Some((*node.outputs.first()?, node.op.name(), swept.weight_noise[index]))
    });
    let loss = |(id, operator, weights): (TensorId, &str, f64)| {
        (network.is_float(id) && network.root(id) == id).then(|| Loss {
            name: graph[id].name.clone(),
            operator: operator.to_owned(),
            shares: [plan.ranges[id.0].noise(is_wide[id.0]), weights],
            energy: swept.energies[id.0],
        })
    };
    let mut losses: Vec<_> = inputs.chain(results).filter_map(loss).collect();
    let sum = |loss: &Loss| loss.shares[0] + loss.shares[1];
    let total = losses.iter().map(sum).sum::<f64>().max(f64::MIN_POSITIVE);
    losses.sort_by(|a, b| sum(b).total_cmp(&sum(a)));
    losses.iter_mut().for_each(|loss| loss.shares = loss.shares.map(|noise| noise / total));
    losses
}
