use std::path::Path;

use super::*;
use crate::analysis::driver::Opened;
use crate::formats::tflite;
use crate::import::import;

fn graph_of(imported: &Imported) -> Graph {
    let mut opened = Opened::with_text(Path::new("m.avior"), imported.text.clone());
    opened.set_weights(Path::new("m.safetensors"), imported.weights.clone());
    let error = opened.diagnostics().iter().find(|found| found.is_error());
    assert!(error.is_none(), "{error:?}\n{}", imported.text);
    opened.models()[0].live_graph(&opened.db)
}

/// The text of `source` after an import, which must give the same layers and numbers as flat text.
fn restructured(source: &str) -> String {
    let mut graph = graph_of(&Imported { text: source.to_owned(), weights: Default::default() });
    graph.tensors.iter_mut().for_each(|tensor| tensor.name.clear());
    let flat = || import(&graph, Path::new("m.tflite"), "m.safetensors").unwrap();
    let blocks = restructure(&graph, flat());
    let [before, after] = [&flat(), &blocks].map(|imported| {
        let mut graph = graph_of(imported);
        graph.tensors.iter_mut().for_each(|tensor| tensor.name.clear());
        tflite::write(&graph).unwrap()
    });
    assert!(before == after, "{}", blocks.text);
    assert!(blocks.text.lines().all(|line| line.chars().count() <= wrap::WIDTH), "{}", blocks.text);
    assert_eq!(format(&blocks.text).as_ref(), Some(&blocks.text));
    blocks.text
}

const PARTS: &str = "
fn q(n) { i8(0.01 * (n + 1), 0) }
fn conv(x, n, stride) {
    conv2d(x, tensor(q(0)[4, 3, 3, 4], n), stride: stride, padding: same, activation: relu6, out: q(n))
}
";

#[test]
fn equal_blocks_become_one_fn_with_a_parameter_and_a_loop() {
    let text = restructured(&format!(
        "{PARTS}model m(x: q(0)[1, 16, 16, 4]) {{
            let shared = tensor(q(3)[4], 7);
            let y = for n in 0..6 from x = x {{
                let y = conv(conv(x, n, if n < 2 {{ 2 }} else {{ 1 }}), n + 9, 1);
                add(y, shared, out: q(n + 20))
            }};
            softmax(y)
        }}"
    ));
    assert_eq!(text.matches("conv2d(").count(), 2, "{text}");
    assert!(text.contains("stride: stride") && text.contains("for i in 0..4 from"), "{text}");
}

#[test]
fn a_block_with_two_results_and_a_state_keeps_its_wiring() {
    let text = restructured(&format!(
        "{PARTS}model m(x: q(1)[1, 4, 4, 4]) {{
            let memory = state(q(1)[1, 4, 4, 4]);
            let (h, c) = for n in 0..4 from (h, c) = (x, read(memory)) {{
                let c = add(conv(h, n, 1), c, out: q(1));
                (multiply(conv(c, n + 5, 1), h, out: q(n)), c)
            }};
            let _ = assign(memory, c);
            (h, c)
        }}"
    ));
    assert_eq!(text.matches("multiply(").count(), 1, "{text}");
}
