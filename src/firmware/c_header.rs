//! A compiled model as a header for C or C++ firmware that runs TensorFlow Lite Micro.

use std::fmt::Write;

use crate::formats::tflite::{self, Kernel};
use crate::graph::{Graph, TensorId};
use crate::inspect::Inspection;

const BYTES_PER_LINE: usize = 16;

/// Every name in the header starts with `stem`, as far as C can spell it.
pub fn write(stem: &str, graph: &Graph, inspection: &Inspection) -> Result<String, tflite::Error> {
    let (file, kernels) = (tflite::write(graph)?, tflite::kernels(graph)?);
    let name = identifier(stem);
    let prefix = name.to_ascii_uppercase();
    let planned = planned_bytes(graph);
    Ok(format!(
        r#"// Written by Avior for {npu}. Include it in one source file only.
{inputs}{outputs}
#ifndef {prefix}_MODEL_H
#define {prefix}_MODEL_H

#include <stdint.h>

#define {prefix}_MODEL_BYTES {model_bytes}
// The part of the arena that holds tensors.
#define {prefix}_PLANNED_BYTES {planned}
// That, and an allowance for the interpreter. Its arena_used_bytes() gives the exact need.
#define {prefix}_ARENA_BYTES {arena}
// The least fast memory to give to ethosu_init().
#define {prefix}_FAST_MEMORY_BYTES {fast}
// The template argument for tflite::MicroMutableOpResolver.
#define {prefix}_KERNEL_COUNT {count}

#ifdef __cplusplus
// Registers the model's kernels, and says whether there was room for all of them.
template <typename Resolver>
inline bool {name}_add_kernels(Resolver& resolver) {{
    (void)resolver;
    bool ok = true;
{registrations}    return ok;
}}
#endif

// Define this first to choose a section: __attribute__((section("model"))).
#ifndef {prefix}_MODEL_ATTRIBUTES
#define {prefix}_MODEL_ATTRIBUTES
#endif

#if defined(__cplusplus)
alignas(16)
#elif defined(__GNUC__)
__attribute__((aligned(16)))
#else
_Alignas(16)
#endif
static const uint8_t {name}_model[{prefix}_MODEL_BYTES] {prefix}_MODEL_ATTRIBUTES = {{
{bytes}}};

#endif
"#,
        npu = inspection.target.npu,
        inputs = described("Input", graph, &graph.inputs),
        outputs = described("Output", graph, &graph.outputs),
        model_bytes = file.len(),
        arena =
            planned.saturating_add(tflite::overhead_bytes(graph)?).div_ceil(16).saturating_mul(16),
        fast = inspection.fast_scratch_bytes,
        count = kernels.len().max(1),
        registrations = String::from_iter(kernels.iter().map(registration)),
        bytes = hexadecimal(&file),
    ))
}

/// The interpreter keeps room for the fast scratch too, although the driver puts it elsewhere.
fn planned_bytes(graph: &Graph) -> usize {
    let ends = graph.tensors.iter().filter_map(|t| Some(t.arena_offset? + t.ty.bytes()));
    ends.max().unwrap_or(0)
}

fn registration(kernel: &Kernel) -> String {
    match kernel.method {
        Some(method) => format!("    ok = ok && resolver.Add{method}() == 0;\n"),
        None => format!(
            "    // TensorFlow Lite Micro has no kernel for {}: register your own.\n",
            quoted(&kernel.name)
        ),
    }
}

fn described(role: &str, graph: &Graph, ids: &[TensorId]) -> String {
    let line = |(index, &id): (usize, &TensorId)| {
        format!("// {role} {index}: {}, {}\n", quoted(&graph[id].name), graph[id].ty)
    };
    ids.iter().enumerate().map(line).collect()
}

/// Nothing in the result can end a comment, or continue it on the next line.
fn quoted(text: &str) -> String {
    format!("\"{}\"", text.escape_default())
}

fn identifier(stem: &str) -> String {
    let words = stem.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut words = Vec::from_iter(words);
    if !words.first().is_some_and(|word| word.starts_with(char::is_alphabetic)) {
        words.insert(0, "avior");
    }
    words.join("_")
}

fn hexadecimal(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len() * 7);
    for line in bytes.chunks(BYTES_PER_LINE) {
        text.push_str("   ");
        line.iter().for_each(|byte| _ = write!(text, " {byte:#04x},"));
        text.push('\n');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_stem_gives_an_identifier_that_c_does_not_reserve() {
        let found = ["kws", "my model-v2.1", "3d", "__x", "模型"].map(identifier);
        assert_eq!(found, ["kws", "my_model_v2_1", "avior_3d", "x", "avior"]);
    }

    #[test]
    fn a_name_stays_on_its_comment_line() {
        assert_eq!(quoted("a\n#error \u{202e}\\"), r#""a\n#error \u{202e}\\""#);
    }
}
