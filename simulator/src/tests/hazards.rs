//! Mistakes that running one operation after another would hide, each beside its legal twin.

use avior_rt::npu::Npu;
use avior_rt::npu::u55::{ElementwiseMode, Opcode, PoolMode, Register as R};

use super::assembler::*;
use crate::{Environment, Rule, verify};

/// 128 bytes, and two blocks side by side.
const SHAPE: Shape = [2, 4, 16];

fn copy(stream: &mut Assembler, from: i64, to: i64) -> &mut Assembler {
    stream.kernel(from, to, SHAPE).pool(PoolMode::Max)
}

#[test]
fn a_kernel_must_wait_for_the_dma_that_it_reads() {
    let rules = |npu, left| {
        let mut stream = Assembler::new(npu);
        stream.dma((0, 0), (1, 0x1000), 128).op(Opcode::DmaWait, left);
        copy(&mut stream, 0x1000, 0x2000).broken_rules()
    };
    assert_eq!(rules(Npu::U55_128, 0), []);
    assert_eq!(rules(Npu::U55_128, 1), [Rule::MissingDmaWait]);
}

#[test]
fn only_u65_lets_two_dmas_be_unfinished() {
    let rules = |npu| {
        let mut stream = Assembler::new(npu);
        stream.dma((0, 0), (1, 0x1000), 128).dma((1, 0x1000), (1, 0x2000), 128).broken_rules()
    };
    assert_eq!((rules(Npu::U55_256), rules(Npu::U65_256)), (vec![], vec![Rule::MissingDmaWait]));
}

#[test]
fn a_dma_must_wait_for_the_last_two_kernels() {
    let refill = |later_kernels, wait: Option<u16>| {
        let mut stream = Assembler::new(Npu::U55_128);
        copy(&mut stream, 0, 0x1000);
        for _ in 0..later_kernels {
            copy(&mut stream, 0x800, 0x2000);
        }
        stream.words.extend(wait.map(|left| Opcode::KernelWait.word(left)));
        stream.dma((0, 0), (1, 0x70), 16).broken_rules()
    };
    assert_eq!([refill(0, Some(0)), refill(1, Some(1)), refill(2, None)], [[]; 3]);
    assert_eq!(
        [refill(0, None), refill(0, Some(1)), refill(1, None)],
        [[Rule::MissingKernelWait]; 3]
    );
}

#[test]
fn blockdep_is_limited_by_the_blocks_that_are_read_first() {
    // The first job reads the first block, so the number of blocks after it is the limit.
    for blocks in 1..=4 {
        for blockdep in 0..=3 {
            let shape = [2, 2 * blocks, 16];
            let mut stream = Assembler::new(Npu::U55_128);
            stream.kernel(0, 0x1000, shape).pool(PoolMode::Max);
            stream.kernel(0x1000, 0x2000, shape).set(R::Blockdep, blockdep).pool(PoolMode::Max);
            let expected = Vec::from_iter((blockdep >= blocks).then_some(Rule::BlockDependency));
            assert_eq!(stream.broken_rules(), expected, "{blocks} blocks, BLOCKDEP {blockdep}");
        }
    }
}

#[test]
fn a_race_is_found_in_a_stream_long_enough_for_a_second_thread() {
    for (blockdep, expected) in [(1, None), (2, Some(Rule::BlockDependency))] {
        let mut stream = Assembler::new(Npu::U55_128);
        (0..300).for_each(|_| _ = copy(&mut stream, 0, 0x1000));
        stream.kernel(0x1000, 0x2000, SHAPE).set(R::Blockdep, blockdep).pool(PoolMode::Max);
        assert_eq!(stream.broken_rules(), Vec::from_iter(expected));
    }
}

#[test]
fn blockdep_counts_the_window_and_each_input_slab() {
    let after = |shape| {
        let mut stream = Assembler::new(Npu::U55_128);
        stream.kernel(0, 0x1000, shape).pool(PoolMode::Max).kernel(0x1000, 0x2000, shape);
        stream
    };
    let wide = [(R::Blockdep, 1), (R::KernelWidthM1, 1), (R::IfmPadRight, 1)];
    assert_eq!(
        after(SHAPE).set_all(&wide).pool(PoolMode::Max).broken_rules(),
        [Rule::BlockDependency]
    );
    // Job 0 reads depth blocks 0 and 1 of four; job 1 reads the last.
    let conv = |blockdep| {
        let mut stream = after([2, 2, 64]);
        stream
            .filters(&[0; 64 * 64], &[0; 64])
            .set(R::Blockdep, blockdep)
            .op(Opcode::Conv, 0)
            .broken_rules()
    };
    assert_eq!((conv(1), conv(2)), (vec![], vec![Rule::BlockDependency]));
}

#[test]
fn a_block_may_overwrite_only_input_that_is_finished_with() {
    let shifted = |by: i64| {
        let mut stream = Assembler::new(Npu::U55_128);
        stream
            .kernel(0x100, 0x100 + by, [4, 2, 16])
            .elementwise(ElementwiseMode::Abs)
            .broken_rules()
    };
    assert_eq!([shifted(0), shifted(-16), shifted(128)], [[]; 3]);
    assert_eq!([shifted(1), shifted(127)], [[Rule::SelfOverwrite]; 2]);
}

#[test]
fn an_operation_may_not_overlap_itself() {
    let stream = || Assembler::new(Npu::U55_128);
    let folded =
        stream().kernel(0, 0x1000, SHAPE).set(R::OfmStrideY, 63).pool(PoolMode::Max).broken_rules();
    assert_eq!(
        [folded, stream().dma((1, 0), (1, 16), 32).broken_rules()],
        [[Rule::SelfOverwrite]; 2]
    );
}

#[test]
fn a_dma_may_copy_bytes_onto_themselves() {
    assert_eq!(Assembler::new(Npu::U55_128).dma((1, 0), (1, 0), 32).broken_rules(), []);
}

fn look_up(stream: &mut Assembler, slot: i64) -> &mut Assembler {
    stream.kernel(0, 0x1000, SHAPE).set(R::Activation, 16 + slot).pool(PoolMode::Max)
}

fn with_table(npu: Npu) -> Assembler {
    Assembler::new(npu).load_table(&[0; 256]).op(Opcode::DmaWait, 0).clone()
}

#[test]
fn a_table_must_be_loaded_and_waited_for() {
    assert_eq!(look_up(&mut with_table(Npu::U55_128), 0).broken_rules(), []);
    assert_eq!(look_up(&mut with_table(Npu::U55_128), 1).broken_rules(), [Rule::MissingTable]);
    let unawaited = look_up(Assembler::new(Npu::U55_128).load_table(&[0; 256]), 0).broken_rules();
    assert_eq!(unawaited, [Rule::MissingDmaWait]);
    let refilled = look_up(&mut with_table(Npu::U55_128), 0).load_table(&[1; 256]).broken_rules();
    assert_eq!(refilled, [Rule::MissingKernelWait]);
}

#[test]
fn on_16_banks_a_kernel_without_a_table_destroys_the_tables() {
    let reused = |npu| look_up(copy(&mut with_table(npu), 0, 0x2000), 0).broken_rules();
    assert_eq!((reused(Npu::U55_128), reused(Npu::U55_64)), (vec![], vec![Rule::MissingTable]));
    let overtaken = |npu| {
        let mut stream = with_table(npu);
        look_up(&mut stream, 0)
            .kernel(0, 0x2000, SHAPE)
            .set(R::Blockdep, 1)
            .pool(PoolMode::Max)
            .broken_rules()
    };
    assert_eq!(
        (overtaken(Npu::U55_128), overtaken(Npu::U55_64)),
        (vec![], vec![Rule::BlockDependency])
    );
}

#[test]
fn a_weight_buffer_must_stay_intact() {
    let rules = |scribble_at| {
        let mut stream = Assembler::new(Npu::U55_128);
        let (offset, length) = stream.constant(&encode_weights(&[0; 512]));
        stream.dma((0, offset), (1, 0x1000), length).op(Opcode::DmaWait, 0);
        copy(&mut stream, 0, scribble_at).kernel(0, 0x2000, SHAPE).filters(&[0], &[0; 16]);
        stream.set_all(&[(R::WeightRegion, 1), (R::WeightBase, 0x1000), (R::WeightLength, length)]);
        stream.op(Opcode::Conv, 0).broken_rules()
    };
    assert_eq!((rules(0x3000), rules(0x1100)), (vec![], vec![Rule::WeightStream]));
}

#[test]
fn trust_in_the_depth_of_the_dma_queue_is_a_warning() {
    let warnings = |waits: bool| {
        let mut stream = Assembler::new(Npu::U55_128);
        stream.dma((0, 0), (1, 0x1000), 128);
        stream.words.extend(waits.then_some(Opcode::DmaWait.word(0)));
        copy(stream.dma((0, 0), (1, 0x3000), 128), 0x1000, 0x2000);
        let regions = &stream.regions();
        let environment = Environment {
            regions,
            inputs: &[],
            outputs: &[],
            preserved: &[],
            decode_weights: false,
        };
        let verdict = verify(&stream.program(), &environment);
        assert_eq!(verdict.violations, []);
        Vec::from_iter(verdict.warnings.iter().map(|warning| warning.rule))
    };
    assert_eq!((warnings(true), warnings(false)), (vec![], vec![Rule::ImplicitDmaWait]));
}
