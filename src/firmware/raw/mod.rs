//! Vela's raw format: one command stream and its memory map as NumPy arrays in a `.npz` file.

mod pickle;

use std::io::Write;

use avior_sim::Region;

use crate::engine::arena::{MemoryPlan, npu_calls};
use crate::formats::npy;
use crate::graph::{Graph, TensorId};
use crate::inspect::Inspection;
use crate::tensor::DType;

/// ExecuTorch, for one, takes the scratch memory anew for each call.
pub const STATE_AT_RISK: &str = "the model has state, which the raw format leaves in the scratch \
    memory, where most runtimes lose it\nif yours keeps that memory between calls and fills each \
    variable with its zero point first, add `--state-form in-place`";

/// Shapes are padded with leading ones to this rank.
const RANK: usize = 6;
const SCRATCH_REGION: usize = 1;
const FAST_REGION: usize = 2;

/// `.npy` files, by key.
type Arrays = Vec<(String, Vec<u8>)>;

/// The error gives the cause; the caller names the model.
pub fn write(graph: &Graph, inspection: &Inspection) -> Result<Vec<u8>, String> {
    let calls = npu_calls(graph).map_err(|error| error.to_string())?;
    let [Some(call)] = &calls[..] else { return Err(not_one_stream(inspection)) };
    let plan = MemoryPlan::new(graph, &calls).map_err(|error| error.to_string())?;
    let [Region::Constant(constants), Region::Ram { start: 0, .. }, _] = plan.regions(call) else {
        return Err("its scratch memory does not start the arena".to_owned());
    };
    let fast_bytes = inspection.fast_scratch_bytes;
    let fast_region = if fast_bytes > 0 { FAST_REGION } else { 0 };
    let mut arrays = Vec::from(
        [
            ("cmd_data", byte_string(call.payload)),
            ("weight_data", byte_string(constants)),
            ("weight_region", integers(&[], [0])),
            ("scratch_shape", integers(&[1], [plan.arena_bytes])),
            ("scratch_region", integers(&[], [SCRATCH_REGION])),
            ("scratch_size", integers(&[], [plan.arena_bytes])),
            ("scratch_fast_shape", integers(&[1], [fast_bytes])),
            ("scratch_fast_region", integers(&[], [fast_region])),
            ("scratch_fast_size", integers(&[], [fast_bytes])),
        ]
        .map(|(key, array)| (key.to_owned(), array)),
    );
    let state = Vec::from_iter(graph.states());
    if let Some(&id) = state.iter().find(|&&id| graph[id].initial.is_some()) {
        return Err(format!("it cannot hold the first values of the state {:?}", graph[id].name));
    }
    for (role, ids) in [("input", &graph.inputs), ("output", &graph.outputs), ("variable", &state)]
    {
        arrays.extend(describe(role, graph, ids)?);
    }
    archive(&arrays, &inspection.target.timing_record).map_err(|error| error.to_string())
}

fn not_one_stream(inspection: &Inspection) -> String {
    let cause = match &inspection.cpu_operators[..] {
        [] => format!("the model has {}", inspection.runs.len()),
        operators => format!("these operators run on the CPU: {}", operators.join(", ")),
    };
    format!(
        "the raw format holds one command stream and nothing else, but {cause}\n\
         `avior check` shows where each operator runs; the other formats can have operators on the CPU"
    )
}

fn describe(role: &str, graph: &Graph, ids: &[TensorId]) -> Result<Arrays, String> {
    let tensors = Vec::from_iter(ids.iter().map(|&id| &graph[id]));
    let (mut extents, mut offsets) = (Vec::new(), Vec::new());
    for tensor in &tensors {
        let refuse =
            |why| format!("the raw format cannot hold the {role} {:?}: {why}", tensor.name);
        let padding = RANK.checked_sub(tensor.ty.shape.len());
        let padding = padding.ok_or_else(|| refuse("it has more than six axes"))?;
        extents.extend(std::iter::repeat_n(1, padding).chain(tensor.ty.shape.iter().copied()));
        offsets.push(tensor.arena_offset.ok_or_else(|| refuse("it is not in the arena"))?);
    }
    let count = tensors.len();
    let elements = pickle::quantizations(tensors.iter().map(|tensor| &tensor.ty.element));
    let arrays = [
        ("shape", integers(&[count, RANK], extents)),
        ("elem_size", integers(&[count], tensors.iter().map(|tensor| tensor.ty.dtype().bytes()))),
        ("region", integers(&[count], vec![SCRATCH_REGION; count])),
        ("offset", integers(&[count], offsets)),
        ("quantization", npy::write_as("|O", &[count], &elements)),
    ];
    // What NumPy makes of Vela's empty lists.
    let or_empty = |array| if count == 0 { npy::write_as("<f8", &[0], &[]) } else { array };
    Ok(arrays.map(|(key, array)| (format!("{role}_{key}"), or_empty(array))).into())
}

fn integers(shape: &[usize], values: impl IntoIterator<Item = usize>) -> Vec<u8> {
    let bytes = values.into_iter().flat_map(|value| (value as i64).to_le_bytes());
    npy::write(DType::I64, shape, &Vec::from_iter(bytes))
}

/// NumPy stores the empty string as one zero byte.
fn byte_string(bytes: &[u8]) -> Vec<u8> {
    let bytes = if bytes.is_empty() { &[0] } else { bytes };
    npy::write_as(&format!("|S{}", bytes.len()), &[], bytes)
}

/// The `timing` goes in the archive's comment, so that the keys are exactly Vela's.
fn archive(arrays: &Arrays, timing: &str) -> Result<Vec<u8>, rawzip::Error> {
    let mut archive = rawzip::ZipArchiveWriter::new(Vec::new());
    if timing.len() <= u16::MAX.into() {
        archive.set_comment(timing);
    }
    for (key, array) in arrays {
        let (mut entry, config) = archive.new_file(format!("{key}.npy")).start()?;
        let mut writer = config.wrap(&mut entry);
        writer.write_all(array)?;
        let (_, descriptor) = writer.finish()?;
        entry.finish(descriptor)?;
    }
    archive.finish()
}
