//! What each layer of a built model costs, for scripts and for tables.

use serde_json::{Value, json};

use crate::analysis::Model;
use crate::analysis::build::Build;
use crate::analysis::render::printable;
use crate::db::Db;
use crate::diagnostics::grouped;
use crate::graph::Placement;
use crate::ops::Layer;

pub struct LayerFigures {
    pub name: String,
    pub op: &'static str,
    pub layer: Layer,
    pub placement: Placement,
    /// On the NPU.
    pub cycles: u64,
    pub macs: u64,
    /// Its constant operands, as the model holds them.
    pub constant_bytes: u64,
    /// Its weights and scales, compressed.
    pub weight_bytes: u64,
    /// The most bytes alive in the arena while it runs.
    pub live_bytes: u64,
}

/// The layers that run, in the model's order.
pub fn figures(db: &dyn Db, model: Model, build: &Build) -> Vec<LayerFigures> {
    let (graph, placements) = (&model.expansion(db).graph, &model.placement(db).placements);
    let nodes = graph.nodes.iter().zip(placements).zip(&build.compiled.nodes).enumerate();
    let figures = nodes.map(|(index, ((node, &placement), facts))| {
        let constants =
            node.inputs.iter().map(|&id| &graph[id]).filter(|t| t.contents.is_constant());
        let commands = facts.commands.iter();
        let operations =
            commands.flat_map(|part| build.inspection.operations(part.run, &part.words));
        LayerFigures {
            name: node.name.clone(),
            op: node.op.name(),
            layer: graph.layer(node),
            placement,
            cycles: build.cycles_of(index),
            macs: operations.map(|operation| operation.macs).sum(),
            constant_bytes: constants.map(|tensor| tensor.ty.bytes() as u64).sum(),
            weight_bytes: facts.weight_bytes.into(),
            live_bytes: facts.live_bytes,
        }
    });
    figures.filter(|layer| layer.placement != Placement::None).collect()
}

pub fn to_json(layers: &[LayerFigures]) -> Value {
    let entry = |layer: &LayerFigures| {
        json!({
            "name": layer.name,
            "op": layer.op,
            "placement": layer.placement.name(),
            "cycles": layer.cycles,
            "macs": layer.macs,
            "weight_bytes": layer.weight_bytes,
            "live_bytes": layer.live_bytes,
        })
    };
    layers.iter().map(entry).collect()
}

pub fn table(layers: &[LayerFigures]) -> String {
    let row = |op: &str, on: &str, figures: [String; 4], name: &str| {
        let [cycles, macs, weights, live] = figures;
        format!("{op:<24} {on:<3} {cycles:>12} {macs:>14} {weights:>12} {live:>12}  {name}\n")
    };
    let header = ["cycles", "MACs", "weight bytes", "live bytes"].map(str::to_owned);
    let rows = layers.iter().map(|layer| {
        let figures = [layer.cycles, layer.macs, layer.weight_bytes, layer.live_bytes].map(grouped);
        row(layer.op, layer.placement.name(), figures, &printable(&layer.name))
    });
    row("operator", "on", header, "name") + &String::from_iter(rows)
}
