//! GATHER, GATHER_ND, EMBEDDING_LOOKUP and SCATTER_ND at constant positions.

use super::Operator;
use super::source::Refusal;
use super::spelled::{Spelled, input, sizes};
use crate::graph::{Builder, Graph, TensorId};
use crate::ops::relation::resolve_axis;
use crate::ops::{Activation, Concat, Dense, Gather, Op, Rearrange, Slice};
use crate::tensor::{DType, Element, Shape, TensorType};

/// Beyond this many slices, a choice among channels is one product with a matrix of ones and zeros.
const FEW_SLICES: usize = 4;
const MAX_MATRIX_BYTES: usize = 1 << 20;
const MAX_SLICES: usize = 1024;
const MAX_SCATTERED: usize = 1 << 20;

/// Whether a GATHER picks the same constant positions in every batch.
pub fn has_fixed_positions(operator: &Operator, graph: &Graph) -> bool {
    operator.options.int(1, 0) == 0
        && input(operator, 1).is_ok_and(|indices| graph[indices].contents.is_constant())
}

pub fn import(operator: &Operator, graph: &mut Graph) -> Spelled {
    let name = operator.builtin_name();
    let (at_values, at_indices) = if name == "EMBEDDING_LOOKUP" { (1, 0) } else { (0, 1) };
    let (mut values, positions) =
        (input(operator, at_values)?, sizes(operator, graph, at_indices)?);
    let (shape, mut listed) =
        (graph[values].ty.shape.to_vec(), graph[input(operator, at_indices)?].ty.shape.to_vec());
    if graph[values].ty.element.is_per_axis() {
        return Err(Refusal::Because("it has a scale for each row".into()));
    }
    let axis = resolve_axis(
        "axis",
        if name == "GATHER" { operator.options.int(0, 0) } else { 0 },
        shape.len(),
    )?;
    // The axes that one position chooses along.
    let depth = if name == "GATHER_ND" { listed.pop().unwrap_or(0) } else { 1 };
    let chosen = shape.get(axis..axis + depth).unwrap_or_default();
    let positions = flattened(&positions, chosen)?;
    let (before, after) = (&shape[..axis], &shape[axis + depth..]);
    values = graph.reshaped(values, &[before, &[chosen.iter().product()], after].concat())?;
    let picked = pick(graph, values, axis, &positions)?;
    Ok(graph.reshaped(picked, &[before, &listed, after].concat())?)
}

/// Each slice of the result is picked from the updates, or from a slice of zeros after them.
pub fn import_scatter(operator: &Operator, graph: &mut Graph) -> Spelled {
    let (positions, shape) = (sizes(operator, graph, 0)?, sizes(operator, graph, 2)?);
    let (updates, depth) = (input(operator, 1)?, graph[input(operator, 0)?].ty.shape.depth());
    let (chosen, after) = shape.split_at_checked(depth).unwrap_or_default();
    let (slices, inner) = (Shape::from(chosen).elements(), Shape::from(after).elements());
    if slices.max(inner) > MAX_SCATTERED {
        return Err(Refusal::Because(format!(
            "it has over {MAX_SCATTERED} slices, or values in one"
        )));
    }
    let positions = flattened(&positions, chosen)?;
    let mut sources = vec![positions.len(); slices];
    for (update, &position) in positions.iter().enumerate() {
        if std::mem::replace(&mut sources[position], update) != positions.len() {
            return Err(Refusal::Because("it adds up updates with the same position".into()));
        }
    }
    let updates = graph.reshaped(updates, &[positions.len(), inner])?;
    let blank = TensorType::new(graph[updates].ty.element.clone(), [1, inner]);
    let blank = graph.constant(blank.clone(), vec![0; blank.bytes()]);
    let join = Op::Concat(Concat { axis: 0, new_axis: false, out: None });
    let all = graph.apply(join, &[updates, blank])?;
    let list = TensorType::new(Element::plain(DType::I32), [slices]);
    let list = graph.integers(list, sources.iter().map(|&source| source as i64));
    let pick = Op::Gather(Gather { axis: 0, batch_dims: 0, scatters: false });
    let picked = graph.apply(pick, &[all, list])?;
    Ok(graph.reshaped(picked, &shape)?)
}

/// `coordinates`, which come in groups of one for each of the `extents`, as row-major positions.
fn flattened(coordinates: &[usize], extents: &[usize]) -> Result<Vec<usize>, Refusal> {
    let flat = |position: &[usize]| {
        position
            .iter()
            .zip(extents)
            .try_fold(0, |flat, (&at, &extent)| (at < extent).then(|| flat * extent + at))
    };
    let has_any = !extents.is_empty() && !coordinates.is_empty();
    let positions = has_any.then(|| coordinates.chunks(extents.len()).map(flat).collect());
    positions.flatten().ok_or_else(|| Refusal::Because("a position lies outside its tensor".into()))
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
        let list = TensorType::new(Element::plain(DType::I32), [positions.len()]);
        let list = graph.integers(list, positions.iter().map(|&position| position as i64));
        let op = Gather { axis: axis as i64, batch_dims: 0, scatters: false };
        return Ok(graph.apply(Op::Gather(op), &[values, list])?);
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
