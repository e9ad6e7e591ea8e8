//! Finds the layers that firmware built on `avior-rt` could not run.

use super::Model;
use crate::db::Db;
use crate::diagnostics::{Place, Problem, rule};
use crate::engine::reference::Kernel;
use crate::graph::Placement;
use crate::sema::Finding;

rule!(pub NO_KERNEL, "no-kernel", Error);

impl Model {
    /// An error for each layer on the CPU that `avior-rt` cannot compute.
    pub(super) fn missing_kernels(self, db: &dyn Db) -> Vec<Finding> {
        let (expansion, placements) = (self.expansion(db), &self.placement(db).placements);
        let nodes = expansion.graph.nodes.iter().zip(&expansion.origins).zip(placements);
        let on_cpu = nodes.filter(|(_, placement)| **placement == Placement::Cpu);
        let findings = on_cpu.filter_map(|((node, origin), _)| {
            let error = Kernel::prepare(expansion.graph.layer(node)).err()?;
            let problem = Problem::new(&NO_KERNEL, Place::Operator, error.to_string())
                .label("this must run on the CPU")
                .help("replace the layer, or use `avior build` with TensorFlow Lite Micro");
            Some(origin.locate(problem))
        });
        findings.collect()
    }
}
