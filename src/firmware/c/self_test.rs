//! The part of a C header that runs the model on known inputs.

use super::hexadecimal;
use crate::firmware::known_answers::KnownAnswers;
use crate::firmware::template::{fill, indent};
use crate::graph::Graph;
use crate::tensor::{Contents, DType};

/// `name` starts every identifier. `answers` are those of the source of the compiled `graph`.
pub fn write(name: &str, graph: &Graph, answers: &KnownAnswers) -> String {
    let mut arrays = Vec::new();
    let mut array = |bytes: &[u8]| {
        let identifier = format!("{name}_self_test_{}", arrays.len());
        // C has no empty array.
        let values = indent(&hexadecimal(if bytes.is_empty() { &[0] } else { bytes }));
        arrays.push(format!("static const uint8_t {identifier}[] = {{\n    {values}\n}};\n"));
        identifier
    };
    let (mut inputs, mut outputs, mut spoil) = (String::new(), String::new(), String::new());
    for (&id, pattern) in graph.inputs.iter().zip(&answers.patterns) {
        inputs +=
            &format!("{{{}, {}, {}}},\n", array(pattern), pattern.len(), graph[id].ty.bytes());
    }
    for (&id, values) in answers.rounds.iter().flat_map(|round| graph.outputs.iter().zip(round)) {
        let is_float = u8::from(graph[id].ty.dtype() == DType::F32);
        outputs += &format!("{{{}, {}, {is_float}}},\n", array(values), values.len());
    }
    for (index, &id) in graph.outputs.iter().enumerate() {
        if graph[id].contents == Contents::Runtime {
            let bytes = graph[id].ty.bytes();
            spoil += &format!("memset(interpreter.output({index})->data.raw, 0xa5, {bytes});\n");
        }
    }
    let rows = |rows: String| if rows.is_empty() { "{NULL, 0, 0},".to_owned() } else { rows };
    let holes = [
        ("NAME", name.to_owned()),
        ("PREFIX", name.to_ascii_uppercase()),
        ("INPUT_COUNT", graph.inputs.len().to_string()),
        ("OUTPUT_COUNT", graph.outputs.len().to_string()),
        ("ROUNDS", answers.rounds.len().to_string()),
        ("ARRAYS", arrays.concat()),
        ("INPUTS", rows(inputs)),
        ("OUTPUTS", rows(outputs)),
        ("SPOIL_OUTPUTS", spoil),
    ];
    fill(include_str!("self_test.h.in"), &holes)
}
