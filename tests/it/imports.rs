//! `avior import` loses nothing that the user made, and `--update` does what it says.

use crate::folder::{Folder, POOL};

fn imported() -> Folder {
    let folder = Folder::new();
    folder.run(0, "import digits.tflite");
    folder
}

#[test]
fn edited_weights_are_replaced_only_on_request() {
    let folder = imported();
    folder.run(0, "import digits.tflite");
    let original = folder.read("digits.safetensors");
    let mut edited = original.clone();
    *edited.last_mut().unwrap() ^= 1;
    for flag in ["--force", "--update"] {
        folder.write("digits.safetensors", &edited);
        assert!(folder.run(1, "import digits.tflite").contains(flag));
        assert!(folder.read("digits.safetensors") == edited);
        folder.run(0, &format!("import digits.tflite {flag}"));
        assert!(folder.read("digits.safetensors") == original);
    }
}

#[test]
fn replacing_both_files_leaves_no_third() {
    let folder = imported();
    let (text, weights) = (folder.text("digits.avior"), folder.read("digits.safetensors"));
    folder.write("digits.avior", POOL);
    folder.write("digits.safetensors", "old");
    folder.run(0, "import digits.tflite --force");
    assert!(folder.text("digits.avior") == text && folder.read("digits.safetensors") == weights);
    assert_eq!(std::fs::read_dir(folder.0.path()).unwrap().count(), 3);
}

#[test]
fn an_update_that_would_reach_nothing_is_refused() {
    let folder = Folder::new();
    folder.write("sketch.avior", POOL);
    let update = "import digits.tflite -o sketch.avior --update";
    assert!(folder.run(1, update).contains("has no `weights` line"));
    let keyed = POOL.replace("0.5, 0", "w.mine");
    folder.write("sketch.avior", format!("weights w = \"sketch.safetensors\";\n{keyed}"));
    assert!(folder.run(1, update).contains("has no `mine`"));
    assert!(!folder.0.path().join("sketch.safetensors").exists());
}

#[test]
fn the_advised_update_mends_truncated_weights_and_keeps_the_remains() {
    let folder = imported();
    let whole = folder.read("digits.safetensors");
    folder.write("digits.safetensors", &whole[..whole.len() / 2]);
    assert!(folder.run(1, "check digits.avior").contains("--update"));
    folder.run(0, "import digits.tflite --update");
    assert!(folder.read("digits.safetensors") == whole);
    assert!(folder.read("digits.safetensors.damaged") == whole[..whole.len() / 2]);
}

#[test]
fn weights_of_a_newer_layout_are_not_taken_for_damaged() {
    let folder = imported();
    let mut newer = folder.read("digits.safetensors");
    let at = newer.windows(10).position(|bytes| bytes == br#"version\":"#).unwrap();
    newer[at + 10] = b'7';
    folder.write("digits.safetensors", &newer);
    assert!(folder.run(1, "import digits.tflite --update").contains("upgrade Avior"));
    assert!(folder.read("digits.safetensors") == newer);
}

#[test]
fn text_with_blocks_and_flat_text_build_alike_and_both_take_an_update() {
    let folder = Folder::new();
    for (name, value) in [("old", 3), ("new", 5)] {
        let layer =
            format!("conv2d(x, tensor(Q[4, 1, 1, 4], {value} + n), activation: relu, out: Q)");
        let body = format!("for n in 0..8 from x = x {{ max_pool2d({layer}, size: 2) }}");
        folder.write(
            "source.avior",
            format!("const Q = i8(0.1, 0); model m(x: Q[1, 12, 12, 4]) {{ {body} }}"),
        );
        folder.run(0, &format!("export source.avior -o {name}/net.tflite"));
    }
    folder.run(0, "build new/net.tflite -o expected");
    for (flags, has_fn) in [("--force", true), ("--force --flat", false)] {
        folder.run(0, &format!("import old/net.tflite -o m.avior {flags}"));
        assert_eq!(folder.text("m.avior").contains("fn "), has_fn);
        for is_lost in [false, true] {
            if is_lost {
                std::fs::remove_file(folder.0.path().join("m.safetensors")).unwrap();
            }
            folder.run(0, "import new/net.tflite -o m.avior --update");
            folder.run(0, "build m.avior -o built");
            assert!(folder.read("built") == folder.read("expected"), "{flags}");
        }
    }
}

#[test]
fn blocks_that_differ_only_in_the_operands_that_were_rescaled_are_one_fn() {
    let folder = Folder::new();
    let source = "fn q(n) { i8(0.01 * (n + 1), 0) }
fn conv(x, n) { conv2d(x, tensor(q(0)[4, 1, 1, 4], n), activation: relu, out: q(n)) }
model m(x: q(0)[1, 4, 4, 4]) {
    for n in 0..5 from x = x {
        let (a, b) = (conv(x, 1 + n % 2), conv(x, 2 - n % 2));
        let b = if n % 2 == 0 { quantize(b, out: q(1)) } else { b };
        let a = if n % 2 == 1 { quantize(a, out: q(1)) } else { a };
        max_pool2d(concat(a, b, axis: 1), size: [2, 1], stride: [2, 1])
    }
}";
    folder.write("source.avior", source);
    folder.run(0, "export source.avior -o m.tflite");
    folder.run(0, "import m.tflite");
    assert_eq!(folder.text("m.avior").matches("concat(").count(), 1);
    folder.run(0, "build m.tflite -o flat");
    folder.run(0, "build m.avior -o blocks");
    assert!(folder.read("flat") == folder.read("blocks"));
}

#[test]
fn an_update_sees_a_change_in_a_layer_without_weights() {
    let folder = Folder::new();
    for begin in [0, 1] {
        let model = format!(
            "model m(x: i8(0.5, 0)[1, 4]) {{ slice(x, begin: [0, {begin}], size: [1, 2]) }}"
        );
        folder.write("source.avior", model);
        folder.run(0, &format!("export source.avior -o from{begin}.tflite"));
    }
    folder.run(0, "import from0.tflite -o m.avior");
    folder.run(0, "import from0.tflite -o m.avior --update");
    let printed = folder.run(1, "import from1.tflite -o m.avior --update");
    assert!(printed.contains("operator 0 was slice("), "{printed}");
}

/// Writes `NAME/net.tosa`: eight blocks, each with zero points and a bound of its own from `first` on.
fn export_tosa(folder: &Folder, name: &str, first: i32) {
    let source = format!(
        "model m(x: i8[1, 4, 4, 4]) {{
    for n in 0..8 from x = x {{
        let (zero, factor) = ({first} + n, 1100000000 + n + {first});
        let conv = integer_conv2d(x, tensor(i8[4, 1, 1, 4], zero), tensor(i32[4], zero),
            tensor(i32[1], factor), tensor(i8[1], 33 + n),
            input_zero_point: zero, output_zero_point: -zero, low: -9 * zero);
        max_pool2d(conv, size: 2, padding: same)
    }}
}}"
    );
    folder.write("source.avior", source);
    folder.run(0, &format!("export source.avior -o {name}/net.tosa"));
}

#[test]
fn a_tosa_graphs_zero_points_are_weights_that_an_update_replaces() {
    let folder = Folder::new();
    export_tosa(&folder, "old", 1);
    export_tosa(&folder, "new", 4);
    folder.run(0, "import old/net.tosa -o m.avior");
    let text = folder.text("m.avior");
    assert!(text.contains("for i in 0..8") && !text.contains("zero_point"), "{text}");
    for age in ["old", "new"] {
        folder.run(0, &format!("import {age}/net.tosa -o m.avior --update"));
        folder.run(0, &format!("build {age}/net.tosa -o expected"));
        folder.run(0, "build m.avior -o built");
        assert!(folder.read("built") == folder.read("expected"), "{age}");
    }

    // Flat text holds them itself, so no update can follow them.
    folder.run(0, "import old/net.tosa -o flat.avior --flat");
    assert!(folder.run(1, "import new/net.tosa -o flat.avior --update").contains("zero_point"));
}

#[test]
fn lost_weights_of_flat_text_come_back_with_a_record_of_its_zero_points() {
    let folder = Folder::new();
    for (name, zero) in [("old", 1), ("new", 2)] {
        let layer = format!(
            "rescale(x, tensor(i32[1], 1100000000), tensor(i8[1], 31), input_zero_point: {zero}, out: i8)"
        );
        folder.write("source.avior", format!("model m(x: i8[1, 4]) {{ {layer} }}"));
        folder.run(0, &format!("export source.avior -o {name}.tosa"));
    }
    folder.run(0, "import old.tosa --flat");
    std::fs::remove_file(folder.0.path().join("old.safetensors")).unwrap();
    folder.run(0, "import old.tosa --update");
    assert!(folder.run(1, "import new.tosa -o old.avior --update").contains("zero_point"));
}

#[test]
fn a_part_that_lacks_a_zero_point_or_is_no_path_is_an_error() {
    let folder = Folder::new();
    export_tosa(&folder, "old", 1);
    folder.run(0, "import old/net.tosa -o m.avior --flat");
    for (part, said) in
        [("w.conv1", "has no `conv1.input_zero_point`"), ("3", "a part of a weights")]
    {
        let layer = format!("integer_conv2d(x, trained: {part})");
        let text =
            format!("weights w = \"m.safetensors\"; model m(x: i8[1, 4, 4, 4]) {{ {layer} }}");
        folder.write("m.avior", text);
        assert!(folder.run(1, "check m.avior").contains(said), "{part}");
    }
}
