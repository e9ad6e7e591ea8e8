//! Where each layer of a model runs, and why not on the NPU.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use avior_rt::npu::AnyNpu;

use super::unquantized;
use crate::db::{Db, SourceFile};
use crate::diagnostics::{Place, Problem, Severity, rule};
use crate::ethosu;
use crate::formats::tflite;
use crate::graph::Placement;
use crate::ops::{Layer, Op};
use crate::sema::Finding;
use crate::sema::expand::{Expansion, Policy, expand};

rule!(UNUSED_LAYER, "unused-layer", Warning);

#[derive(Debug, PartialEq, Eq)]
pub struct Placed {
    /// For each node. [`Placement::None`] also for one that has an error.
    pub placements: Vec<Placement>,
    pub findings: Vec<Finding>,
}

/// Every reason why `layer` cannot run on `npu`. Keyed by contents, as the other layer queries are.
#[salsa::tracked(returns(deref))]
pub fn legality(_db: &dyn Db, layer: Arc<Layer>, npu: AnyNpu) -> Vec<Problem> {
    let known = match &layer.op {
        Op::Foreign(op) => tflite::why_foreign(op, &layer, &ethosu::legality::FOREIGN_OPERATOR),
        _ => None,
    };
    known.map_or_else(|| ethosu::legality::check(&layer, npu), |reason| vec![reason])
}

#[salsa::tracked]
pub fn place(
    db: &dyn Db,
    file: SourceFile,
    index: usize,
    npu: AnyNpu,
    on_cpu: BTreeSet<&'static str>,
) -> Placed {
    let model = expand(db, file, index);
    // While a model has errors, a layer may only seem unused.
    let live =
        if model.complete { model.graph.live_nodes() } else { vec![true; model.layers.len()] };
    let mut findings = unused_layers(model, &live);
    let summary = float_summary(model, &live, file.path(db));
    let is_summarised = |layer| summary.is_some() && unquantized::involves_floats(layer);
    let nodes = model.layers.iter().zip(&model.origins).zip(live);
    let placements = nodes.map(|((layer, origin), is_live)| match layer {
        Some(_) if is_live && origin.policy == Policy::ForceCpu => Placement::Cpu,
        Some(layer) if is_live && on_cpu.contains(layer.op.name()) => Placement::Cpu,
        Some(layer) if is_live => {
            let problems = legality(db, layer.clone(), npu);
            let reported = problems.iter().filter_map(|problem| under(origin.policy, problem));
            if !is_summarised(layer) {
                findings.extend(reported.map(|problem| origin.locate(problem)));
            }
            if problems.is_empty() { Placement::Npu } else { Placement::Cpu }
        }
        _ => Placement::None,
    });
    let placements: Vec<_> = placements.collect();
    if model.complete {
        findings.extend(super::scores::warnings(model));
        findings.extend(super::edges::notes(model, &placements));
    }
    findings.extend(summary);
    Placed { placements, findings }
}

/// The one finding that stands for all the layers of a model that is not quantized.
fn float_summary(model: &Expansion, live: &[bool], file: &Path) -> Option<Finding> {
    let nodes = model.layers.iter().zip(&model.origins).zip(live).filter(|(_, is_live)| **is_live);
    let (layers, origins): (Vec<_>, Vec<_>) = nodes
        .filter_map(|((layer, origin), _)| Some((layer.as_deref()?, origin)))
        .filter(|(_, origin)| matches!(origin.policy, Policy::WarnOfCpu | Policy::RequireNpu))
        .filter(|(layer, _)| unquantized::involves_floats(layer))
        .unzip();
    let (first, problem) =
        unquantized::problem(&layers, live.iter().filter(|&&is| is).count(), file)?;
    let required = origins.iter().find(|origin| origin.policy == Policy::RequireNpu);
    let origin = required.unwrap_or(&origins[first]);
    Some(origin.locate(under(origin.policy, &problem)?))
}

/// How a reason for a CPU fallback is reported under `policy`, if at all.
fn under(policy: Policy, problem: &Problem) -> Option<Problem> {
    match policy {
        Policy::WarnOfCpu => {
            Some(problem.clone().note("the layer runs on the CPU; `#[allow(cpu)]` accepts that"))
        }
        Policy::RequireNpu => {
            let error = Problem { severity: Severity::Error, ..problem.clone() };
            Some(error.note("`#[require(npu)]` forbids running the layer on the CPU"))
        }
        Policy::AllowCpu | Policy::ForceCpu => None,
    }
}

/// One warning for the end of each chain of layers that leads nowhere.
fn unused_layers(model: &Expansion, live: &[bool]) -> Vec<Finding> {
    let nodes = model.graph.nodes.iter().zip(&model.origins).zip(live);
    let dead: Vec<_> = nodes.filter(|(_, is_live)| !**is_live).map(|(node, _)| node).collect();
    let cancelled = model.cancelled.iter().flat_map(|&index| &model.graph.nodes[index].outputs);
    let read: HashSet<_> =
        dead.iter().flat_map(|(node, _)| &node.inputs).chain(cancelled).collect();
    let ends = dead.iter().filter(|(node, _)| !node.outputs.iter().any(|id| read.contains(id)));
    let unmarked = ends.filter(|(node, _)| !node.name.split('.').any(|part| part.starts_with('_')));
    let findings = unmarked.map(|(node, origin)| {
        let message = format!("no output depends on `{}`", node.name);
        let problem = Problem::new(&UNUSED_LAYER, Place::Operator, message)
            .label("this layer is left out of the binary")
            .help("use it, remove it, or start its name with `_`");
        origin.locate(problem)
    });
    findings.collect()
}
