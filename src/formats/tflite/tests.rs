//! Round trips, the file's layout, and files that are not what they should be.

use bytes::Bytes;

use super::{read_as_stored as read, write};
use crate::engine::reference;
use crate::graph::{Graph, Node, Signature, Tensor, TensorId};
use crate::ops::{Activation, Convolution, ConvolutionKind, EthosU, Foreign, Op, Padding};
use crate::tensor::{Blob, Contents, DType, Element, TensorType};

fn feature_map(shape: [usize; 4]) -> TensorType {
    TensorType::new(Element::quantized(DType::I8, 0.5, -3), shape)
}

fn constant(graph: &mut Graph, ty: TensorType, first: u8) -> TensorId {
    let data: Vec<u8> = (0..ty.bytes()).map(|index| first + index as u8 % 3).collect();
    graph.add_tensor(Tensor::new(format!("c{first}"), ty, Contents::Constant(Blob::new(data))))
}

/// Appends `op`, whose results become the graph's outputs.
fn append(graph: &mut Graph, op: Op, inputs: Vec<TensorId>) {
    let operands: Vec<_> = inputs.iter().map(|&id| graph[id].operand()).collect();
    let name = format!("résultat {}", graph.nodes.len());
    let results = op.infer(&operands).unwrap().into_iter();
    let result = |ty| graph.add_tensor(Tensor::new(&name, ty, Contents::Runtime));
    graph.outputs = results.map(result).collect();
    graph.nodes.push(Node { name, op, inputs, outputs: graph.outputs.clone() });
}

/// Two convolutions with equal constants.
fn network(padding: Padding) -> Graph {
    let mut graph = Graph { name: "net".into(), ..Graph::default() };
    let input = graph.add_tensor(Tensor::new("x", feature_map([1, 6, 5, 1]), Contents::Runtime));
    (graph.inputs, graph.outputs) = (vec![input], vec![input]);
    for activation in [Activation::Relu6, Activation::None] {
        let filter = TensorType::new(Element::quantized(DType::I8, 0.125, 0), [1, 3, 3, 1]);
        let bias = TensorType::new(Element::quantized(DType::I32, 0.0625, 0), [1]);
        let zero = Contents::Constant(Blob::new(vec![0; 4]));
        let bias = graph.add_tensor(Tensor::new("bias", bias, zero));
        let inputs = vec![graph.outputs[0], constant(&mut graph, filter, 1), bias];
        let (kind, out) = (ConvolutionKind::Full, Some(graph[input].ty.element.clone()));
        let op = Convolution { kind, stride: [1, 2], dilation: [2, 1], padding, activation, out };
        append(&mut graph, Op::Convolution(op), inputs);
    }
    let (inputs, outputs) = (vec!["image".into()], vec!["scores".into()]);
    Graph {
        signature: Some(Signature { name: "serving_default".into(), inputs, outputs }),
        ..graph
    }
}

fn with_foreign(name: &str, custom: bool, options: &str) -> Graph {
    let mut graph = network(Padding::Same);
    let state = graph.add_tensor(Tensor::new("state", feature_map([1, 1, 1, 2]), Contents::State));
    let (name, options, results) = (name.into(), options.into(), vec![feature_map([1, 1, 1, 1])]);
    let op = Foreign { name, custom, version: 3, options, absent: vec![1, 3], results };
    let inputs = vec![graph.outputs[0], state];
    append(&mut graph, Op::Foreign(op), inputs);
    graph
}

fn compiled() -> Graph {
    let mut graph = Graph::default();
    let bytes = |count| TensorType::new(Element::plain(DType::U8), [count]);
    let [payload, weights] =
        [(37, 1), (5, 7)].map(|(n, first)| constant(&mut graph, bytes(n), first));
    let [scratch, input] = [("scratch", bytes(64)), ("x", feature_map([1, 2, 2, 1]))]
        .map(|(name, ty)| graph.add_tensor(Tensor::new(name, ty, Contents::Runtime)));
    let op = Op::EthosU(EthosU { results: vec![feature_map([1, 1, 1, 1])] });
    append(&mut graph, op, vec![payload, weights, scratch, scratch, input]);
    for (id, offset) in [(scratch, 0), (input, 16), (graph.outputs[0], 48)] {
        graph[id].arena_offset = Some(offset);
    }
    Graph { inputs: vec![input], ..graph }
}

/// Where each constant lies in the file, which also shows that reading copies none.
fn constant_offsets(graph: &Graph) -> Vec<usize> {
    let file = Bytes::from(write(graph).unwrap());
    let graph = read(file.clone()).unwrap();
    let constants = graph.tensors.iter().filter_map(|tensor| tensor.contents.data());
    let offsets: Vec<_> =
        constants.map(|data| data.as_ptr().addr() - file.as_ptr().addr()).collect();
    assert!(offsets.iter().all(|&offset| offset < file.len()));
    offsets
}

#[test]
fn graphs_survive_a_round_trip() {
    let graphs = [
        network(Padding::Same),
        compiled(),
        with_foreign("SignalWindow", true, "00ff10"),
        with_foreign("SVDF", false, "0600020000000101"),
        with_foreign("BUCKETIZE", false, "7300080000000000803f00000040"),
        with_foreign("BUILTIN_998", false, "6f01020000006869"),
        with_foreign("BUILTIN_999", false, ""),
    ];
    for graph in graphs {
        assert_eq!(read(write(&graph).unwrap()).unwrap(), graph);
    }
}

#[test]
fn intermediates_survive_a_round_trip() {
    let graph =
        with_foreign("UNIDIRECTIONAL_SEQUENCE_LSTM", false, "470004ff0000ff09010000003f07000000");
    assert_eq!(read(write(&graph).unwrap()).unwrap().nodes, graph.nodes);
}

#[test]
fn buffers_are_aligned_and_shared() {
    let offsets = constant_offsets(&network(Padding::Same));
    assert_eq!(offsets[..2], offsets[2..]);
    for name_length in 0..16 {
        let offsets = constant_offsets(&Graph { name: "n".repeat(name_length), ..compiled() });
        assert!(offsets.iter().all(|offset| offset % 16 == 0), "{offsets:?}");
    }
}

#[test]
fn explicit_padding_becomes_a_pad_only_where_it_must() {
    for (sides, nodes) in [([3, 0, 1, 2], 4), ([2, 1, 2, 1], 2)] {
        let graph = network(Padding::Explicit(sides));
        let again = read(write(&graph).unwrap()).unwrap();
        assert_eq!(again.nodes.len(), nodes);
        let input = [(0..30).collect::<Vec<u8>>()];
        assert_eq!(
            reference::run(&again, &input).unwrap(),
            reference::run(&graph, &input).unwrap()
        );
    }
}

#[test]
fn an_added_bias_has_no_scale_that_leaves_f32() {
    for (scale, expected) in [(0.5, Some(0.25)), (1e-20, None), (1e-30, None), (1e30, None)] {
        let mut graph = network(Padding::Same);
        graph.nodes[0].inputs.pop();
        for id in graph.nodes[0].inputs.clone() {
            graph[id].ty.element = Element::quantized(DType::I8, scale, 0);
        }
        let again = read(write(&graph).unwrap()).unwrap();
        let bias = &again[again.nodes[0].inputs[2]].ty.element;
        assert_eq!(bias.quantization.as_ref().map(|found| found.scales()[0]), expected);
    }
}

#[test]
fn what_cannot_be_written_is_named() {
    let error = |graph: &Graph| write(graph).unwrap_err().message;
    assert!(error(&with_foreign("SVD", false, "")).contains("no builtin operator called \"SVD\""));
    assert!(error(&with_foreign("SVDF", false, "060002")).contains("malformed"));
    let mut sketch = network(Padding::Same);
    sketch.tensors[2].contents = Contents::Placeholder;
    assert_eq!(error(&sketch), "the weights \"c1\" have a shape but no values");
}

#[test]
fn operators_out_of_order_are_refused() {
    let mut graph = network(Padding::Same);
    graph.nodes.reverse();
    let error = read(write(&graph).unwrap()).unwrap_err();
    assert_eq!(error.message, "operator 0 reads tensor 3 (\"résultat 0\"), which has no value yet");
}

#[test]
fn a_model_without_outputs_is_refused() {
    let graph = Graph { outputs: vec![], signature: None, ..network(Padding::Same) };
    assert_eq!(read(write(&graph).unwrap()).unwrap_err().message, "the model has no outputs");
}

#[test]
fn other_formats_are_named() {
    let files: [(&'static [u8], &str); 10] = [
        (b"", "empty"),
        (b"\x89HDF\r\n\x1a\n", "Keras"),
        (b"PK\x03\x04....archive/data.pkl", "PyTorch"),
        (b"PK\x03\x04....", "zip"),
        (b"\x08\x07\x12\x07pytorch", "ONNX"),
        (b"\n<!DOCTYPE html>", "web page"),
        (b"PK\x03\x04....metadata.json{\"keras_version\"", "Keras"),
        (b"\x40\0\0\0\0\0\0\0{\"a\":", "safetensors"),
        (b"model m(x: i8[1]) { x }", "`.avior`"),
        (b"hello, world", "TFL3"),
    ];
    for (bytes, words) in files {
        let error = read(bytes).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_file_cut_short_is_refused() {
    let file = Bytes::from(write(&compiled()).unwrap());
    for length in 0..file.len() {
        assert!(read(file.slice(..length)).is_err(), "{length} of {} bytes", file.len());
    }
}

#[test]
fn a_damaged_file_is_refused_or_is_a_sound_graph() {
    let file = write(&with_foreign("SVDF", false, "0600020000000101")).unwrap();
    let mut refused = 0;
    for (position, byte) in (0..file.len()).flat_map(|at| [0, 1, 0x7f, 0xff].map(|byte| (at, byte)))
    {
        let mut damaged = file.clone();
        damaged[position] = byte;
        let Ok(graph) = read(damaged) else {
            refused += 1;
            continue;
        };
        let again = write(&graph).and_then(read);
        assert!(again.is_ok(), "byte {position} set to {byte}: {again:?}");
    }
    assert!(refused > file.len());
}
