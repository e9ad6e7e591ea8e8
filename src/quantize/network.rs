//! A float graph that can be quantized, with what every stage asks about its structure.

use super::rule::Rule;
use super::state::Feedback;
use crate::graph::{Graph, Node, TensorId};
use crate::ops::Op;
use crate::tensor::{Contents, DType};

#[derive(Clone)]
pub struct Network {
    pub graph: Graph,
    /// By node.
    pub rules: Vec<Rule>,
    pub feedback: Vec<Feedback>,
    /// The roots that lead to a logarithm of many decades, which 8 bits cannot give.
    pub front_end: Vec<TensorId>,
    /// By tensor.
    producers: Vec<Option<usize>>,
    readers: Vec<Vec<usize>>,
    roots: Vec<TensorId>,
}

impl Network {
    /// The error names every node that has no quantized form.
    pub fn new(graph: Graph) -> Result<Self, String> {
        const LISTED: usize = 12;
        let rules: Vec<_> = graph.nodes.iter().map(|node| Rule::of(&graph, node)).collect();
        let refused = graph.nodes.iter().zip(&rules).filter(|(_, rule)| rule.is_none());
        let refused: Vec<_> = refused.map(|(node, _)| refusal(&graph, node)).collect();
        if !refused.is_empty() {
            let more = refused.len().saturating_sub(LISTED);
            let more = if more > 0 { format!("\nand {more} more") } else { String::new() };
            return Err(format!(
                "some layers have no quantized form\n{}{more}\nexpress them with other operators, or end the model before them",
                refused[..refused.len().min(LISTED)].join("\n")
            ));
        }
        let count = graph.tensors.len();
        let mut network = Self {
            rules: rules.into_iter().flatten().collect(),
            feedback: Vec::new(),
            front_end: Vec::new(),
            producers: vec![None; count],
            readers: vec![Vec::new(); count],
            roots: (0..count).map(TensorId).collect(),
            graph,
        };
        for (index, node) in network.graph.nodes.iter().enumerate() {
            for id in &node.inputs {
                let readers = &mut network.readers[id.0];
                readers.extend((readers.last() != Some(&index)).then_some(index));
            }
            for id in &node.outputs {
                network.producers[id.0] = Some(index);
                if network.rules[index] == Rule::Keeps {
                    network.roots[id.0] = network.roots[node.inputs[0].0];
                }
            }
        }
        Ok(network)
    }

    pub fn tensors(&self) -> impl Iterator<Item = TensorId> + use<> {
        (0..self.graph.tensors.len()).map(TensorId)
    }

    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = (usize, &Node, Rule)> {
        let nodes = self.graph.nodes.iter().enumerate();
        nodes.map(|(index, node)| (index, node, self.rules[index]))
    }

    pub fn producer(&self, id: TensorId) -> Option<(&Node, Rule)> {
        self.producers[id.0].map(|index| (&self.graph.nodes[index], self.rules[index]))
    }

    /// Each node once, in order.
    pub fn readers(&self, id: TensorId) -> &[usize] {
        &self.readers[id.0]
    }

    /// The tensor whose element `id` has, since only operators that keep it lie between them.
    pub fn root(&self, id: TensorId) -> TensorId {
        self.roots[id.0]
    }

    pub fn is_float(&self, id: TensorId) -> bool {
        self.graph[id].ty.dtype() == DType::F32
    }

    /// Whether it is a float input or result.
    pub fn is_activation(&self, id: TensorId) -> bool {
        let is_live = self.producers[id.0].is_some() || self.graph.inputs.contains(&id);
        is_live && self.is_float(id) && self.graph[id].contents == Contents::Runtime
    }

    /// Whether other nodes use a weighted node's filter, as the steps of a recurrent layer do.
    pub fn shares_filter(&self, node: &Node) -> bool {
        self.readers(node.inputs[1]).len() > 1
    }

    /// Of one inference, in values computed. A GEMM does about a hundred products in the time of one.
    pub fn work(&self) -> usize {
        let work = |node| {
            let layer = self.graph.layer(node);
            let values = layer.results.iter().map(|result| result.shape.elements());
            values.sum::<usize>() + (layer.op.macs(&layer) / 100) as usize
        };
        self.graph.nodes.iter().map(work).sum::<usize>().max(1)
    }
}

fn refusal(graph: &Graph, node: &Node) -> String {
    let name = node.outputs.first().map_or(&node.name, |&id| &graph[id].name);
    let what = match &node.op {
        Op::Foreign(op) => format!("the operator {}", op.name),
        Op::Convolution(_) | Op::TransposeConv(_) | Op::Dense(_) => {
            format!("`{}` with weights that are computed at run time", node.op.name())
        }
        Op::Quantize(_) | Op::Dequantize(_) => {
            format!("`{}`, so the model is partly quantized already", node.op.name())
        }
        op => format!("`{}`", op.name()),
    };
    format!("`{name}` is {what}")
}
