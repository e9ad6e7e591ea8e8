//! A compiled model as a header for C or C++ firmware that runs TensorFlow Lite Micro.

mod self_test;

use std::fmt::Write;

use avior_rt::npu::Architecture;

use super::known_answers::KnownAnswers;
use super::template::fill;
use crate::ethosu::target::Target;
use crate::formats::tflite::{self, Kernel};
use crate::graph::{Graph, TensorId};
use crate::inspect::Inspection;

const BYTES_PER_LINE: usize = 16;

/// Goes before a declaration, to align it for the NPU.
pub(super) const ALIGNED: &str = "#if defined(__cplusplus)
alignas(16)
#elif defined(__GNUC__)
__attribute__((aligned(16)))
#else
_Alignas(16)
#endif";

/// The header for `graph`, which was compiled from `source`. Every name in it starts with `stem`,
/// as far as C can spell it.
pub fn write(
    stem: &str,
    source: &Graph,
    graph: &Graph,
    inspection: &Inspection,
) -> Result<String, tflite::Error> {
    let (file, kernels) = (tflite::write(graph)?, tflite::kernels(graph)?);
    let name = identifier(stem);
    let self_test = match KnownAnswers::of(source) {
        Ok(answers) => self_test::write(&name, graph, &answers),
        Err(error) => format!("// There is no self-test: {}.", quoted(&error.to_string())),
    };
    let interface =
        described("Input", graph, &graph.inputs) + &described("Output", graph, &graph.outputs);
    let holes = [
        ("NPU", inspection.target.npu.to_string()),
        ("INTERFACE", interface),
        ("ROUTES", routes(&inspection.target)),
        ("PREFIX", name.to_ascii_uppercase()),
        ("NAME", name),
        ("MODEL_BYTES", file.len().to_string()),
        ("PLANNED_BYTES", planned_bytes(graph).to_string()),
        ("ARENA_BYTES", arena_bytes(graph)?.to_string()),
        ("FAST_BYTES", inspection.fast_scratch_bytes.to_string()),
        ("KERNEL_COUNT", kernels.len().max(1).to_string()),
        ("RESOURCE_VARIABLES", tflite::resource_variables(graph)?.to_string()),
        ("REGISTRATIONS", kernels.iter().map(registration).collect()),
        ("ALIGNED", ALIGNED.to_owned()),
        ("BYTES", hexadecimal(&file)),
        ("SELF_TEST", self_test),
    ];
    Ok(fill(include_str!("header.h.in"), &holes))
}

/// For Ethos-U85, a comment with the settings of Arm's driver that suit the memory mode. Its
/// defaults suit only `Shared_Sram`.
pub(super) fn routes(target: &Target) -> String {
    let Architecture::U85(_) = target.npu.architecture() else { return String::new() };
    // The driver's memory attributes 0 and 1 choose the SRAM ports, and 2 and 3 the external ones.
    let [constants, arena, fast, ..] = target.memory_system().region_ports.map(|port| 2 * port);
    format!(
        "\n//\n// The NPU must reach each memory through the port that the memory mode names. Unless your\n\
         // vendor says otherwise, build Arm's driver with:\n\
         //   -DNPU_QCONFIG={constants} -DNPU_REGIONCFG_0={} -DNPU_REGIONCFG_1={arena} \
         -DNPU_REGIONCFG_2={}\n",
        constants + 1,
        fast + 1
    )
}

/// The tensors, and an allowance for the interpreter.
pub(super) fn arena_bytes(graph: &Graph) -> Result<usize, tflite::Error> {
    let bytes = planned_bytes(graph).saturating_add(tflite::overhead_bytes(graph)?);
    Ok(bytes.div_ceil(16).saturating_mul(16))
}

/// The interpreter keeps room for the fast scratch too, although the driver puts it elsewhere.
fn planned_bytes(graph: &Graph) -> usize {
    let ends = graph.tensors.iter().filter_map(|t| Some(t.arena_offset? + t.ty.bytes()));
    ends.max().unwrap_or(0)
}

fn registration(kernel: &Kernel) -> String {
    match kernel.method {
        Some(method) => format!("ok = ok && resolver.Add{method}() == 0;\n"),
        None => format!(
            "// TensorFlow Lite Micro has no kernel for {}: register your own.\n",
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

pub(super) fn hexadecimal(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len() * 7);
    for line in bytes.chunks(BYTES_PER_LINE) {
        line.iter().for_each(|byte| _ = write!(text, "{byte:#04x}, "));
        text.pop();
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
