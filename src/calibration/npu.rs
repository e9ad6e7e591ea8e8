//! The compiler, as the quantizer's source of costs.

use crate::analysis::build::{BuildError, Job};
use crate::ethosu::cache::Cache;
use crate::ethosu::host::Host;
use crate::ethosu::legality;
use crate::ethosu::target::Target;
use crate::graph::{Graph, Placement};
use crate::ops::Layer;
use crate::quantize::{Cost, Hardware};

pub struct Npu {
    target: Target,
    /// Drafts differ in a few layers, so most searches repeat.
    cache: Cache,
}

impl Npu {
    pub fn new(target: Target) -> Self {
        Self { target, cache: Cache::default() }
    }
}

impl Hardware for Npu {
    fn accepts(&self, layer: &Layer) -> bool {
        legality::check(layer, self.target.npu).is_empty()
    }

    fn measure(&self, graph: &Graph) -> Result<Cost, String> {
        let place =
            |node| if self.accepts(&graph.layer(node)) { Placement::Npu } else { Placement::Cpu };
        let job =
            Job::bare(graph.clone(), graph.nodes.iter().map(place).collect(), self.target.clone());
        let build =
            job.run(&Host { cache: Some(&self.cache), monitor: &() }).map_err(
                |error| match error {
                    BuildError::DoesNotFit(overflow, _) => {
                        format!(
                            "it needs an arena of {} bytes, but the limit is {}",
                            overflow.needed, overflow.limit
                        )
                    }
                    BuildError::TooLarge(cause) | BuildError::Internal(cause) => cause,
                },
            )?;
        Ok(Cost {
            cycles: build.inspection.cycles(),
            node_cycles: (0..graph.nodes.len()).map(|node| build.cycles_of(node)).collect(),
            sram: build.sram_bytes(),
            flash: build.inspection.flash_bytes() as u64,
        })
    }
}
