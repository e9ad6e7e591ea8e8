//! State over many inferences, changed and read in any order by the NPU and the CPU.

use super::compare::assert_engines_agree;
use super::seeds;
use super::sketch::{Element, Sketch, Value};

const INFERENCES: usize = 9;

/// Runs the model on a stack of samples.
pub fn assert_agree_over_time(sketch: &Sketch, outputs: &[Value], seed: u64) {
    let stacked = |x: &Value| Value { shape: [&[INFERENCES], &x.shape[..]].concat(), ..x.clone() };
    let inputs: Vec<_> = sketch.inputs.iter().map(stacked).collect();
    assert_engines_agree(&sketch.source(outputs), &inputs, outputs.len(), seed);
}

pub fn state(sketch: &mut Sketch, element: Element, shape: Vec<usize>) -> Value {
    let initial = match sketch.random.one_in(2) {
        true => format!(", {}", sketch.constant(element, &shape, element.range())),
        false => String::new(),
    };
    sketch.layer(format!("state({element}{shape:?}{initial})"), element, shape)
}

#[test]
fn reads_and_assignments_keep_their_order() {
    for seed in seeds() {
        let mut sketch = Sketch::new(seed);
        let dtype = sketch.random.pick(&["i8", "i8", "u8", "i16"]);
        let element = Element::random(&mut sketch.random, dtype, 0.05);
        let shape = [1, 40, 12, 20].map(|most| sketch.random.size(1..=most)).to_vec();
        let states = [0, 1].map(|_| state(&mut sketch, element, shape.clone()));
        let mut values = [&states[..], &[sketch.input(element, shape.clone())]].concat();
        for _ in 0..sketch.random.size(4..=14) {
            let random = &mut sketch.random;
            let [a, b] = [0, 1].map(|_| random.pick(&values).name);
            let kept = random.pick(&states).name;
            let is_assignment = random.one_in(3) && a != kept;
            let call = random.pick(&[
                format!("read({kept})"),
                format!("subtract({a}, {b}, out: {element})"),
                format!("subtract({kept}, tensor({element}[1], 99), out: {element})"),
                format!("multiply({a}, {a}, out: {element})"),
                format!("reverse({a}, axes: [1])"),
                format!("max_pool2d({a}, size: 3, padding: same)"),
                format!(
                    "slice(concat({kept}, {a}, axis: 1), begin: [0, 1, 0, 0], size: {shape:?})"
                ),
            ]);
            if random.one_in(5) {
                sketch.on_cpu();
            }
            if is_assignment {
                sketch.layer(format!("assign({kept}, {a})"), element, Vec::new());
            } else {
                values.push(sketch.layer(call, element, shape.clone()));
            }
        }
        let last = values.pop();
        values.retain(|_| sketch.random.one_in(3));
        values.extend(last);
        assert_agree_over_time(&sketch, &values, seed);
    }
}

#[test]
fn a_pointwise_chain_sees_the_state_as_it_was() {
    let mut sketch = Sketch::new(0);
    let element = Element::random(&mut sketch.random, "i8", 0.05);
    let (x, last) = (sketch.input(element, vec![64]), state(&mut sketch, element, vec![64]));
    let mut layer = |call| sketch.layer(call, element, vec![64]);
    let square = layer(format!("multiply({0}, {0}, out: {element})", last.name));
    layer(format!("assign({}, {})", last.name, x.name));
    let y = layer(format!("subtract({}, {}, out: {element})", square.name, last.name));
    assert_agree_over_time(&sketch, &[y], 0);
}

#[test]
fn lstms() {
    for seed in seeds() {
        let mut sketch = Sketch::new(seed);
        let random = &mut sketch.random;
        let (dtype, sum, scale) = random.pick(&[("i8", "i32", 0.008), ("i16", "i64", 0.00003)]);
        let [batch, steps, features, units] = [3, 12, 20, 40].map(|most| random.size(1..=most));
        let [input, hidden] = [0, 1].map(|_| Element::random(random, dtype, scale));
        let cell_scale = 0.5_f32.powi(random.integer(9..=15) as i32);
        let cell = Element { dtype: "i16", scale: cell_scale, zero_point: 0 };
        let (time_major, clip) = (random.one_in(2), random.pick(&[0.0, 0.7, 10.0]));
        let sequence = if time_major { [steps, batch] } else { [batch, steps] };

        let mut x = sketch.input(input, [&sequence[..], &[features]].concat());
        // Between two other layers, its results may overwrite its input.
        let is_inner = sketch.random.one_in(2);
        let doubled = |sketch: &mut Sketch, x: Value| {
            sketch.layer(format!("add({0}, {0}, out: {1})", x.name, x.element), x.element, x.shape)
        };
        if is_inner {
            x = doubled(&mut sketch, x);
        }
        let mut operands = vec![x.name];
        for reads in [[features; 4], [units; 4]].concat() {
            let element = format!("i8({:?}, 0)", sketch.random.near(0.006));
            operands.push(sketch.constant(element, &[units, reads], -127..=127));
        }
        operands.extend((0..4).map(|_| sketch.constant(sum, &[units], -9000..=9000)));
        let states = [hidden, cell].map(|element| state(&mut sketch, element, vec![batch, units]));
        operands.extend(states.iter().map(|state| state.name.clone()));
        let attributes = format!("cell_clip: {clip:?}, time_major: {time_major}");
        let y =
            sketch.layer(format!("lstm({}, {attributes})", operands.join(", ")), hidden, vec![]);
        let y = if is_inner { doubled(&mut sketch, y) } else { y };
        assert_agree_over_time(&sketch, &[&[y], &states[..]].concat(), seed);
    }
}
