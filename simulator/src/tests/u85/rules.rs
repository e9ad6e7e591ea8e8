//! Each rule fires when one field of a legal stream is changed.

use super::*;

const SHAPE: Shape = [4, 4, 16];

#[track_caller]
fn assert_breaks(stream: &Stream, rule: Rule) {
    assert_eq!(stream.broken_rules().first(), Some(&rule));
}

#[test]
fn a_minimum_is_known_along_one_axis_only() {
    let mut stream = Stream::new(SHAPE);
    stream.output(OUT, [1, 1, 16], 1).set(&[(R::KernelWidthM1, 3)]);
    assert!(!stream.clone().pool(PoolMode::Min).broken_rules().contains(&Rule::Unmodelled));
    assert_breaks(stream.set(&[(R::KernelHeightM1, 3)]).pool(PoolMode::Min), Rule::Unmodelled);
}

#[test]
fn each_rule_for_one_kernel_fires() {
    assert_eq!(Stream::new(SHAPE).pool(PoolMode::Sum).broken_rules(), []);
    for (change, rule) in [
        ((R::OfmScale, 1 << 31), Rule::FieldOverflow),
        ((R::OfmScale, 2 << 45 | 1), Rule::Unmodelled),
        ((R::IfmUpscale, 1), Rule::Unmodelled),
        ((R::IfmHeight0M1, 1), Rule::UnsetRegister),
        ((R::IfmPrecision, 1 | 2 << 2), Rule::HardwareLimit),
        ((R::OfmPrecision, INT8_OUT | 1 << 9 | 1 << 11), Rule::HardwareLimit),
        ((R::IfmBase0, RAM_BYTES as i64), Rule::OutOfRegion),
        ((R::IfmBase0, 0x2000), Rule::UninitialisedRead),
        ((R::OfmBase0, 0x3800), Rule::LiveOverwrite),
        ((R::OfmBase0, 32), Rule::SelfOverwrite),
        ((R::AccFormat, 0), Rule::BlockConfig),
        ((R::OfmBlkWidthM1, 2), Rule::BlockConfig),
        ((R::OfmBlkDepthM1, 7), Rule::BlockConfig),
        ((R::Activation, 4), Rule::MissingTable),
        ((R::Activation, 8), Rule::Unmodelled),
        ((R::AccFormat, MICRO_2X2 | FROM_KEPT), Rule::KeptAccumulators),
        ((R::OfmPrecision, INT8_OUT | CHAINED), Rule::Chain),
    ] {
        let rules = Stream::new(SHAPE).set(&[change]).pool(PoolMode::Sum).broken_rules();
        assert_eq!(rules.first(), Some(&rule), "{change:?}");
    }
    let with = |changes: &[_]| Stream::new(SHAPE).set(changes).pool(PoolMode::Sum).clone();
    assert_breaks(&with(&[(R::OfmRegion, 0), (R::OfmBase0, 0)]), Rule::WriteToConstant);
    assert_breaks(&with(&[(R::OfmHeightM1, 0xffff), (R::OfmWidthM1, 0xffff)]), Rule::TooLarge);
    assert_breaks(
        &with(&[(R::OfmPrecision, INT8_OUT | 1 << 6), (R::OfmStrideC, 72)]),
        Rule::Misaligned,
    );
    assert_breaks(Stream::new(SHAPE).op(Opcode::Stop, STOP_MASK), Rule::Malformed);
    let unwritten =
        broken_rules(&Program::decode(&with(&[]).payload()).unwrap(), &with(&[]).regions(), 257);
    assert_eq!(unwritten, [Rule::UnwrittenOutput]);
}

#[test]
fn a_block_must_fit_each_internal_memory() {
    let block =
        |height: i64, width: i64| [(R::OfmBlkHeightM1, height - 1), (R::OfmBlkWidthM1, width - 1)];
    assert_eq!(Stream::new(SHAPE).set(&block(16, 32)).pool(PoolMode::Sum).broken_rules(), []);
    assert_breaks(Stream::new(SHAPE).set(&block(18, 32)).pool(PoolMode::Sum), Rule::ShramLayout);

    // With strides of 0, a large input needs no memory. Stride 3 reads nine times the block.
    let mut strided = Stream::new([16, 16, 16]);
    strided
        .map(IFM, 0, [46, 46, 16], 1)
        .set(&[(R::IfmStrideY, 0), (R::KernelStride, 1 << 6 | 1 << 9)]);
    assert_eq!(strided.clone().set(&block(10, 10)).pool(PoolMode::Max).broken_rules(), []);
    assert_breaks(strided.set(&block(16, 16)).pool(PoolMode::Max), Rule::ShramLayout);

    let mut wide = Stream::new([1, 128, 48]);
    wide.set(&[(R::IfmStrideX, 0), (R::OfmBlkDepthM1, 47)]);
    assert_eq!(
        wide.clone().set(&block(2, 84)).elementwise(ElementwiseMode::Abs).broken_rules(),
        []
    );
    assert_breaks(wide.set(&block(2, 86)).elementwise(ElementwiseMode::Abs), Rule::ShramLayout);

    let mut broadcast = Stream::new([1, 128, 48]);
    broadcast.set(&[(R::IfmStrideX, 0), (R::OfmBlkDepthM1, 47), (R::IfmBroadcast, 4)]);
    assert_eq!(broadcast.set(&block(2, 86)).elementwise(ElementwiseMode::Abs).broken_rules(), []);
}

#[test]
fn a_resize_must_agree_with_its_block() {
    assert_breaks(resize().set(&[(R::ResizeXStep, 1)]).op(Opcode::Resize, 0), Rule::BlockConfig);
    assert_breaks(resize().set(&[(R::OfmBlkDepthM1, 31)]).op(Opcode::Resize, 0), Rule::BlockConfig);
    assert_breaks(
        resize().set(&[(R::ResizeXOffset, 2)]).op(Opcode::Resize, 0),
        Rule::HardwareLimit,
    );
}

#[test]
fn weights_must_be_those_of_the_kernel() {
    for change in
        [(R::Weight1Length, 0), (R::WeightFormat, 1), (R::KernelStride, 4), (R::ScaleLength, 144)]
    {
        assert_breaks(pointwise(|_| 1).set(&[change]).op(Opcode::Conv, 0), Rule::WeightStream);
    }
    let sparse = |first: [i16; 4]| {
        let weights = encode_weights(&[&first[..], &[0; 1020]].concat());
        let mut stream = Stream::new([1, 1, 16]);
        stream
            .filters([&weights; 2], 0)
            .set(&[(R::WeightFormat, 1 << 4)])
            .op(Opcode::Conv, 0)
            .broken_rules()
    };
    assert_eq!(sparse([1, 0, 0, -127]), []);
    assert_eq!([[1, 1, 0, 1], [128, 0, 0, 0]].map(sparse), [[Rule::WeightStream]; 2]);
}

#[test]
fn the_kernels_of_a_chain_must_agree() {
    for change in [
        (R::IfmRegion, 1),
        (R::OfmBlkWidthM1, 3),
        (R::Blockdep, 1),
        (R::IfmDepthM1, 1),
        (R::IfmPrecision, 5 | CHAINED),
        (R::OfmPrecision, INT8_OUT | 2 << 9),
    ] {
        assert_breaks(&distance(|stream| _ = stream.set(&[change])), Rule::Chain);
    }
    assert_breaks(&distance(|stream| _ = stream.op(Opcode::KernelWait, 0)), Rule::Chain);
    let longer = |more: i64| {
        distance(|stream| {
            for buffer in 1..=more {
                stream.hand_on(buffer % 3).elementwise(ElementwiseMode::Abs).take_over(buffer % 3);
            }
            stream.map(OFM, OUT, [1, 1, 2], 1);
        })
    };
    assert_eq!(longer(2).broken_rules(), []);
    assert_breaks(&longer(3), Rule::Chain);
}

#[test]
fn registers_are_written_again_after_a_chain() {
    let mut stream = distance(|_| {});
    stream.map(IFM, 0, [1, 1, 2], 1).map(OFM, 0x2000, [1, 1, 2], 1);
    let warnings = |stream: &mut Stream| {
        let program = Program::decode(&stream.elementwise(ElementwiseMode::Add).payload()).unwrap();
        let environment = crate::Environment {
            regions: &stream.regions(),
            inputs: std::slice::from_ref(&(0..4)),
            outputs: &[],
            preserved: &[],
            decode_weights: false,
        };
        Vec::from_iter(
            crate::verify(&program, &environment).warnings.iter().map(|found| found.rule),
        )
    };
    assert_eq!(warnings(&mut stream.clone()), [Rule::StaleRegister]);
    assert_eq!(warnings(stream.map(IFM2, 2, [1, 1, 2], 1)), []);
}

#[test]
fn a_wait_inside_a_chain_covers_only_the_kernels_after_it() {
    let after_filling = |address| {
        let mut stream = Stream::new([1; 3]);
        stream.dma((0, 0), (1, address), 2).start_dma();
        let chain = distance(|stream| _ = stream.op(Opcode::DmaWait, 0));
        stream.words.extend(chain.words);
        stream.broken_rules()
    };
    assert_eq!(after_filling(OUT), []);
    assert_eq!(after_filling(2), [Rule::MissingDmaWait]);
}

#[test]
fn transfers_wait_for_kernels_and_for_each_other() {
    let mut stream = Stream::new(SHAPE);
    stream.pool(PoolMode::Sum).dma((1, OUT), (1, 0x2000), 3);
    assert_breaks(stream.clone().start_dma(), Rule::MissingKernelWait);
    stream.op(Opcode::KernelWait, 0).start_dma().dma((0, 0), (1, OUT), 1);
    assert_breaks(stream.clone().start_dma(), Rule::MissingDmaWait);
    assert_eq!(stream.op(Opcode::DmaWait, 0).start_dma().broken_rules(), []);
    assert_breaks(stream.dma((0, 0), (0x103, 8), 16).start_dma(), Rule::Misaligned);
}

#[test]
fn blockdep_follows_a_reversed_output() {
    let reader = |precision, dependency| {
        let mut stream = Stream::new(SHAPE);
        stream.set(&[(R::OfmPrecision, precision)]).pool(PoolMode::Sum);
        stream.map(IFM, OUT, SHAPE, 1).output(0x2000, SHAPE, 1).set(&[(R::Blockdep, dependency)]);
        stream.pool(PoolMode::Sum).broken_rules()
    };
    // There are four blocks. With its height reversed, the last two are the reader's first two.
    assert_eq!(
        [3, 4].map(|dependency| reader(INT8_OUT, dependency)),
        [vec![], vec![Rule::BlockDependency]]
    );
    assert_eq!(
        [1, 2].map(|dependency| reader(INT8_OUT | 1 << 9, dependency)),
        [vec![], vec![Rule::BlockDependency]]
    );
}

#[test]
fn kept_accumulators_hold_one_block_of_one_form() {
    let keeping = [(R::AccFormat, MICRO_2X2 | KEEP), (R::OfmPrecision, INT8_OUT | NOWHERE)];
    assert_breaks(Stream::new(SHAPE).set(&keeping).pool(PoolMode::Sum), Rule::KeptAccumulators);
    let mut stream = Stream::new([2, 2, 16]);
    stream.set(&keeping).pool(PoolMode::Sum).set(&[(R::OfmPrecision, INT8_OUT)]);
    assert_breaks(
        stream.set(&[(R::AccFormat, MICRO_2X2 | FROM_KEPT | 1)]).pool(PoolMode::Sum),
        Rule::KeptAccumulators,
    );
}
