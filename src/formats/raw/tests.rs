//! ExecuTorch's blocks, packed by hand. `tests/pytorch` reads files that it really wrote.

use avior_rt::npu::payload;
use bytes::Bytes;

use super::blocks;
use crate::formats::error::{Error, Result};
use crate::graph::Graph;

fn words(words: &[i32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn block(name: &str, data: &[u8]) -> Vec<u8> {
    let mut bytes = name.as_bytes().to_vec();
    bytes.resize(16, 0);
    bytes.extend(words(&[data.len() as i32, 0, 0, 0]));
    bytes.extend(data);
    bytes.resize(bytes.len().next_multiple_of(16), 0);
    bytes
}

fn packed(scratch: Vec<u8>, inputs: &[i32], outputs: &[i32]) -> Vec<u8> {
    let header = payload::header(avior_rt::npu::Npu::U55_128, 0).unwrap();
    let blocks = [
        block("vela_bin_stream", &[]),
        block("cmd_data", &header.map(u32::to_le_bytes).concat()),
        block("weight_data", &[7; 5]),
        scratch,
        block("inputs", &words(inputs)),
        block("outputs", &words(outputs)),
        block("vela_end_stream", &[]),
    ];
    blocks.concat()
}

fn read(bytes: &[u8]) -> Result<Graph> {
    let no_keys = |_: &[u8]| Err(Error::new("no key"));
    blocks::read(&Bytes::copy_from_slice(bytes), &no_keys)?.into_graph("main")
}

fn scratch() -> Vec<u8> {
    block("scratch_size", &words(&[64]))
}

const INPUT: [i32; 10] = [1, 1, 1, 1, 2, 3, 4, 1, 0, 1];
const OUTPUT: [i32; 10] = [1, 1, 1, 1, 1, 1, 5, 2, 32, 1];

#[test]
fn older_and_newer_layouts_give_the_same_tensors() {
    let older = packed(
        block("scratch_data", &[0; 64]),
        &[1, 1, 2, 3, 4, 1, 0, 1],
        &[1, 1, 1, 1, 5, 2, 32, 1],
    );
    for bytes in [packed(scratch(), &INPUT, &OUTPUT), older] {
        let graph = read(&bytes).unwrap();
        let edges = [&graph[graph.inputs[0]], &graph[graph.outputs[0]]];
        let found = edges.map(|tensor| format!("{} at {:?}", tensor.ty, tensor.arena_offset));
        assert_eq!(found, ["i8[1, 2, 3, 4] at Some(0)", "i16[1, 5] at Some(32)"]);
    }
}

#[test]
fn a_tensor_outside_the_scratch_is_refused() {
    let with = |index: usize, value| {
        let mut output = OUTPUT;
        output[index] = value;
        read(&packed(scratch(), &INPUT, &output)).unwrap_err().message
    };
    assert_eq!(with(8, 56), "`output_0` ends outside the scratch's 64 bytes");
    assert_eq!(with(8, -1), "the offset of `output_0` is -1");
    assert_eq!(with(9, 4), "`output_0` lies in region 4, not in the scratch");
    assert_eq!(with(7, 3), "`outputs`: an element has 3 bytes");
    assert_eq!(with(0, 2), "`outputs`: its length does not match its count");
}

#[test]
fn every_prefix_is_an_error() {
    let whole = packed(scratch(), &INPUT, &OUTPUT);
    assert!((0..whole.len()).all(|length| read(&whole[..length]).is_err()));
}
