//! Writes small command streams, and the memory to run them in.

use avior_rt::npu::u55::{ElementwiseMode, FeatureMapRegisters, Opcode, PoolMode, Register as R};
use avior_rt::npu::{AnyNpu, Npu, Payload, STOP_MASK, payload};

use crate::{Environment, Executor, Program, Region, Rule, Violation, verify};

pub const RAM_BYTES: usize = 0x4000;
/// RAM below this address holds data when a stream starts.
pub const INPUT_BYTES: usize = 0x1000;
/// No stream may write here.
const PRESERVED: std::ops::Range<usize> = 0x3800..0x3801;
pub const IFM: FeatureMapRegisters = FeatureMapRegisters::IFM;
pub const IFM2: FeatureMapRegisters = FeatureMapRegisters::IFM2;
pub const OFM: FeatureMapRegisters = FeatureMapRegisters::OFM;
/// Height, width and depth.
pub type Shape = [i64; 3];

#[derive(Clone)]
pub struct Assembler {
    pub npu: Npu,
    pub words: Vec<u32>,
    /// Region 0.
    pub constants: Vec<u8>,
}

impl Assembler {
    pub fn new(npu: Npu) -> Self {
        let mut stream = Self { npu, words: Vec::new(), constants: vec![0; 2048] };
        if npu.is_u65() {
            stream.set(R::ParallelMode, i64::from(npu.cores()) - 1);
        }
        stream
    }

    /// For a register with a payload, bits 47:32 of `value` go in the parameter.
    pub fn set(&mut self, register: R, value: i64) -> &mut Self {
        match register.payload() {
            Payload::None => self.words.push(register.word(value as u16)),
            _ => self.words.extend([register.word((value >> 32) as u16), value as u32]),
        }
        self
    }

    pub fn set_all(&mut self, values: &[(R, i64)]) -> &mut Self {
        values.iter().fold(self, |stream, &(register, value)| stream.set(register, value))
    }

    pub fn op(&mut self, opcode: Opcode, parameter: u16) -> &mut Self {
        self.words.push(opcode.word(parameter));
        self
    }

    pub fn pool(&mut self, mode: PoolMode) -> &mut Self {
        self.op(Opcode::Pool, mode.code())
    }

    pub fn elementwise(&mut self, mode: ElementwiseMode) -> &mut Self {
        self.op(Opcode::Elementwise, mode.code())
    }

    /// A signed NHWC feature map in region 1, in one tile.
    pub fn map(
        &mut self,
        names: FeatureMapRegisters,
        base: i64,
        shape: Shape,
        bytes: i64,
    ) -> &mut Self {
        let [height, width, depth] = shape;
        let log2 = i64::from(bytes.ilog2());
        let precision = if names == OFM { 0x101 | log2 << 1 } else { 1 | log2 << 2 };
        self.set_all(&[
            (names.region, 1),
            (names.precision, precision),
            (names.zero_point, 0),
            (names.bases[0], base),
            (names.width0_m1, width - 1),
            (names.height0_m1, height - 1),
            (names.stride_x, depth * bytes),
            (names.stride_y, width * depth * bytes),
        ])
    }

    pub fn output(&mut self, base: i64, shape: Shape, bytes: i64) -> &mut Self {
        self.map(OFM, base, shape, bytes).set_all(&[
            (R::OfmHeightM1, shape[0] - 1),
            (R::OfmWidthM1, shape[1] - 1),
            (R::OfmDepthM1, shape[2] - 1),
        ])
    }

    /// Sets up a legal unscaled 1x1 int8 kernel with blocks of 2x2x16, without starting it.
    pub fn kernel(&mut self, from: i64, to: i64, shape: Shape) -> &mut Self {
        let input_end = 2 + 2 * i64::from(self.npu.granules().ifm);
        self.map(IFM, from, shape, 1).output(to, shape, 1).set_all(&[
            (R::IfmDepthM1, shape[2] - 1),
            (R::OfmBlkHeightM1, 1),
            (R::OfmBlkWidthM1, 1),
            (R::OfmBlkDepthM1, 15),
            (R::IfmIbEnd, input_end),
            (R::Ifm2IbStart, input_end / 2 + 1),
            (R::AbStart, input_end),
            (R::ActivationMin, -32768),
            (R::ActivationMax, 32767),
            (R::OfmScale, 1),
            (R::OpaScale, 1),
            (R::OpbScale, 1),
        ]);
        let pads = [R::IfmPadTop, R::IfmPadLeft, R::IfmPadBottom, R::IfmPadRight];
        let window = [R::KernelHeightM1, R::KernelWidthM1, R::KernelStride, R::IfmUpscale];
        let others = [R::AccFormat, R::Activation, R::Blockdep, R::Ifm2Broadcast];
        [pads, window, others]
            .concat()
            .into_iter()
            .fold(self, |stream, register| stream.set(register, 0))
    }

    /// Starts a DMA. Each end is a region and an offset.
    pub fn dma(&mut self, from: (i64, i64), to: (i64, i64), length: i64) -> &mut Self {
        self.set_all(&[
            (R::Dma0SrcRegion, from.0),
            (R::Dma0Src, from.1),
            (R::Dma0DstRegion, to.0),
            (R::Dma0Dst, to.1),
            (R::Dma0Len, length),
        ])
        .op(Opcode::DmaStart, 0)
    }

    /// Starts a DMA of `table` to slot 0.
    pub fn load_table(&mut self, table: &[u8]) -> &mut Self {
        let (offset, length) = self.constant(table);
        self.dma((0, offset), (0x103, i64::from(self.npu.shram_banks() - 2) * 1024), length)
    }

    /// Adds constant data, padded to 16 bytes, and gives its offset and length.
    pub fn constant(&mut self, bytes: &[u8]) -> (i64, i64) {
        let offset = self.constants.len();
        self.constants.extend(bytes);
        self.constants.resize(self.constants.len().next_multiple_of(16), 0xff);
        (offset as i64, (self.constants.len() - offset) as i64)
    }

    /// Points core 0 at `weights`, which are in stream order, and at unit scales with `biases`.
    pub fn filters(&mut self, weights: &[i16], biases: &[i64]) -> &mut Self {
        let entry = |bias: &i64| [&bias.to_le_bytes()[..5], &[1, 0, 0, 0, 0]].concat();
        let scales = self.constant(&biases.iter().flat_map(entry).collect::<Vec<_>>());
        let weights = self.constant(&encode_weights(weights));
        self.set_all(&[
            (R::OfmPrecision, 1),
            (R::WeightRegion, 0),
            (R::WeightBase, weights.0),
            (R::WeightLength, weights.1),
            (R::ScaleRegion, 0),
            (R::ScaleBase, scales.0),
            (R::ScaleLength, scales.1),
        ])
    }

    /// The driver payload, with a STOP added.
    pub fn payload(&self) -> Vec<u8> {
        payload_of(self.npu, &[&self.words[..], &[Opcode::Stop.word(STOP_MASK)]].concat())
    }

    pub fn program(&self) -> Program {
        Program::decode(&self.payload()).unwrap()
    }

    pub fn regions(&self) -> [Region<'_>; 2] {
        [Region::Constant(&self.constants), Region::Ram { start: 0, size: RAM_BYTES }]
    }

    /// The rules that the stream breaks.
    pub fn broken_rules(&self) -> Vec<Rule> {
        broken_rules(&self.program(), &self.regions(), 0)
    }

    /// The RAM after running the stream with `input` at address 0.
    pub fn try_run(&self, input: &[u8]) -> Result<Vec<u8>, Violation> {
        let mut ram = input.to_vec();
        ram.resize(RAM_BYTES, 0);
        Executor::new(self.program())?.run(&self.regions(), &mut ram)?;
        Ok(ram)
    }
}

pub fn payload_of(npu: impl Into<AnyNpu>, words: &[u32]) -> Vec<u8> {
    let header = payload::header(npu, words.len()).unwrap();
    header.iter().chain(words).flat_map(|word| word.to_le_bytes()).collect()
}

/// The rules that a program breaks, if it owes `output_bytes` straight after its input.
pub fn broken_rules(program: &Program, regions: &[Region], output_bytes: usize) -> Vec<Rule> {
    let (input, output) = (0..INPUT_BYTES, INPUT_BYTES..INPUT_BYTES + output_bytes);
    let environment = Environment {
        regions,
        inputs: &[input],
        outputs: &[output],
        preserved: &[PRESERVED],
        decode_weights: true,
    };
    verify(program, &environment).violations.iter().map(|violation| violation.rule).collect()
}

/// One slice of 9-bit weights, without palette or compression.
pub fn encode_weights(weights: &[i16]) -> Vec<u8> {
    let header = [(6, 3), (weights.len() as u32 - 1, 15), (7, 3), (0, 1), (1, 1), (0, 10), (7, 3)];
    let codes = weights
        .iter()
        .map(|&weight| (u32::from(weight.unsigned_abs()) << 1 | u32::from(weight < 0), 9));
    let fields = header.into_iter().chain(codes).chain([(7, 3)]);
    let bits: Vec<u8> = fields
        .flat_map(|(value, width)| (0..width).map(move |bit| (value >> bit & 1) as u8))
        .collect();
    bits.chunks(8)
        .map(|byte| byte.iter().rev().fold(0xff, |packed, bit| packed << 1 | bit))
        .collect()
}
