//! Operators that the language spells with others.

use super::source::{Refusal, Source};
use super::{Operator, gather};
use crate::graph::{Builder, Graph, TensorId};
use crate::ops::{Activation, Arithmetic, ArithmeticKind, Concat, Op, Rearrange};
use crate::tensor::DType;

pub type Spelled = Result<TensorId, Refusal>;

/// `None` for any other operator.
pub fn import(operator: &Operator, graph: &mut Graph) -> Option<Spelled> {
    let spell: fn(&Operator, &mut Graph) -> Spelled = match operator.builtin_name() {
        "ADD_N" => sum,
        "BATCH_TO_SPACE_ND" | "SPACE_TO_BATCH_ND" => batches,
        "BROADCAST_TO" => broadcast,
        "DENSIFY" => |operator, _| input(operator, 0),
        "DYNAMIC_UPDATE_SLICE" => update,
        "EMBEDDING_LOOKUP" | "GATHER_ND" => gather::import,
        "GATHER" if gather::has_fixed_positions(operator, graph) => gather::import,
        "SCATTER_ND" => gather::import_scatter,
        "SQUARE" => square,
        _ => return None,
    };
    Some(spell(operator, graph))
}

pub fn input(operator: &Operator, index: usize) -> Spelled {
    operator.inputs.get(index).copied().flatten().ok_or(Refusal::Options)
}

/// The values of a constant input, none of which may be negative.
pub fn sizes(operator: &Operator, graph: &Graph, index: usize) -> Result<Vec<usize>, Refusal> {
    let source = Source::new(operator, graph, false);
    let values = source.parameters(index).ok_or_else(|| source.refusal.take())?;
    let negative = |_| Refusal::Because(format!("its input {index} has a negative value"));
    values.into_iter().map(|value| usize::try_from(value).map_err(negative)).collect()
}

fn plain_arithmetic(kind: ArithmeticKind, pair: [TensorId; 2], graph: &mut Graph) -> Spelled {
    if !matches!(graph[pair[0]].ty.dtype(), DType::F32 | DType::I32)
        || graph[pair[0]].ty.element.is_quantized()
    {
        return Err(Refusal::Because("Avior has it only for values without a scale".into()));
    }
    Ok(graph.apply(
        Op::Arithmetic(Arithmetic { kind, activation: Activation::None, out: None }),
        &pair,
    )?)
}

fn square(operator: &Operator, graph: &mut Graph) -> Spelled {
    plain_arithmetic(ArithmeticKind::Multiply, [input(operator, 0)?; 2], graph)
}

fn sum(operator: &Operator, graph: &mut Graph) -> Spelled {
    (1..operator.inputs.len()).try_fold(input(operator, 0)?, |total, index| {
        plain_arithmetic(ArithmeticKind::Add, [total, input(operator, index)?], graph)
    })
}

fn broadcast(operator: &Operator, graph: &mut Graph) -> Spelled {
    let (values, shape) = (input(operator, 0)?, sizes(operator, graph, 1)?);
    let own = &graph[values].ty.shape;
    if own.broadcast(&shape.clone().into()).is_none_or(|both| both[..] != shape)
        || shape.contains(&0)
    {
        return Err(Refusal::Shapes(format!("{own} does not broadcast to {shape:?}")));
    }
    let padded = [vec![1; shape.len() - own.rank()], own.to_vec()].concat();
    let repeats: Vec<_> = shape.iter().zip(&padded).map(|(to, from)| to / from).collect();
    let values = graph.reshaped(values, &padded)?;
    if padded == shape {
        return Ok(values);
    }
    Ok(graph.apply(Op::Rearrange(Rearrange::Tile { repeats }), &[values])?)
}

/// The new part, between what lies before and after it along each axis in turn.
fn update(operator: &Operator, graph: &mut Graph) -> Spelled {
    let (whole, part) = (input(operator, 0)?, input(operator, 1)?);
    let source = Source::new(operator, graph, false);
    let wanted = source.parameters(2).ok_or_else(|| source.refusal.take())?;
    let (extents, mut size) = (graph[whole].ty.shape.to_vec(), graph[part].ty.shape.to_vec());
    let fits = size.iter().zip(&extents).all(|(part, whole)| part <= whole);
    if !fits || size.len() != extents.len() || wanted.len() != extents.len() {
        return Err(Refusal::Shapes(format!("{size:?} is no part of {extents:?}")));
    }
    let clamped = |axis: usize| (wanted[axis].max(0) as usize).min(extents[axis] - size[axis]);
    let mut begin: Vec<_> = (0..extents.len()).map(clamped).collect();
    let element = graph[whole].ty.element.clone();
    let mut joined = graph.reinterpreted(part, &element)?;
    for axis in (0..extents.len()).rev() {
        let (start, end) = (begin[axis], begin[axis] + size[axis]);
        let mut parts = Vec::new();
        for (from, count) in [(0, start), (end, extents[axis] - end)] {
            (begin[axis], size[axis]) = (from, count);
            parts.push((count > 0).then(|| graph.sliced(whole, &begin, &size)).transpose()?);
        }
        (begin[axis], size[axis]) = (0, extents[axis]);
        let parts: Vec<_> = [parts[0], Some(joined), parts[1]].into_iter().flatten().collect();
        if parts.len() > 1 {
            joined = graph.apply(
                Op::Concat(Concat { axis: axis as i64, new_axis: false, out: None }),
                &parts,
            )?;
        }
    }
    Ok(joined)
}

/// With constant blocks these stay foreign only until a pass has looked for a dilation in them.
fn batches(operator: &Operator, graph: &mut Graph) -> Spelled {
    (1..3).try_for_each(|index| sizes(operator, graph, index).map(drop))?;
    Err(Refusal::Because("its blocks do not divide its shape".into()))
}
