//! Small operations whose results can be worked out by hand.

use avior_rt::npu::Npu;
use avior_rt::npu::u55::ElementwiseMode::{self, *};
use avior_rt::npu::u55::{Opcode, PoolMode, Register as R};

use super::assembler::*;
use crate::{Executor, Rule};

const OUTPUT: i64 = 0x1000;

fn start(shape: Shape) -> Assembler {
    Assembler::new(Npu::U55_128).kernel(0, OUTPUT, shape).clone()
}

fn run(stream: &Assembler, input: &[i8], count: usize) -> Vec<i8> {
    assert_eq!(stream.broken_rules(), []);
    let ram =
        stream.try_run(&Vec::from_iter(input.iter().map(|value| value.cast_unsigned()))).unwrap();
    ram[OUTPUT as usize..][..count].iter().map(|byte| byte.cast_signed()).collect()
}

/// Applies `mode` to the int8 values -6, 5 and 3, -2.
fn int8(mode: ElementwiseMode, changes: &[(R, i64)]) -> Vec<i8> {
    run(
        start([1, 1, 2]).map(IFM2, 2, [1, 1, 2], 1).set_all(changes).elementwise(mode),
        &[-6, 5, 3, -2],
        2,
    )
}

fn int32(mode: ElementwiseMode, a: i32, b: i32, scale: i64) -> Result<i32, Rule> {
    let mut stream = start([1; 3]);
    stream.map(IFM, 0, [1; 3], 4).map(IFM2, 4, [1; 3], 4).output(OUTPUT, [1; 3], 4);
    stream
        .set_all(&[(R::OfmPrecision, 0x8105), (R::OfmZeroPoint, 9), (R::OfmScale, scale)])
        .elementwise(mode);
    let ram = stream
        .try_run([a.to_le_bytes(), b.to_le_bytes()].as_flattened())
        .map_err(|error| error.rule)?;
    Ok(i32::from_le_bytes(*ram[OUTPUT as usize..].first_chunk().unwrap()))
}

#[test]
fn elementwise_modes() {
    let halve = [(R::OfmScale, 1 << 32 | 1)];
    assert_eq!([Add, Sub, Mul].map(|mode| int8(mode, &[])), [[-3, 3], [-9, 7], [-18, -10]]);
    assert_eq!([Min, Max].map(|mode| int8(mode, &halve)), [[-6, -2], [3, 5]]);
    assert_eq!([LeakyRelu, Abs].map(|mode| int8(mode, &halve)), [[-3, 5], [3, 3]]);
}

#[test]
fn operands_can_be_swapped_broadcast_and_scaled() {
    assert_eq!(int8(Sub, &[(R::Ifm2Broadcast, 0x40)]), [9, -7]);
    assert_eq!(int8(Sub, &[(R::Ifm2Broadcast, 0x04)]), [-9, 2]);
    assert_eq!(
        int8(Sub, &[(R::Ifm2Broadcast, 0x80), (R::Ifm2Scalar, -1), (R::Ifm2ZeroPoint, 2)]),
        [-3, 8]
    );
    assert_eq!(int8(Add, &[(R::OpaScale, 2), (R::OpbScale, 10)]), [18, -10]);
    // The scaled operand is worth a quarter of the other.
    let quarter =
        |mode| [(R::IfmPrecision, mode), (R::OpaScale, 1 << 17), (R::OfmScale, 17 << 32 | 1)];
    assert_eq!([0x101, 0x201].map(|mode| int8(Add, &quarter(mode))), [[6, -3], [-21, 18]]);
}

#[test]
fn zero_points_come_before_the_clamp() {
    let changes = [(R::IfmZeroPoint, 1), (R::OfmZeroPoint, 10), (R::ActivationMax, 11)];
    assert_eq!(int8(Add, &changes), [6, 11]);
}

#[test]
fn wide_elements_only_shift_and_saturate() {
    assert_eq!(int32(Mul, 1 << 30, 6, 31 << 32 | 12345), Ok(3));
    assert_eq!(int32(Add, i32::MAX, 1, 1), Ok(i32::MAX));
    assert_eq!(
        [int32(Clz, 256, 0, 1), int32(Shr, -6, 2, 1), int32(Shl, -3, 4, 1)],
        [Ok(23), Ok(-1), Ok(-48)]
    );
    assert_eq!([int32(Shl, 1, 31, 1), int32(Shr, 1, -1, 1)], [Err(Rule::Overflow); 2]);
}

#[test]
fn pools_ignore_padding() {
    let padded = |mode| {
        run(
            start([1, 3, 1]).set_all(&[(R::KernelWidthM1, 1), (R::IfmPadLeft, 1)]).pool(mode),
            &[-7, -2, 5],
            3,
        )
    };
    assert_eq!([padded(PoolMode::Max), padded(PoolMode::Average)], [[-7, -2, 5], [-7, -5, 2]]);
}

#[test]
fn reduce_sum_adds_channels() {
    let mut stream = start([1, 2, 3]);
    assert_eq!(
        run(stream.output(OUTPUT, [1, 2, 1], 1).pool(PoolMode::ReduceSum), &[1, 2, 3, 4, 5, -6], 2),
        [6, 3]
    );
}

#[test]
fn strides_tiles_and_upscaling_move_elements() {
    let copy = |changes: &[(R, i64)]| {
        run(start([2, 2, 1]).set_all(changes).pool(PoolMode::Max), &[1, 2, 3, 4], 4)
    };
    assert_eq!(copy(&[(R::IfmBase0, 1), (R::IfmStrideX, -1)]), [2, 1, 4, 3]);
    assert_eq!(copy(&[(R::IfmBase0, 3), (R::IfmUpscale, 1)]), [4; 4]);
    let sizes = [(R::IfmWidth0M1, 0), (R::IfmHeight0M1, 0), (R::IfmHeight1M1, 0)];
    let bases = [(R::IfmBase0, 3), (R::IfmBase1, 0), (R::IfmBase2, 1), (R::IfmBase3, 2)];
    assert_eq!(copy(&[&sizes[..], &bases].concat()), [4, 1, 2, 3]);
}

#[test]
fn bricks_hold_16_channels_of_a_row() {
    let input = Vec::from_iter(0..64);
    let mut stream = start([1, 2, 32]);
    stream.set_all(&[(R::OfmPrecision, 0x141), (R::OfmStrideC, 32)]).pool(PoolMode::Max);
    assert_eq!(
        run(&stream, &input, 64),
        Vec::from_iter((0..16).chain(32..48).chain(16..32).chain(48..64))
    );
}

#[test]
fn tables_are_indexed_from_the_lowest_value() {
    let mut stream = start([1, 1, 3]);
    stream.load_table(&Vec::from_iter((0..=255).rev())).op(Opcode::DmaWait, 0);
    assert_eq!(
        run(stream.set(R::Activation, 16).pool(PoolMode::Max), &[-128, 0, 127], 3),
        [-1, 127, 0]
    );
}

#[test]
fn int16_tables_interpolate() {
    // Entry n has base n and slope -10; the input 64 lies halfway through entry 256.
    let table = Vec::from_iter((0..512).flat_map(|base: i32| (-10 << 16 | base).to_le_bytes()));
    let mut stream = start([1; 3]);
    stream
        .map(IFM, 0, [1; 3], 2)
        .output(OUTPUT, [1; 3], 2)
        .load_table(&table)
        .op(Opcode::DmaWait, 0);
    assert_eq!(
        run(stream.set(R::Activation, 16).pool(PoolMode::Max), &[64, 0], 2),
        [251_u8.cast_signed(), 0]
    );
}

/// A depthwise 1x2 kernel over one channel: four taps by eight channels in the stream.
fn depthwise(taps: [i16; 2], changes: &[(R, i64)]) -> Assembler {
    let mut weights = [0; 32];
    (weights[0], weights[8]) = taps.into();
    let mut stream = start([1, 3, 1]);
    stream.filters(&weights, &[1]).set_all(&[(R::KernelWidthM1, 1), (R::IfmWidth0M1, 9)]);
    stream.set_all(changes).op(Opcode::Depthwise, 0).clone()
}

#[test]
fn windows_stride_dilate_and_skip_inserted_zeros() {
    let filter = |changes: &[(R, i64)]| run(&depthwise([10, -1], changes), &[1, 2, 3, 4, 5, 6], 3);
    assert_eq!(filter(&[]), [9, 18, 27]);
    assert_eq!(filter(&[(R::KernelStride, 1)]), [9, 27, 45]);
    assert_eq!(filter(&[(R::KernelStride, 8), (R::KernelWidthM1, 2)]), [8, 17, 26]);
    assert_eq!(filter(&[(R::IfmPadLeft, 1), (R::IfmZeroPoint, -1)]), [-1, 18, 27]);
    assert_eq!(filter(&[(R::IfmUpscale, 2)]), [11, -1, 21]);
}

#[test]
fn depth_first_weights_come_in_groups_of_eight_inputs() {
    // Output 1 takes input 9 times 3: group 1, second channel, second input.
    let mut weights = [0; 256];
    weights[64 + 8 + 1] = 3;
    let mut stream = start([1, 1, 10]);
    stream.output(OUTPUT, [1, 1, 2], 1).filters(&weights, &[-5, 2]).op(Opcode::Conv, 0);
    assert_eq!(run(&stream, &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10], 2), [-5, 32]);
}

#[test]
fn changed_weights_are_decoded_again() {
    let (first, second) = (depthwise([1, 0], &[]), depthwise([2, 0], &[]));
    let mut executor = Executor::new(first.program()).unwrap();
    let results = [first, second].map(|stream| {
        let mut ram = vec![7; RAM_BYTES];
        executor.run(&stream.regions(), &mut ram).unwrap();
        ram[OUTPUT as usize]
    });
    assert_eq!(results, [8, 15]);
}
