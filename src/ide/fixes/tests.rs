use super::*;
use crate::analysis::tests::Fixture;
use crate::engine::{reference, verify::noise};

/// `text` after the fix whose title is `title`, which must leave one diagnostic fewer.
fn fixed(text: &str, title: &str) -> String {
    let fixture = Fixture::new(text);
    let diagnostics = fixture.diagnostics();
    let offered: Vec<_> =
        diagnostics.iter().flat_map(|d| Fixer::new(&fixture.db, fixture.unit).fixes(d)).collect();
    let titles: Vec<_> = offered.iter().map(Fix::title).collect();
    let fix =
        offered.iter().find(|fix| fix.title() == title).unwrap_or_else(|| panic!("{titles:?}"));
    let text = apply(text, fix.edits.iter().map(|(at, new)| (&at.span, new.as_str())));
    let after = Fixture::new(&text);
    assert!(after.diagnostics().len() < diagnostics.len(), "{text}\n{}", after.rendered());
    text
}

fn run(text: &str, input: Option<Vec<u8>>) -> Vec<u8> {
    let fixture = Fixture::new(text);
    let graph = fixture.model().live_graph(&fixture.db);
    let input = input.unwrap_or_else(|| noise(&graph[graph.inputs[0]].ty, 1));
    reference::run(&graph, &[input]).unwrap().remove(0)
}

/// `input -> before -> a pool -> after`, one `let` a line.
fn sandwich(input: &str, before: &str, after: &str) -> String {
    format!(
        "model m(x: {input}) {{\n    let a = {before};\n    let b = max_pool2d(a, size: [2, 3]);\n    let c = {after};\n    c\n}}"
    )
}

#[test]
fn edge_adapters_go_and_the_caller_gets_the_same_values() {
    let cases = [
        ("f32[1, 4, 5, 3]", "quantize(x, out: i8(0.01, 3))", "dequantize(b)", "`i8`"),
        (
            "u8(0.01, 131)[1, 4, 5, 3]",
            "quantize(x, out: i8(0.01, 3))",
            "quantize(b, out: u8(0.01, 131))",
            "`i8`",
        ),
        (
            "i8(0.01, 3)[1, 3, 4, 5]",
            "transpose(x, order: [0, 2, 3, 1])",
            "transpose(b, order: [0, 3, 1, 2])",
            "NHWC",
        ),
    ];
    for (input, before, after, form) in cases {
        let original = sandwich(input, before, after);
        let text = fixed(&original, &format!("Take the input as {form} (exact)"));
        let text = fixed(&text, &format!("Give the output as {form} (exact)"));
        assert_eq!(
            text,
            "model m(x: i8(0.01, 3)[1, 4, 5, 3]) {\n    let b = max_pool2d(x, size: [2, 3]);\n    b\n}"
        );

        let adapted = run(&format!("model m(x: {input}) {{ {before} }}"), None);
        let computed = run(&text, Some(adapted));
        let restored =
            run(&format!("model m(b: i8(0.01, 3)[1, 3, 3, 3]) {{ {after} }}"), Some(computed));
        assert_eq!(restored, run(&original, None));
    }
}

#[test]
fn an_input_that_is_also_read_elsewhere_keeps_its_type() {
    let fixture = Fixture::new(
        "model m(x: u8(0.5, 128)[4]) { (softmax(quantize(x, out: i8(0.5, 0))), softmax(x)) }",
    );
    assert_eq!(fixture.rendered(), "");
}

#[test]
fn a_concat_gets_the_requantization_that_a_converter_would_insert() {
    let model = |scale, operand| {
        format!(
            "model m(x: i8(0.5, 0)[1, 64]) {{ let y = add(x, x, out: i8({scale}, 0)); concat(x, {operand}, axis: 1) }}"
        )
    };
    let text = fixed(&model("0.3", "y"), "Requantize this operand (exact)");
    assert_eq!(run(&text, None), run(&model("0.3", "quantize(y, out: i8(0.5, 0))"), None));
    fixed(&model("0.9", "y"), "Requantize this operand, which clips its range (needs retraining)");
}

#[test]
fn a_fallback_is_allowed_for_its_layer_alone() {
    let allow = |body: &str| {
        let text = format!("#[require(npu)]\r\nmodel m(x: f32[4]) {{\r\n\t{body}\r\n}}");
        fixed(&text, "Allow this layer to run on the CPU (exact)")
            .lines()
            .skip(2)
            .collect::<String>()
    };
    assert_eq!(allow("let y = softmax(x); y"), "\t#[allow(cpu)]\tlet y = softmax(x); y}");
    assert_eq!(
        allow("#[require(npu)] let y = softmax(x); y"),
        "\t#[allow(cpu)] let y = softmax(x); y}"
    );
    assert_eq!(allow("softmax(x)"), "\t#[allow(cpu)]\tlet result = softmax(x);\tresult}");
}

#[test]
fn an_illegal_attribute_becomes_the_nearest_legal_one() {
    let text = "model m(x: i8(0.5, 0)[1, 300, 300, 1]) { avg_pool2d(x, size: [256, 257]) }";
    fixed(text, "Change to `[256, 256]` (needs retraining)");
}

#[test]
fn a_misspelling_is_corrected_only_if_one_name_is_nearest() {
    let model = |name| format!("model m(left: i8[1], lift: i8[1], conv1: i8[1]) {{ {name} }}");
    assert_eq!(fixed(&model("leftt"), "Change to `left` (exact)"), model("left"));
    fixed(&model("elft"), "Change to `left` (exact)");
    for (written, meant) in [("min_pool2d", "max_pool2d"), ("tan", "tanh"), ("path_b", "path_a")] {
        assert!(!is_slip(written, meant), "{written}");
    }
    for unclear in ["loft", "conv2"] {
        assert_eq!(Fixture::new(&model(unclear)).diagnostics()[0].replacement, None);
    }
}

#[test]
fn comments_inside_a_statement_do_not_confuse_a_fix() {
    let text = "model m(x: f32[4]) { let // outlet\n q = quantize(x, out: i8(0.5, 0)) // a; b\n; softmax(q) }";
    assert_eq!(
        fixed(text, "Take the input as `i8` (exact)"),
        "model m(x: i8(0.5, 0)[4]) { softmax(x) }"
    );
}

#[test]
fn an_input_whose_shape_is_read_keeps_its_order() {
    let body = "let y = x; max_pool2d(transpose(x, order: [0, 2, 3, 1]), size: y.shape[1])";
    let fixture = Fixture::new(&format!("model m(x: i8[1, 4, 8, 6]) {{ {body} }}"));
    assert_eq!(Fixer::new(&fixture.db, fixture.unit).fixes(&fixture.diagnostics()[0]), []);
}

#[test]
fn scores_are_split_from_coordinates_before_they_lose_their_scale() {
    let text = r#"#[interface(outputs: ["features", "found"])]
model m(x: i8(0.1, 0)[1, 6, 4]) {
    let boxes = multiply(x, x, out: i8(2.5, -128));
    let scores = logistic(x);
    let coarse = quantize(scores, out: boxes.element);
    let joined = concat(boxes, coarse, axis: 2);
    let flipped = transpose(joined, order: [0, 2, 1]);
    (x, flipped)
}"#;
    let expected = r#"#[interface(outputs: ["features", "found_0", "found_1"])]
model m(x: i8(0.1, 0)[1, 6, 4]) {
    let boxes = multiply(x, x, out: i8(2.5, -128));
    let scores = logistic(x);
    (x, boxes, scores)
}"#;
    assert_eq!(fixed(text, "Split the output (the firmware must follow)"), expected);
    assert_eq!(Fixture::new(&text.replace("2.5", "0.01")).summary(), [""; 0]);
}
