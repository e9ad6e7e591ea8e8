//! Branches and loops against formulas, for every value of an `i8`.

use super::flatten;
use crate::analysis::tests::Fixture;
use crate::engine::reference;
use crate::graph::{Graph, verify};

const FUNCTIONS: &str = "
fn number(value) { tensor(i32[1], [value]) }
fn wide(x) { rescale(x, out: i32) }
fn narrow(x) { rescale(x, out: i8) }
fn double(x: i8[1]) { narrow(add(wide(x), wide(x))) }
fn lower(x: i8[1]) { narrow(subtract(wide(x), number(3))) }
fn is_small(x: i8[1]) { less(wide(x), number(40)) }
fn either(x: i8[1]) { branch(is_small(x), x, then: double, otherwise: lower) }
fn step(x: i8[1], i: i32[1]) { (either(x), add(i, number(1))) }
";

/// The flattened model of `text`, and its remarks.
fn flattened(text: &str) -> (Graph, String) {
    let fixture = Fixture::new(&format!("{FUNCTIONS}{text}"));
    assert!(!fixture.diagnostics().iter().any(|found| found.is_error()), "{}", fixture.rendered());
    let graph = flatten(fixture.model().live_graph(&fixture.db));
    assert_eq!(verify(&graph), Ok(()));
    let remarks = graph.remarks.iter().map(|remark| remark.message.clone() + "\n").collect();
    (graph, remarks)
}

/// A loop of `step` on `x`, whose rounds `i` counts.
fn counting(condition: &str) -> (Graph, String) {
    flattened(&format!(
        "fn goes_on(x: i8[1], i: i32[1]) {{ {condition} }}
         model m(x: i8[1]) {{
             let (y, _i) = repeat(x, number(0), condition: goes_on, body: step);
             y
         }}"
    ))
}

fn assert_flat(graph: &Graph, inputs: impl Iterator<Item = i8>, formula: impl Fn(i8) -> i8) {
    assert!(graph.subgraphs.is_empty());
    for x in inputs {
        assert_eq!(reference::run(graph, &[[x as u8]]).unwrap(), [[formula(x) as u8]], "{x}");
    }
}

fn either(x: i8) -> i8 {
    if x < 40 { x.saturating_mul(2) } else { x - 3 }
}

#[test]
fn both_sides_of_a_branch_are_computed() {
    let (graph, remarks) = flattened("model m(x: i8[1]) { either(x) }");
    assert_flat(&graph, -128..=127, either);
    assert!(remarks.contains("both sides"));
}

#[test]
fn a_constant_branch_leaves_one_side() {
    let text = "model m(x: i8[1]) {
        branch(less(number(2), number(1)), x, then: double, otherwise: lower)
    }";
    let (graph, remarks) = flattened(text);
    assert_flat(&graph, -128..=127, |x| x.saturating_sub(3));
    assert_eq!((graph.nodes.len(), &*remarks), (3, ""));
}

#[test]
fn a_loop_of_constant_length_takes_just_its_rounds() {
    for rounds in [0, 1, 5] {
        let (graph, remarks) = counting(&format!("less(i, number({rounds}))"));
        assert_flat(&graph, -128..=127, |x| (0..rounds).fold(x, |x, _| either(x)));
        assert!(!remarks.contains("round"));
    }
}

/// The condition may hold again in a later round, which must not count.
#[test]
fn a_loop_with_a_limit_may_end_early() {
    let (graph, remarks) = counting("bitwise_and(less(i, number(6)), less(wide(x), number(44)))");
    let formula = |x| (0..6).fold(x, |x, _| if x < 44 { either(x) } else { x });
    assert_flat(&graph, -128..=127, formula);
    assert!(remarks.contains("computes 6 rounds"), "{remarks}");
}

/// From 1 it takes six rounds to pass 40, and from -1 seven to settle at -128.
#[test]
fn a_loop_on_8_bits_takes_the_rounds_until_they_settle() {
    let text = "model m(x: i8[1]) { repeat(x, condition: is_small, body: double) }";
    let (graph, remarks) = flattened(text);
    assert_flat(&graph, 1..=127, |x| (0..6).fold(x, |x, _| if x < 40 { 2 * x } else { x }));
    assert!(remarks.contains("computes 7 rounds"), "{remarks}");
}

/// `x` reaches the condition only two rounds later, when the first value has long been still.
#[test]
fn a_value_that_the_condition_sees_later_is_waited_for() {
    let text = "fn goes_on(a: i8[1], b: i8[1], c: i8[1]) { is_small(a) }
        fn pass_on(a: i8[1], b: i8[1], c: i8[1]) { (b, c, c) }
        model m(x: i8[1]) {
            let zero = tensor(i8[1], [0]);
            let (a, _b, _c) = repeat(zero, zero, x, condition: goes_on, body: pass_on);
            a
        }";
    assert_flat(&flattened(text).0, 40..=127, |x| x);
}

/// The reference engine stops at a sum that overflows, which this one does from 64 up.
#[test]
fn a_side_that_is_not_taken_cannot_overflow() {
    let text = "fn summed(x: i8[1]) {
            let big = integer_multiply(wide(x), tensor(i32[2], 16777216));
            narrow(shift_right(reduce_sum(big, axis: 0), number(25)))
        }
        model m(x: i8[1]) { branch(is_small(x), x, then: summed, otherwise: lower) }";
    assert_flat(&flattened(text).0, -64..=127, |x| if x < 40 { x } else { x - 3 });
}

/// A guard would keep later passes from fusing the layers around it.
#[test]
fn a_layer_that_cannot_overflow_has_no_guard() {
    let (graph, _) = flattened("model m(x: i8[1]) { either(x) }");
    assert_eq!(graph.nodes.iter().filter(|node| node.op.name() == "select").count(), 1);
}

#[test]
fn a_loop_that_stays_says_why() {
    let custom = r#"foreign(x, name: "ask", custom: true, results: [bool[1]])"#;
    for (condition, cause) in [
        ("less(number(1), number(2))", "holds for ever"),
        ("less(i, number(2000000000))", "more than 40000 layers"),
        ("less(i, integer_multiply(wide(x), wide(x)))", "ends within 256 rounds"),
        (custom, "custom operator"),
    ] {
        let (graph, remarks) = counting(condition);
        assert!(remarks.contains(cause), "{condition}: {remarks}");
        assert_eq!(graph.subgraphs.len(), 2);
        assert!(graph.subgraphs.iter().all(|inner| inner.subgraphs.is_empty()));
    }
}
