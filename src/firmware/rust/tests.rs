//! The crate in `tests/generated` compiles and runs what is generated for `kernels.avior`.

use std::collections::BTreeSet;
use std::path::Path;

use crate::analysis::{Settings, Unit};
use crate::db::Database;
use crate::engine::reference::Kernel;
use crate::engine::reference::call::Site;
use crate::graph::Placement;

const KERNELS: &str = "tests/generated/models/kernels.avior";

#[test]
fn firmware_is_tested_with_every_kernel_call() {
    let mut db = Database::default();
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(KERNELS);
    let unit = Unit::open(&mut db, &path, Settings::default()).unwrap();
    let mut untested: BTreeSet<_> = inventory::iter::<Site>().map(|site| site.0).collect();
    assert!(!untested.is_empty());
    for model in unit.models(&db) {
        let graph = &model.expansion(&db).graph;
        let nodes = graph.nodes.iter().zip(&model.placement(&db).placements);
        for (node, _) in nodes.filter(|(_, placement)| **placement == Placement::Cpu) {
            for call in Kernel::for_node(graph, node).unwrap().calls {
                untested.remove(call.source);
            }
        }
    }
    assert!(untested.is_empty(), "add layers to {KERNELS} that make these calls: {untested:#?}");
}
