//! What each kind of kernel and transfer computes.

use super::*;
use crate::estimate;
use crate::tests::damage::flip_each_bit;
use crate::tests::timing::MEMORY;

#[test]
fn the_decoders_take_four_channels_in_turn() {
    let mut stream = pointwise(|channel| channel as i16 - 8);
    let expected = Vec::from_iter((-8..8).map(|weight| 3 * weight + 1));
    stream.op(Opcode::Conv, 0).assert_gives(&[3], &expected);
}

#[test]
fn a_fast_stream_holds_raw_bytes_or_palette_indices() {
    // Each decoder's share is 512 weights, and its first belongs to channel 0 or 4.
    let mut raw = [&[1][..], &[0; 12], &[2], &[0; 18], &[2; 1024]].concat();
    (raw[32], raw[32 + 512]) = (7, 0xff);
    // Entry 1 of the palette is 5, and entry 2 is -3.
    let mut indexed = [&[2][..], &[0; 14], &[10 << 1, 7 << 2], &[0; 15], &[0; 256]].concat();
    (indexed[32], indexed[32 + 128]) = (1, 2);
    for weights in [raw, indexed] {
        let mut stream = pointwise(|_| 0);
        stream.filters([&weights, &[]], 0).set(&[(R::WeightFormat, 1)]).op(Opcode::Conv, 0);
        stream.assert_gives(&[2], &[10, 0, 0, 0, -6, 0]);
    }
}

#[test]
fn a_chain_hands_its_result_on() {
    distance(|_| {}).assert_gives(&[1, 9, 5, 2], &[4, 7]);
}

#[test]
fn kept_accumulators_go_on_summing() {
    let mut stream = Stream::new([1, 1, 2]);
    stream.set(&[(R::AccFormat, MICRO_2X2 | KEEP), (R::OfmPrecision, INT8_OUT | NOWHERE)]);
    stream.pool(PoolMode::Sum);
    stream.set(&[
        (R::AccFormat, MICRO_2X2 | FROM_KEPT),
        (R::OfmPrecision, INT8_OUT),
        (R::IfmBase0, 2),
    ]);
    stream.clone().pool(PoolMode::Sum).assert_gives(&[1, 9, 5, 2], &[6, 11]);
    stream.pool(PoolMode::Max).assert_gives(&[1, 9, 5, 2], &[5, 9]);
}

#[test]
fn a_matmul_takes_its_weights_from_ifm2() {
    let mut stream = Stream::new([1, 2, 2]);
    stream.map(IFM2, 4, [1, 2, 2], 1).set(&[(R::Ifm2ZeroPoint, 1)]).op(Opcode::Conv, 1);
    stream.assert_gives(&[1, 2, 3, 4, 2, 1, 3, 4], &[1, 8, 3, 18]);
}

#[test]
fn pools_find_minima_and_first_maxima() {
    let mut stream = Stream::new([1, 4, 1]);
    stream.output(OUT, [1, 1, 1], 1).set(&[(R::KernelWidthM1, 3)]);
    stream.clone().pool(PoolMode::Min).assert_gives(&[3, 8, -2, 8], &[-2]);
    stream.set(&[(R::OfmScale, (5 << 13 | 16) << 32 | 1)]).pool(PoolMode::ArgMaxX);
    stream.assert_gives(&[3, 8, -2, 8], &[1]);
}

#[test]
fn a_resize_rounds_halves_away_from_zero() {
    resize().op(Opcode::Resize, 0).assert_gives(&[-4, -7], &[-4, -6, -7, -7]);
    let mut nearest = resize();
    nearest
        .set(&[(R::OfmScale, 16 << 32 | 1)])
        .op(Opcode::Resize, 2)
        .assert_gives(&[-4, -7], &[-4, -7, -7, -7]);
}

#[test]
fn an_output_can_be_transposed_or_reversed() {
    let (mut stream, input) = (Stream::new([1, 2, 3]), [1, 2, 3, 4, 5, 6]);
    let mut reversed = stream.clone();
    reversed
        .set(&[(R::OfmPrecision, INT8_OUT | 2 << 9)])
        .pool(PoolMode::Sum)
        .assert_gives(&input, &[4, 5, 6, 1, 2, 3]);
    stream.map(OFM, OUT, [1, 3, 2], 1).set(&[(R::OfmPrecision, INT8_OUT | 2 << 11)]);
    stream.pool(PoolMode::Sum).assert_gives(&input, &[1, 4, 2, 5, 3, 6]);
}

#[test]
fn a_comparison_gives_a_mask() {
    let mut stream = Stream::new([1, 1, 3]);
    stream.set(&[
        (R::Ifm2Precision, 1 | NOWHERE),
        (R::Ifm2Broadcast, 8),
        (R::Ifm2ZeroPoint, 0),
        (R::OpScalar, 5),
    ]);
    stream.elementwise(ElementwiseMode::GreaterOrEqual).assert_gives(&[4, 5, 6], &[0, -1, -1]);
}

#[test]
fn an_unclipped_result_wraps_in_8_bits_and_is_unknown_beyond_32() {
    let sum = |bytes| {
        let mut stream = Stream::new([1, 1, 1]);
        stream.map(IFM, 0, [1; 3], bytes).map(IFM2, 0, [1; 3], bytes).output(OUT, [1; 3], bytes);
        stream
            .set(&[(R::Activation, NO_CLIP)])
            .elementwise(ElementwiseMode::Add)
            .try_run(&[100; 4], 1)
    };
    assert_eq!(sum(1), Ok(vec![-56]));
    assert_eq!(sum(4).unwrap_err().rule, Rule::Overflow);
}

/// Gathers two rows of two bytes from the three at address 8, by the indices at address 0.
fn gather() -> Stream {
    let mut stream = Stream::new([1; 3]);
    stream.dma((1 | 1 << 9 | 1 << 11, 8), (1, OUT), 2).set(&[
        (R::Dma0Size0, 2),
        (R::Dma0SrcStride0, 2),
        (R::Dma0DstStride0, 2),
        (R::Dma0IdxRegion, 1),
        (R::Dma0Idx, 0),
        (R::Dma0IdxMax, 2),
    ]);
    stream.start_dma().clone()
}

#[test]
fn an_indexed_dma_gathers_rows() {
    gather().assert_gives(&[2, 0, 0, 0, 0, 0, 0, 0, 1, 2, 3, 4, 5, 6], &[5, 6, 1, 2]);
    assert_eq!(gather().try_run(&[3], 0).unwrap_err().rule, Rule::Overflow);
}

#[test]
fn every_flipped_bit_is_survived() {
    let convolution = pointwise(|_| 1).op(Opcode::Conv, 0).clone();
    for stream in [convolution, distance(|_| {}), resize().op(Opcode::Resize, 0).clone(), gather()]
    {
        flip_each_bit(&stream.payload(), &stream.regions());
    }
}

#[test]
fn a_chain_is_timed_as_one_kernel_that_stores_once() {
    let timing = estimate(&Program::decode(&distance(|_| {}).payload()).unwrap(), &MEMORY);
    assert_eq!(Vec::from_iter(timing.operations.iter().map(|each| each.name)), ["sub"]);
    assert_eq!((timing.traffic[0].read_bytes, timing.traffic[0].written_bytes), (4, 2));
}
