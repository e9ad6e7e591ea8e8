//! Models, as text and in other formats, through all that the commands do with them.

use std::path::Path;

use avior_rt::npu::AnyNpu;

use crate::analysis::build::BuildError;
use crate::analysis::render::render;
use crate::analysis::{Diagnostic, Model, Settings, Unit, syntax_errors};
use crate::db::Database;
use crate::engine::{npu, reference, verify};
use crate::ethosu::target::Target;
use crate::formats;
use crate::graph::{Graph, Node};
use crate::import;
use crate::inspect::{Depth, compiled_for, disassemble, inspect};
use crate::ops::Op;
use crate::syntax::{self, format::format};

pub fn source(bytes: &[u8]) {
    let Ok(text) = crate::files::decode(bytes) else { return };
    if let Some(tidy) = format(&text) {
        let items = |text| syntax::parse(text).items.into_iter().map(|parsed| parsed.item);
        assert!(items(&text).eq(items(&tidy)), "formatting changed the meaning");
        assert_eq!(format(&tidy).as_ref(), Some(&tidy), "formatting does not settle");
    }
    let mut db = Database::default();
    let file = db.set_source(Path::new("fuzz.avior"), text);
    for model in checked_models(&db, Unit::new(&db, file, settings(bytes))) {
        let graph = model.live_graph(&db);
        if model.placeholders(&db).is_none() && is_small(&graph) {
            round_trip(&graph);
        }
        build_and_run(&db, model);
    }
}

pub fn tflite(bytes: &[u8]) {
    _ = formats::tflite::read_as_stored(bytes.to_vec());
    formats::tflite::read(bytes.to_vec(), &[])
        .iter()
        .for_each(|graph| open(graph, settings(bytes)));
}

pub fn tosa(bytes: &[u8]) {
    formats::tosa::read(bytes).iter().for_each(|graph| open(graph, settings(bytes)));
}

/// Open extents are 4, and the batch is 1.
pub fn onnx(bytes: &[u8]) {
    let Ok(file) = formats::onnx::File::decode(bytes.to_vec().into()) else { return };
    let extent = |(axis, own): (usize, Option<usize>)| own.unwrap_or(if axis == 0 { 1 } else { 4 });
    let inputs = file.inputs(&[]).unwrap_or_default().into_iter();
    let shapes: Vec<_> =
        inputs.map(|(_, own)| own.into_iter().enumerate().map(extent).collect()).collect();
    file.graph(Path::new("fuzz.onnx"), &shapes, &[])
        .iter()
        .for_each(|graph| open(graph, settings(bytes)));
}

/// The length of the input picks the NPU, or leaves it open.
fn settings(bytes: &[u8]) -> Settings {
    let npu = AnyNpu::ALL.get(bytes.len() % (AnyNpu::ALL.len() + 1));
    let mut settings = Settings::default();
    settings.options.accelerator_config = npu.map(|npu| npu.name().to_owned());
    settings
}

/// What we export, we read again, and its text is free of errors.
fn round_trip(graph: &Graph) {
    _ = formats::tosa::write(graph);
    let Ok(bytes) = formats::tflite::write(graph) else { return };
    let graph = formats::tflite::read(bytes, &[]).expect("an export can be read");
    let (db, unit) = imported(&graph, Settings::default());
    let diagnostics = unit.diagnostics(&db, &unit.models(&db));
    assert_eq!(diagnostics.iter().find(|found| found.is_error()), None);
}

fn open(graph: &Graph, settings: Settings) {
    if import::is_compiled(graph) {
        return open_compiled(graph);
    }
    let (db, unit) = imported(graph, settings);
    checked_models(&db, unit).into_iter().for_each(|model| build_and_run(&db, model));
}

fn open_compiled(graph: &Graph) {
    let target = compiled_for(graph).map(Target::standard).unwrap_or_default();
    let Ok(inspection) = inspect(graph, &target, Depth::Weights) else { return };
    _ = (inspection.to_string(), inspection.to_json(), disassemble(graph));
    if is_small(graph) && inspection.arena_bytes + inspection.fast_scratch_bytes < 1 << 20 {
        _ = npu::Engine::new(graph).and_then(|mut engine| engine.run(&inputs(graph)));
    }
}

fn imported(graph: &Graph, settings: Settings) -> (Database, Unit) {
    let mut db = Database::default();
    let unit = Unit::import(&mut db, graph, Path::new("fuzz.tflite"), settings);
    let unit = unit.expect("a plain graph can be imported");
    assert_eq!(syntax_errors(&db, unit.file(&db)), [], "in {}", unit.file(&db).text(&db));
    (db, unit)
}

/// The unit's models, unless it has an error.
fn checked_models(db: &Database, unit: Unit) -> Vec<Model> {
    let models = unit.models(db);
    let diagnostics = unit.diagnostics(db, &models);
    diagnostics.iter().take(4).for_each(|diagnostic| _ = render(db, diagnostic, false));
    if diagnostics.iter().any(Diagnostic::is_error) { Vec::new() } else { models }
}

fn build_and_run(db: &Database, model: Model) {
    let job = model.job(db).expect("a model without errors can be compiled");
    if !is_small(&model.expansion(db).graph) {
        return;
    }
    if let Err(BuildError::Internal(cause)) = job.run(&Default::default()) {
        panic!("{cause}");
    }
    let graph = model.live_graph(db);
    _ = reference::Engine::new(&graph).and_then(|mut engine| engine.run(&inputs(&graph)));
}

/// Larger graphs would spend the time on arithmetic.
fn is_small(graph: &Graph) -> bool {
    // A correlation works on padding too, which no tensor shows.
    let is_wide = |node: &Node| matches!(&node.op, Op::Correlation(op) if op.kernel_size.max(op.radius() * op.stride2) > 9);
    graph.nodes.len() <= 16
        && graph.subgraphs.is_empty()
        && graph.tensors.iter().all(|tensor| tensor.ty.bytes() <= 4096)
        && !graph.nodes.iter().any(is_wide)
}

fn inputs(graph: &Graph) -> Vec<Vec<u8>> {
    graph.inputs.iter().map(|&id| verify::noise(&graph[id].ty, 0)).collect()
}
