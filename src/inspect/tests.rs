//! Graphs whose streams are single DMA copies, with sound and unsound arena plans.

use avior_rt::npu::Npu;
use avior_rt::npu::u55::{Opcode, Register};
use avior_rt::npu::{STOP_MASK, payload};

use super::*;
use crate::engine::npu;
use crate::graph::{Tensor, TensorId};
use crate::ops::{EthosU, Foreign};
use crate::tensor::{Blob, Contents, DType, Element, Shape, TensorType};

const SCRATCH: TensorId = TensorId(0);
const INPUT: TensorId = TensorId(1);

fn bytes_type(length: usize) -> TensorType {
    TensorType::new(Element::plain(DType::U8), Shape(vec![length]))
}

fn planned(graph: &mut Graph, offset: usize, length: usize) -> TensorId {
    let tensor = Tensor::new(format!("at{offset}"), bytes_type(length), Contents::Runtime);
    graph.add_tensor(Tensor { arena_offset: Some(offset), ..tensor })
}

fn constant(graph: &mut Graph, data: Vec<u8>) -> TensorId {
    graph.add_tensor(Tensor::new(
        "constant",
        bytes_type(data.len()),
        Contents::Constant(Blob::new(data)),
    ))
}

/// 64 bytes of scratch, with a 16-byte input at its start.
fn start() -> Graph {
    let mut graph = Graph::default();
    planned(&mut graph, 0, 64);
    graph.inputs = vec![planned(&mut graph, 0, 16)];
    graph
}

/// Adds a node that declares an output at `declared`, and copies 16 bytes between arena offsets.
fn copy(graph: &mut Graph, from: u32, to: u32, declared: usize) -> TensorId {
    use Register::*;
    let regions = [Dma0SrcRegion.word(1), Dma0DstRegion.word(1)];
    let extent = [Dma0Src.word(0), from, Dma0Dst.word(0), to, Dma0Len.word(0), 16];
    let words =
        [&regions[..], &extent, &[Opcode::DmaStart.word(0), Opcode::Stop.word(STOP_MASK)]].concat();
    let header = payload::header(Npu::U55_128, words.len()).unwrap();
    let stream =
        constant(graph, header.iter().chain(&words).flat_map(|word| word.to_le_bytes()).collect());
    let inputs = vec![stream, constant(graph, vec![0; 32]), SCRATCH, SCRATCH, INPUT];
    let output = planned(graph, declared, 16);
    let op = Op::EthosU(EthosU { results: vec![bytes_type(16)] });
    graph.nodes.push(Node { name: "npu".into(), op, inputs, outputs: vec![output] });
    graph.outputs.push(output);
    output
}

fn inspected(graph: &Graph) -> Inspection {
    inspect(graph, &Target::default(), Depth::Weights).unwrap()
}

fn rules(graph: &Graph) -> Vec<&'static str> {
    inspected(graph).violations.iter().map(|violation| violation.rule).collect()
}

#[test]
fn a_sound_graph_is_measured() {
    let mut graph = start();
    copy(&mut graph, 0, 16, 16);
    let inspection = inspected(&graph);
    // 16 bytes in and out over an 8-byte port, after 32 cycles of latency.
    assert_eq!(
        (inspection.cycles(), inspection.cycles_of(0, &(8..9)), inspection.cycles_of(0, &(0..8))),
        (36, 36, 0)
    );
    assert_eq!(
        (inspection.arena_bytes, inspection.command_bytes, inspection.flash_bytes()),
        (64, 72, 104)
    );
    assert_eq!((compiled_for(&graph), inspection.violations), (Some(Npu::U55_128.into()), vec![]));
}

#[test]
fn a_plan_that_overlaps_a_live_tensor_is_reported_and_computes_wrongly() {
    for (second, expected_rules, expected_first) in
        [(32, vec![], 1), (16, vec!["live-overwrite"], 2)]
    {
        let mut graph = start();
        let other_input = planned(&mut graph, 48, 16);
        graph.inputs.push(other_input);
        copy(&mut graph, 0, 16, 16);
        copy(&mut graph, 48, second, second as usize);
        graph.nodes[1].inputs.push(other_input);
        assert_eq!(rules(&graph), expected_rules);
        assert_eq!(npu::run(&graph, &[[1; 16], [2; 16]]).unwrap(), [[expected_first; 16], [2; 16]]);
    }
}

#[test]
fn a_stream_may_read_what_an_earlier_one_left() {
    for (from, expected) in [(16, vec![]), (48, vec!["uninitialised-read"])] {
        let mut graph = start();
        copy(&mut graph, 0, 16, 16);
        copy(&mut graph, from, 32, 32);
        assert_eq!(rules(&graph), expected);
    }
}

#[test]
fn an_output_must_lie_where_the_stream_writes_it() {
    let mut graph = start();
    copy(&mut graph, 0, 16, 32);
    assert_eq!(rules(&graph), ["unwritten-output"]);
}

#[test]
fn a_cpu_result_may_not_overlap_its_operand() {
    for (offset, expected) in [(16, vec![]), (15, vec!["live-overwrite"])] {
        let mut graph = start();
        let outputs = vec![planned(&mut graph, offset, 16)];
        let (name, results) = ("NEG".to_owned(), vec![bytes_type(16)]);
        let op = Op::Foreign(Foreign {
            name,
            custom: false,
            version: 1,
            options: String::new(),
            absent: vec![],
            results,
        });
        graph.nodes.push(Node { name: "cpu".into(), op, inputs: vec![INPUT], outputs });
        assert_eq!(
            (rules(&graph), inspected(&graph).cpu_operators),
            (expected, vec!["NEG".to_owned()])
        );
    }
}

#[test]
fn the_driver_would_refuse_another_npu_or_a_misaligned_region() {
    let mut graph = start();
    copy(&mut graph, 0, 16, 16);
    let elsewhere = inspect(&graph, &Target::standard(Npu::U55_256), Depth::Commands).unwrap();
    assert_eq!(
        elsewhere.violations[0].to_string(),
        "wrong-npu in operator 0: the stream is for ethos-u55-128, not ethos-u55-256"
    );
    graph
        .tensors
        .iter_mut()
        .filter_map(|tensor| tensor.arena_offset.as_mut())
        .for_each(|offset| *offset += 8);
    assert_eq!(rules(&graph), ["misaligned"; 4]);
}

#[test]
fn the_driver_would_refuse_a_misaligned_operand() {
    let mut graph = start();
    let output = copy(&mut graph, 0, 16, 24);
    graph[output].ty = bytes_type(8);
    assert_eq!(rules(&graph), ["misaligned"]);
}

#[test]
fn a_huge_plan_is_an_error_not_an_allocation() {
    let mut graph = start();
    copy(&mut graph, 0, 16, usize::MAX - 4);
    assert!(npu::run(&graph, &[[0; 16]]).unwrap_err().message.contains("the limit is 2 GiB"));
}

fn warnings(graph: &Graph) -> Vec<&'static str> {
    inspected(graph).warnings.iter().map(|warning| warning.rule).collect()
}

#[test]
fn a_later_run_may_write_only_the_part_of_an_output_that_the_first_left_out() {
    let two_runs = |second_to, second_reads| {
        let mut graph = start();
        let whole = copy(&mut graph, 0, 16, 16);
        graph[whole].ty = bytes_type(32);
        copy(&mut graph, second_reads, second_to, 48);
        graph.nodes[1].inputs.push(whole);
        graph.nodes[1].outputs.clear();
        graph.outputs = vec![whole];
        (rules(&graph), warnings(&graph))
    };
    assert_eq!(two_runs(32, 0), (vec![], vec!["shared-output"]));
    assert_eq!(two_runs(16, 0), (vec!["unwritten-output", "live-overwrite"], vec![]));
    assert!(two_runs(32, 32).0.contains(&"uninitialised-read"));
}

#[test]
fn runs_that_list_the_same_output_must_complete_it_together() {
    let two_runs = |second_to| {
        let mut graph = start();
        let whole = copy(&mut graph, 0, 16, 16);
        graph[whole].ty = bytes_type(32);
        copy(&mut graph, 0, second_to, 48);
        (graph.nodes[1].outputs, graph.outputs) = (vec![whole], vec![whole]);
        let file = crate::formats::tflite::write(&graph).unwrap();
        rules(&crate::formats::tflite::read_as_stored(file).unwrap())
    };
    assert_eq!(two_runs(32), [""; 0]);
    assert_eq!(two_runs(16), ["unwritten-output"]);
}

#[test]
fn a_dma_may_copy_padding_but_nothing_may_count_on_it() {
    let copying = |input_bytes, output_bytes| {
        let mut graph = start();
        graph[INPUT].ty = bytes_type(input_bytes);
        let output = copy(&mut graph, 0, 16, 16);
        graph[output].ty = bytes_type(output_bytes);
        (rules(&graph), warnings(&graph))
    };
    assert_eq!(copying(10, 10), (vec![], vec!["padded-copy"]));
    assert_eq!(copying(10, 11), (vec!["unwritten-output"], vec!["padded-copy"]));
    assert_eq!(copying(0, 10), (vec!["uninitialised-read"], vec![]));
}
