//! Convolutions with a weight stream that earlier kernels have written.

use avior_rt::npu::Npu;
use avior_rt::npu::u55::field::broadcast;
use avior_rt::npu::u55::{ElementwiseMode, Opcode, Register as R};

use super::assembler::*;
use crate::{Executor, Rule};

/// 8 outputs of a slab of 32 inputs, from RAM address 0.
const WEIGHTS: i64 = 256;
const PIXEL: i64 = 0x400;
const STREAM: i64 = 0x1000;
const RESULT: usize = 0x2000;
/// A slice of one weight of 5, and the header of one of 255 more: eight bits each, from code 1.
const HEADERS: [u8; 10] = [0x06, 0x00, 0xdc, 0x00, 0x9c, 0x60, 0x7f, 0xc0, 0x0d, 0xc0];

/// What the cases change.
struct Product {
    headers: [u8; 10],
    end: [u8; 7],
    /// Comes after the stream has been written.
    then: fn(&mut Assembler),
    /// The value that the copy of the headers takes the maximum with.
    least: i64,
}

const SOUND: Product = Product { headers: HEADERS, end: [0xff; 7], then: wait, least: -128 };

fn wait(stream: &mut Assembler) {
    stream.op(Opcode::KernelWait, 0);
}

fn copy(stream: &mut Assembler, (region, from): (i64, i64), to: i64, bytes: i64, least: i64) {
    stream.kernel(from, to, [1, 1, bytes]).set_all(&[
        (R::IfmRegion, region),
        (R::Ifm2Broadcast, broadcast::SCALAR.put(1).into()),
        (R::Ifm2Precision, 1),
        (R::Ifm2ZeroPoint, 0),
        (R::Ifm2Scalar, least),
    ]);
    stream.elementwise(ElementwiseMode::Max);
}

fn unrelated(stream: &mut Assembler) {
    copy(stream, (1, 0), 0x3000, 16, -128);
}

impl Product {
    fn stream(&self) -> Assembler {
        let mut stream = Assembler::new(Npu::U55_128);
        let [headers, end] = [&self.headers[..], &self.end].map(|bytes| stream.constant(bytes).0);
        copy(&mut stream, (1, 1), STREAM + 10, WEIGHTS - 1, -128);
        copy(&mut stream, (0, headers), STREAM, 10, self.least);
        copy(&mut stream, (0, end), STREAM + 9 + WEIGHTS, 7, -128);
        (self.then)(&mut stream);
        stream.kernel(PIXEL, RESULT as i64, [1, 1, 32]).output(RESULT as i64, [1, 1, 8], 1);
        stream.filters(&[0], &[0; 8]).set_all(&[
            (R::WeightRegion, 1),
            (R::WeightBase, STREAM),
            (R::WeightLength, WEIGHTS + 16),
        ]);
        stream.op(Opcode::Conv, 0);
        stream
    }

    fn rules(&self) -> Vec<Rule> {
        self.stream().broken_rules()
    }
}

#[test]
fn each_run_convolves_with_the_bytes_that_it_wrote() {
    assert_eq!(SOUND.rules(), []);
    let stream = SOUND.stream();
    let mut executor = Executor::new(stream.program()).unwrap();
    // Input channel 0 picks the first weight of each output, and those lie eight bytes apart.
    for (codes, weights) in
        [([0, 1, 2, 3], [5, 0, 1, -1, 2]), ([253, 254, 9, 10], [5, 127, -127, 5, -5])]
    {
        let mut ram = vec![0; RAM_BYTES];
        ram[PIXEL as usize] = 1;
        (1..).zip(codes).for_each(|(output, code)| ram[8 * output] = code);
        executor.run(&stream.regions(), &mut ram).unwrap();
        assert_eq!(ram[RESULT..][..5], weights.map(|weight: i8| weight as u8));
    }
}

#[test]
fn only_a_wait_protects_the_weights() {
    let rules = |then| Product { then, ..SOUND }.rules();
    assert_eq!(rules(|_| {}), [Rule::MissingKernelWait]);
    assert_eq!(rules(|stream| _ = stream.op(Opcode::KernelWait, 1)), [Rule::MissingKernelWait]);
    assert_eq!(rules(|stream| (0..3).for_each(|_| unrelated(stream))), [Rule::MissingKernelWait]);
    let after_another = |stream: &mut Assembler| {
        unrelated(stream);
        stream.op(Opcode::KernelWait, 1);
    };
    assert_eq!(rules(after_another), []);
}

#[test]
fn every_bit_of_the_frame_counts_but_those_that_give_values() {
    // The first code of each header, and the weight between the headers.
    let free = [23..28, 36..44, 67..72];
    for bit in 0..80 {
        let mut headers = HEADERS;
        headers[bit / 8] ^= 1 << (bit % 8);
        let is_free = free.iter().any(|bits| bits.contains(&bit));
        let expected = Vec::from_iter((!is_free).then_some(Rule::WeightStream));
        assert_eq!(Product { headers, ..SOUND }.rules(), expected, "bit {bit}");
    }
    for bit in 0..56 {
        let mut end = SOUND.end;
        end[bit / 8] ^= 1 << (bit % 8);
        assert_eq!(Product { end, ..SOUND }.rules(), [Rule::WeightStream], "bit {bit} of the end");
    }
}

#[test]
fn headers_must_be_intact_copies_of_constants() {
    assert_eq!(Product { least: -127, ..SOUND }.rules(), [Rule::WeightStream]);
    let by_a_kernel = |stream: &mut Assembler| {
        copy(stream, (1, 0), STREAM + 9, 1, -128);
        wait(stream);
    };
    let by_a_transfer = |stream: &mut Assembler| {
        wait(stream);
        stream.dma((1, 0), (1, STREAM), 16).op(Opcode::DmaWait, 0);
    };
    for then in [by_a_kernel, by_a_transfer] {
        assert_eq!(Product { then, ..SOUND }.rules(), [Rule::WeightStream]);
    }
}

#[test]
fn the_stream_must_hold_as_many_weights_as_the_kernel_takes() {
    let mut stream = SOUND.stream();
    stream.words.pop();
    stream.set(R::IfmDepthM1, 63).op(Opcode::Conv, 0);
    assert_eq!(stream.broken_rules(), [Rule::WeightStream]);
}
