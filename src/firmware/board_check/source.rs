//! The board check as Rust and as C++.

use super::Probe;
use crate::firmware::c::{ALIGNED, arena_bytes, hexadecimal, routes};
use crate::firmware::rust::CACHE_LINE;
use crate::firmware::template::{fill, indent};
use crate::formats::tflite;
use crate::inspect::Inspection;

/// Bytes on each line of a Rust string.
const STRING_LINE: usize = 24;

/// A module for `avior-rt`. There is at least one probe.
pub fn rust_module(probes: &[Probe]) -> String {
    let (mut rows, mut statics) = (String::new(), String::new());
    for probe in probes {
        let Probe { name, build, inputs, outputs, checksum, .. } = probe;
        let (graph, upper) = (&build.compiled.graph, name.to_ascii_uppercase());
        for (part, &id) in ["PAYLOAD", "CONSTANTS"].into_iter().zip(&graph.nodes[0].inputs) {
            let bytes = graph[id].contents.data().map_or(&[][..], |blob| blob);
            statics += &format!(
                "static {upper}_{part}: Aligned<{}> = Aligned(*b\"\\\n    {}\");\n",
                bytes.len(),
                escaped(bytes)
            );
        }
        rows += &format!(
            "Probe {{\n    name: {name:?},\n    advice: {:?},\n    payload: &{upper}_PAYLOAD.0,\n    \
             constants: &{upper}_CONSTANTS.0,\n    inputs: &{inputs:?},\n    outputs: &{outputs:?},\n    \
             checksum: {checksum:#010x},\n    cycles: {},\n}},\n",
            probe.advice(),
            build.inspection.cycles(),
        );
    }
    let lines = |bytes: usize| bytes.next_multiple_of(CACHE_LINE).to_string();
    let holes = [
        ("NPU", probes[0].build.inspection.target.npu.to_string()),
        ("ARENA_BYTES", lines(most(probes, |found| found.arena_bytes))),
        ("FAST_BYTES", lines(most(probes, |found| found.fast_scratch_bytes))),
        ("PROBES", rows),
        ("STATICS", statics),
    ];
    fill(include_str!("board_check.rs.in"), &holes)
}

/// A header for TensorFlow Lite Micro. There is at least one probe.
pub fn c_header(probes: &[Probe]) -> Result<String, tflite::Error> {
    let (mut rows, mut arrays, mut arena) = (String::new(), String::new(), 0);
    for probe in probes {
        let Probe { name, build, checksum, .. } = probe;
        let file = tflite::write(&build.compiled.graph)?;
        arena = arena.max(arena_bytes(&build.compiled.graph)?);
        arrays += &format!(
            "{ALIGNED}\nstatic const uint8_t board_check_{name}[] BOARD_CHECK_ATTRIBUTES = \
             {{\n    {}\n}};\n\n",
            indent(&hexadecimal(&file))
        );
        rows += &format!(
            "{{{name:?}, {:?},\n board_check_{name}, sizeof board_check_{name}, {checksum:#010x}u, {}u}},\n",
            probe.advice(),
            build.inspection.cycles(),
        );
    }
    let holes = [
        ("NPU", probes[0].build.inspection.target.npu.to_string()),
        ("ARENA_BYTES", arena.to_string()),
        ("FAST_BYTES", most(probes, |found| found.fast_scratch_bytes).to_string()),
        ("ROUTES", routes(&probes[0].build.inspection.target)),
        ("ARRAYS", arrays),
        ("PROBES", rows),
    ];
    Ok(fill(include_str!("board_check.h.in"), &holes))
}

fn most(probes: &[Probe], bytes: fn(&Inspection) -> usize) -> usize {
    probes.iter().map(|probe| bytes(&probe.build.inspection)).max().unwrap_or(0)
}

/// The inside of a byte string, continued over several lines.
fn escaped(bytes: &[u8]) -> String {
    let line = |line: &[u8]| String::from_iter(line.iter().map(|byte| format!("\\x{byte:02x}")));
    Vec::from_iter(bytes.chunks(STRING_LINE).map(line)).join("\\\n    ")
}
