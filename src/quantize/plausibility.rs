//! Notices calibration data that the model cannot have been trained on.

use super::network::Network;
use super::observe::Extent;
use super::rule::Rule;
use super::values::constant;

/// Training leaves a first layer's results near 1, and the input's part in them near the bias's.
/// Pixels that were or were not divided by 255 miss that by far more than this factor.
const LEEWAY: f64 = 20.0;

/// Judges by the first layer with weights, if that reads the first input.
pub fn doubt(network: &Network, extents: &[Extent]) -> Option<String> {
    let graph = &network.graph;
    let &input = graph.inputs.first()?;
    let (_, node, _) = network.nodes().find(|(_, _, rule)| *rule == Rule::Weighted)?;
    let extent = &extents[node.outputs[0].0];
    let channels = extent.channels.len() as f64;
    let variance = (0..extent.channels.len()).map(|at| extent.variance(at)).sum::<f64>() / channels;
    let (size, swing) = (extent.power().sqrt(), variance.sqrt());
    let has_bias = constant(&graph[node.inputs[2]].contents).iter().any(|&bias| bias != 0.0);
    let [low, high] = extents[input.0].bounds();
    let (effect, hint) = match network.root(node.inputs[0]) == input {
        true if size > LEEWAY && f64::from(high.max(-low)) > LEEWAY => {
            (format!("drives the first layer to about {size:.0}"), "smaller")
        }
        true if has_bias && swing * LEEWAY < size && f64::from(high.max(-low)) < LEEWAY => {
            ("hardly moves the first layer".to_owned(), "larger")
        }
        _ => return None,
    };
    Some(format!(
        "the data may be in the wrong range: it spans {low} to {high}, and {effect}\nif the model was trained on {hint} values, scale the data as in training"
    ))
}
