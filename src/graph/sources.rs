//! Where the nodes of a rewritten graph came from.

/// A layer is the index of a node in the graph from before all passes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sources {
    /// For each node: the layer whose result it computes or helps to compute.
    pub(super) layers: Vec<usize>,
    /// For each layer: the one whose rewrite last removed a node of it.
    pub(super) merged_into: Vec<Option<usize>>,
}

impl Sources {
    /// For a graph of this many nodes that no pass has changed.
    pub fn unchanged(nodes: usize) -> Self {
        Self { layers: (0..nodes).collect(), merged_into: vec![None; nodes] }
    }

    /// The layer on whose line the costs and errors of `node` are shown.
    pub fn layer(&self, node: usize) -> usize {
        self.layers[node]
    }

    /// For each layer, the one that does its work now: itself while it has a node, else the one
    /// that it was fused into. `None` if its work is not done at all.
    pub fn hosts(&self) -> Vec<Option<usize>> {
        let mut hosts = vec![None; self.merged_into.len()];
        let mut is_known = vec![false; hosts.len()];
        for &layer in &self.layers {
            (hosts[layer], is_known[layer]) = (Some(layer), true);
        }
        for layer in 0..hosts.len() {
            let (mut path, mut at) = (Vec::new(), Some(layer));
            while let Some(next) = at.filter(|&next| !is_known[next]) {
                is_known[next] = true;
                path.push(next);
                at = self.merged_into[next];
            }
            let host = at.and_then(|end| hosts[end]);
            path.into_iter().for_each(|passed| hosts[passed] = host);
        }
        hosts
    }
}
