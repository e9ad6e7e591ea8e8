use super::{Dice, Trial, assert_refused, verdicts};
use crate::diagnostics::Severity;

fn model(a: &str, b: &str, arguments: &str) -> String {
    format!("model m(a: {a}, b: {b}) {{ correlation(a, b, {arguments}) }}")
}

/// From channels first, as TVM has them, to channels last.
fn interleaved(planes: &[f64], channels: usize) -> Vec<f64> {
    let pixels = planes.len() / channels;
    (0..planes.len()).map(|index| planes[index % channels * pixels + index / channels]).collect()
}

/// The values are those of TVM's NumPy reference.
#[test]
fn a_small_cost_volume_in_both_modes() {
    let a = interleaved(&[1., 2., 3., 4., 5., 6., 7., 8.], 2);
    let b = interleaved(&[2., 0., 1., 3., 1., 1., 0., 2.], 2);
    let products = "0 0 0 8  0 0 6.5 4  0 0 3.5 0  0 5 0 2  3.5 3 1.5 14  2.5 0 11.5 0  0 1 0 0  \
                    0.5 9 0 0  6.5 0 0 0";
    let distances = "3 4 5 4.5  3 4 3.5 5.5  3 4 4.5 6  3 2.5 5 5.5  2.5 3.5 4.5 3.5  2.5 4 2.5 6  \
                     3 3.5 5 6  2.5 2.5 5 6  2.5 4 5 6";
    for (mode, planes) in [("multiply", products), ("subtract", distances)] {
        let planes: Vec<f64> = planes.split_whitespace().map(|n| n.parse().unwrap()).collect();
        for (element, out, step) in [("f32", "f32", 1.0), ("i8(1.0, 0)", "i8(0.5, 0)", 0.5)] {
            let ty = format!("{element}[1, 2, 2, 2]");
            let text = model(&ty, &ty, &format!("padding: [1, 1, 1, 1], mode: {mode}, out: {out}"));
            let found = Trial::new(&text).run(&[&a, &b]).remove(0);
            let reals: Vec<_> = found.iter().map(|stored| stored * step).collect();
            assert_eq!(reals, interleaved(&planes, 9));
        }
    }
}

#[test]
fn a_patch_is_averaged() {
    let (a, b) = ([1, 2, 3, 4, 5, 6, 7, 8, 9], [9, 8, 7, 6, 5, 4, 3, 2, 1]);
    for (mode, sum) in [("multiply", 165.0_f32), ("subtract", 40.0)] {
        let arguments = format!("kernel_size: 3, max_displacement: 0, mode: {mode}");
        let trial = Trial::new(&model("f32[1, 3, 3, 1]", "f32[1, 3, 3, 1]", &arguments));
        assert_eq!(trial.run(&[&a, &b]), [[f64::from(sum / 9.0)]]);
    }
}

#[test]
fn refusals() {
    let ty = "i8(0.5, 0)[1, 4, 4, 2]";
    let out = "out: i8(0.5, 0)";
    assert_refused(&model(ty, "i8(0.5, 0)[1, 4, 5, 2]", out), "shape-mismatch");
    assert_refused(&model(ty, ty, &format!("kernel_size: 2, {out}")), "attribute-value");
    assert_refused(&model(ty, ty, &format!("max_displacement: 2, {out}")), "window-too-large");
    let deep = "i8(0.5, -128)[1, 3, 3, 33026]";
    assert_refused(&model(deep, deep, out), "limit-exceeded");
    let fine = "mode: subtract, out: i16(1e-12, 0)";
    assert_refused(&model(ty, "i8(0.31415927, 0)[1, 4, 4, 2]", fine), "multiplier-range");
}

#[test]
fn what_is_too_large_for_the_npu_runs_on_the_cpu() {
    let ty = "i8(0.5, 0)[1, 2, 3, 2]";
    for (displacements, rule) in [
        ("max_displacement: 32", "npu-too-many-pieces"),
        ("max_displacement: 2000000000, stride2: 1000000000", "npu-extent"),
    ] {
        let text = model(ty, ty, &format!("{displacements}, padding: same, out: i8(50.0, 0)"));
        assert_eq!(verdicts(&text), [(rule, Severity::Warning)]);
        let trial = Trial::new(&text);
        trial.run_all(&trial.noise(0));
    }
}

/// The definition, in padded coordinates and real numbers.
struct Formula {
    shape: [usize; 4],
    size: usize,
    reach: usize,
    strides: [usize; 2],
    sides: [usize; 4],
    multiplies: bool,
}

impl Formula {
    fn read(&self, image: &[f64], n: usize, y: usize, x: usize, c: usize) -> f64 {
        let [_, height, width, depth] = self.shape;
        let (y, x) = (y.wrapping_sub(self.sides[0]), x.wrapping_sub(self.sides[1]));
        if y < height && x < width {
            image[((n * height + y) * width + x) * depth + c]
        } else {
            0.0
        }
    }

    fn positions(&self, axis: usize) -> impl Iterator<Item = usize> {
        let padded = self.shape[axis + 1] + self.sides[axis] + self.sides[axis + 2];
        (self.reach..padded - self.reach - (self.size - 1)).step_by(self.strides[0])
    }

    fn costs(&self, a: &[f64], b: &[f64]) -> Vec<f64> {
        let farthest = self.reach / self.strides[1] * self.strides[1];
        let around = |at: usize| (at - farthest..=at + farthest).step_by(self.strides[1]);
        let (depth, mut costs) = (self.shape[3], Vec::new());
        let terms = self.size * self.size * depth;
        for (n, y) in (0..self.shape[0]).flat_map(|n| self.positions(0).map(move |y| (n, y))) {
            for x in self.positions(1) {
                for (by, bx) in around(y).flat_map(|by| around(x).map(move |bx| (by, bx))) {
                    let term = |index: usize| {
                        let (u, v, c) =
                            (index / depth / self.size, index / depth % self.size, index % depth);
                        let (a, b) =
                            (self.read(a, n, y + u, x + v, c), self.read(b, n, by + u, bx + v, c));
                        if self.multiplies { a * b } else { (a - b).abs() }
                    };
                    costs.push((0..terms).map(term).sum::<f64>() / terms as f64);
                }
            }
        }
        costs
    }
}

#[test]
fn random_volumes_are_within_a_step_of_the_formula() {
    for dice in Dice::all() {
        let (size, reach) = (dice.pick(&[1, 1, 3, 5]), dice.between(0, 3));
        let sides = [(); 4].map(|()| dice.between(0, 4));
        let [height, width] = [0, 1].map(|axis| {
            (size + 2 * reach).saturating_sub(sides[axis] + sides[axis + 2]).max(1)
                + dice.between(0, 4)
        });
        let shape = [dice.between(1, 2), height, width, dice.between(1, 20)];
        let (strides, multiplies) = ([dice.between(1, 4), dice.between(1, 2)], dice.flip());
        let (dtype, mode) =
            (dice.pick(&["i8", "u8"]), if multiplies { "multiply" } else { "subtract" });
        let [a, b] = [(); 2].map(|()| format!("{}{shape:?}", dice.element(dtype, 0.05)));
        let out = dice.pick(&[
            dice.element("i8", 0.1),
            dice.element("u8", 0.1),
            dice.element("i16", 0.002),
        ]);
        let trial = dice.trial(&model(
            &a,
            dice.pick(&[&a, &b, &b]),
            &format!(
                "kernel_size: {size}, max_displacement: {reach}, stride1: {}, stride2: {}, \
             padding: {sides:?}, mode: {mode}, out: {out}",
                strides[0], strides[1]
            ),
        ));
        let (graph, stored) = (&trial.source, trial.noise(dice.seed));
        let [a, b] = [0, 1].map(|index| {
            let element = &graph[graph.inputs[index]].ty.element;
            let real = |value: &f64| (value - element.zero_point() as f64) * element.scale();
            stored[index].iter().map(real).collect::<Vec<_>>()
        });
        let costs = Formula { shape, size, reach, strides, sides, multiplies }.costs(&a, &b);
        let (found, out) = (trial.run_all(&stored).remove(0), &graph[graph.outputs[0]].ty.element);
        let (least, greatest) = out.dtype.range().into_inner();
        assert_eq!(found.len(), costs.len(), "{}", trial.text);
        for (found, cost) in found.into_iter().zip(costs) {
            let ideal =
                (cost / out.scale() + out.zero_point() as f64).clamp(least as f64, greatest as f64);
            assert!((found - ideal).abs() <= 0.76, "{found} for {ideal} in {}", trial.text);
        }
    }
}
