//! The command line's contract: its files, its exit status, and what it leaves alone.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::folder::{AVIOR, DIGITS, Folder, POOL, npy};

#[test]
fn text_and_tflite_give_the_same_binary_however_the_text_is_saved() {
    let folder = Folder::new();
    folder.run(0, "import digits.tflite -o digits.avior");
    folder.run(0, "fmt --check digits.avior");
    folder.run(0, "build digits.tflite -o direct.tflite --verify");
    let text = folder.text("digits.avior").replace('\n', "\r\n").replace("    ", "\t");
    let wide = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [format!("\u{feff}// 数字\r\n{}", text.trim_end()).into_bytes(), wide] {
        folder.write("digits.avior", saved);
        folder.run(0, "build digits.avior -o from_text.tflite --target ETHOS-U55-128");
        assert_eq!(folder.read("from_text.tflite"), folder.read("direct.tflite"));
    }
}

#[test]
fn bad_input_is_named_and_leaves_the_old_output() {
    let folder = Folder::new();
    folder.run(0, "import digits.tflite");
    folder.run(0, "build digits.tflite -o compiled.tflite");
    let text = folder.text("digits.avior");
    folder.write("cut.tflite", &DIGITS[..DIGITS.len() / 2]);
    folder.write("page.tflite", "<!DOCTYPE html>");
    folder.write("binary.avior", DIGITS);
    folder.write("weight.avior", text.replacen(".filter", ".kernel", 1));
    folder.write("operator.avior", text.replace("conv2d(", "conv3d("));
    folder.write("out.tflite", "kept");
    for (file, cause) in [
        ("cut.tflite", "cut short"),
        ("page.tflite", "a web page"),
        ("absent.avior", "no such file"),
        ("binary.avior", "binary data"),
        ("weight.avior", "error[missing-weight]"),
        ("operator.avior", "error[unknown-operator]"),
        ("compiled.tflite", "already compiled, for ethos-u55-128"),
    ] {
        for command in ["build", "export"] {
            let printed = folder.run(1, &format!("{command} {file} -o out.tflite"));
            assert!(printed.contains(file) && printed.contains(cause), "{printed}");
            assert_eq!(folder.text("out.tflite"), "kept");
        }
    }
}

#[test]
fn wrong_usage_is_status_2() {
    let folder = Folder::new();
    folder.write("two.avior", POOL.to_owned() + &POOL.replace("model m", "model n"));
    assert!(folder.run(2, "build digits.tflite --target ethos-u55-12").contains("did you mean"));
    assert!(folder.run(2, "build two.avior").contains("`m` or `n`"));
    folder.run(0, "build two.avior --model n");
    folder.run(2, "build digits.tflite -o digits.tflite");
    folder.run(2, "run digits.tflite");
}

#[test]
fn check_prints_json_with_positions_in_characters() {
    let folder = Folder::new();
    folder.write("a.avior", "model m(é: f32[1, 2, 2, 1]) {\n  let ü = max_pool2d(é, size: 2); ü }");
    let report: Value =
        serde_json::from_str(&folder.run(0, "check a.avior --format json")).unwrap();
    let fields = |item: &Value, keys: &[&str]| {
        keys.iter().map(|&k| item[k].to_string()).collect::<Vec<_>>().join(" ")
    };
    let diagnostic =
        fields(&report["diagnostics"][0], &["rule", "severity", "file", "line", "column"]);
    assert_eq!(diagnostic, r#""npu-element-type" "warning" "a.avior" 2 22"#);
    assert_eq!(
        fields(&report["operators"][0], &["name", "op", "placement"]),
        r#""ü" "max_pool2d" "cpu""#
    );
}

#[test]
fn import_keeps_edits_and_update_replaces_only_the_weights() {
    let folder = Folder::new();
    let model = |stride, scale| {
        let filter = format!("tensor(i8({scale}, 0)[1, 1, 1, 1], 3)");
        format!(
            "model m(x: i8(0.5, 0)[1, 2, 2, 1]) {{ conv2d(x, {filter}, stride: {stride}, out: i8(1.0, 0)) }}"
        )
    };
    for (name, text) in
        [("first", model(1, 0.5)), ("retrained", model(1, 0.25)), ("changed", model(2, 0.5))]
    {
        folder.write("source.avior", text);
        folder.run(0, &format!("export source.avior -o {name}.tflite"));
    }
    folder.write("checkpoint.safetensors", "kept");
    folder.run(1, "import first.tflite -o checkpoint.avior");
    assert_eq!(folder.text("checkpoint.safetensors"), "kept");
    folder.run(0, "import first.tflite -o m.avior");
    let edited = format!("// Mine.\n{}", folder.text("m.avior"));
    folder.write("m.avior", &edited);
    assert!(folder.run(1, "import first.tflite -o m.avior").contains("--update"));

    let before = folder.read("m.safetensors");
    assert!(folder.run(1, "import changed.tflite -o m.avior --update").contains("stride: [2, 2]"));
    assert_eq!(folder.read("m.safetensors"), before);

    folder.run(0, "import retrained.tflite -o m.avior --update");
    folder.run(0, "import retrained.tflite -o fresh.avior");
    assert_eq!(folder.read("m.safetensors"), folder.read("fresh.safetensors"));
    assert_ne!(folder.read("m.safetensors"), before);
    assert_eq!(folder.text("m.avior"), edited);
}

#[test]
fn run_quantizes_floats_and_takes_a_stack_without_batch_axes() {
    let folder = Folder::new();
    folder.write("pool.avior", POOL);
    let values = [1.0_f32, -3.0, 2.5, 0.0, -9.0, -4.0, -7.0, -8.0].map(f32::to_le_bytes).concat();
    folder.write("x.npy", npy("<f4", "(2, 2, 2, 1)", &values));
    for engine in ["npu", "reference"] {
        let printed = folder.run(0, &format!("run pool.avior --engine {engine} --input x.npy"));
        assert!(
            printed.contains("[2, 1, 1, 1, 1] = 5 -8\n") && printed.contains("note: quantized"),
            "{printed}"
        );
    }
}

#[test]
fn a_sketch_is_built_only_when_asked() {
    let folder = Folder::new();
    folder.write(
        "a.avior",
        "model m(x: i8(0.5, 0)[1, 8]) { dense(x, placeholder(i8(0.1, 0)[4, 8]), out: i8(1.0, 0)) }",
    );
    assert!(folder.run(1, "build a.avior").contains("error[placeholder-weights]"));
    folder.run(0, "build a.avior --allow-placeholders");
}

#[test]
fn explain_knows_rules_and_operators() {
    let folder = Folder::new();
    assert!(folder.run(0, "explain bias-scale").starts_with("# bias-scale"));
    assert!(folder.run(0, "explain conv2d").contains("`dilation`"));
    assert!(folder.run(1, "explain bias-scal").contains("did you mean `bias-scale`"));
}

#[test]
fn watching_encodes_only_what_changed_and_outlives_an_error() {
    use std::io::{BufRead, BufReader};
    use std::process::{Child, Stdio};

    struct Stopped(Child);
    impl Drop for Stopped {
        fn drop(&mut self) {
            _ = self.0.kill();
            _ = self.0.wait();
        }
    }

    let folder = Folder::new();
    folder.run(0, "import digits.tflite -o digits.avior");
    let text = folder.text("digits.avior");
    let mut command = Command::new(AVIOR);
    command.args(["build", "digits.avior", "--watch", "-o", "out.tflite"]).current_dir(&folder.0);
    let mut child = Stopped(command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap());
    let lines = BufReader::new(child.0.stderr.take().unwrap()).lines().map_while(Result::ok);
    let (sender, rounds) = std::sync::mpsc::channel();
    let mut ends = lines.filter(|line| line.contains("watching"));
    std::thread::spawn(move || ends.try_for_each(|line| sender.send(line)));
    let next_round = || rounds.recv_timeout(std::time::Duration::from_secs(120)).unwrap();
    let after_saving = |name: &str, text: &str| {
        folder.write("saved", text);
        // Wine, like older Windows, cannot replace a file in the moment that the watcher polls it.
        let replace = || fs::rename(folder.0.path().join("saved"), folder.0.path().join(name));
        let pause = |_: &std::io::Error| std::thread::sleep(std::time::Duration::from_millis(10));
        assert!((0..500).any(|_| replace().inspect_err(pause).is_ok()));
        next_round()
    };
    let changed = || fs::metadata(folder.0.path().join("out.tflite")).unwrap().modified().unwrap();

    assert!(next_round().contains("encoded 4 layers"));
    let written = changed();
    assert!(!after_saving("digits.avior", "model {").contains("encoded"));
    assert!(after_saving("digits.avior", &format!("// Hm.\n{text}")).contains("encoded 0 layers"));
    assert_eq!(changed(), written);
    after_saving("avior.toml", "target = 'ethos-u55-32'");
    folder.run(0, "build digits.avior --target ethos-u55-32 -o clean.tflite");
    assert_eq!(folder.read("out.tflite"), folder.read("clean.tflite"));
}

#[test]
fn fix_applies_the_exact_fixes_and_no_others() {
    let folder = Folder::new();
    let broken = "model m(x: f32[1, 2, 2, 1], y: f32[2]) {\n    let q = quantize(x, out: i8(0.5, 0))\n    (max_pol2d(q, size: 2), softmax(y))\n}\n";
    folder.write("a.avior", broken);
    assert!(folder.run(0, "check a.avior --fix").contains("warning[npu-element-type]"));
    let expected = "model m(x: i8(0.5, 0)[1, 2, 2, 1], y: f32[2]) {\n    (max_pool2d(x, size: 2), softmax(y))\n}\n";
    assert_eq!(folder.text("a.avior"), expected);
}

#[test]
fn the_mobilenet_sketch_has_the_published_size_and_fits_its_budget() {
    let folder = Folder::new();
    folder.write("blocks.avior", include_str!("../../examples/sketches/blocks.avior"));
    folder.write("net.avior", include_str!("../../examples/sketches/mobilenet_v2.avior"));
    folder.run(0, "fmt --check");
    let printed = folder.run(0, "build net.avior --allow-placeholders");
    // The paper gives 300 million multiply-accumulates; a rewritten first layer adds a few.
    let millions: u32 = printed.split("cycles for ").nth(1).unwrap()[..3].parse().unwrap();
    assert!((300..310).contains(&millions) && printed.contains("0 on the CPU"), "{printed}");
}

#[test]
fn the_report_draws_the_trade_between_sram_and_latency() {
    let folder = Folder::new();
    folder.run(0, "report digits.tflite -o report.html");
    let page = folder.text("report.html");
    let (_, chart) = page.split_once("Latency for each amount of SRAM").unwrap();
    assert!(chart.matches("<circle class=\"npu\"").count() > 1, "{chart}");
    assert_eq!(chart.matches("<circle class=\"own\"").count(), 1);
}

#[test]
fn the_report_is_one_inert_page_even_when_the_budget_is_blown() {
    let folder = Folder::new();
    let text = format!("// <script>alert(1)</script>\n#[budget(latency: 0.001 us)]\n{POOL}");
    folder.write("a.avior", text);
    assert!(folder.run(1, "report a.avior").contains("error[over-budget]"));
    let page = folder.text("a.html");
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script") && !page.contains("http"));
    assert!(page.contains("data-line=\"4\"><g ") && page.contains("class=\"node npu\""), "{page}");
}

#[test]
fn a_result_far_beyond_its_range_saturates_on_both_engines() {
    let folder = Folder::new();
    for (element, layer, largest) in [
        ("i8(1.0, 0)", "dense(x, tensor(i8(1.0, 0)[1, 400], 127), out: i8(1e-6, 5))", 127),
        ("i8(1.0, 0)", "matmul(x, x, transpose_right: true, out: i8(1e-6, 5))", 127),
        ("i16(1.0, 0)", "dense(x, tensor(i8(1.0, 0)[1, 400], 127), out: i16(0.01, 0))", 32767),
    ] {
        folder.write("a.avior", format!("model m(x: {element}[1, 400]) {{ {layer} }}"));
        let values = i32::to_le_bytes(largest).repeat(400);
        folder.write("x.npy", npy("<i4", "(400,)", &values));
        let printed = folder.run(0, "run a.avior --engine reference --input x.npy");
        assert!(printed.contains(&format!("= {largest}\n")), "{layer}: {printed}");
        folder.run(0, "build a.avior --verify");
    }
}

#[test]
fn formatting_a_pipe_gives_what_formatting_the_file_does() {
    let folder = Folder::new();
    folder.write("a.avior", format!("\u{feff}{}", POOL.replace('\n', "\r\n").replace(", ", ",")));
    let source = fs::File::open(folder.0.path().join("a.avior")).unwrap();
    let piped = folder.execute(0, Command::new(AVIOR).args(["fmt", "-"]).stdin(source));
    folder.run(0, "fmt a.avior");
    assert_eq!([&piped, &folder.text("a.avior")], [&POOL.replace('\n', "\r\n"); 2]);
}
