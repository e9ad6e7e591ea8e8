//! Runs the files in `tests/passes`. `docs/passes.md` describes them.

use std::fs;
use std::path::Path;

use crate::analysis::tests::Fixture;
use crate::engine::reference::Engine;
use crate::graph::{Editor, Graph, print, verify};
use crate::passes::{self, Pass};
use crate::tensor::TensorType;

const RUN: &str = "// run:";
const EXPECT: &str = "// expect:\n";

#[test]
fn each_file_gives_the_graphs_that_it_expects() {
    check_all("avior", results);
}

/// Compares what each file with this `extension` expects with the `results` for its source.
pub fn check_all(extension: &str, results: fn(&str, &Path) -> String) {
    let pattern =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/passes/**/*").with_extension(extension);
    let paths: Vec<_> = glob::glob(pattern.to_str().unwrap()).unwrap().flatten().collect();
    assert!(!paths.is_empty());
    for path in paths {
        let text = fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
        let source = text.split(EXPECT).next().unwrap();
        let lines =
            results(source, &path).lines().map(|line| format!("// {line}\n")).collect::<String>();
        let wanted = format!("{}\n\n{EXPECT}{lines}", source.trim_end());
        if std::env::var_os("UPDATE_PASSES").is_some() {
            fs::write(&path, &wanted).unwrap();
        } else {
            assert!(text == wanted, "{} now gives\n{lines}", path.display());
        }
    }
}

pub fn pass_names(source: &str) -> impl Iterator<Item = &str> {
    source
        .lines()
        .find_map(|line| line.strip_prefix(RUN))
        .expect("a `run:` line")
        .split_whitespace()
}

/// Each model of `source` after the passes that its `run:` line names.
fn results(source: &str, path: &Path) -> String {
    let named = |name| inventory::iter::<&Pass>().find(|pass| pass.name == name).expect(name);
    let passes: Vec<_> = pass_names(source).map(named).copied().collect();
    let fixture = Fixture::new(source);
    let is_sound = !fixture.diagnostics().iter().any(|found| found.is_error());
    assert!(is_sound, "{}\n{}", path.display(), fixture.rendered());

    let mut text = String::new();
    for model in fixture.unit.models(&fixture.db) {
        let before = model.live_graph(&fixture.db);
        let place = format!("{} in {}", before.name, path.display());
        let (after, sources) = passes::run_on(Editor::new(before.clone()), &passes);
        assert_eq!(verify(&after), Ok(()), "{place}");
        assert_same_values(&before, &after, &place);
        let names: Vec<_> = before.nodes.iter().map(|node| node.name.clone()).collect();
        text += &format!("{}: {}", before.name, print(&after, &sources, &names));
    }
    text
}

/// Over several inferences, so that state counts. Says nothing of a graph that the reference
/// engine cannot run.
fn assert_same_values(before: &Graph, after: &Graph, place: &str) {
    let Ok(mut expected) = Engine::new(before) else { return };
    let mut found = Engine::new(after).expect(place);
    for round in 0..4 {
        let inputs = before.inputs.iter().map(|&id| sample(&before[id].ty, round * 100 + id.0));
        let inputs: Vec<_> = inputs.collect();
        let Ok(expected) = expected.run(&inputs) else { return };
        let found = found.run(&inputs).expect(place);
        for ((&id, expected), found) in before.outputs.iter().zip(expected).zip(found) {
            let dtype = before[id].ty.dtype();
            let is_close = |(a, b): (f64, f64)| (a - b).abs() <= 1e-4 * (1.0 + a.abs());
            let mut pairs = dtype.floats(&expected).zip(dtype.floats(&found));
            let is_same = expected == found || dtype.is_float() && pairs.all(is_close);
            assert!(is_same, "{place}: `{}` differs", before[id].name);
        }
    }
}

/// Any value of a narrow integer type; small ones of the other types.
fn sample(ty: &TensorType, seed: usize) -> Vec<u8> {
    let (dtype, mut bytes) = (ty.dtype(), Vec::new());
    for index in 0..ty.shape.elements() {
        let random = xxhash_rust::xxh3::xxh3_64_with_seed(&index.to_le_bytes(), seed as u64) as i64;
        match dtype.is_integer() && dtype.bytes() <= 2 {
            true => dtype.push_integer(random, &mut bytes),
            false if dtype.is_float() => {
                dtype.push_float((random % 200) as f64 / 100.0, &mut bytes)
            }
            false => dtype.push_float((random % 200) as f64, &mut bytes),
        }
    }
    bytes
}
