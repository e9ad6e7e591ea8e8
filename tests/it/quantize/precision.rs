//! How closely the results follow the float models.
//!
//! Rounding to a step of 1/255 of a range of eight standard deviations leaves 41 dB, and weights
//! cost as much again at each layer. The bounds here follow from that.

use super::*;

#[test]
fn a_vision_model_runs_on_the_npu_at_each_width() {
    let model = "model net(x: f32[1, 6, 6, 3]) {
        let stem = hard_swish(conv2d(x, w.stem, padding: same));
        let deep = prelu(depthwise_conv2d(stem, w.deep, padding: same), w.slope);
        let gate = logistic(conv2d(avg_pool2d(deep, size: 6), w.gate));
        let small = max_pool2d(multiply(deep, gate), size: 2, stride: 2);
        let grouped = conv2d(pad(small, before: [0, 1, 1, 0], after: [0, 1, 1, 0]), w.grouped, activation: relu6);
        let up = transpose_conv2d(add(small, grouped), w.up, stride: 2);
        concat(up, resize_bilinear(small, size: 6), axis: 3)
    }";
    let weights = [
        random("stem", &[8, 3, 3, 3]),
        random("deep", &[1, 3, 3, 8]),
        ("slope", &[8], noise(3, 8).iter().map(|slope| slope.abs() / 4.0).collect()),
        random("gate", &[8, 1, 1, 8]),
        random("grouped", &[8, 3, 3, 4]),
        random("up", &[4, 2, 2, 8]),
    ];
    let folder = Folder::float(model, &weights, &[6, 6, 3]);
    let [narrow, wide, mixed] = ["i8", "i16", "mixed"].map(|width| folder.quantize(width));
    assert!(narrow > 25.0 && wide > 38.0 && mixed > narrow - 0.5, "{narrow} {wide} {mixed}");
    assert!(!folder.text("i8.avior").contains("i16") && !folder.text("i16.avior").contains("i8("));
}

#[test]
fn attention_and_norms_run_on_the_npu() {
    let model = "model net(x: f32[1, 6, 12]) {
        let centre = mean(x, axes: [2], keep_dims: true);
        let spread = rsqrt(mean(squared_difference(x, centre), axes: [2], keep_dims: true));
        let normal = add(multiply(multiply(subtract(x, centre), spread), w.gain), w.shift);
        let shares = softmax(dense(matmul(normal, w.query), dense(normal, w.key)));
        gelu(matmul(shares, normal))
    }";
    let small = |(name, shape, values): Tensor<'static>| {
        (name, shape, values.iter().map(|value| value / 2.0).collect())
    };
    let weights = [
        ("gain", &[12][..], noise(3, 12)),
        ("shift", &[12], noise(4, 12)),
        small(random("query", &[12, 8])),
        small(random("key", &[8, 12])),
    ];
    let folder = Folder::float(model, &weights, &[6, 12]);
    let [narrow, wide] = ["i8", "i16"].map(|width| folder.quantize(width));
    assert!(narrow > 22.0 && wide > 38.0, "{narrow} {wide}");
}

#[test]
fn an_attention_mask_leaves_the_scores_their_range() {
    let model = "model net(x: f32[2, 4]) { softmax(add(x, w.mask)) }";
    let mask = vec![0.0, 0.0, f32::NEG_INFINITY, -1e9, 0.0, 0.0, 0.0, -1e4];
    let sqnr = Folder::float(model, &[("mask", &[2, 4], mask)], &[2, 4]).quantize("i16");
    assert!(sqnr > 40.0, "{sqnr}");
}

#[test]
fn channels_a_hundred_times_smaller_than_others_keep_their_precision() {
    let (mut first, mut second) = (random("a", &[24, 16]), random("b", &[6, 24]));
    first.2.iter_mut().take(4 * 16).for_each(|weight| *weight *= 100.0);
    second.2.chunks_mut(24).flat_map(|row| &mut row[..4]).for_each(|weight| *weight /= 100.0);
    // With one scale for them as they are, 20 of the 24 would have two or three steps.
    let sqnr = Folder::float(DENSE, &[first, second], &[16]).quantize("i8");
    assert!(sqnr > 25.0, "{sqnr}");
}

#[test]
fn mixed_widens_the_small_difference_of_large_values() {
    let model = "model net(x: f32[1, 16]) {
        let wide = dense(x, w.a, activation: relu);
        let features = dense(wide, w.b);
        subtract(add(features, w.offset), w.offset)
    }";
    let weights = [random("a", &[256, 16]), random("b", &[8, 256]), ("offset", &[1], vec![200.0])];
    let folder = Folder::float(model, &weights, &[16]);
    // A step of 200/255 leaves about 10 dB.
    let [narrow, mixed] = ["i8", "mixed"].map(|width| folder.quantize(width));
    assert!(narrow < 15.0 && mixed > 28.0, "{narrow} {mixed}");
    let cycles =
        |file: &str| folder.json(&format!("inspect {file}.tflite"))["cycles"].as_f64().unwrap();
    assert!(cycles("mixed") <= 1.25 * cycles("i8"));
}

#[test]
fn scores_beside_coordinates_get_room() {
    let model = "model net(x: f32[1, 16]) {
        concat(multiply(logistic(dense(x, w.a)), w.size), logistic(dense(x, w.b)), axis: 1)
    }";
    let weights = [random("a", &[4, 16]), random("b", &[3, 16]), ("size", &[1], vec![320.0])];
    let folder = Folder::float(model, &weights, &[16]);
    let printed =
        folder.run(0, "quantize net.avior --calibration fit.npy --activations i8 -o q.tflite");
    assert!(printed.contains("joins scores with values up to"), "{printed}");
    let step = printed.split_once(": i16(").and_then(|(_, rest)| rest.split(',').next()).unwrap();
    assert!(step.parse::<f64>().unwrap() < 1.0 / 64.0, "{printed}");
}

#[test]
fn a_state_is_calibrated_over_the_sequence() {
    let model = "model net(x: f32[1, 16]) {
        let memory = state(f32[1, 8]);
        let next = tanh(add(dense(x, w.a), dense(memory, w.b)));
        let _ = assign(memory, next);
        dense(next, w.c)
    }";
    let folder = Folder::float(
        model,
        &[random("a", &[8, 16]), random("b", &[8, 8]), random("c", &[4, 8])],
        &[16],
    );
    let sqnr = folder.quantize("i8");
    assert!(sqnr > 25.0 && folder.text("i8.avior").contains("assign("), "{sqnr}");
}

#[test]
fn an_output_that_is_fed_back_has_the_element_of_its_input() {
    let model = "model net(x: f32[1, 16], h: f32[1, 8]) {
        let next = add(dense(x, w.a), dense(h, w.b));
        (dense(next, w.c), next)
    }";
    let folder = Folder::float(
        model,
        &[random("a", &[8, 16]), random("b", &[8, 8]), random("c", &[4, 8])],
        &[16],
    );
    folder.samples("h.npy", 100, &[8], 5);
    let printed = folder.run(0, "quantize net.avior --calibration fit.npy h.npy -o q.tflite");
    let ty = |start| printed.lines().find_map(|line| line.strip_prefix(start)).expect(&printed);
    assert_eq!(ty("input  h: "), ty("output next: "));
}

#[test]
fn a_flash_budget_coarsens_the_weights() {
    let folder = Folder::float(DENSE, &[random("a", &[64, 16]), random("b", &[96, 64])], &[16]);
    let flash =
        |file: &str| folder.json(&format!("inspect {file}"))["flash_bytes"].as_u64().unwrap();
    folder.quantize("i8");
    let budget = flash("i8.tflite") * 4 / 5;
    let command =
        "quantize net.avior --calibration fit.npy --activations i8 -o small.tflite --flash-budget";
    folder.run(0, &format!("{command} {budget}"));
    folder.run(0, "build small.tflite -o built.tflite");
    assert!((budget * 9 / 10..=budget).contains(&flash("built.tflite")));
    // Two bits less cost 12 dB.
    assert!(folder.sqnr("small.tflite") > 22.0);
    assert!(
        folder.run(1, &format!("{command} 100")).contains("with the coarsest weights it needs")
    );
}
