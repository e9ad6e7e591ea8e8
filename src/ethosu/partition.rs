//! Orders the nodes so that the NPU is started as few times as their dependencies allow.

use std::collections::{BTreeMap, HashSet};

use crate::graph::{Graph, Placement, TensorId};
use crate::ops::Op;
use crate::tensor::Contents;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Segment {
    /// Nodes that share one command stream.
    Npu(Vec<usize>),
    Cpu(usize),
}

impl Segment {
    pub fn nodes(&self) -> &[usize] {
        match self {
            Self::Npu(nodes) => nodes,
            Self::Cpu(node) => std::slice::from_ref(node),
        }
    }
}

/// The CPU and the NPU take turns, and each node runs in the first turn that is open to it.
pub fn segments(graph: &Graph, placements: &[Placement]) -> Vec<Segment> {
    let mut ready = vec![0; graph.tensors.len()];
    let mut last_effect = 0;
    let mut turns: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for (index, (node, &placement)) in graph.nodes.iter().zip(placements).enumerate() {
        if placement == Placement::None {
            continue;
        }
        // State and unknown operators can depend on each other with no tensor between them.
        let has_effect = matches!(node.op, Op::Foreign(_))
            || node.inputs.iter().any(|&id| graph[id].contents == Contents::State);
        let inputs = node.inputs.iter().map(|id| ready[id.0]);
        let earliest = inputs.chain(has_effect.then_some(last_effect)).max().unwrap_or(0);
        let turn = earliest + usize::from(is_npu_turn(earliest) != (placement == Placement::Npu));
        for output in &node.outputs {
            ready[output.0] = turn;
        }
        if has_effect {
            last_effect = turn;
        }
        turns.entry(turn).or_default().push(index);
    }
    let segments = turns.into_iter().flat_map(|(turn, nodes)| match is_npu_turn(turn) {
        true => vec![Segment::Npu(nodes)],
        false => nodes.into_iter().map(Segment::Cpu).collect(),
    });
    segments.collect()
}

fn is_npu_turn(turn: usize) -> bool {
    turn % 2 == 1
}

/// For each tensor, whether it is seen beyond the segment that computes it.
pub fn shared_tensors(graph: &Graph, segments: &[Segment]) -> Vec<bool> {
    let mut shared = vec![false; graph.tensors.len()];
    let mut made_in = vec![None; graph.tensors.len()];
    for (position, segment) in segments.iter().enumerate() {
        for node in segment.nodes().iter().map(|&node| &graph.nodes[node]) {
            for TensorId(input) in &node.inputs {
                shared[*input] |= made_in[*input] != Some(position);
            }
            for TensorId(output) in &node.outputs {
                made_in[*output] = Some(position);
                shared[*output] |= matches!(segment, Segment::Cpu(_));
            }
        }
    }
    for TensorId(edge) in graph.inputs.iter().chain(&graph.outputs) {
        shared[*edge] = true;
    }
    shared
}

/// The most tensors that have been computed and are still needed, at any one time.
pub fn most_alive(graph: &Graph, segments: &[Segment]) -> usize {
    let mut alive: HashSet<_> = graph.outputs.iter().collect();
    let mut most = alive.len().max(graph.inputs.len());
    for node in segments.iter().flat_map(Segment::nodes).rev().map(|&node| &graph.nodes[node]) {
        alive.extend(node.inputs.iter().filter(|&&id| !graph[id].contents.is_constant()));
        most = most.max(alive.len());
        node.outputs.iter().for_each(|id| _ = alive.remove(id));
    }
    most
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::Placement::{Cpu, None as Dropped, Npu};
    use crate::graph::{Node, Tensor};
    use crate::ops::Dequantize;
    use crate::tensor::{DType, Element, TensorType};

    /// Node `i` reads the given tensors and writes tensor `i + 1`. Tensor 0 is the input.
    fn segmented(nodes: &[(Placement, &[usize])]) -> Vec<Segment> {
        let ty = TensorType::new(Element::plain(DType::I8), [1]);
        let tensors = vec![Tensor::new("", ty, Contents::Runtime); nodes.len() + 1];
        let node = |(index, (_, inputs)): (usize, &(_, &[usize]))| Node {
            name: String::new(),
            op: Op::Dequantize(Dequantize),
            inputs: inputs.iter().copied().map(TensorId).collect(),
            outputs: vec![TensorId(index + 1)],
        };
        let placements: Vec<_> = nodes.iter().map(|&(placement, _)| placement).collect();
        let nodes = nodes.iter().enumerate().map(node).collect();
        segments(&Graph { tensors, nodes, ..Graph::default() }, &placements)
    }

    #[test]
    fn parallel_branches_share_their_runs() {
        let branches: [(_, &[usize]); 6] =
            [(Npu, &[0]), (Cpu, &[1]), (Npu, &[2]), (Npu, &[0]), (Cpu, &[4]), (Npu, &[3, 5])];
        let expected =
            [Segment::Npu(vec![0, 3]), Segment::Cpu(1), Segment::Cpu(4), Segment::Npu(vec![2, 5])];
        assert_eq!(segmented(&branches), expected);
    }

    #[test]
    fn cpu_work_on_an_input_comes_first_and_dropped_nodes_go() {
        let nodes: [(_, &[usize]); 4] = [(Npu, &[0]), (Dropped, &[1]), (Cpu, &[0]), (Npu, &[1, 3])];
        assert_eq!(segmented(&nodes), [Segment::Cpu(2), Segment::Npu(vec![0, 3])]);
    }
}
