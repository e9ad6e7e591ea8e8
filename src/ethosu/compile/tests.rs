use avior_rt::npu::Npu;

use super::*;
use crate::ethosu::binary::Layout;
use crate::graph::{Node, Tensor, TensorId};
use crate::ops::{Activation, Convolution, ConvolutionKind, Op, Pad, Padding};
use crate::tensor::{DType, Element, TensorType};

/// A pad and a convolution whose weights are a placeholder.
fn sketch() -> Graph {
    let element = Element::quantized(DType::I8, 0.5, 0);
    let tensor = |name, shape: [usize; 4], contents| {
        Tensor::new(name, TensorType::new(element.clone(), shape), contents)
    };
    let tensors = vec![
        tensor("x", [1, 8, 8, 16], Contents::Runtime),
        tensor("padded", [1, 10, 10, 16], Contents::Runtime),
        tensor("filter", [32, 3, 3, 16], Contents::Placeholder),
        tensor("y", [1, 8, 8, 32], Contents::Runtime),
    ];
    let pad = Op::Pad(Pad {
        before: vec![0, 1, 1, 0],
        after: vec![0, 1, 1, 0],
        border: crate::ops::Border::Zero,
    });
    let convolution = Op::Convolution(Convolution {
        kind: ConvolutionKind::Full,
        stride: [1, 1],
        dilation: [1, 1],
        padding: Padding::Valid,
        activation: Activation::None,
        out: Some(element),
    });
    let ids = |ids: &[usize]| ids.iter().copied().map(TensorId).collect();
    let node =
        |name: &str, op, inputs, outputs| Node { name: name.to_owned(), op, inputs, outputs };
    let nodes = vec![
        node("padded", pad, ids(&[0]), ids(&[1])),
        node("y", convolution, ids(&[1, 2]), ids(&[3])),
    ];
    Graph { tensors, nodes, inputs: ids(&[0]), outputs: ids(&[3]), ..Graph::default() }
}

#[test]
fn a_sketch_has_facts_and_its_pad_is_free() {
    let target = Target::standard(Npu::U55_128);
    let compiled = compile(&sketch(), &[Placement::Npu; 2], &target, &Default::default()).unwrap();
    assert!(compiled.estimated);
    assert_eq!(compiled.nodes[0], NodeFacts { layouts: vec![None], ..NodeFacts::default() });
    let convolution = &compiled.nodes[1];
    assert_eq!(convolution.layouts, [Some(Layout::Nhwc)]);
    assert!(convolution.weight_bytes > 0 && !convolution.commands.is_empty());
    let peak = compiled.peak.unwrap();
    assert_eq!(peak.node, 1);
    assert_eq!(peak.tensors, [("y".to_owned(), 2048), ("x".to_owned(), 1024)]);
    assert_eq!((peak.bytes, peak.packed_bytes), (3072, 3072));
    let wasteful = super::Peak { packed_bytes: 3088, ..peak };
    assert!(wasteful.to_string().ends_with("16 B more than is alive at the peak"), "{wasteful}");
}

#[test]
fn an_arena_that_is_too_small_names_the_node() {
    let target = Target { arena_budget: Some(100), ..Target::standard(Npu::U55_128) };
    let error = compile(&sketch(), &[Placement::Npu; 2], &target, &Default::default()).unwrap_err();
    assert_eq!(error.node, Some((1, "y".to_owned())));
}

#[test]
fn each_point_of_the_curve_is_what_its_limit_builds() {
    let (graph, placements, target) = (sketch(), [Placement::Npu; 2], Target::default());
    let curve = sram_curve(&graph, &placements, &target, u64::MAX, &Default::default()).unwrap();
    assert!(curve.len() > 1);
    for point in curve {
        let target = Target { arena_cache_size: Some(point.sram_bytes), ..target.clone() };
        let compiled = compile(&graph, &placements, &target, &Default::default()).unwrap();
        assert_eq!(u64::from(compiled.arena_bytes), point.sram_bytes);
    }
}
