//! `avior quantize` and `avior compare`, on small float models with random weights.
//!
//! Rounding to a step of 1/255 of a range of eight standard deviations leaves 41 dB, and weights
//! cost as much again at each layer. The bounds here follow from that.

use std::collections::BTreeMap;
use std::process::Command;

use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::Value;

use crate::folder::{AVIOR, Folder, npy};

const DENSE: &str = "model net(x: f32[1, 16]) { dense(dense(x, w.a, activation: relu), w.b) }";

/// Nearly normal, with a deviation of 1.
fn noise(seed: u64, count: usize) -> Vec<f32> {
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
    let mut uniform = move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 40) as f32 / (1 << 23) as f32 - 1.0
    };
    (0..count).map(|_| uniform() + uniform() + uniform()).collect()
}

fn bytes(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

type Tensor<'a> = (&'a str, &'a [usize], Vec<f32>);

/// Weights that keep the deviation of their input.
fn random<'a>(name: &'a str, shape: &'a [usize]) -> Tensor<'a> {
    let count: usize = shape.iter().product();
    let taps = count / if shape[0] == 1 { shape[shape.len() - 1] } else { shape[0] };
    let values = noise(name.bytes().map(u64::from).sum::<u64>() + count as u64, count);
    (name, shape, values.iter().map(|value| value / (taps as f32).sqrt()).collect())
}

impl Folder {
    /// `net.avior`, with samples of `shape` in `fit.npy` and others in `test.npy`.
    fn float(model: &str, weights: &[Tensor], shape: &[usize]) -> Self {
        let folder = Self::new();
        let data: Vec<_> = weights.iter().map(|own| bytes(&own.2)).collect();
        let views = weights.iter().zip(&data).map(|((name, shape, _), data)| {
            (*name, TensorView::new(Dtype::F32, shape.to_vec(), data).unwrap())
        });
        folder.write(
            "net.safetensors",
            safetensors::serialize(BTreeMap::from_iter(views), None).unwrap(),
        );
        folder.write("net.avior", format!("weights w = \"net.safetensors\";\n{model}\n"));
        let count = if shape.iter().product::<usize>() > 64 { 20 } else { 100 };
        folder.samples("fit.npy", count, shape, 1);
        folder.samples("test.npy", count / 2, shape, 2);
        folder
    }

    fn dense() -> Self {
        Self::float(DENSE, &[random("a", &[24, 16]), random("b", &[6, 24])], &[16])
    }

    fn samples(&self, name: &str, count: usize, shape: &[usize], seed: u64) {
        let extents: String = shape.iter().map(|extent| format!("{extent},")).collect();
        let values = noise(seed, count * shape.iter().product::<usize>());
        self.write(name, npy("<f4", &format!("({count},{extents})"), &bytes(&values)));
    }

    fn json(&self, arguments: &str) -> Value {
        let printed = self.run(0, &format!("{arguments} --format json"));
        serde_json::Deserializer::from_str(&printed).into_iter().next().unwrap().unwrap()
    }

    /// The least of all outputs, on the test samples.
    fn sqnr(&self, file: &str) -> f64 {
        let found = self.json(&format!("compare net.avior {file} --input test.npy"));
        let outputs = found["outputs"].as_array().unwrap().iter();
        outputs.map(|output| output["sqnr_db"].as_f64().unwrap()).fold(f64::INFINITY, f64::min)
    }

    /// Requires that the result runs wholly on the NPU, as on the reference kernels.
    fn quantize(&self, activations: &str) -> f64 {
        self.run(0, &format!("quantize net.avior --calibration fit.npy --activations {activations} -o {activations}.avior"));
        self.run(0, &format!("build {activations}.avior --verify -o {activations}.tflite"));
        let compiled = self.json(&format!("inspect {activations}.tflite"));
        assert_eq!(compiled["cpu_operators"], 0, "{activations}");
        self.sqnr(&format!("{activations}.tflite"))
    }
}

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

#[test]
fn threads_change_no_byte() {
    let folder = Folder::dense();
    let results = ["1", "3"].map(|threads| {
        let arguments = "quantize net.avior --calibration fit.npy -o q.tflite".split(' ');
        let printed = folder
            .execute(0, Command::new(AVIOR).env("RAYON_NUM_THREADS", threads).args(arguments));
        (printed, folder.read("q.tflite"))
    });
    assert_eq!(results[0], results[1]);
}

#[test]
fn a_folder_of_arrays_gives_what_their_stack_does() {
    let folder = Folder::dense();
    for (index, sample) in noise(1, 1600).chunks(16).enumerate() {
        folder.write(&format!("data/{index:03}.NPY"), npy("<f4", "(1, 16)", &bytes(sample)));
    }
    folder.write("data/notes.txt", "ignored");
    folder.run(0, "quantize net.avior --calibration fit.npy -o a.tflite");
    folder.run(0, "quantize net.avior --calibration data -o b.tflite");
    assert_eq!(folder.read("a.tflite"), folder.read("b.tflite"));
}

#[test]
fn images_are_resized_and_normalised() {
    let folder = Folder::float("model net(x: f32[1, 3, 5, 7]) { add(x, x) }", &[], &[3, 5, 7]);
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, 20, 20);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header().unwrap().write_image_data(&[255, 51, 0].repeat(400)).unwrap();
    folder.write("images/cats/a.png", file);
    let command = "quantize net.avior --calibration images --activations i8 -o q.tflite";
    assert!(folder.run(1, command).contains("20 pixels high and 20 wide, but the input is 5 by 7"));
    // Blue, green and red become -1, 0.2 and 4.1, which make 255 steps of 0.02.
    let printed = folder.run(
        0,
        &format!("{command} --resize crop --bgr --scale 1/255 --mean 1,0,-1.05 --std 1,1,0.5"),
    );
    let (scale, rest) =
        printed.split_once("x: i8(").and_then(|(_, rest)| rest.split_once(", ")).unwrap();
    let (scale, zero): (f64, f64) =
        (scale.parse().unwrap(), rest.split(')').next().unwrap().parse().unwrap());
    let [low, high] = [-128.0, 127.0].map(|end| (end - zero) * scale);
    assert!((-1.7..-0.98).contains(&low) && (4.08..7.0).contains(&high), "{printed}");
}

#[test]
fn unsuitable_data_is_named_with_its_cause() {
    let folder = Folder::float(
        "model net(x: f32[1, 3, 4, 5]) { dense(x, w.a) }",
        &[random("a", &[4, 60])],
        &[3, 4, 5],
    );
    let mut values = noise(1, 600);
    folder.write(
        "loud.npy",
        npy("<f4", "(10, 3, 4, 5)", &bytes(&Vec::from_iter(values.iter().map(|own| own * 255.0)))),
    );
    values[200] = f32::NAN;
    folder.write("nan.npy", npy("<f4", "(10, 3, 4, 5)", &bytes(&values)));
    folder.samples("last.npy", 10, &[4, 5, 3], 1);
    folder.samples("other.npy", 10, &[7], 1);
    folder.samples("none.npy", 0, &[3, 4, 5], 1);
    folder.write("zero.npy", npy("|u1", "(2, 3, 4, 5)", &[0; 120]));
    folder.write("empty/readme.txt", "");
    let cases = [
        ("nan.npy", 1, "cannot use row 3 of `nan.npy`: it holds NaN"),
        (
            "last.npy",
            1,
            "its channels come last, and the model's first: save `data.transpose([0, 3, 1, 2])`",
        ),
        ("other.npy", 1, "a sample has the shape [7], but the input `x` takes [1, 3, 4, 5]"),
        ("zero.npy", 1, "the input `x` is 0 in every sample"),
        ("none.npy", 1, "it holds no samples"),
        ("empty", 1, "it holds no .npy, .png or .jpg file"),
        ("fit.npy fit.npy", 1, "needs data for 1 input, and got it for 2"),
        ("fit.npy --mean 1,2", 1, "`mean` has 2 numbers"),
        ("loud.npy", 0, "the data may be in the wrong range"),
    ];
    for (data, status, message) in cases {
        let printed =
            folder.run(status, &format!("quantize net.avior -o q.tflite --calibration {data}"));
        assert!(printed.contains(message), "{printed}");
        assert_eq!(folder.0.path().join("q.tflite").exists(), status == 0);
    }
}

#[test]
fn no_text_is_overwritten_unasked() {
    let folder = Folder::dense();
    let command = "quantize net.avior --calibration fit.npy -o";
    assert!(folder.run(2, &format!("{command} net.avior")).contains("would replace a file"));
    folder.write("q.avior", "// mine");
    assert!(folder.run(1, &format!("{command} q.avior")).contains("`--force` overwrites it"));
    assert_eq!(folder.text("q.avior"), "// mine");
    folder.run(0, &format!("{command} q.avior --force"));
    assert!(
        folder
            .run(1, "quantize q.avior --calibration fit.npy -o r.tflite")
            .contains("quantized already")
    );
}

const HEADING: &str = "// Finds words.\ntarget \"himax-we2\";\n";

/// A float model with all that an author writes around the layers.
fn authored() -> Folder {
    let folder = Folder::dense();
    let text = "weights w = \"net.safetensors\";\nconst ROOM = 2048;\n\n\
        fn layer(x, filter) { dense(x, filter) }\n\n\
        /// The spotter.\n#[require(npu)]\n#[budget(sram: ROOM, flash: 64 KiB)]\n\
        #[metadata(key: \"labels\", bytes: w.b)]\n\
        model words(x: f32[1, 16]) {\n    // Hidden.\n    let a = layer(x, w.a);\n    layer(a, w.b)\n}\n";
    folder.write("net.avior", format!("{HEADING}{text}"));
    folder
}

#[test]
fn the_result_has_the_heading_of_its_source() {
    let folder = authored();
    let printed = folder.run(0, "quantize net.avior --calibration fit.npy -o q.avior");
    assert!(printed.contains("`--keep-text`"), "{printed}");
    let text = folder.text("q.avior");
    let above = "/// The spotter.\n#[require(npu)]\n#[budget(sram: 2048 B, flash: 64 KiB)]\n";
    assert!(text.starts_with(HEADING) && text.contains(above), "{text}");
    assert!(text.contains("key: \"labels\"") && text.contains("model words("), "{text}");
    assert!(folder.run(0, "build q.avior --verify").contains("ethos-u55-64"));
}

#[test]
fn a_float_text_can_be_kept_whole() {
    let folder = authored();
    let before = folder.text("net.avior");
    folder.write("float.avior", &before);
    for _ in 0..2 {
        folder.run(0, "quantize net.avior --calibration fit.npy --keep-text -o net.avior");
    }
    let after = folder.text("net.avior");
    let kept = after.lines().filter(|line| !line.contains("learnt") && !line.is_empty());
    assert!(kept.eq(before.lines().filter(|line| !line.is_empty())), "{after}");
    folder.run(0, "build net.avior --verify -o built.tflite");
    let found = folder.json("compare float.avior built.tflite --input test.npy");
    assert!(found["outputs"][0]["sqnr_db"].as_f64().unwrap() > 28.0, "{found}");
}

#[test]
fn each_sketch_of_a_file_is_filled_by_itself() {
    let weights = [random("fc.weight", &[4, 16])];
    let folder = Folder::float("", &weights, &[16]);
    let sketch = |name| {
        format!(
            "model {name}(x: i8(0.1, 0)[1, 16]) {{
                let fc = dense(x, placeholder(i8(0.1, 0)[4, 16]), out: i8(0.1, 0));
                fc
            }}\n"
        )
    };
    folder.write("two.avior", sketch("a") + &sketch("b"));
    for name in ["a", "b", "a"] {
        let fill = "quantize two.avior --weights net.safetensors --calibration fit.npy";
        folder.run(0, &format!("{fill} --model {name} -o two.avior"));
    }
    for name in ["a", "b"] {
        folder.run(0, &format!("build two.avior --model {name} --verify"));
    }
}

#[test]
fn check_and_run_see_the_model_that_build_compiles() {
    let folder = authored();
    let run = |status, arguments: &str| {
        let (mut command, cache) = (Command::new(AVIOR), folder.0.path().join("cache"));
        folder.execute(status, command.env("XDG_CACHE_HOME", cache).args(arguments.split(' ')))
    };
    assert!(run(1, "check net.avior").contains("not quantized"));
    folder.write("avior.toml", "calibration = \"fit.npy\"\n");
    assert!(run(0, "check net.avior").contains("on ethos-u55-64, 0 on the CPU"));
    run(0, "build net.avior -o built.tflite");
    run(0, "run net.avior --input test.npy --output source.npy");
    run(0, "run built.tflite --input test.npy --output built.npy");
    assert_eq!(folder.read("source.npy"), folder.read("built.npy"));
    assert!(!run(0, "check digits.tflite").contains("Fitted"));
}

#[test]
fn build_quantizes_once_and_the_report_shows_the_cost() {
    let folder = Folder::dense();
    let run = |arguments: &str| {
        let cache = folder.0.path().join("cache");
        folder
            .execute(0, Command::new(AVIOR).env("XDG_CACHE_HOME", cache).args(arguments.split(' ')))
    };
    assert!(
        run("build net.avior -o float.tflite").contains(
            "`avior quantize net.avior --calibration samples.npy -o net_quantized.tflite`"
        )
    );
    assert!(!run("build net.avior --calibration fit.npy -o a.tflite").contains("from the cache"));
    folder.write("avior.toml", "calibration = \"fit.npy\"\n");
    assert!(run("build net.avior -o b.tflite").contains("from the cache"));
    assert_eq!(folder.read("a.tflite"), folder.read("b.tflite"));
    assert!(folder.sqnr("b.tflite") > 28.0);
    folder.write("avior.toml", "calibration = \"fit.npy\"\npreparation = { scale = 2.0 }\n");
    assert!(!run("report net.avior -o page.html").contains("from the cache"));
    assert!(folder.text("page.html").contains("layers that lose most"));
}

#[test]
fn compare_follows_the_definitions_and_finds_the_layer() {
    let model = |factor| {
        format!(
            "model net(x: f32[1, 4]) {{ let a = tanh(x); let odd = add(a, multiply(a, w.{factor})); relu(odd) }}"
        )
    };
    let weights = [
        ("zero", &[1][..], vec![0.0]),
        ("tenth", &[1], vec![0.1]),
        ("skew", &[4], vec![0.0, 0.0, 9.0, 0.0]),
    ];
    let folder = Folder::float(&model("zero"), &weights, &[4]);
    let other = |body: String| {
        folder.write("other.avior", format!("weights w = \"net.safetensors\";\n{body}"))
    };
    other(model("tenth"));
    assert!((folder.sqnr("other.avior") - 20.0).abs() < 1e-3);
    other(model("skew"));
    folder
        .write("two.npy", npy("<f4", "(2, 4)", &bytes(&[0.5, 0.0, 0.1, 0.0, 0.0, 0.5, 0.0, 0.0])));
    folder.write("labels.txt", "0\n1\n");
    let found = folder.json("compare net.avior other.avior --input two.npy --labels labels.txt");
    assert_eq!(found["outputs"][0]["top1_agreement"], 50.0);
    assert_eq!(found["accuracy"], serde_json::json!([100.0, 50.0]));
    other(model("zero").replace("relu(odd)", "let leaky = leaky_relu(odd, alpha: 0.1); leaky"));
    let printed = folder.run(0, "compare net.avior other.avior --input test.npy");
    assert!(
        printed
            .lines()
            .skip_while(|line| !line.starts_with("layers"))
            .nth(1)
            .is_some_and(|line| line.starts_with("leaky")),
        "{printed}"
    );
    assert!(
        folder
            .run(1, "compare net.avior digits.tflite --input test.npy")
            .contains("input 0 is `f32[1, 4]`")
    );
}
