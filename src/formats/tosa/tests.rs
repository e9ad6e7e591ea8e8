//! Round trips, and files that are not what they should be.

use super::write::Block;
use super::{export, read, write};
use crate::engine::reference;
use crate::graph::{Graph, Node, Tensor, TensorId};
use crate::ops::{Activation, Convolution, ConvolutionKind, Op, Padding};
use crate::tensor::{Blob, Contents, DType, Element, TensorType};

/// In TOSA this is a CONV2D, a RESCALE and a CLAMP.
fn convolution() -> Graph {
    let element = Element::quantized(DType::I8, 0.5, -3);
    let map = |name, shape: [usize; 4]| {
        Tensor::new(name, TensorType::new(element.clone(), shape), Contents::Runtime)
    };
    let filter = TensorType::new(Element::quantized(DType::I8, 0.01, 0), [2, 2, 2, 1]);
    let filter =
        Tensor::new("w", filter, Contents::Constant(Blob::new(vec![1, 9, 250, 4, 7, 0, 3, 5])));
    let op = Op::Convolution(Convolution {
        kind: ConvolutionKind::Full,
        stride: [1, 1],
        dilation: [1, 1],
        padding: Padding::Same,
        activation: Activation::Relu6,
        out: Some(element.clone()),
    });
    let [x, w, y] = [0, 1, 2].map(TensorId);
    Graph {
        tensors: vec![map("x", [1, 3, 3, 1]), filter, map("y", [1, 3, 3, 2])],
        nodes: vec![Node { name: "y".into(), op, inputs: vec![x, w], outputs: vec![y] }],
        inputs: vec![x],
        outputs: vec![y],
        ..Graph::default()
    }
}

fn reread(change: impl FnOnce(&mut Block)) -> Result<Graph, String> {
    let mut block = export::block(&convolution()).unwrap();
    change(&mut block);
    read(&write::file(&block).unwrap()).map_err(|error| error.to_string())
}

#[test]
fn a_convolution_with_rescale_and_clamp_is_one_layer() {
    let graph = reread(|block| {
        let names = block.operators.iter().map(|op| op.name).filter(|&name| name != "CONST");
        assert!(names.eq(["CONV2D", "RESCALE", "CLAMP"]));
    });
    assert_eq!(graph.unwrap().nodes.len(), 1);
}

#[test]
fn operators_may_come_in_any_order() {
    let input = [[5, 200, 127, 128, 0, 77, 31, 250, 90]];
    let graph = reread(|block| block.operators.reverse()).unwrap();
    assert_eq!(reference::run(&graph, &input), reference::run(&convolution(), &input));
}

#[test]
fn a_circle_is_refused() {
    let error = reread(|block| {
        let last = block.operators.last_mut().unwrap();
        last.inputs[0] = last.output;
    });
    assert!(error.unwrap_err().contains("in a circle"));
}

#[test]
fn a_graph_without_outputs_is_refused() {
    assert!(reread(|block| block.outputs.clear()).unwrap_err().contains("no outputs"));
}

/// Every byte takes a turn at being wrong, which also makes each part of the version newer.
#[test]
fn damage_gives_errors_and_a_newer_version_is_named() {
    let bytes = write(&convolution()).unwrap();
    let mut messages = Vec::new();
    for at in 0..bytes.len() {
        messages.extend(read(&bytes[..at]).err());
        for wrong in [0, 2, 0x7f, 0xff] {
            let mut damaged = bytes.clone();
            damaged[at] = wrong;
            messages.extend(read(&damaged).err());
        }
    }
    for expected in ["it is TOSA 2.0.0,", "it is TOSA 1.2.0,", "lacks the TOSA operator number"] {
        assert!(messages.iter().any(|error| error.message.contains(expected)), "{expected}");
    }
}
