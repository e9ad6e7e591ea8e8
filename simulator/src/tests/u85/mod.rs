//! Ethos-U85, on streams assembled here.

mod device;
mod execution;
mod rules;

use avior_rt::npu::u85::{
    ElementwiseMode, FeatureMapRegisters, Opcode, PoolMode, Register as R, Size,
};
use avior_rt::npu::{Payload, STOP_MASK};

use super::assembler::{RAM_BYTES, Shape, broken_rules, encode_weights, payload_of};
use crate::{Executor, Program, Region, Rule, Violation};

const IFM: FeatureMapRegisters = FeatureMapRegisters::IFM;
const IFM2: FeatureMapRegisters = FeatureMapRegisters::IFM2;
const OFM: FeatureMapRegisters = FeatureMapRegisters::OFM;
/// Where kernels write, just after the RAM that holds data.
const OUT: i64 = 0x1000;
// Parts of register values.
const INT8_OUT: i64 = 0x101;
const CHAINED: i64 = 2 << 14;
const NOWHERE: i64 = 3 << 14;
const MICRO_2X2: i64 = 3 << 8;
const KEEP: i64 = 1 << 6;
const FROM_KEPT: i64 = 1 << 4;
const NO_CLIP: i64 = 1 << 12;

/// A stream for Ethos-U85-512, whose micro-blocks serve every kernel.
#[derive(Clone, Default)]
struct Stream {
    words: Vec<u32>,
    constants: Vec<u8>,
}

impl Stream {
    /// Sets up a legal unscaled 1x1 int8 kernel from address 0, in blocks of 2x2x16.
    fn new(shape: Shape) -> Self {
        let mut stream = Self { words: Vec::new(), constants: vec![0; 256] };
        let window = [
            R::IfmPadTop,
            R::IfmPadLeft,
            R::IfmPadBottom,
            R::IfmPadRight,
            R::KernelHeightM1,
            R::KernelWidthM1,
        ];
        let modes = [
            R::KernelStride,
            R::IfmUpscale,
            R::Activation,
            R::Blockdep,
            R::IfmBroadcast,
            R::Ifm2Broadcast,
        ];
        stream.set(
            &[window, modes].concat().into_iter().map(|register| (register, 0)).collect::<Vec<_>>(),
        );
        stream.map(IFM, 0, shape, 1).output(OUT, shape, 1).set(&[
            (R::IfmDepthM1, shape[2] - 1),
            (R::OfmBlkHeightM1, 1),
            (R::OfmBlkWidthM1, 1),
            (R::OfmBlkDepthM1, 15),
            (R::AccFormat, MICRO_2X2),
            (R::WeightFormat, 0),
            (R::ActivationMin, -128),
            (R::ActivationMax, 127),
            (R::OfmScale, 1),
            (R::IfmScale, 1),
            (R::Ifm2Scale, 1),
        ]);
        stream
    }

    /// For a register with a payload, bits 47:32 of its value go in the parameter.
    fn set(&mut self, values: &[(R, i64)]) -> &mut Self {
        for &(register, value) in values {
            match register.payload() {
                Payload::None => self.words.push(register.word(value as u16)),
                _ => self.words.extend([register.word((value >> 32) as u16), value as u32]),
            }
        }
        self
    }

    fn op(&mut self, opcode: Opcode, parameter: u16) -> &mut Self {
        self.words.push(opcode.word(parameter));
        self
    }

    fn pool(&mut self, mode: PoolMode) -> &mut Self {
        self.op(Opcode::Pool, mode.code())
    }

    fn elementwise(&mut self, mode: ElementwiseMode) -> &mut Self {
        self.op(Opcode::Elementwise, mode.code())
    }

    /// A signed NHWC feature map in region 1.
    fn map(
        &mut self,
        names: FeatureMapRegisters,
        base: i64,
        shape: Shape,
        bytes: i64,
    ) -> &mut Self {
        let ([height, width, depth], log2) = (shape, i64::from(bytes.ilog2()));
        self.set(&[
            (names.region, 1),
            (names.precision, if names == OFM { INT8_OUT | log2 << 1 } else { 1 | log2 << 2 }),
            (names.zero_point, 0),
            (names.bases[0], base),
            (names.width0_m1, width - 1),
            (names.height0_m1, height - 1),
            (names.stride_x, depth * bytes),
            (names.stride_y, width * depth * bytes),
        ])
    }

    fn output(&mut self, base: i64, shape: Shape, bytes: i64) -> &mut Self {
        let sizes = [R::OfmHeightM1, R::OfmWidthM1, R::OfmDepthM1];
        self.map(OFM, base, shape, bytes).set(&[0, 1, 2].map(|axis| (sizes[axis], shape[axis] - 1)))
    }

    /// Has the next kernel write chain buffer `buffer`.
    fn hand_on(&mut self, buffer: i64) -> &mut Self {
        self.set(&[(R::OfmPrecision, INT8_OUT | CHAINED), (R::OfmRegion, buffer)])
    }

    /// Has the next kernel read its IFM from chain buffer `buffer`.
    fn take_over(&mut self, buffer: i64) -> &mut Self {
        self.set(&[(R::IfmPrecision, 1 | CHAINED), (R::IfmRegion, buffer), (R::IfmZeroPoint, 0)])
    }

    /// Sets up a DMA. Each end is a region and an offset.
    fn dma(&mut self, from: (i64, i64), to: (i64, i64), length: i64) -> &mut Self {
        let source = [(R::Dma0SrcRegion, from.0), (R::Dma0Src, from.1), (R::Dma0Len, length)];
        self.set(&source).set(&[(R::Dma0DstRegion, to.0), (R::Dma0Dst, to.1)])
    }

    fn start_dma(&mut self) -> &mut Self {
        self.op(Opcode::DmaStart, 0)
    }

    /// Adds constant data, padded to 16 bytes, and points a base and a length register at it.
    fn constant(&mut self, [base, length]: [R; 2], bytes: &[u8]) -> &mut Self {
        let offset = self.constants.len();
        self.constants.extend(bytes);
        self.constants.resize(self.constants.len().next_multiple_of(16), 0xff);
        self.set(&[(base, offset as i64), (length, (self.constants.len() - offset) as i64)])
    }

    /// Gives the two decoders their streams, and 16 channels a unit scale and `bias`.
    fn filters(&mut self, streams: [&[u8]; 2], bias: i32) -> &mut Self {
        let entry = [&bias.to_le_bytes()[..], &[1, 0, 0, 0, 0, 0]].concat();
        self.set(&[(R::OfmPrecision, 1), (R::WeightRegion, 0), (R::ScaleRegion, 0)])
            .constant([R::ScaleBase, R::ScaleLength], &entry.repeat(16))
            .constant([R::WeightBase, R::WeightLength], streams[0])
            .constant([R::Weight1Base, R::Weight1Length], streams[1])
    }

    fn payload(&self) -> Vec<u8> {
        payload_of(Size::Macs512, &[&self.words[..], &[Opcode::Stop.word(STOP_MASK)]].concat())
    }

    fn regions(&self) -> [Region<'_>; 2] {
        [Region::Constant(&self.constants), Region::Ram { start: 0, size: RAM_BYTES }]
    }

    fn broken_rules(&self) -> Vec<Rule> {
        broken_rules(&Program::decode(&self.payload()).unwrap(), &self.regions(), 0)
    }

    /// The bytes from [`OUT`] on, after running a legal stream with `input` at address 0.
    #[track_caller]
    fn try_run(&self, input: &[i8], count: usize) -> Result<Vec<i8>, Violation> {
        assert_eq!(self.broken_rules(), []);
        let mut ram = Vec::from_iter(input.iter().map(|value| value.cast_unsigned()));
        ram.resize(RAM_BYTES, 0);
        Executor::new(Program::decode(&self.payload()).unwrap())?.run(&self.regions(), &mut ram)?;
        Ok(ram[OUT as usize..][..count].iter().map(|byte| byte.cast_signed()).collect())
    }

    #[track_caller]
    fn assert_gives(&self, input: &[i8], expected: &[i8]) {
        assert_eq!(self.try_run(input, expected.len()).unwrap(), expected);
    }
}

/// A depth-first 1x1 convolution from one channel to 16, set up but not started. Channel `c` has
/// the weight `weight(c)`, and all have the bias 1.
fn pointwise(weight: fn(usize) -> i16) -> Stream {
    // A decoder has every second four channels, and a slab is eight runs of eight inputs.
    let streams = [0, 1].map(|decoder| {
        let mut weights = vec![0; 512];
        for (place, channel) in (0..16).filter(|channel| channel / 4 % 2 == decoder).enumerate() {
            weights[8 * place] = weight(channel);
        }
        encode_weights(&weights)
    });
    let mut stream = Stream::new([1, 1, 1]);
    stream.output(OUT, [1, 1, 16], 1).filters([&streams[0], &streams[1]], 1);
    stream
}

/// `|a - b|` as a chain of two kernels, with `between` between them.
fn distance(between: impl Fn(&mut Stream)) -> Stream {
    let mut stream = Stream::new([1, 1, 2]);
    stream.map(IFM2, 2, [1, 1, 2], 1).hand_on(0).elementwise(ElementwiseMode::Sub);
    stream.take_over(0).map(OFM, OUT, [1, 1, 2], 1);
    between(&mut stream);
    stream.elementwise(ElementwiseMode::Abs);
    stream
}

/// Doubles a row of two pixels, set up but not started.
fn resize() -> Stream {
    let mut stream = Stream::new([1, 2, 1]);
    stream.output(OUT, [1, 4, 1], 1).set(&[
        (R::OfmBlkHeightM1, 0),
        (R::Ifm2ZeroPoint, 0),
        (R::KernelWidthM1, 1),
        (R::ResizeXScaleNM1, 1),
        (R::ResizeXOffset, 0),
        (R::ResizeXStep, 1 << 16 | 1),
        (R::ResizeYScaleNM1, 0),
        (R::ResizeYOffset, 0),
        (R::ResizeYStep, 1 << 32),
        (R::OfmScale, (3 << 13 | 17) << 32 | 1),
    ]);
    stream
}
