//! Operators that move elements, alone and between layers that read and write through their views.

use super::compare::assert_engines_agree;
use super::layers::{self, Layer};
use super::sketch::{Element, Sketch, Value};
use super::{assert_network_works, seeds};

/// Each takes a tensor of any rank, and keeps that rank.
pub const ANY_RANK: &[Layer] =
    &[concat, mirror_pad, pad_with_value, reverse, slice, split, tile, transpose];
pub const FEATURE_MAPS: &[Layer] = &[blocks, resize_bilinear, resize_nearest];

fn tensor(sketch: &mut Sketch) -> Value {
    let random = &mut sketch.random;
    let dtype = random.pick(&["i8", "u8", "i16", "i32"]);
    let (element, rank) = (Element::random(random, dtype, 0.05), random.size(1..=6));
    let shape = (0..rank).map(|_| random.size(1..=[40, 20, 9, 6, 4, 3][rank - 1])).collect();
    sketch.input(element, shape)
}

fn axis_of(sketch: &mut Sketch, x: &Value) -> usize {
    sketch.random.size(0..=x.shape.len() - 1)
}

/// Joins `x` with itself, with inputs, and with results that can be written in place.
fn concat(sketch: &mut Sketch, x: &Value) -> Value {
    let axis = axis_of(sketch, x);
    let (mut names, mut shape) = (vec![x.name.clone()], x.shape.clone());
    for _ in 0..sketch.random.size(0..=3) {
        let mut other = x.clone();
        if !sketch.random.one_in(4) {
            other.shape[axis] = sketch.random.pick(&[1, 2, 3, 16]);
            if x.element.dtype == "u8" && sketch.random.one_in(2) {
                other.element = Element::random(&mut sketch.random, "u8", x.element.scale);
            }
            other = sketch.input(other.element, other.shape);
        }
        if sketch.random.one_in(2) {
            other.name = format!("add({0}, {0}, out: {1})", other.name, other.element);
        }
        shape[axis] += other.shape[axis];
        names.insert(sketch.random.size(0..=names.len()), other.name);
    }
    let call = format!("concat({}, axis: {axis}, out: {})", names.join(", "), x.element);
    sketch.layer(call, x.element, shape)
}

fn padded(sketch: &mut Sketch, x: &Value, call: &str, most: impl Fn(usize) -> usize) -> Value {
    let is_spatial = x.shape.len() == 4 && sketch.random.one_in(2);
    let [before, after] = [0, 1].map(|_| {
        let amount = |(axis, &extent)| match (is_spatial, axis) {
            (true, 0 | 3) => 0,
            _ => sketch.random.size(0..=most(extent)),
        };
        x.shape.iter().enumerate().map(amount).collect::<Vec<_>>()
    });
    let shape = (0..before.len()).map(|axis| before[axis] + x.shape[axis] + after[axis]).collect();
    sketch.layer(format!("{call}, before: {before:?}, after: {after:?})"), x.element, shape)
}

fn mirror_pad(sketch: &mut Sketch, x: &Value) -> Value {
    let (mode, skipped) = sketch.random.pick(&[("reflect", 1), ("symmetric", 0)]);
    padded(sketch, x, &format!("mirror_pad({}, mode: {mode}", x.name), |n| (n - skipped).min(3))
}

fn pad_with_value(sketch: &mut Sketch, x: &Value) -> Value {
    let values = [*x.element.range().start(), sketch.random.integer(x.element.range())];
    let value = sketch.random.pick(&values);
    padded(sketch, x, &format!("pad({}, value: {value}", x.name), |_| 2)
}

fn reverse(sketch: &mut Sketch, x: &Value) -> Value {
    let axes: Vec<_> = (0..x.shape.len()).filter(|_| sketch.random.one_in(2)).collect();
    sketch.layer(format!("reverse({}, axes: {axes:?})", x.name), x.element, x.shape.clone())
}

fn slice(sketch: &mut Sketch, x: &Value) -> Value {
    let (mut begin, mut size, mut step) = (Vec::new(), Vec::new(), Vec::new());
    for &extent in &x.shape {
        let distance = sketch.random.pick(&[1, 1, 1, 2, 5]);
        let count = sketch.random.size(1..=extent.div_ceil(distance));
        let span = (count - 1) * distance;
        let (first, is_backward) =
            (sketch.random.size(0..=extent - 1 - span), sketch.random.one_in(4));
        begin.push(if is_backward { first + span } else { first });
        step.push(if is_backward { -(distance as i64) } else { distance as i64 });
        size.push(count);
    }
    let call = format!("slice({}, begin: {begin:?}, size: {size:?}, step: {step:?})", x.name);
    sketch.layer(call, x.element, size)
}

/// Cuts `x` up, and joins the parts again in another order.
fn split(sketch: &mut Sketch, x: &Value) -> Value {
    let axis = axis_of(sketch, x);
    let (name, extent) = (&x.name, x.shape[axis]);
    let call = match extent {
        1 => format!("expand_dims(squeeze({name}, axes: [{axis}]), axis: {axis})"),
        2 => {
            let [a, b] = sketch.pair(format!("unpack({name}, axis: {axis})"));
            format!("pack({b}, {a}, axis: {axis})")
        }
        _ => {
            let first = sketch.random.size(1..=extent - 1);
            let [a, b] = sketch.pair(format!("split({name}, axis: {axis}, sizes: [{first}, -1])"));
            format!("concat({b}, {a}, axis: {axis})")
        }
    };
    sketch.layer(call, x.element, x.shape.clone())
}

fn tile(sketch: &mut Sketch, x: &Value) -> Value {
    let repeats: Vec<_> = x.shape.iter().map(|_| sketch.random.pick(&[1, 1, 2, 3])).collect();
    let shape = x.shape.iter().zip(&repeats).map(|(extent, count)| extent * count).collect();
    sketch.layer(format!("tile({}, repeats: {repeats:?})", x.name), x.element, shape)
}

fn transpose(sketch: &mut Sketch, x: &Value) -> Value {
    let mut order = Vec::new();
    (0..x.shape.len()).for_each(|axis| order.insert(sketch.random.size(0..=axis), axis));
    let shape = order.iter().map(|&axis| x.shape[axis]).collect();
    sketch.layer(format!("transpose({}, order: {order:?})", x.name), x.element, shape)
}

fn blocks(sketch: &mut Sketch, x: &Value) -> Value {
    let &[n, h, w, c] = &x.shape[..] else { unreachable!("a feature map has four axes") };
    let gathers = |b: &usize| h % b == 0 && w % b == 0;
    let b = [3, 2].into_iter().find(|b| gathers(b) || c % (b * b) == 0).unwrap_or(1);
    let (name, shape) = match gathers(&b) {
        true => ("space_to_depth", [n, h / b, w / b, c * b * b]),
        false => ("depth_to_space", [n, h * b, w * b, c / b / b]),
    };
    sketch.layer(format!("{name}({}, block: {b})", x.name), x.element, shape.into())
}

fn resize(sketch: &mut Sketch, x: &Value, name: &str, takes_any_size: bool) -> Value {
    let random = &mut sketch.random;
    let (align_corners, half_pixel) = random.pick(&[(false, false), (true, false), (false, true)]);
    let (is_free, is_doubled) = (takes_any_size && random.one_in(2), random.one_in(3));
    let mut shape = x.shape.clone();
    for extent in &mut shape[1..3] {
        let factor = if is_doubled || *extent > 20 { 2 } else { random.pick(&[1, 2, 4, 16]) };
        let corner = usize::from(align_corners);
        *extent = if is_free {
            random.size(1..=3 * *extent)
        } else {
            (*extent - corner) * factor + corner
        };
    }
    let flags = format!("align_corners: {align_corners}, half_pixel: {half_pixel}");
    sketch.layer(format!("{name}({}, size: {:?}, {flags})", x.name, &shape[1..3]), x.element, shape)
}

fn resize_bilinear(sketch: &mut Sketch, x: &Value) -> Value {
    resize(sketch, x, "resize_bilinear", x.element.dtype == "i8")
}

fn resize_nearest(sketch: &mut Sketch, x: &Value) -> Value {
    resize(sketch, x, "resize_nearest", true)
}

fn alone(input: fn(&mut Sketch) -> Value, layer: Layer) {
    for seed in seeds() {
        let mut sketch = Sketch::new(seed);
        let x = input(&mut sketch);
        let y = layer(&mut sketch, &x);
        assert_engines_agree(&sketch.source(&[y]), &sketch.inputs, 1, seed);
    }
}

macro_rules! alone {
    ($input:path => $($name:ident),*) => {$(
        #[test]
        fn $name() {
            super::alone($input, super::$name);
        }
    )*};
}

mod alone {
    alone!(super::tensor => concat, mirror_pad, pad_with_value, reverse, slice, split, tile, transpose);
    alone!(super::layers::feature_map => blocks, resize_bilinear, resize_nearest);
}

/// Views feed every kind of layer, and every kind of layer writes into concatenations.
#[test]
fn between_other_layers() {
    const FAMILIES: &[&[Layer]] =
        &[layers::ALL, layers::ALL, ANY_RANK, ANY_RANK, FEATURE_MAPS, &[concat]];
    for seed in seeds().flat_map(|seed| 3 * seed..3 * seed + 3) {
        assert_network_works(seed, 3..=8, |sketch| sketch.random.pick(FAMILIES));
    }
}
