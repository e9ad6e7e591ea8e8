//! GATHER, GATHER_ND and EMBEDDING_LOOKUP at constant positions.

use super::Operator;
use super::source::Refusal;
use super::spelled::{Spelled, input, sizes};
use crate::graph::{Builder, Graph, TensorId};
use crate::ops::relation::resolve_axis;
use crate::ops::{Activation, Concat, Dense, Op, Rearrange, Slice};
use crate::tensor::{DType, Element, TensorType};

/// Beyond this many slices, a choice among channels is one product with a matrix of ones and zeros.
const FEW_SLICES: usize = 4;
const MAX_MATRIX_BYTES: usize = 1 << 20;
const MAX_SLICES: usize = 1024;

pub fn import(operator: &Operator, graph: &mut Graph) -> Spelled {
    let name = operator.builtin_name();
    let (at_values, at_indices) = if name == "EMBEDDING_LOOKUP" { (1, 0) } else { (0, 1) };
    let (mut values, mut positions) =
        (input(operator, at_values)?, sizes(operator, graph, at_indices)?);
    let (shape, mut listed) =
        (graph[values].ty.shape.to_vec(), graph[input(operator, at_indices)?].ty.shape.to_vec());
    if graph[values].ty.element.is_per_axis() || name == "GATHER" && operator.options.int(1, 0) != 0
    {
        return Err(Refusal::Because(
            "it has batches of positions, or a scale for each row".into(),
        ));
    }
    let axis = resolve_axis(
        "axis",
        if name == "GATHER" { operator.options.int(0, 0) } else { 0 },
        shape.len(),
    )?;
    // The axes that one position chooses along.
    let depth = if name == "GATHER_ND" { listed.pop().unwrap_or(0) } else { 1 };
    let outside = || Refusal::Because("a position lies outside its input".into());
    let chosen = shape
        .get(axis..axis + depth)
        .filter(|_| depth > 0 && !positions.is_empty())
        .ok_or_else(outside)?;
    let flat = |position: &[usize]| {
        position
            .iter()
            .zip(chosen)
            .try_fold(0, |flat, (&at, &extent)| (at < extent).then(|| flat * extent + at))
    };
    positions = positions.chunks(depth).map(flat).collect::<Option<_>>().ok_or_else(outside)?;
    let (before, after) = (&shape[..axis], &shape[axis + depth..]);
    values = graph.reshaped(values, &[before, &[chosen.iter().product()], after].concat())?;
    let picked = pick(graph, values, axis, &positions)?;
    Ok(graph.reshaped(picked, &[before, &listed, after].concat())?)
}

fn pick(graph: &mut Graph, values: TensorId, axis: usize, positions: &[usize]) -> Spelled {
    let (ty, runs) = (graph[values].ty.clone(), runs(positions));
    let has_product = ty.element.is_quantized()
        && matches!(ty.dtype(), DType::I8 | DType::U8 | DType::I16)
        && !graph[values].contents.is_constant()
        && axis + 1 == ty.shape.rank()
        && positions.len().saturating_mul(ty.shape.depth()) <= MAX_MATRIX_BYTES;
    if has_product && runs.len() > FEW_SLICES {
        let dtype = if ty.dtype() == DType::U8 { DType::U8 } else { DType::I8 };
        let matrix =
            TensorType::new(Element::quantized(dtype, 1.0, 0), [positions.len(), ty.shape.depth()]);
        let row = |&position: &usize| (0..ty.shape.depth()).map(move |at| (at == position).into());
        let matrix = graph.integers(matrix, positions.iter().flat_map(row));
        let op = Dense { keep_dims: true, activation: Activation::None, out: Some(ty.element) };
        return Ok(graph.apply(Op::Dense(op), &[values, matrix])?);
    }
    if runs.len() > MAX_SLICES {
        return Err(Refusal::Because(format!("its positions take more than {MAX_SLICES} slices")));
    }
    let along = |value: i64, others: &dyn Fn(usize) -> i64| -> Vec<_> {
        (0..ty.shape.rank()).map(|at| if at == axis { value } else { others(at) }).collect()
    };
    let mut parts = Vec::new();
    for [first, count, step] in runs {
        let (begin, size) = (along(first, &|_| 0), along(count, &|at| ty.shape[at] as i64));
        let step = (step != 1).then(|| along(step, &|_| 1));
        let slice = Slice { begin, size, step, shape: None };
        parts.push(graph.apply(Op::Rearrange(Rearrange::Slice(slice)), &[values])?);
    }
    match parts[..] {
        [only] => Ok(only),
        _ => Ok(graph
            .apply(Op::Concat(Concat { axis: axis as i64, new_axis: false, out: None }), &parts)?),
    }
}

/// `positions` as runs of equal steps: the first position, the count and the step of each.
fn runs(positions: &[usize]) -> Vec<[i64; 3]> {
    let mut runs: Vec<[i64; 3]> = Vec::new();
    for position in positions.iter().map(|&position| position as i64) {
        match runs.last_mut() {
            Some([first, count, step]) if *count == 1 && position != *first => {
                (*count, *step) = (2, position - *first)
            }
            Some([first, count, step]) if position == *first + *count * *step => *count += 1,
            _ => runs.push([position, 1, 1]),
        }
    }
    runs
}
