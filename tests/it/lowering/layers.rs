//! A random use of each operator on a given input. Attributes reach well past the bounds of one
//! NPU operation, and scales are chosen so that few results saturate.

use super::sketch::{Element, Sketch, Value};

pub type Layer = fn(&mut Sketch, &Value) -> Value;

/// Each takes a feature map and gives one, so they can follow each other in any order.
pub const ALL: &[Layer] =
    &[conv2d, depthwise, dense, pool, arithmetic, pad, quantize, reshape, softmax];

pub fn feature_map(sketch: &mut Sketch) -> Value {
    let random = &mut sketch.random;
    let dtype = random.pick(&["i8", "i8", "u8", "i16"]);
    let element = Element::random(random, dtype, if dtype == "i16" { 0.0002 } else { 0.05 });
    let [height, width] = random.pick(&[[4, 4], [14, 14], [14, 14], [45, 45], [3, 300], [300, 3]]);
    let depth = if height * width > 200 { 5 } else { 40 };
    let shape = [random.pick(&[1, 1, 2]), height, width, depth].map(|most| random.size(1..=most));
    sketch.input(element, shape.into())
}

fn activation(sketch: &mut Sketch, out: Element) -> String {
    // A TFLite operator has no fused `clip`.
    if sketch.is_on_cpu() {
        return "relu".to_owned();
    }
    let range = out.range();
    let low = sketch.random.integer(*range.start()..=out.zero_point);
    let high = sketch.random.integer(out.zero_point..=*range.end());
    sketch
        .random
        .pick(&["none", "none", "relu", "relu6", &format!("clip({low}, {high})")])
        .to_owned()
}

struct Window {
    size: [usize; 2],
    attributes: String,
    output: [usize; 2],
}

fn window(sketch: &mut Sketch, x: &Value, is_convolution: bool) -> Window {
    // A TFLite operator has no explicit padding.
    let paddings = &["valid", "same", "explicit"][..if sketch.is_on_cpu() { 2 } else { 3 }];
    let random = &mut sketch.random;
    let padding = random.pick(paddings);
    let (mut size, mut stride, mut dilation) = ([1; 2], [1; 2], [1; 2]);
    let (mut sides, mut output) = ([0; 4], [0; 2]);
    for axis in 0..2 {
        let extent = x.shape[axis + 1];
        let longest = if extent > 100 { 280 } else { random.pick(&[1, 3, 3, 5, 11]) };
        size[axis] = random.size(1..=longest);
        stride[axis] = random.pick(&[1, 1, 1, 2, 2, 3, 4, 5, 6]);
        if is_convolution {
            dilation[axis] = random.pick(&[1, 1, 1, 2, 3, 4]);
        }
        if padding == "explicit" {
            let most = if is_convolution { size[axis] + 1 } else { size[axis] - 1 };
            [sides[axis], sides[axis + 2]] = [0, 1].map(|_| random.size(0..=most));
        }
        let padded = extent + sides[axis] + sides[axis + 2];
        if padding == "same" {
            output[axis] = extent.div_ceil(stride[axis]);
            continue;
        }
        size[axis] = size[axis].min((padded - 1) / dilation[axis] + 1);
        output[axis] = (padded - 1 - (size[axis] - 1) * dilation[axis]) / stride[axis] + 1;
    }
    let padding = if padding == "explicit" { format!("{sides:?}") } else { padding.to_owned() };
    let own = if is_convolution { ("dilation", dilation) } else { ("size", size) };
    let attributes = format!("{}: {:?}, stride: {stride:?}, padding: {padding}", own.0, own.1);
    Window { size, attributes, output }
}

/// The operands and attributes that all layers with weights share, and the result's element.
pub fn weighted(
    sketch: &mut Sketch,
    x: &Value,
    filter: &[usize],
    axis: usize,
) -> (String, Element) {
    let (input, channels) = (x.element, filter[axis]);
    let scale = sketch.random.near(0.01);
    let (element, range) = match input.dtype {
        "u8" => (format!("u8({scale:?}, {})", sketch.random.integer(118..=138)), 0..=255),
        _ if sketch.random.one_in(3) => (format!("i8({scale:?}, 0)"), -127..=127),
        _ => {
            let scales: Vec<_> = (0..channels).map(|_| sketch.random.near(scale)).collect();
            (format!("i8({scales:?}, 0, axis: {axis})"), -127..=127)
        }
    };
    let mut operands = format!("{}, {}", x.name, sketch.constant(element, filter, range));
    if !sketch.random.one_in(4) {
        let dtype = if input.dtype == "i16" { sketch.random.pick(&["i64", "i32"]) } else { "i32" };
        let most = 30 * input.steps() as i64;
        operands += &format!(", {}", sketch.constant(dtype, &[channels], -most..=most));
    }
    let taps = (filter.iter().product::<usize>() / channels) as f32;
    let out =
        Element::random(&mut sketch.random, input.dtype, input.scale * scale * taps.sqrt() * 90.0);
    (format!("{operands}, activation: {}, out: {out}", activation(sketch, out)), out)
}

pub fn conv2d(sketch: &mut Sketch, x: &Value) -> Value {
    let Window { size, attributes, output } = window(sketch, x, true);
    let depth = x.shape[3];
    let groups = sketch.random.pick(&[1, 1, 1, 2, 3, depth]);
    let groups = if depth.is_multiple_of(groups) { groups } else { 1 };
    let most = (4000 / (size[0] * size[1] * depth)).clamp(1, (40 / groups).max(1));
    let channels = groups * sketch.random.size(1..=most);
    let (arguments, out) = weighted(sketch, x, &[channels, size[0], size[1], depth / groups], 0);
    let shape = vec![x.shape[0], output[0], output[1], channels];
    sketch.layer(format!("conv2d({arguments}, {attributes})"), out, shape)
}

pub fn depthwise(sketch: &mut Sketch, x: &Value) -> Value {
    let Window { size, attributes, output } = window(sketch, x, true);
    let channels = x.shape[3] * sketch.random.pick(&[1, 1, 1, 2, 3]);
    let (arguments, out) = weighted(sketch, x, &[1, size[0], size[1], channels], 3);
    let shape = vec![x.shape[0], output[0], output[1], channels];
    sketch.layer(format!("depthwise_conv2d({arguments}, {attributes})"), out, shape)
}

pub fn dense(sketch: &mut Sketch, x: &Value) -> Value {
    let units = sketch.random.size(1..=40);
    let (arguments, out) = weighted(sketch, x, &[units, x.shape[3]], 0);
    let shape = [&x.shape[..3], &[units]].concat();
    sketch.layer(format!("dense({arguments}, keep_dims: true)"), out, shape)
}

pub fn pool(sketch: &mut Sketch, x: &Value) -> Value {
    let Window { attributes, output, .. } = window(sketch, x, false);
    let name = sketch.random.pick(&["max_pool2d", "avg_pool2d"]);
    let call =
        format!("{name}({}, {attributes}, activation: {})", x.name, activation(sketch, x.element));
    sketch.layer(call, x.element, vec![x.shape[0], output[0], output[1], x.shape[3]])
}

pub fn arithmetic(sketch: &mut Sketch, x: &Value) -> Value {
    let random = &mut sketch.random;
    let element = match random.one_in(4) {
        true => x.element,
        false => Element::random(random, x.element.dtype, x.element.scale),
    };
    let stretches = |&extent: &usize| match extent {
        1 => random.pick(&[1, 3]),
        _ => random.pick(&[extent, extent, 1]),
    };
    let mut shape: Vec<_> = x.shape.iter().map(stretches).collect();
    shape.drain(..random.pick(&[0, 0, 0, 1, 3, 4]));
    let mut earlier = sketch.results.iter().chain(&sketch.inputs);
    let twin = earlier.find(|y| y.shape == x.shape && y.element.dtype == element.dtype).cloned();
    let other = match (sketch.random.size(0..=2), twin) {
        (0, Some(twin)) => twin,
        (1, _) => Value { name: sketch.constant(element, &shape, element.range()), element, shape },
        _ => sketch.input(element, shape),
    };

    let name = sketch.random.pick(&["add", "subtract", "multiply"]);
    let scale = match name {
        "multiply" => x.element.scale * other.element.scale * element.steps() / 3.0,
        _ => x.element.scale + other.element.scale,
    };
    let out = Element::random(&mut sketch.random, element.dtype, scale);
    let mut shape = x.shape.clone();
    for (own, &theirs) in shape.iter_mut().rev().zip(other.shape.iter().rev()) {
        *own = theirs.max(*own);
    }
    let [a, b] = sketch.random.pick(&[[&x.name, &other.name], [&other.name, &x.name]]);
    let call = format!("{name}({a}, {b}, activation: {}, out: {out})", activation(sketch, out));
    sketch.layer(call, out, shape)
}

pub fn pad(sketch: &mut Sketch, x: &Value) -> Value {
    let most = sketch.random.pick(&[[0, 1, 1, 0], [0, 3, 3, 0], [1, 2, 2, 20]]);
    let [before, after] = [0, 1].map(|_| most.map(|most| sketch.random.size(0..=most)));
    let shape = (0..4).map(|axis| before[axis] + x.shape[axis] + after[axis]).collect();
    sketch.layer(format!("pad({}, before: {before:?}, after: {after:?})", x.name), x.element, shape)
}

pub fn quantize(sketch: &mut Sketch, x: &Value) -> Value {
    let dtype = sketch.random.pick(&["i8", "u8", "i16"]);
    let mut out = Element::random(&mut sketch.random, dtype, x.element.scale);
    out.scale *= x.element.steps() / out.steps();
    sketch.layer(format!("quantize({}, out: {out})", x.name), out, x.shape.clone())
}

pub fn reshape(sketch: &mut Sketch, x: &Value) -> Value {
    let &[n, h, w, c] = &x.shape[..] else { unreachable!("a feature map has four axes") };
    let shape =
        sketch.random.pick(&[[n, h, w, c], [1, n * w, h, c], [n, c, h, w], [1, 1, n * h * w, c]]);
    sketch.layer(format!("reshape({}, shape: {shape:?})", x.name), x.element, shape.into())
}

pub fn softmax(sketch: &mut Sketch, x: &Value) -> Value {
    let (scale, zero_point) = match x.element.dtype {
        "i16" => (1.0 / 32768.0, 0),
        _ => (1.0 / 256.0, *x.element.range().start()),
    };
    let beta = sketch.random.near(8.0 / (x.element.scale * x.element.steps()));
    let out = Element { scale, zero_point, ..x.element };
    sketch.layer(format!("softmax({}, beta: {beta:?})", x.name), out, x.shape.clone())
}
