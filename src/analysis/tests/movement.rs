//! What the operators that move data refuse, and which of them are free.

use avior_rt::npu::Npu;

use super::Fixture;
use crate::ethosu::compile;
use crate::ethosu::target::Target;
use crate::graph::Placement;

fn fixture(body: &str) -> Fixture {
    let inputs = "x: i8(0.5, 0)[1, 4, 6, 8], y: i8(0.25, 0)[1, 4, 6, 8], \
                  u: u8(0.5, 0)[4], v: u8(0.25, 9)[4]";
    Fixture::new(&format!("model m({inputs}) {{ {body} }}"))
}

#[test]
fn each_mistake_is_reported_where_it_is() {
    for (body, rule, text) in [
        ("concat(x, x, y, axis: 3)", "quantization-mismatch", "y"),
        ("pack(u, v, axis: 0)", "quantization-mismatch", "v"),
        ("concat(x, u, axis: 0)", "element-type", "u"),
        ("concat(x, max_pool2d(x, size: 2), axis: 3)", "shape-mismatch", "max_pool2d(x, size: 2)"),
        ("concat(x, x, axis: 4)", "attribute-value", "4"),
        ("transpose(x, order: [0, 1, 2, -2])", "attribute-value", "[0, 1, 2, -2]"),
        ("transpose(x, order: [1, 0])", "attribute-value", "[1, 0]"),
        ("slice(u, begin: [4], size: [1])", "attribute-value", "[4]"),
        ("slice(u, begin: [1], size: [3], step: [2])", "attribute-value", "[3]"),
        ("slice(u, begin: [1], size: [3], step: [0])", "attribute-value", "[0]"),
        ("slice(u, begin: [0], size: [4], shape: [2, 2])", "shape-mismatch", "[2, 2]"),
        ("split(x, axis: 3, parts: 3)", "attribute-value", "3"),
        ("split(x, axis: 3, sizes: [-1, -1])", "attribute-value", "[-1, -1]"),
        ("squeeze(x, axes: [1])", "attribute-value", "[1]"),
        ("depth_to_space(x, block: 2147483647)", "attribute-value", "2147483647"),
        ("space_to_depth(x, block: 4)", "attribute-value", "4"),
        ("mirror_pad(u, before: [4], after: [0])", "attribute-value", "[4]"),
        ("pad(u, before: [1], after: [0], value: -1)", "attribute-value", "-1"),
        ("resize_nearest(x, size: [1, 70000])", "npu-extent", "[1, 70000]"),
        ("resize_bilinear(x, size: [5000, 7])", "npu-too-many-pieces", "[5000, 7]"),
    ] {
        assert_eq!(fixture(body).summary(), [format!("1 {rule}: {text}")], "{body}");
    }
}

#[test]
fn a_concatenation_rescales_unsigned_operands() {
    assert_eq!(fixture("concat(u, v, axis: 0, out: u8(1.0, 3))").summary(), [""; 0]);
}

#[test]
fn a_result_too_large_is_one_error() {
    let huge = "2000000000";
    for body in [
        format!("tile(x, repeats: [{huge}, {huge}, {huge}, {huge}])"),
        format!("resize_bilinear(x, size: {huge})"),
    ] {
        let rules: Vec<_> = fixture(&body).diagnostics().iter().map(|d| d.rule.name).collect();
        assert_eq!(rules, ["limit-exceeded"], "{body}");
    }
}

#[test]
fn addressing_costs_no_time() {
    let fixture = fixture(
        "let (a, b) = split(transpose(x, order: [0, 2, 1, 3]), axis: 3, parts: 2);
         let c = slice(b, begin: [0, 1, 0, 0], size: [1, 5, 3, 4]);
         let joined = concat(max_pool2d(a, size: 2), max_pool2d(c, size: 1), axis: 3);
         reshape(concat(joined, max_pool2d(joined, size: 1), axis: 1), shape: [-1])",
    );
    assert_eq!(fixture.summary(), [""; 0]);
    let graph = &fixture.model().expansion(&fixture.db).graph;
    let placements = vec![Placement::Npu; graph.nodes.len()];
    let compiled =
        compile(graph, &placements, &Target::standard(Npu::U55_128), &Default::default()).unwrap();
    let busy = graph.nodes.iter().zip(&compiled.nodes).filter(|(_, facts)| facts.cycles > 0);
    assert_eq!(busy.map(|(node, _)| node.op.name()).collect::<Vec<_>>(), ["max_pool2d"; 3]);
}
