//! The queries about one layer.
//!
//! They are keyed by what the layer is (operator, attributes, operand types, weights by content
//! hash), not by its name or position. So a rename, a move, or an edit elsewhere that leaves its
//! input's type alone reruns none of them, and equal layers are checked once.

use std::sync::Arc;

use crate::db::Db;
use crate::diagnostics::{LIMIT_EXCEEDED, Place, Problem};
use crate::ops::relation::{Checked, shape_mismatch};
use crate::ops::{Layer, Op, qnn};
use crate::tensor::{Operand, Shape, TensorType};

#[salsa::interned]
pub struct LayerKey<'db> {
    #[returns(deref)]
    pub layer: Arc<Layer>,
}

/// The layer with its results' types, or why the operands do not suit the operator.
#[salsa::tracked]
pub fn type_relation(_db: &dyn Db, op: Op, operands: Vec<Operand>) -> Checked<Arc<Layer>> {
    let empty = operands.iter().position(|operand| operand.ty.shape.elements() == 0);
    if let (Some(index), false) = (empty, matches!(op, Op::Foreign(_))) {
        return Err(shape_mismatch(
            Place::Operand(index),
            format!("the shape {} holds no elements", operands[index].ty.shape),
            "every extent must be at least 1".into(),
            "check the arithmetic that gives this shape",
        ));
    }
    let results = op.infer(&operands)?;
    if let Some(problem) = results.iter().find_map(|ty| check_size(Place::Operator, ty)) {
        return Err(problem.into());
    }
    Ok(Arc::new(Layer { op, operands, results }))
}

/// The layer's QNN problems. `None` if it cannot be judged, because one of its scales or zero
/// points is nonsense; that is reported once, where the element is written.
#[salsa::tracked(returns(as_deref))]
pub fn qnn_checks<'db>(db: &'db dyn Db, key: LayerKey<'db>) -> Option<Vec<Problem>> {
    let layer = key.layer(db);
    let operands = || layer.operands.iter().map(|operand| &operand.ty);
    let mut elements = operands().chain(&layer.results).map(|ty| &ty.element);
    if elements.any(|element| qnn::check_element(Place::Operator, element).is_some())
        || operands()
            .any(|ty| qnn::check_channels(Place::Operator, &ty.element, &ty.shape).is_some())
    {
        return None;
    }
    let mut problems = Vec::new();
    layer.op.check_quantization(layer, &mut problems);
    Some(problems)
}

/// The error for a tensor that no model file could hold.
pub fn check_size<P>(place: P, ty: &TensorType) -> Option<Problem<P>> {
    let shape = &ty.shape;
    let label = if shape.rank() > Shape::MAX_RANK {
        format!("Avior's limit is rank {}", Shape::MAX_RANK)
    } else if ty.bytes() > Shape::MAX_ELEMENTS || shape.iter().any(|&e| e > Shape::MAX_ELEMENTS) {
        "a TensorFlow Lite tensor stays below 2 GiB".to_owned()
    } else {
        return None;
    };
    let problem =
        Problem::new(&LIMIT_EXCEEDED, place, format!("a tensor of shape {shape} is too large"));
    Some(problem.label(label).help("use a smaller shape"))
}
