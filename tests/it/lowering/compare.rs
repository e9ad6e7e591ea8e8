//! Runs a model through the `avior` program on both engines.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::process::Command;

use avior_rt::npu::{AnyNpu, Npu};

use super::sketch::{Random, Value};

/// One NPU of each generation, with a goal. Consecutive seeds take a generation's NPUs in turn and
/// alternate between the goals, so that two rounds give every pair.
fn targets_of(seed: u64) -> [(AnyNpu, &'static str); 2] {
    let (older, newer) = AnyNpu::ALL.split_at(Npu::ALL.len());
    [older, newer].map(|npus| {
        let (round, place) = (seed as usize / npus.len(), seed as usize % npus.len());
        (npus[place], ["Performance", "Size"][(round + place) % 2])
    })
}

/// Seeds that reach every NPU, half of them for each goal.
pub fn seeds_for_each_npu() -> Range<u64> {
    0..Npu::ALL.len() as u64
}

/// Builds `source` for the NPUs and goals that `seed` picks, which also runs the verifier.
pub fn assert_engines_agree(source: &str, inputs: &[Value], outputs: usize, seed: u64) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("m.avior"), source).unwrap();
    let mut random = Random(seed);
    let mut files = String::new();
    for input in inputs {
        fs::write(folder.path().join(format!("{}.npy", input.name)), npy(input, &mut random))
            .unwrap();
        files += &format!(" --input {}.npy", input.name);
    }
    let results = |file: &str, engine: &str, context: &str| {
        let names = (0..outputs).map(|index| format!("{engine}{index}.npy"));
        let sinks: String = names.clone().map(|name| format!(" --output {name}")).collect();
        run(folder.path(), &format!("run {file} --engine {engine}{files}{sinks}"), context);
        names.map(|name| fs::read(folder.path().join(name)).unwrap()).collect::<Vec<_>>()
    };
    let source = abridged(source);
    let expected = results("m.avior", "reference", &format!("seed {seed}:\n{source}"));

    for (npu, optimise) in targets_of(seed) {
        let context = format!("seed {seed}, {npu}, {optimise}:\n{source}");
        let build = format!("build m.avior -o m.tflite --target {npu} --optimise {optimise}");
        let messages = run(folder.path(), &build, &context);
        let is_offloaded = !messages.contains("[npu-");
        assert!(is_offloaded, "not offloaded: {}\n{context}", abridged(&messages));
        let found = results("m.tflite", "npu", &context);
        let differing = found.iter().zip(&expected).position(|(found, wanted)| found != wanted);
        assert!(differing.is_none(), "output {differing:?} differs; {context}");
    }
}

/// The binary has CPU operators exactly when `check` places layers there, and one for each at least:
/// TFLite needs several for some.
pub fn assert_check_predicts_build(source: &str, seed: u64) {
    let folder = tempfile::tempdir().unwrap();
    let context = format!("seed {seed}:\n{}", abridged(source));
    fs::write(folder.path().join("m.avior"), source).unwrap();
    run(folder.path(), "build m.avior -o m.tflite", &context);
    let [checked, built] = [["check", "m.avior"], ["inspect", "m.tflite"]].map(|arguments| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_avior"));
        let command = command.args(arguments).args(["--format", "json"]).current_dir(folder.path());
        serde_json::from_slice::<serde_json::Value>(&command.output().unwrap().stdout).unwrap()
    });
    let operators = checked["operators"].as_array().unwrap().iter();
    let predicted = operators.filter(|operator| operator["placement"] == "cpu").count() as u64;
    let found = built["cpu_operators"].as_u64().unwrap();
    assert!(
        found >= predicted && (found == 0) == (predicted == 0),
        "{found} on the CPU; {context}"
    );
}

/// Returns what the program wrote to its standard error.
pub fn run(folder: &Path, arguments: &str, context: &str) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_avior"));
    let output = command.args(arguments.split(' ')).current_dir(folder).output().unwrap();
    let messages = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "avior {arguments}\n{}\n{context}", abridged(&messages));
    messages
}

/// Random values of `input`'s type.
fn npy(input: &Value, random: &mut Random) -> Vec<u8> {
    let (code, width) = match input.element.dtype {
        "i8" => ("|i1", 1),
        "u8" => ("|u1", 1),
        "i16" => ("<i2", 2),
        _ => ("<i4", 4),
    };
    let shape: String = input.shape.iter().map(|extent| format!("{extent},")).collect();
    let header = format!("{{'descr': '{code}', 'fortran_order': False, 'shape': ({shape})}}\n");
    let length = (header.len() as u16).to_le_bytes();
    let mut file = [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes()].concat();
    for _ in 0..input.shape.iter().product() {
        file.extend(&random.integer(input.element.range()).to_le_bytes()[..width]);
    }
    file
}

/// Without the contents of long lists.
fn abridged(text: &str) -> String {
    let short = |part| match str::split_once(part, ']') {
        Some((list, rest)) if list.len() > 60 => format!("...]{rest}"),
        _ => part.to_owned(),
    };
    text.split('[').map(short).collect::<Vec<_>>().join("[")
}
