//! Chooses each activation's scale and zero point, in 8 and in 16 bits.

use super::observe::{BINS, Influence};
use super::plan::Plan;
use super::rule::{Rule, activation, blends, fixed_element};
use super::values::round;
use crate::graph::TensorId;
use crate::ops::{Activation, ArithmeticKind, BinaryKind, Op, UnaryKind};
use crate::tensor::{DType, Element};

/// The least and the most that 16 bits cover, in multiples of the largest value seen.
const HEADROOM: [f32; 2] = [1.1, 2.0];
/// Headroom may raise a tensor's error to this share of that of all weights.
const NEGLIGIBLE: f64 = 0.01;
/// The range of a tensor that is always zero.
const LEAST_SPAN: f32 = 1e-12;
/// Quantiles of the exponential tail that is assumed beyond the largest value seen.
const TAIL: [f64; 4] = [0.14, 0.47, 0.98, 2.3];

/// A tensor's element at each width, and the output error that rounding to it is expected to cause.
#[derive(Clone)]
pub struct Range {
    pub narrow: Element,
    pub wide: Element,
    pub narrow_noise: f64,
    pub wide_noise: f64,
}

impl Range {
    pub fn element(&self, is_wide: bool) -> &Element {
        if is_wide { &self.wide } else { &self.narrow }
    }

    pub fn noise(&self, is_wide: bool) -> f64 {
        if is_wide { self.wide_noise } else { self.narrow_noise }
    }
}

/// The `i8` element that covers `low..=high`, which includes 0.
pub fn narrow([low, high]: [f32; 2]) -> Element {
    let scale = (high - low).max(LEAST_SPAN) / 255.0;
    Element::quantized(DType::I8, scale, round(-low / scale) as i64 - 128)
}

pub fn symmetric(dtype: DType, magnitude: f32) -> Element {
    Element::quantized(dtype, magnitude.max(LEAST_SPAN) / *dtype.range().end() as f32, 0)
}

/// The real values that `element` covers.
pub fn bounds(element: &Element) -> [f32; 2] {
    let (low, high) = element.dtype.range().into_inner();
    [low, high].map(|end| ((end - element.zero_point()) as f64 * element.scale()) as f32)
}

/// By tensor; only those of roots mean anything. Clipping counts `caution` times what its
/// gradient says, since its errors have one sign and add up.
pub fn choose(plan: &Plan, caution: f64) -> Result<Vec<Range>, String> {
    let Plan { network, extents, influences, .. } = plan;
    let mut weights: Vec<_> = influences.iter().map(Influence::total).collect();
    for (_, node, _) in network.nodes().filter(|(_, node, _)| blends(&node.op)) {
        weights[network.root(node.outputs[0]).0] += weights[node.outputs[0].0];
    }
    let negligible = NEGLIGIBLE * plan.weight_noise()?;
    let saturations = saturations(plan);
    let range = |id: TensorId| {
        let (bounds @ [low, high], weight) = (extents[id.0].bounds(), weights[id.0]);
        let op = network.producer(id).map(|(node, _)| &node.op);
        let fixed = |dtype| fixed_element(op?, dtype);
        let possible = possible(plan, id).map(f32::abs);
        let (chosen, clipped) = match fixed(DType::I8) {
            Some(element) => (element, 0.0),
            None => search(bounds, possible, &influences[id.0], weight, caution),
        };
        let seen = high.max(-low);
        let affordable = (32767.0 * (12.0 * negligible / weight).sqrt()) as f32;
        let room =
            affordable.min(HEADROOM[1] * seen).max(HEADROOM[0] * seen).min(saturations[id.0]);
        let reach =
            if network.is_activation(id) { room.min(possible[0].max(possible[1])) } else { seen };
        let wide = fixed(DType::I16).unwrap_or_else(|| symmetric(DType::I16, reach));
        let rounding = |element: &Element| weight * element.scale().powi(2) / 12.0;
        Range {
            narrow_noise: rounding(&chosen) + clipped,
            wide_noise: rounding(&wide),
            narrow: chosen,
            wide,
        }
    };
    Ok(network.tensors().map(range).collect())
}

/// The bounds that the clamp which gives `id` sets, also through a `maximum` with a constant.
fn possible(plan: &Plan, id: TensorId) -> [f32; 2] {
    let clamp = |id: TensorId| match plan.network.producer(id) {
        Some((node, _)) => activation(&node.op).float_range(),
        None if plan.network.is_activation(id) => Activation::None.float_range(),
        None => plan.extents[id.0].bounds(),
    };
    match plan.network.producer(id).map(|(node, _)| (&node.op, &node.inputs[..])) {
        Some((Op::Binary(op), &[a, b])) if op.kind == BinaryKind::Maximum => {
            [0, 1].map(|side| clamp(a)[side].max(clamp(b)[side]))
        }
        Some(_) => clamp(id),
        None => Activation::None.float_range(),
    }
}

/// By tensor: the magnitude past which a value changes nothing, since it only goes into gates.
fn saturations(plan: &Plan) -> Vec<f32> {
    let (network, graph) = (&plan.network, &plan.network.graph);
    let mut limits = vec![0.0_f32; graph.tensors.len()];
    graph.outputs.iter().for_each(|id| limits[id.0] = f32::INFINITY);
    for (_, node, _) in network.nodes().rev() {
        let after = node.outputs.iter().map(|id| limits[id.0]).fold(0.0, f32::max);
        for (position, id) in node.inputs.iter().enumerate() {
            let limit = match &node.op {
                // Within a step of `i16` of their ends.
                Op::Unary(op) if op.kind == UnaryKind::Logistic => 12.0,
                Op::Unary(op) if op.kind == UnaryKind::Tanh => 6.0,
                Op::Rearrange(_) | Op::Reshape(_) => after,
                Op::Arithmetic(op) if op.kind != ArithmeticKind::Multiply => {
                    let [low, high] = plan.extents[node.inputs[1 - position].0].bounds();
                    after + HEADROOM[1] * high.max(-low)
                }
                _ => f32::INFINITY,
            };
            limits[id.0] = limits[id.0].max(limit);
        }
    }
    limits.into_iter().map(|limit| if limit > 0.0 { limit } else { f32::INFINITY }).collect()
}

/// Has each output that is fed back computed in its input's element, unless it is a small part of
/// a tensor with far larger values.
pub fn match_feedback(plan: &Plan, ranges: &mut [Range]) {
    for pair in &plan.network.feedback {
        let root = plan.network.root(pair.output);
        let span = |id: TensorId| plan.extents[id.0].bounds().map(f32::abs).iter().sum::<f32>();
        let is_free = plan.network.producer(root).is_some_and(|(_, rule)| rule != Rule::Fixed);
        if is_free && span(root) <= 2.0 * span(pair.output) {
            let Range { narrow, wide, .. } = ranges[pair.input.0].clone();
            (ranges[root.0].narrow, ranges[root.0].wide) = (narrow, wide);
        }
    }
}

/// The `i8` element with the least expected error, and the error of what it clips. No value is
/// farther from zero on either side than is `possible`.
fn search(
    bounds: [f32; 2],
    possible: [f32; 2],
    influence: &Influence,
    weight: f64,
    caution: f64,
) -> (Element, f64) {
    if influence.bins.is_empty() || weight == 0.0 || bounds[0] == bounds[1] {
        return (narrow(bounds), 0.0);
    }
    let [lows, highs] = [0, 1].map(|side| {
        let mut points = points(bounds, influence, side);
        points
            .iter_mut()
            .for_each(|point| point.distance = point.distance.min(possible[side].into()));
        limits(&points, bounds[side].abs())
    });
    let pairs = lows.iter().flat_map(|low| highs.iter().map(move |high| (low, high)));
    let choices = pairs.map(|(low, high)| {
        let clipped = (low.1 + high.1) / influence.samples as f64;
        let rounding = weight * ((low.0 + high.0) / 255.0).powi(2) / 12.0;
        (rounding + caution * clipped, [-low.0 as f32, high.0 as f32], clipped)
    });
    let best = choices.min_by(|a, b| a.0.total_cmp(&b.0));
    best.map_or((narrow(bounds), 0.0), |(_, bounds, clipped)| (narrow(bounds), clipped))
}

/// `count` values at a `distance` from zero, whose gradients have the root mean square `slope`.
struct Point {
    distance: f64,
    count: f64,
    slope: f64,
}

/// The values below (`side` 0) or above zero, outwards, and those that other data may add.
fn points([low, high]: [f32; 2], influence: &Influence, side: usize) -> Vec<Point> {
    let (width, sign) = (f64::from(high - low) / BINS as f64, [-1.0, 1.0][side]);
    let bins = influence.bins.iter().enumerate().map(|(bin, &[count, weight])| Point {
        distance: sign * (f64::from(low) + (bin as f64 + 0.5) * width),
        count: count.into(),
        slope: f64::from(weight / count).sqrt(),
    });
    let mut points: Vec<_> =
        bins.filter(|point| point.count > 0.0 && point.distance > 0.0).collect();
    points.sort_by(|a, b| a.distance.total_cmp(&b.distance));
    let extremes = &influence.extremes[side];
    let Some((&least, above)) = extremes.split_last() else { return points };
    let decay = match above.len() {
        0 => f64::from(least) / 4.0,
        count => {
            above.iter().map(|&extreme| f64::from(extreme - least)).sum::<f64>() / count as f64
        }
    };
    let outer = points.iter().filter(|point| point.distance + width >= least.into());
    let (count, weight) = outer.fold((0.0, 0.0), |(count, weight), point| {
        (count + point.count, weight + point.count * point.slope.powi(2))
    });
    if count > 0.0 && decay > 0.0 {
        // A sample that exceeds the range does so with as many values as the extreme ones did.
        let (slope, count) = ((weight / count).sqrt(), (count / extremes.len() as f64).min(4.0));
        let distances = TAIL.map(|quantile| f64::from(extremes[0]) + quantile * decay);
        points.extend(distances.map(|distance| Point { distance, count: count / 4.0, slope }));
    }
    points
}

/// Candidates for one end of the range, each with the error of what lies beyond it.
fn limits(points: &[Point], seen: f32) -> Vec<(f64, f64)> {
    let seen = f64::from(seen);
    // A side that is less than half a bin wide has nothing to judge by.
    let least = if points.is_empty() { seen } else { 0.0 };
    let farthest = points.last().map_or(seen, |point| point.distance.max(seen));
    let shrinking = std::iter::successors(Some(farthest), |limit| Some(limit * 0.95)).take(90);
    shrinking
        .filter(|&limit| limit >= least)
        .chain([seen, least])
        .map(|limit| (limit, clipping(points, limit)))
        .collect()
}

fn clipping(points: &[Point], limit: f64) -> f64 {
    let first = points.partition_point(|point| point.distance <= limit);
    let (mut error, mut travelled, mut reached) = (0.0, 0.0, limit);
    let mut slope = first.checked_sub(1).map_or(0.0, |inner| points[inner].slope);
    for point in &points[first..] {
        // A value where the next function is flat still changes if it moves to where that is not.
        travelled += (point.distance - reached) * (slope + point.slope) / 2.0;
        (reached, slope) = (point.distance, point.slope);
        error += point.count * travelled.max((point.distance - limit) * slope).powi(2);
    }
    error
}

/// If all values of an input are multiples of one step, as pixels are, and `i8` has room for them
/// all: the range that stores them exactly. `values` are those of some samples.
pub fn lattice(values: &[f32], [low, high]: [f32; 2]) -> Option<Range> {
    /// Fewer levels may be a coincidence of the calibration data.
    const FEWEST_LEVELS: usize = 64;
    let mut levels = values.to_vec();
    levels.sort_unstable_by(f32::total_cmp);
    levels.dedup();
    let gap = levels.windows(2).map(|pair| pair[1] - pair[0]).fold(f32::INFINITY, f32::min);
    let steps = round(((high - low) / gap).min(1e6));
    let step = (high - low) / steps;
    let is_multiple = |&level: &f32| (level / step - round(level / step)).abs() < 0.01;
    let is_lattice = levels.len() >= FEWEST_LEVELS && steps <= 255.0;
    (is_lattice && levels.iter().chain([&low]).all(is_multiple)).then(|| {
        let spare = if low < 0.0 { (255 - steps as i64) / 2 } else { 0 };
        Range {
            narrow: Element::quantized(DType::I8, step, round(-low / step) as i64 + spare - 128),
            wide: Element::quantized(DType::I16, step / 64.0, 0),
            narrow_noise: 0.0,
            wide_noise: 0.0,
        }
    })
}
