//! Which layers the NPU runs, and why not the others.
//!
//! A layer beyond the bounds of one operation is cut up by lowering wherever that is exact, so
//! strides, dilation, padding, batches and ranks have no limits of their own here.

mod elements;
mod integer;
mod logic;
#[cfg(feature = "cli")]
pub mod manual;
mod matmul;
mod pieces;
mod pool;
mod reduce;
mod resize;
mod shapes;
mod table;
#[cfg(test)]
mod tests;
mod weighted;

use avior_rt::npu::AnyNpu;

use super::generation::{Generation, Limits};
use super::registry;
use crate::diagnostics::{Place, Problem, rule};
use crate::ops::{Layer, Op};

rule!(CONTROL_FLOW, "npu-control-flow", Warning);
rule!(pub FOREIGN_OPERATOR, "npu-foreign-operator", Warning);

/// Every reason why `layer` cannot run on `npu`. If there is none, it is lowered exactly.
pub fn check(layer: &Layer, npu: AnyNpu) -> Vec<Problem> {
    let mut found = problems(layer, npu);
    if let Some(first) = found.first_mut()
        && let Some(newer) = registry::successor(npu)
        && problems(layer, newer).is_empty()
    {
        let products = registry::generation(newer).limits().products;
        first.notes.push(format!("{products} would run this layer"));
    }
    found
}

fn problems(layer: &Layer, npu: AnyNpu) -> Vec<Problem> {
    let mut check = Check::new(layer, npu);
    match &layer.op {
        Op::Foreign(foreign) => return vec![foreign_operator(&foreign.name)],
        Op::Control(_) => return vec![control_flow(layer.op.name())],
        Op::EthosU(_) => return vec![foreign_operator(layer.op.name())],
        Op::Aggregate(_) | Op::Reduce(_) => check.reduction(),
        Op::ArgExtreme(op) => check.position(op),
        Op::Arithmetic(_) => check.centred(&[0, 1]),
        Op::Binary(op) if op.kind.selects() => {}
        Op::Binary(_) => {
            check.centred(&[0, 1]);
            check.symmetric(Place::Attribute("out"), &layer.output().element);
        }
        Op::Bricks(_) | Op::Concat(_) | Op::Rearrange(_) => {}
        Op::Bits(op) => check.bits(*op),
        Op::Cast(_) | Op::Compare(_) | Op::Select(_) => {}
        Op::Gather(_) => check.indices(),
        Op::Convolution(convolution) => check.convolution(convolution),
        Op::Correlation(op) => {
            check.depth(0);
            check.padded_size(&op.padded_pixels(&layer.input().shape));
        }
        Op::Dense(_) => check.dense(),
        Op::Integer(op) => check.integer(op),
        Op::Lstm(_) => check.lstm(),
        Op::Matmul(op) => check.matmul(op),
        Op::Pool(pool) => check.pool(pool),
        Op::Quantize(_) => check.centred(&[0]),
        Op::Resize(resize) => check.resize(resize),
        Op::Softmax(_) => check.depth(0),
        Op::Dequantize(_)
        | Op::Lookup(_)
        | Op::Pad(_)
        | Op::Reinterpret(_)
        | Op::Reshape(_)
        | Op::Variable(_) => {}
        Op::Unary(op) => check.table_slopes(op),
        Op::TransposeConv(op) => check.transposed(op.stride),
    }
    check.element_types();
    check.not_empty();
    if check.problems.is_empty() {
        check.piece_count();
    }
    check.problems
}

/// One layer under examination. Each method adds the problems that it finds.
struct Check<'a> {
    layer: &'a Layer,
    npu: AnyNpu,
    generation: &'static dyn Generation,
    limits: &'static Limits,
    problems: Vec<Problem>,
}

impl<'a> Check<'a> {
    fn new(layer: &'a Layer, npu: AnyNpu) -> Self {
        let generation = registry::generation(npu);
        Self { layer, npu, generation, limits: generation.limits(), problems: Vec::new() }
    }
}

fn foreign_operator(name: &str) -> Problem {
    let message = format!("`{}` runs on the CPU", name.escape_debug());
    Problem::new(&FOREIGN_OPERATOR, Place::Operator, message)
        .label("Avior does not know what this operator computes")
        .help("register its kernel in the firmware, or express it with Avior's own operators")
}

fn control_flow(name: &str) -> Problem {
    let message = format!("`{name}` and the layers inside it run on the CPU");
    Problem::new(&CONTROL_FLOW, Place::Operator, message)
        .label("what runs is decided at run time, and Avior's command streams have no jumps")
        .help("fix the loop's count, or make each branch a model and choose in the firmware")
}
