//! Every choice but the weights: each activation's range and width.

use super::execute::Step;
use super::network::Network;
use super::observe::{Extent, Influence};
use super::range::{Range, bounds};
use super::rule::Rule;
use super::weights::rounding_noise;
use crate::graph::{Node, TensorId};
use crate::tensor::Element;

/// The lists are by tensor.
#[derive(Clone)]
pub struct Plan {
    pub network: Network,
    pub extents: Vec<Extent>,
    pub influences: Vec<Influence>,
    pub ranges: Vec<Range>,
    /// For a root: whether it has 16 bits. The node that computes it then takes 16-bit operands.
    pub wide: Vec<bool>,
}

impl Plan {
    pub fn is_wide(&self, id: TensorId) -> bool {
        self.wide[self.network.root(id).0]
    }

    /// The output error to expect from rounding all weights.
    pub fn weight_noise(&self) -> Result<f64, String> {
        let mut noise = 0.0;
        for (_, node, _) in self.network.nodes().filter(|(_, _, rule)| *rule == Rule::Weighted) {
            if let Some((linear, weights)) = Step::new(&self.network.graph, node)?.linear() {
                let (input, output) =
                    (&self.extents[node.inputs[0].0], &self.influences[node.outputs[0].0]);
                noise += rounding_noise(linear, weights, input, output, &vec![1.0; linear.depth]);
            }
        }
        Ok(noise)
    }

    /// The element to compute the root `id` in: that of the concatenation that it goes into, if
    /// that spares a pass and loses little.
    pub fn element(&self, mut id: TensorId) -> &Element {
        let own = |id: TensorId| self.ranges[id.0].element(self.wide[id.0]);
        let ([low, high], mut is_only_use) = (bounds(own(id)), true);
        while let Some((join, is_only_reader)) = self.join_of(id) {
            let ([least, most], slack) = (bounds(own(join)), (high - low) / 16.0);
            let suits =
                least <= low + slack && most >= high - slack && most - least <= 2.0 * (high - low);
            is_only_use &= is_only_reader;
            if self.wide[join.0] != self.wide[id.0] || !(is_only_use || suits) {
                break;
            }
            id = join;
        }
        own(id)
    }

    /// The result of the first joining node that reads the root `id`, and whether nothing else does.
    fn join_of(&self, mut id: TensorId) -> Option<(TensorId, bool)> {
        let network = &self.network;
        if network.producer(id).is_some_and(|(_, rule)| rule == Rule::Fixed) {
            return None;
        }
        let mut is_only_use = true;
        loop {
            let readers = network.readers(id);
            is_only_use &= readers.len() == 1 && !network.graph.outputs.contains(&id);
            let with_rule = |rule| readers.iter().find(|&&index| network.rules[index] == rule);
            let node = |&index: &usize| -> &Node { &network.graph.nodes[index] };
            if let Some(join) = with_rule(Rule::Joins) {
                return Some((node(join).outputs[0], is_only_use));
            }
            let &[next] = &node(with_rule(Rule::Keeps)?).outputs[..] else { return None };
            id = next;
        }
    }
}
