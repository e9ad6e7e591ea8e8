//! Appends the nodes for one operator, or says why it must stay foreign.

use super::source::{Refusal, Source};
use super::{Operator, activation, foreign, import_known, quirks, spelled};
use crate::diagnostics::{Place, Problem, Rule};
use crate::formats::tflite::remarks;
use crate::graph::{Builder, Graph, Node, Tensor, TensorId};
use crate::ops::relation::{self, ELEMENT_TYPE, MISSING_QUANTIZATION};
use crate::ops::{
    Activation, Concat, Dense, Fold, Foreign, Layer, Op, Quantize, Rearrange, Unary, UnaryKind, qnn,
};
use crate::passes::mend::mend;
use crate::tensor::{Contents, DType, Element, Shape, TensorType};

type Translated<T = Vec<TensorId>> = Result<T, Refusal>;

impl From<Box<Problem>> for Refusal {
    fn from(problem: Box<Problem>) -> Self {
        let is_about_types = [&ELEMENT_TYPE, &MISSING_QUANTIZATION].contains(&problem.rule);
        if is_about_types { Self::Because(problem.message) } else { Self::Shapes(problem.message) }
    }
}

/// One node with the operator's own results: ours if its type relation gives just their types.
pub fn as_stored(operator: &Operator, graph: &Graph) -> Node {
    let source = Source::new(operator, graph, false);
    let agrees = |(op, inputs): &(Op, Vec<TensorId>)| {
        let operands: Vec<_> = inputs.iter().map(|&id| graph[id].operand()).collect();
        let has_empty = operands.iter().any(|operand| operand.ty.bytes() == 0);
        relation::arity_fits(op, operands.len())
            && (!has_empty || matches!(op, Op::EthosU(_)))
            && op.infer(&operands).is_ok_and(|results| results == source.results())
    };
    match import_known(&source).filter(|found| source.unfused.get() == 0 && agrees(found)) {
        Some(found) => node(operator, graph, found),
        None => foreign_node(operator, graph),
    }
}

pub fn foreign_node(operator: &Operator, graph: &Graph) -> Node {
    node(operator, graph, foreign::import(operator, graph))
}

fn node(operator: &Operator, graph: &Graph, (op, inputs): (Op, Vec<TensorId>)) -> Node {
    let name = operator.outputs.first().map_or(&operator.code.name, |&id| &graph[id].name);
    Node { name: name.clone(), op, inputs, outputs: operator.outputs.clone() }
}

/// Appends nodes, and gives tensors that have the elements of the operator's results and inferred
/// shapes. A family's `import` need not check types or shapes. A refusal may leave nodes behind.
pub fn translate(operator: &Operator, graph: &mut Graph, is_stale: bool) -> Translated {
    let wanted: Vec<_> = operator.outputs.iter().map(|&id| graph[id].ty.element.clone()).collect();
    let results = match spelled::import(operator, graph) {
        Some(result) => vec![result?],
        None => {
            let source = Source::new(operator, graph, is_stale);
            let (op, mut inputs) = import_known(&source).ok_or_else(|| source.refusal.take())?;
            let unfused = source.unfused.get();
            quirks::skip_zero_points(&op, &mut inputs, operator, graph);
            apply(op, &inputs, &wanted, unfused, operator, graph)?
        }
    };
    let dtypes = results.iter().map(|&id| graph[id].ty.dtype());
    if !dtypes.eq(wanted.iter().map(|element| element.dtype)) {
        return Err(Refusal::Because("its results have other types than its operands give".into()));
    }
    // An operator that cannot rescale hands on stored values, whatever their new scale.
    let mut relabel = |(id, element): (TensorId, &Element)| match graph[id].ty.bytes() {
        0 => Ok(id),
        _ => Ok(graph.reinterpreted(id, element)?),
    };
    results.into_iter().zip(&wanted).map(&mut relabel).collect()
}

/// `op`, and whatever must come before or after it for the `wanted` elements.
fn apply(
    op: Op,
    inputs: &[TensorId],
    wanted: &[Element],
    unfused: i64,
    operator: &Operator,
    graph: &mut Graph,
) -> Translated {
    let ([out], Some(&first)) = (wanted, inputs.first()) else { return checked(op, inputs, graph) };
    let input = graph[first].ty.element.clone();
    let differs = |id: &TensorId| graph[*id].ty.element != *out;
    let rescales = out.is_quantized() && input.is_quantized() && inputs.iter().any(differs);
    if unfused != 0 {
        let is_applied = matches!(op, Op::Concat(_))
            || unfused == activation::TANH && matches!(op, Op::Dense(_));
        graph.remarks.push(remarks::unfused_activation(operator, is_applied));
    }
    let op = quirks::without_zero_scale(op, &input);
    let result = match op {
        Op::Rearrange(Rearrange::Slice(slice)) if slice.size.contains(&0) => {
            let extents = slice.size.iter().map(|&size| size.max(0) as usize).collect();
            let shape = Shape(slice.shape.unwrap_or(extents));
            graph.constant(TensorType::new(out.clone(), shape), Vec::new())
        }
        Op::Dense(dense) if unfused == activation::TANH => {
            let sums = checked(Op::Dense(Dense { out: before_tanh(out), ..dense }), inputs, graph)?;
            let out = Some(out.clone()).filter(Element::is_quantized);
            checked(Op::Unary(Unary { kind: UnaryKind::Tanh, out }), &sums, graph)?[0]
        }
        Op::Concat(concat) => {
            let joined = join(concat, inputs, out, graph)?;
            let kind = match activation::import(unfused) {
                Some(Activation::None) => return Ok(vec![joined]),
                Some(Activation::Relu) => UnaryKind::Relu,
                Some(Activation::Relu6) => UnaryKind::Relu6,
                Some(Activation::ReluN1To1) => UnaryKind::ReluN1To1,
                _ => return Err(Refusal::Options),
            };
            checked(Op::Unary(Unary { kind, out: None }), &[joined], graph)?[0]
        }
        Op::Convolution(_) | Op::Pool(_) | Op::Unary(_) if graph[first].ty.bytes() == 0 => {
            graph.constant(TensorType::new(out.clone(), graph[first].ty.shape.clone()), Vec::new())
        }
        // The border holds the result's zero point.
        Op::Pad(_) if input.dtype == out.dtype => {
            let input = graph.reinterpreted(first, out)?;
            checked(op, &[input], graph)?[0]
        }
        // Both runtimes refuse this, so the real values decide.
        Op::Aggregate(ref extreme) if rescales && matches!(extreme.fold, Fold::Max | Fold::Min) => {
            let found = checked(op, inputs, graph)?;
            checked(Op::Quantize(Quantize { out: out.clone() }), &found, graph)?[0]
        }
        op => return checked(op, inputs, graph),
    };
    Ok(vec![result])
}

/// Only a concatenation of `u8` rescales. The runtimes refuse others, so the real values decide.
fn join(op: Concat, inputs: &[TensorId], out: &Element, graph: &mut Graph) -> Translated<TensorId> {
    if out.dtype == DType::U8 && !op.new_axis && op.out.is_some() || !out.is_quantized() {
        return Ok(checked(Op::Concat(op), inputs, graph)?[0]);
    }
    let mut parts = inputs.to_vec();
    for part in &mut parts {
        let element = &graph[*part].ty.element;
        if element != out && element.is_quantized() && (op.new_axis || out.dtype != DType::U8) {
            graph.remarks.push(remarks::rescaled_operand(element, out));
            *part = checked(Op::Quantize(Quantize { out: out.clone() }), &[*part], graph)?[0];
        }
    }
    match parts[..] {
        [only] if !op.new_axis => Ok(only),
        _ => Ok(checked(Op::Concat(Concat { out: None, ..op }), &parts, graph)?[0]),
    }
}

/// The element that spans the inputs for which tanh has not yet saturated `out`.
fn before_tanh(out: &Element) -> Option<Element> {
    let scale = match out.dtype {
        DType::I16 => 1.0 / 4096.0,
        _ => (1.0 - out.scale().clamp(1.0 / 256.0, 1.0) / 2.0).atanh() / 127.0,
    };
    let zero_point = if out.dtype == DType::U8 { 128 } else { 0 };
    out.is_quantized().then(|| Element::quantized(out.dtype, scale as f32, zero_point))
}

/// Appends `op`, unless it breaks a QNN check in a way that has no mend.
fn checked(op: Op, inputs: &[TensorId], graph: &mut Graph) -> Translated {
    let results = graph.apply_all(op, inputs)?;
    let layer = graph.layer(graph.nodes.last().expect("it was just added"));
    let mut types = layer.operands.iter().map(|operand| &operand.ty);
    if let Some(problem) =
        types.find_map(|ty| qnn::check_channels(Place::Operator, &ty.element, &ty.shape))
    {
        return Err(Refusal::Because(problem.message));
    }
    match qnn::check(&layer).into_iter().flatten().find(Problem::is_error) {
        Some(problem) if mend(&layer).is_none() => Err(Refusal::Because(problem.message)),
        _ => Ok(results),
    }
}

/// Why a `foreign` layer is not one of ours, as a problem of `rule`; `None` if Avior does not know
/// the operator.
pub fn why_foreign(op: &Foreign, layer: &Layer, rule: &'static Rule) -> Option<Problem> {
    let mut graph = Graph::default();
    let mut add = |ty: &TensorType, contents: &Contents| {
        graph.add_tensor(Tensor::new("", ty.clone(), contents.clone()))
    };
    let inputs = layer.operands.iter().map(|operand| add(&operand.ty, &operand.contents)).collect();
    let outputs = layer.results.iter().map(|ty| add(ty, &Contents::Runtime)).collect();
    let node = Node { name: String::new(), op: layer.op.clone(), inputs, outputs };
    let operator = foreign::operator(op, &node).ok().filter(|_| !op.custom)?;
    let mut place = Place::Operator;
    let (reason, help) = match translate(&operator, &mut graph, false) {
        Err(Refusal::Unknown) => return None,
        Err(Refusal::Computed(position)) => {
            let index = operator.inputs[..position].iter().flatten().count();
            place = Place::Operand(index);
            let reason = format!("its input {position} is computed at run time");
            (reason, "a command stream is fixed when compiling: make that input a constant")
        }
        Err(Refusal::Because(reason) | Refusal::Shapes(reason)) => {
            (reason, "convert the model so that this layer has a usual form, in `i8` or `i16`")
        }
        Err(Refusal::Options) => (
            "Avior has no form for its options".to_owned(),
            "express it with Avior's own operators",
        ),
        Ok(_) => {
            let help = "import the model again, or write it with Avior's own operators";
            ("it is written as `foreign`".to_owned(), help)
        }
    };
    let message = format!("`{}` runs on the CPU: {reason}", op.name.escape_debug());
    let label = "it passes through as it is, to a kernel of the firmware";
    Some(Problem::new(rule, place, message).label(label).help(help))
}
