//! The shapes of the results of builtins that stay foreign.

use super::Operator;
use super::source::Source;
use crate::graph::Graph;
use crate::passes::builtins::{Batches, range_length};
use crate::tensor::Shape;

/// Their one result has the shape that all their inputs broadcast to.
const ELEMENTWISE: &str = "ABS ADD ADD_N ATAN2 BITWISE_XOR CAST CEIL COS DEQUANTIZE DIV ELU EQUAL EXP \
    FAKE_QUANT FLOOR FLOOR_DIV FLOOR_MOD GELU GREATER GREATER_EQUAL HARD_SWISH L2_NORMALIZATION \
    LEAKY_RELU LESS LESS_EQUAL LOCAL_RESPONSE_NORMALIZATION LOG LOGICAL_AND LOGICAL_NOT LOGICAL_OR \
    LOGISTIC LOG_SOFTMAX MAXIMUM MINIMUM MUL NEG NOT_EQUAL POW PRELU QUANTIZE RELU RELU6 \
    RIGHT_SHIFT ROUND RSQRT SELECT_V2 SIGN SIN SOFTMAX SQRT SQUARE SQUARED_DIFFERENCE SUB TANH \
    ZEROS_LIKE";

/// The shape of every result of `operator`, if Avior can tell.
pub fn result_shape(operator: &Operator, graph: &Graph) -> Option<Shape> {
    let source = Source::new(operator, graph, true);
    let shape = |index| source.input_type(index).map(|ty| ty.shape.clone());
    let sizes = |index| -> Option<Vec<usize>> {
        source.parameters(index)?.into_iter().map(|size| size.try_into().ok()).collect()
    };
    let shape = match operator.builtin_name() {
        "CUMSUM" | "DYNAMIC_UPDATE_SLICE" | "REVERSE_SEQUENCE" => shape(0)?,
        "SELECT" => shape(1)?,
        "FILL" => sizes(0)?.into(),
        "RANK" => Shape::default(),
        "SHAPE" => [shape(0)?.rank()].into(),
        "RANGE" => {
            let [start, end, step] = [0, 1, 2].map(|index| source.parameters(index)?.pop());
            [range_length(start?, end?, step?)?].into()
        }
        "REDUCE_PROD" if shape(0)?.rank() == 1 => vec![1; operator.options.flag(0).into()].into(),
        "TOPK_V2" => [shape(0)?.split_last()?.1, &[sizes(1)?.pop()?]].concat().into(),
        "GATHER" if operator.options.int(1, 0) == 0 => {
            let values = shape(0)?;
            let axis =
                operator.options.int(0, 0).checked_rem_euclid(values.rank() as i64)? as usize;
            [&values[..axis], &shape(1)?, &values[axis + 1..]].concat().into()
        }
        name @ ("BATCH_TO_SPACE_ND" | "SPACE_TO_BATCH_ND") => {
            Batches::new(name, &shape(0)?, sizes(1)?, &sizes(2)?)?.result
        }
        name if ELEMENTWISE.split_ascii_whitespace().any(|known| known == name) => {
            (1..operator.inputs.len())
                .try_fold(shape(0)?, |all, index| all.broadcast(&shape(index)?))?
        }
        _ => return None,
    };
    let fits = shape.iter().chain([&shape.elements()]).all(|&count| count <= Shape::MAX_ELEMENTS);
    (fits && shape.rank() <= Shape::MAX_RANK).then_some(shape)
}
