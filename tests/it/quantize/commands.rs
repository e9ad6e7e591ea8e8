//! What the commands read, write and print.

use super::*;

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
