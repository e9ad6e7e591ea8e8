//! Each test starts from an operation that passes the verifier and breaks one thing in it.

use avior_rt::npu::Npu;
use avior_rt::npu::u55::{ElementwiseMode, Opcode, PoolMode, Register as R};

use super::assembler::*;
use crate::{Program, Rule};

const SHAPE: Shape = [4, 4, 32];

fn prepared(changes: &[(R, i64)]) -> Assembler {
    let mut stream = Assembler::new(Npu::U55_128);
    stream.kernel(0, 0x1000, SHAPE).map(IFM2, 0x800, SHAPE, 1).set_all(changes);
    stream
}

fn pool(changes: &[(R, i64)]) -> Vec<Rule> {
    prepared(changes).pool(PoolMode::Average).broken_rules()
}

fn add(changes: &[(R, i64)]) -> Vec<Rule> {
    prepared(changes).elementwise(ElementwiseMode::Add).broken_rules()
}

fn conv(weights: usize, changes: &[(R, i64)]) -> Vec<Rule> {
    prepared(&[])
        .filters(&vec![1; weights], &[0; 32])
        .set_all(changes)
        .op(Opcode::Conv, 0)
        .broken_rules()
}

#[test]
fn the_unchanged_operations_pass() {
    assert_eq!([pool(&[]), add(&[]), conv(1024, &[])], [[]; 3]);
    for npu in Npu::ALL {
        assert_eq!(
            Assembler::new(npu).kernel(0, 0x1000, SHAPE).pool(PoolMode::Max).broken_rules(),
            []
        );
    }
}

#[test]
fn malformed_streams() {
    let rules = |words: &[u32]| {
        broken_rules(&Program::decode(&payload_of(Npu::U55_128, words)).unwrap(), &[], 0)
    };
    let stop = Opcode::Stop.word(0xffff);
    assert_eq!(rules(&[stop]), []);
    assert_eq!(rules(&[]), [Rule::Malformed]);
    assert_eq!(rules(&[0x77, stop]), [Rule::Malformed]);
    assert_eq!(rules(&[stop, stop]), [Rule::Malformed]);
    assert_eq!(rules(&[R::IfmBase0.word(0)]), [Rule::Malformed; 2]);
}

#[test]
fn modes_that_are_not_modelled() {
    let changes = [
        (R::OfmPrecision, 0x4101),
        (R::OfmPrecision, 0x0001),
        (R::IfmPrecision, 0x000d),
        (R::IfmPrecision, 0x0081),
        (R::Activation, 0x5000),
        (R::Activation, 3),
        (R::AccFormat, 2),
        (R::KernelStride, 0x20),
        (R::KernelStride, 0x08),
        (R::IfmUpscale, 2),
    ];
    for change in changes {
        assert_eq!(pool(&[change]), [Rule::Unmodelled], "{change:?}");
    }
    assert_eq!(conv(1024, &[(R::OfmPrecision, 0x101)]), [Rule::Unmodelled]);
    assert_eq!(prepared(&[]).op(Opcode::Elementwise, 10).broken_rules(), [Rule::Unmodelled]);
    assert_eq!(prepared(&[]).dma((0x200, 0), (1, 0), 16).broken_rules(), [Rule::Unmodelled]);
}

#[test]
fn values_too_wide_for_their_fields() {
    let changes = [
        (R::IfmPadTop, 128),
        (R::OfmBlkHeightM1, 33),
        (R::Blockdep, 4),
        (R::OfmScale, 64 << 32),
        (R::ScaleLength, 1 << 20),
        (R::IfmBase0, 1 << 32),
        (R::OpaScale, 1 << 16),
        (R::OpbScale, 1 << 16),
    ];
    for change in changes {
        assert_eq!(add(&[change]), [Rule::FieldOverflow], "{change:?}");
    }
    assert_eq!(prepared(&[]).op(Opcode::DmaWait, 2).broken_rules(), [Rule::FieldOverflow]);
}

#[test]
fn registers_that_were_never_set() {
    assert_eq!(
        Assembler::new(Npu::U55_128).pool(PoolMode::Max).broken_rules(),
        [Rule::UnsetRegister]
    );
    assert_eq!(pool(&[(R::IfmHeight0M1, 1)]), [Rule::UnsetRegister]);
    assert_eq!(pool(&[(R::IfmHeight0M1, 1), (R::IfmBase2, 0)]), []);
    assert_eq!(pool(&[(R::OfmPrecision, 0x141)]), [Rule::UnsetRegister]);
}

#[test]
fn hardware_limits() {
    let one_pixel = [(R::OfmHeightM1, 0), (R::OfmWidthM1, 0)];
    assert_eq!(pool(&[one_pixel[0], one_pixel[1], (R::KernelStride, 0x40)]), []);
    assert_eq!(pool(&[one_pixel[0], one_pixel[1], (R::KernelStride, 0x41)]), [Rule::HardwareLimit]);
    let padded = |size: i64, left, right| {
        let sides = [(R::IfmPadLeft, left), (R::IfmPadRight, right)];
        pool(&[one_pixel[1], (R::KernelWidthM1, size - 1), sides[0], sides[1]])
    };
    assert_eq!(padded(8, 3, 4), []);
    assert_eq!([padded(8, 4, 3), padded(8, 2, 5), padded(9, 3, 4)], [[Rule::HardwareLimit]; 3]);
    let unsigned =
        |size: i64| pool(&[one_pixel[1], (R::KernelWidthM1, size - 1), (R::IfmPrecision, 0)]);
    assert_eq!((unsigned(1), unsigned(2)), (vec![], vec![Rule::HardwareLimit]));
    assert_eq!(pool(&[(R::IfmPrecision, 9)]), [Rule::HardwareLimit]);
    assert_eq!(pool(&[(R::IfmPrecision, 5), (R::IfmZeroPoint, 1)]), [Rule::HardwareLimit]);
    assert_eq!(add(&[(R::Ifm2Precision, 5)]), [Rule::HardwareLimit]);
    assert_eq!(
        prepared(&[]).elementwise(ElementwiseMode::Shr).broken_rules(),
        [Rule::HardwareLimit]
    );
}

#[test]
fn a_stream_of_16_mib() {
    // `payload::header` refuses this length, so the count of words goes in afterwards.
    let mut payload = payload_of(Npu::U55_128, &[Opcode::Stop.word(0xffff)]);
    payload[29..32].copy_from_slice(&[0x40, 0, 0]);
    payload.resize(32 + (16 << 20), 0);
    assert_eq!(broken_rules(&Program::decode(&payload).unwrap(), &[], 0)[0], Rule::HardwareLimit);
}

#[test]
fn misalignment() {
    let bricks = |base, stride_c| {
        pool(&[(R::IfmPrecision, 0x41), (R::IfmBase0, base), (R::IfmStrideC, stride_c)])
    };
    assert_eq!(bricks(16, 64), []);
    assert_eq!([bricks(8, 64), bricks(16, 72)], [[Rule::Misaligned]; 2]);
    assert_eq!(pool(&[(R::IfmPrecision, 5), (R::IfmBase0, 1)]), [Rule::Misaligned]);
    assert_eq!(conv(1024, &[(R::ScaleBase, 8)]), [Rule::Misaligned]);
    let dma = |npu| Assembler::new(npu).dma((0, 8), (1, 0x1000), 16).broken_rules();
    assert_eq!((dma(Npu::U55_128), dma(Npu::U65_256)), (vec![Rule::Misaligned], vec![]));
}

#[test]
fn accesses_outside_a_region() {
    let last = RAM_BYTES as i64 - 512;
    assert_eq!(pool(&[(R::OfmBase0, last)]), []);
    for change in [(R::OfmBase0, last + 1), (R::IfmStrideY, -128), (R::IfmRegion, 2)] {
        assert_eq!(pool(&[change]), [Rule::OutOfRegion], "{change:?}");
    }
    assert_eq!(conv(1024, &[(R::WeightLength, 0x8000)]), [Rule::OutOfRegion]);
    assert_eq!(prepared(&[]).dma((0, 0), (1, last), 528).broken_rules(), [Rule::OutOfRegion]);
}

#[test]
fn writes_to_constants() {
    assert_eq!(pool(&[(R::OfmRegion, 0), (R::OfmBase0, 0)]), [Rule::WriteToConstant]);
    assert_eq!(prepared(&[]).dma((1, 0), (0, 0), 16).broken_rules(), [Rule::WriteToConstant]);
}

#[test]
fn reads_of_bytes_that_hold_nothing() {
    let from = |base| add(&[(R::OfmBase0, 0x2000), (R::Ifm2Base0, base)]);
    assert_eq!((from(0xe00), from(0xe01)), (vec![], vec![Rule::UninitialisedRead]));
}

#[test]
fn the_unused_lanes_of_a_brick_hold_nothing() {
    let read_back = |depth| {
        let mut stream = Assembler::new(Npu::U55_128);
        stream.kernel(0x800, 0, [1, 1, 8]).set_all(&[
            (R::OfmPrecision, 0x141),
            (R::OfmStrideC, 16),
            (R::OfmStrideY, 16),
        ]);
        stream
            .pool(PoolMode::Max)
            .kernel(0, 0x1000, [1, 1, depth])
            .pool(PoolMode::Max)
            .broken_rules()
    };
    assert_eq!((read_back(8), read_back(9)), (vec![], vec![Rule::UninitialisedRead]));
}

#[test]
fn outputs_that_are_not_written() {
    let mut stream = prepared(&[]);
    let program = stream.pool(PoolMode::Max).program();
    assert_eq!(broken_rules(&program, &stream.regions(), 512), []);
    assert_eq!(broken_rules(&program, &stream.regions(), 513), [Rule::UnwrittenOutput]);
}

#[test]
fn writes_over_data_that_is_needed_later() {
    let to = |base| pool(&[(R::OfmBase0, base)]);
    assert_eq!([to(0x3600), to(0x3801)], [[]; 2]);
    assert_eq!([to(0x3601), to(0x3800)], [[Rule::LiveOverwrite]; 2]);
}

#[test]
fn illegal_blocks() {
    for change in [(R::OfmBlkWidthM1, 2), (R::OfmBlkDepthM1, 35), (R::OfmBlkDepthM1, 23)] {
        assert_eq!(pool(&[change]), [Rule::BlockConfig], "{change:?}");
    }
}

#[test]
fn buffers_that_do_not_fit_shram() {
    assert_eq!(pool(&[(R::IfmIbEnd, 6), (R::AbStart, 14)]), []);
    for change in [(R::IfmIbEnd, 5), (R::IfmIbEnd, 11), (R::AbStart, 15)] {
        assert_eq!(pool(&[change]), [Rule::ShramLayout], "{change:?}");
    }
    assert_eq!(pool(&[(R::OfmBlkHeightM1, 15), (R::OfmBlkWidthM1, 7)]), [Rule::ShramLayout]);
    for change in [(R::Ifm2IbStart, 5), (R::Ifm2IbStart, 7), (R::AbStart, 23)] {
        assert_eq!(add(&[change]), [Rule::ShramLayout], "{change:?}");
    }
    assert_eq!(prepared(&[]).dma((0, 0), (0x103, 0x1000), 256).broken_rules(), [Rule::ShramLayout]);
}

#[test]
fn streams_of_the_wrong_size() {
    let short_scales = conv(1024, &[(R::ScaleLength, 304)]);
    let no_weights = conv(1024, &[(R::WeightLength, 0)]);
    assert_eq!(
        [conv(1023, &[]), conv(1025, &[]), short_scales, no_weights],
        [[Rule::WeightStream]; 4]
    );
}

#[test]
fn weights_in_the_padding_of_a_slab() {
    assert_eq!(conv(1024, &[(R::IfmDepthM1, 30)]), [Rule::WeightStream]);
}
