//! Patches, the sources of new nodes, and the verifier, by way of passes made for the purpose.

use crate::analysis::tests::Fixture;
use crate::graph::{Builder, Editor, Graph, Patch, TensorId, print, verify};
use crate::ops::{Op, Reshape};
use crate::passes::{self, Body, Pass};

fn graph(text: &str) -> Graph {
    let fixture = Fixture::new(text);
    assert!(!fixture.diagnostics().iter().any(|found| found.is_error()), "{}", fixture.rendered());
    fixture.model().live_graph(&fixture.db)
}

fn rewritten(editor: Editor) -> String {
    let names: Vec<_> = editor.settled().0.nodes.iter().map(|node| node.name.clone()).collect();
    let (graph, sources) = passes::run_on(editor, &[&JOIN]);
    print(&graph, &sources, &names)
}

static JOIN: Pass = Pass { name: "join", body: Body::Rule(join_reshapes) };

fn join_reshapes(graph: &Editor, node: usize) -> Option<Patch<'_>> {
    let (second, first) = (&graph[node], graph.private_writer(*graph[node].inputs.first()?)?);
    let (Op::Reshape(_), Op::Reshape(_)) = (&first.op, &second.op) else { return None };
    let mut patch = Patch::new(graph);
    let joined = patch.reshaped(first.inputs[0], &graph[second.outputs[0]].ty.shape).ok()?;
    patch.replace(second.outputs[0], joined);
    Some(patch)
}

const CHAIN: &str = "model m(x: i32[6]) {
    let a = reshape(x, shape: [2, 3]);
    let b = reshape(a, shape: [3, 2]);
    let c = reshape(b, shape: [1, 6]);
    let d = add(c, c);
    d
}";

#[test]
fn a_new_node_knows_the_layers_that_it_stands_for() {
    let expected = "graph(%0: i32[6])
  %1: i32[1, 6] = reshape(%0, shape: [1, 6])  ; c + a + b
  %2: i32[1, 6] = add(%1, %1)  ; d
  return %2\n";
    assert_eq!(rewritten(Editor::new(graph(CHAIN))), expected);
}

#[test]
fn a_frozen_node_is_left_alone() {
    let mut editor = Editor::new(graph(CHAIN));
    editor.freeze(1);
    assert_eq!(rewritten(editor).matches("reshape").count(), 3);
}

#[test]
fn an_output_stays_a_tensor_of_its_own_with_its_name() {
    let text = "model m(x: i32[6]) { let y = reshape(reshape(x, shape: [2, 3]), shape: [6]); y }";
    let after = passes::run(graph(text), &[&JOIN]);
    assert_eq!((after.nodes.len(), &*after[after.outputs[0]].name), (1, "y"));
    assert_ne!(after.inputs, after.outputs);
}

#[test]
fn no_patch_moves_a_read_of_a_state_past_its_change() {
    let before = graph(
        "model m(x: i32[6]) {
            let memory = state(i32[6]);
            let old = reshape(memory, shape: [2, 3]);
            let _ = assign(memory, x);
            reshape(old, shape: [3, 2])
        }",
    );
    assert_eq!(passes::run(before.clone(), &[&JOIN]), before);
}

#[test]
fn a_long_chain_is_joined_with_one_patch_for_each_node() {
    let mut chain = graph("model m(x: i32[6]) { x }");
    for step in 0..20_000 {
        let shape = if step % 2 == 0 { [2, 3] } else { [3, 2] };
        chain.outputs[0] = chain.reshaped(chain.outputs[0], &shape).unwrap();
    }
    let tensors = chain.tensors.len();
    let after = passes::run(chain, &[&JOIN]);
    assert_eq!((after.nodes.len(), after.tensors.len()), (1, tensors + 19_999));
}

#[test]
#[cfg(debug_assertions)]
#[should_panic(expected = "the pass `flatten` broke the graph: node 3 (`d`, add) gives `i32[6]`")]
fn the_verifier_names_the_pass_at_fault() {
    fn flatten(graph: &mut Editor) {
        let mut patch = Patch::new(graph);
        patch.rewrite(2, Op::Reshape(Reshape::to(&[6])), &graph[2].inputs).unwrap();
        graph.commit(patch.finish());
    }
    passes::run(graph(CHAIN), &[&Pass { name: "flatten", body: Body::Whole(flatten) }]);
}

#[test]
fn the_verifier_finds_each_kind_of_fault() {
    let fault = |damage: fn(&mut Graph)| {
        let mut broken = graph(CHAIN);
        damage(&mut broken);
        verify(&broken).unwrap_err()
    };
    assert_eq!(verify(&graph(CHAIN)), Ok(()));
    assert!(fault(|graph| graph.nodes.swap(0, 1)).ends_with("reads `a`, which has no value yet"));
    assert!(fault(|graph| graph.nodes.push(graph.nodes[0].clone())).contains("a value already"));
    assert!(fault(|graph| _ = graph.nodes.pop()).starts_with("nothing computes the output"));
    assert!(fault(|graph| _ = graph.nodes[3].inputs.pop()).ends_with("has 1 operands"));
    assert!(fault(|graph| graph.nodes[3].inputs[0] = TensorId(1)).contains("is ill typed"));
    assert_eq!(fault(|graph| graph.outputs[0] = TensorId(99)), "there is no tensor 99");
    assert!(
        fault(|graph| _ = graph.constant(graph.tensors[0].ty.clone(), vec![0]))
            .ends_with("holds 1 bytes")
    );
}
