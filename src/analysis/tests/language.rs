//! What programs mean, and where their mistakes are reported.

use std::path::Path;

use salsa::Setter;

use super::Fixture;
use crate::analysis::Settings;
use crate::graph::Placement;

fn model(body: &str) -> String {
    format!("model m(x: i8(0.5, 0)[1, 8, 8, 4]) {{\n{body}\n}}")
}

/// Each layer of a clean program as `name: shape`.
fn layers(text: &str) -> Vec<String> {
    let fixture = Fixture::new(text);
    assert_eq!(fixture.rendered(), "");
    let graph = &fixture.model().expansion(&fixture.db).graph;
    graph.nodes.iter().map(|n| format!("{}: {}", n.name, graph[n.outputs[0]].ty.shape)).collect()
}

#[test]
fn layers_are_named_by_binding_and_call_path() {
    let text = "fn shrink(x) { let a = max_pool2d(x, size: 2); max_pool2d(a, size: 2) }\n"
        .to_owned()
        + &model("let body = shrink(shrink(x));\nsoftmax(body)");
    let expected = [
        "body.shrink.a: [1, 7, 7, 4]",
        "body.shrink.max_pool2d: [1, 6, 6, 4]",
        "body.a: [1, 5, 5, 4]",
        "body: [1, 4, 4, 4]",
        "softmax: [1, 4, 4, 4]",
    ];
    assert_eq!(layers(&text), expected);
}

#[test]
fn loops_conditions_and_constants_run_at_compile_time() {
    let text = "const STAGES = [(2, true), (9, false), (1 + 5 / 2, true)];\n".to_owned()
        + &model(
            "let y = for (size, on) in STAGES from y = x { if on { max_pool2d(y, size: size) } else { y } };
             reshape(y, shape: [y.shape[1] * y.shape[2], y.shape[-1]])",
        );
    assert_eq!(
        layers(&text),
        ["y.0.max_pool2d: [1, 7, 7, 4]", "y: [1, 5, 5, 4]", "reshape: [25, 4]"]
    );
}

#[test]
fn names_hide_operators_but_not_attribute_words() {
    let text = "fn softmax(x, act) { max_pool2d(x, size: 2, activation: act) }\n".to_owned()
        + &model(
            "let same = softmax(x, relu6);\nlet weights = same;\nmax_pool2d(weights, size: 3, padding: same)",
        );
    assert_eq!(layers(&text), ["same: [1, 7, 7, 4]", "max_pool2d: [1, 7, 7, 4]"]);
}

#[test]
fn one_mistake_gives_one_error_and_the_rest_is_still_checked() {
    let mistakes = [
        ("let a = max_pool2d(x size: 2);", "2 syntax: size"),
        ("lett a = max_pool2d(x, size: 2);", "2 syntax: a"),
        ("let a = max_pool2d(x, size: 2)", "2 syntax: "),
        ("let a = max_pool(x, size: 2, mode: fast);", "2 unknown-operator: max_pool"),
        ("let a = max_pool2d(y, size: 2);", "2 unknown-name: y"),
        ("let a = max_pool2d(x, sise: 2);", "2 arguments: sise"),
        ("let a = max_pool2d(x, size: 2, padding: sam);", "2 unknown-name: sam"),
        ("let a = max_pool2d(x, size: [2, 20]);", "2 window-too-large: [2, 20]"),
        ("let a = add(x, x, out: i8(-1.0, 0));", "2 invalid-scale: -1.0"),
        ("let a = add(x, x, out: i8(1.0, 300));", "2 zero-point-range: 300"),
    ];
    for (line, expected) in mistakes {
        let text = model(&format!("{line}\nlet b = max_pool2d(x, size: 99);\n(softmax(a), b)"));
        assert_eq!(Fixture::new(&text).summary(), [expected, "3 window-too-large: 99"]);
    }
}

#[test]
fn a_diagnostic_inside_a_fn_names_the_call_chain() {
    let text =
        "fn inner(x, n) {\n    max_pool2d(x, size: n)\n}\nfn outer(x) {\n    inner(x, 9)\n}\n"
            .to_owned()
            + &model("    (outer(x), outer(x))");
    insta::assert_snapshot!(Fixture::new(&text).rendered());
}

#[test]
fn annotations_decide_what_a_fallback_means() {
    let check = |outer: &str, inner: &str| {
        let text = format!(
            "{outer} model m(x: f32[1, 8, 8, 4]) {{ {inner} let y = max_pool2d(x, size: 2); y }}"
        );
        let fixture = Fixture::new(&text);
        assert_eq!(fixture.model().placement(&fixture.db).placements, [Placement::Cpu]);
        fixture.diagnostics().iter().map(|found| found.severity.name()).collect::<String>()
    };
    assert_eq!(check("", ""), "warning");
    assert_eq!(check("#[require(npu)]", ""), "error");
    assert_eq!(check("", "#[require(npu)]"), "error");
    assert_eq!(check("#[require(npu)]", "#[allow(cpu)]"), "");
    let forced = Fixture::new(&model("#[cpu] let y = softmax(x);\nsoftmax(y)"));
    assert_eq!(forced.model().placement(&forced.db).placements, [Placement::Cpu, Placement::Npu]);
}

#[test]
fn used_files_share_their_items_and_report_their_own_errors() {
    let mut fixture = Fixture::new(&format!("use \"lib.avior\";\n{}", model("pool(x)")));
    let mut with_library = |text: &str| {
        fixture.db.set_source(Path::new("lib.avior"), text.to_owned());
        fixture.summary()
    };
    assert!(with_library("fn pool(x) { max_pool2d(x, size: 2) }").is_empty());
    assert_eq!(
        with_library("\n\nfn pool(x) { max_pool2d(x, size: 9) }"),
        ["3 window-too-large: 9"]
    );
    assert_eq!(with_library("use \"main.avior\"; fn pool(x) { x }"), ["1 cycle: \"main.avior\""]);
}

#[test]
fn a_target_line_yields_to_a_flag_but_may_not_contradict_the_project() {
    let mut fixture = Fixture::new(&format!("target \"ethos-u55-64\";\n{}", model("x")));
    assert_eq!(fixture.model().target(&fixture.db).npu.name(), "ethos-u55-64");
    let mut settings = Settings::default();
    settings.options.accelerator_config = Some("ethos-u65-256".into());
    fixture.unit.set_settings(&mut fixture.db).to(settings.clone());
    assert_eq!(fixture.model().target(&fixture.db).npu.name(), "ethos-u65-256");
    assert!(fixture.summary().is_empty());
    settings.npu_from = Some("avior.toml".into());
    fixture.unit.set_settings(&mut fixture.db).to(settings);
    assert_eq!(fixture.summary(), ["1 target: \"ethos-u55-64\""]);
}

#[test]
fn runaway_expansion_ends_with_one_error() {
    let doubling: String =
        (0..40).map(|n| format!("fn g{n}(x) {{ g{0}(g{0}(x)) }}\n", n + 1)).collect();
    let chain: String = (0..2000).map(|n| format!("const C{n} = C{};\n", n + 1)).collect();
    let programs = [
        format!("{doubling}fn g40(x) {{ x }}\n{}", model("g0(x)")),
        format!("{chain}const C2000 = 1;\n{}", model("max_pool2d(x, size: C0)")),
        model("for i in 0..9000000000000 from y = x { y }"),
        model("for i in 0..100 from list = [] { [list, list] }"),
        model("for i in 0..100 from text = \"a\" { text + text }"),
        model("tensor(i8[40000, 40000], 0)"),
    ];
    for text in programs {
        let rules: Vec<_> = Fixture::new(&text).diagnostics().iter().map(|d| d.rule.name).collect();
        assert_eq!(rules, ["limit-exceeded"]);
    }
}
