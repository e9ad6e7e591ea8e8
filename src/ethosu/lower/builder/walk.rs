//! The builder's methods for the loop over the graph: starting runs, lowering nodes, finishing.

use super::{Builder, Value};
use crate::ethosu::generation::Generation;
use crate::ethosu::program::{BufferId, CpuStep, Program, Step};
use crate::graph::{Graph, TensorId};
use crate::ops::Layer;
use crate::tensor::Contents;

impl<'a> Builder<'a> {
    pub fn new(
        graph: &'a Graph,
        generation: &dyn Generation,
        shared: Vec<bool>,
        counting: bool,
    ) -> Self {
        Self {
            graph,
            limits: generation.limits(),
            native: generation.native(),
            written_weights: None,
            program: Program::default(),
            values: vec![None; graph.tensors.len()],
            own_buffers: vec![None; graph.tensors.len()],
            first_uses: Vec::new(),
            shared,
            node: 0,
            run_start: 0,
            frugal: false,
            strided: Default::default(),
            allowance: None,
            counting,
        }
    }

    pub fn start_run(&mut self) {
        self.run_start = self.program.buffers.len();
    }

    /// How many operations this run has so far.
    pub fn run_length(&self) -> usize {
        if let Some(Step::Npu(run)) = self.program.steps.last() { run.len() } else { 0 }
    }

    /// Has `lower` lower `node`. `false` if that needs more than `allowance` repetitions.
    pub fn npu_node(
        &mut self,
        node: usize,
        allowance: usize,
        lower: impl FnOnce(&mut Self, &Layer),
    ) -> bool {
        (self.node, self.allowance) = (node, Some(allowance));
        lower(self, &self.graph.layer(&self.graph.nodes[node]));
        self.allowance.is_some()
    }

    /// TensorFlow Lite Micro itself keeps the constants and the state of a CPU operator.
    pub fn cpu_node(&mut self, node: usize) {
        let source = &self.graph.nodes[node];
        let [reads, writes] = [&source.inputs, &source.outputs].map(|ids| self.buffers_of(ids));
        self.program.steps.push(Step::Cpu(CpuStep { node, reads, writes }));
    }

    /// The buffers of the run-time tensors among `ids`, which must be shared.
    pub fn buffers_of(&mut self, ids: &[TensorId]) -> Vec<BufferId> {
        let graph = self.graph;
        let computed = ids.iter().filter(|&&id| graph[id].contents == Contents::Runtime);
        computed.map(|&id| self.buffer_of(id).unwrap_or_else(|| self.own_buffer(id))).collect()
    }

    /// The program, and for each tensor that is written out the buffer that holds it.
    pub fn finish(self) -> (Program, Vec<Option<BufferId>>) {
        let buffers = (0..self.values.len()).map(|id| self.buffer_of(TensorId(id))).collect();
        (self.program, buffers)
    }

    fn buffer_of(&self, id: TensorId) -> Option<BufferId> {
        match &self.values[id.0] {
            Some(Value::Stored(map)) => Some(map.buffer),
            _ => self.own_buffers[id.0],
        }
    }
}
