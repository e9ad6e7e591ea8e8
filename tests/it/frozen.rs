//! The files and the names of version 0.1, in `tests/frozen`, still work on the command line.

use std::fs;

use serde_json::Value;

use crate::folder::{Folder, npy};

const FROZEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/frozen");

fn copy() -> Folder {
    let folder = Folder::new();
    for entry in walkdir::WalkDir::new(FROZEN).into_iter().map(Result::unwrap) {
        if entry.file_type().is_file() {
            let name = entry.path().strip_prefix(FROZEN).unwrap().to_str().unwrap();
            folder.write(name, fs::read(entry.path()).unwrap());
        }
    }
    folder
}

fn names() -> Value {
    serde_json::from_str(include_str!("../frozen/names.json")).unwrap()
}

fn words(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().unwrap().iter().map(|word| word.as_str().unwrap())
}

/// `new` has each field of `old`, with the same kind of value.
fn assert_keeps_fields(old: &Value, new: &Value, path: &str) {
    assert_eq!(std::mem::discriminant(old), std::mem::discriminant(new), "{path}");
    for (key, field) in old.as_object().into_iter().flatten() {
        assert_keeps_fields(field, &new[key], &format!("{path}.{key}"));
    }
    if let Some(first) = old.get(0) {
        assert_keeps_fields(first, &new[0], &format!("{path}[0]"));
    }
}

#[test]
fn the_sources_and_settings_build() {
    let folder = copy();
    for (model, npu) in [
        ("models/language.avior --model layers --verify", "ethos-u55-64"),
        ("models/language.avior --model numbers --verify", "ethos-u55-64"),
        ("models/imported.tflite --verify", "ethos-u65-256"),
        ("parts/network.avior --target ethos-u55-32 --verify", "ethos-u55-32"),
        ("standalone/imported.avior --verify", "ethos-u55-32"),
        ("standalone/sketch.avior --model sketch --allow-placeholders", "ethos-u55-32"),
        ("standalone/sketch.avior --model elements", "ethos-u55-32"),
        ("standalone/sketch.avior --model fillers --verify", "ethos-u55-32"),
    ] {
        assert!(folder.run(0, &format!("build {model}")).contains(npu), "{model}");
    }
}

#[test]
fn a_filled_sketch_keeps_its_numbers() {
    let folder = copy();
    folder.run(0, "build standalone/filled.avior --verify -o built.tflite");
    folder.run(0, "run built.tflite --input standalone/filled.input.npy --output found.npy");
    // LiteRT's results, for the model as `avior export` wrote it: 2 samples of 3 bytes.
    let [found, expected] = ["found.npy", "standalone/filled.output.npy"].map(|n| folder.read(n));
    assert_eq!(found.last_chunk::<6>(), expected.last_chunk::<6>());
}

#[test]
fn text_with_its_zero_points_in_the_weights_computes_what_its_graph_does() {
    let folder = copy();
    let image = Vec::from_iter((0..768).map(|n| (n * 37 % 256) as u8));
    folder.write("x.npy", npy("|i1", "(1, 3, 16, 16)", &image));
    let results = |model: &str| folder.run(0, &format!("run tosa/{model} --input x.npy"));
    assert_eq!(results("folded.avior"), results("network.tosa"));
}

#[test]
fn an_old_weights_file_can_be_updated() {
    copy().run(0, "import models/imported.tflite -o standalone/imported.avior --update");
}

#[test]
fn an_import_with_operators_that_were_foreign_can_be_updated() {
    let folder = copy();
    folder.write("x.npy", npy("|i1", "(1, 6, 6, 2)", &Vec::from_iter((0..72).map(|n| n * 3))));
    let results = |model: &str| folder.run(0, &format!("run {model} --input x.npy"));
    folder.run(0, "import foreign/retrained.tflite -o foreign/model.avior --update");
    folder.run(0, "export foreign/model.avior -o updated.tflite");
    assert_eq!(results("updated.tflite"), results("foreign/retrained.tflite"));
    assert_ne!(results("updated.tflite"), results("foreign/model.tflite"));
}

#[test]
fn json_keeps_its_fields() {
    let (folder, names) = (Folder::new(), names());
    let text =
        "model m(x: i8(0.5, 0)[1, 2, 2, 1], y: f32[2]) { (max_pool2d(x, size: 2), softmax(y)) }";
    folder.write("a.avior", text);
    folder.run(0, "build a.avior -o a.tflite");
    for (command, file) in [("check", "a.avior"), ("inspect", "a.tflite")] {
        let printed = folder.run(0, &format!("{command} {file} --format json"));
        let report: Value = serde_json::from_str(&printed).unwrap();
        assert_eq!(report["version"], 1);
        assert_keeps_fields(&names["json"][command], &report, command);
    }
}

#[test]
fn rules_operators_and_flags_keep_their_names() {
    let (folder, names) = (Folder::new(), names());
    let assert_mentions = |text: &str, words: &mut dyn Iterator<Item = &str>| {
        let found: Vec<_> =
            text.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c)).collect();
        words.for_each(|word| assert!(found.contains(&word), "`{word}` is gone from\n{text}"));
    };
    assert_mentions(&folder.run(0, "explain rules"), &mut words(&names["rules"]));
    for (operator, attributes) in names["operators"].as_object().unwrap() {
        let page = folder.run(0, &format!("explain {operator}"));
        let signature = page.split('`').nth(1).unwrap();
        assert_mentions(signature, &mut words(attributes));
    }
    for (command, flags) in names["flags"].as_object().unwrap() {
        assert_mentions(&folder.run(0, &format!("{command} --help")), &mut words(flags));
    }
}
