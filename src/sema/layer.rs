//! The queries about one layer.
//!
//! They are keyed by what the layer is (operator, attributes, operand types, weights by content
//! hash), not by its name or position. So a rename, a move, or an edit elsewhere that leaves its
//! input's type alone reruns none of them, and equal layers are checked once.

use std::sync::Arc;

use crate::db::Db;
use crate::diagnostics::Problem;
use crate::ops::relation::Checked;
use crate::ops::{Layer, Op, qnn};
use crate::tensor::Operand;

#[salsa::interned]
pub struct LayerKey<'db> {
    #[returns(deref)]
    pub layer: Arc<Layer>,
}

/// The layer with its results' types, or why the operands do not suit the operator.
#[salsa::tracked]
pub fn type_relation(_db: &dyn Db, op: Op, operands: Vec<Operand>) -> Checked<Arc<Layer>> {
    Layer::infer(op, operands).map(Arc::new)
}

#[salsa::tracked(returns(as_deref))]
pub fn qnn_checks<'db>(db: &'db dyn Db, key: LayerKey<'db>) -> Option<Vec<Problem>> {
    qnn::check(key.layer(db))
}
