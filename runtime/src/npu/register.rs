//! The registers that a command stream sets, with the width of each.
//!
//! A register keeps its value between operations. Names ending in `M1` hold a size minus one.

/// What the word after a register's command word holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Payload {
    /// No word follows: the value is the 16-bit parameter.
    None,
    /// An unsigned number of this many bits.
    Bits(u32),
    /// Bits 31:0 of an offset or length. On Ethos-U65 the parameter holds bits 39:32.
    Address,
    /// As `Address`, in two's complement.
    Stride,
}

macro_rules! registers {
    ($($variant:ident = $code:literal $name:literal $mask:literal $payload:ident $(($bits:literal))?,)*) => {
        /// A register. `register as usize` is a dense index below [`Register::COUNT`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Register {
            $($variant,)*
        }

        impl Register {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];
            pub const COUNT: usize = Self::ALL.len();

            /// The low half of the command word, with the payload flag if a word follows.
            pub const fn code(self) -> u16 {
                match self {
                    $(Self::$variant => $code,)*
                }
            }

            pub const fn from_code(code: u16) -> Option<Self> {
                match code {
                    $($code => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// Arm's name for the register.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// The bits of the 16-bit parameter that the hardware defines.
            pub const fn parameter_mask(self) -> u16 {
                match self {
                    $(Self::$variant => $mask,)*
                }
            }

            pub const fn payload(self) -> Payload {
                match self {
                    $(Self::$variant => Payload::$payload $(($bits))?,)*
                }
            }
        }
    };
}

// Code, name, defined bits of the parameter, payload.
registers! {
    IfmPadTop = 0x0100 "IFM_PAD_TOP" 0x007f None,
    IfmPadLeft = 0x0101 "IFM_PAD_LEFT" 0x007f None,
    IfmPadRight = 0x0102 "IFM_PAD_RIGHT" 0x00ff None,
    IfmPadBottom = 0x0103 "IFM_PAD_BOTTOM" 0x00ff None,
    IfmDepthM1 = 0x0104 "IFM_DEPTH_M1" 0xffff None,
    IfmPrecision = 0x0105 "IFM_PRECISION" 0xc3cd None,
    IfmUpscale = 0x0107 "IFM_UPSCALE" 0x0003 None,
    IfmZeroPoint = 0x0109 "IFM_ZERO_POINT" 0xffff None,
    IfmWidth0M1 = 0x010a "IFM_WIDTH0_M1" 0xffff None,
    IfmHeight0M1 = 0x010b "IFM_HEIGHT0_M1" 0xffff None,
    IfmHeight1M1 = 0x010c "IFM_HEIGHT1_M1" 0xffff None,
    IfmIbEnd = 0x010d "IFM_IB_END" 0x003f None,
    IfmRegion = 0x010f "IFM_REGION" 0x0007 None,
    OfmWidthM1 = 0x0111 "OFM_WIDTH_M1" 0xffff None,
    OfmHeightM1 = 0x0112 "OFM_HEIGHT_M1" 0xffff None,
    OfmDepthM1 = 0x0113 "OFM_DEPTH_M1" 0xffff None,
    OfmPrecision = 0x0114 "OFM_PRECISION" 0xc1c7 None,
    OfmBlkWidthM1 = 0x0115 "OFM_BLK_WIDTH_M1" 0x003f None,
    OfmBlkHeightM1 = 0x0116 "OFM_BLK_HEIGHT_M1" 0x001f None,
    OfmBlkDepthM1 = 0x0117 "OFM_BLK_DEPTH_M1" 0x007f None,
    OfmZeroPoint = 0x0118 "OFM_ZERO_POINT" 0xffff None,
    OfmWidth0M1 = 0x011a "OFM_WIDTH0_M1" 0xffff None,
    OfmHeight0M1 = 0x011b "OFM_HEIGHT0_M1" 0xffff None,
    OfmHeight1M1 = 0x011c "OFM_HEIGHT1_M1" 0xffff None,
    OfmRegion = 0x011f "OFM_REGION" 0x0007 None,
    KernelWidthM1 = 0x0120 "KERNEL_WIDTH_M1" 0xffff None,
    KernelHeightM1 = 0x0121 "KERNEL_HEIGHT_M1" 0xffff None,
    KernelStride = 0x0122 "KERNEL_STRIDE" 0x027f None,
    ParallelMode = 0x0123 "PARALLEL_MODE" 0x0001 None,
    AccFormat = 0x0124 "ACC_FORMAT" 0x0003 None,
    Activation = 0x0125 "ACTIVATION" 0x701f None,
    ActivationMin = 0x0126 "ACTIVATION_MIN" 0xffff None,
    ActivationMax = 0x0127 "ACTIVATION_MAX" 0xffff None,
    WeightRegion = 0x0128 "WEIGHT_REGION" 0x0007 None,
    ScaleRegion = 0x0129 "SCALE_REGION" 0x0007 None,
    AbStart = 0x012d "AB_START" 0x003f None,
    Blockdep = 0x012f "BLOCKDEP" 0x0003 None,
    Dma0SrcRegion = 0x0130 "DMA0_SRC_REGION" 0x0707 None,
    Dma0DstRegion = 0x0131 "DMA0_DST_REGION" 0x0707 None,
    Dma0Size0 = 0x0132 "DMA0_SIZE0" 0xffff None,
    Dma0Size1 = 0x0133 "DMA0_SIZE1" 0xffff None,
    Ifm2Broadcast = 0x0180 "IFM2_BROADCAST" 0x00c7 None,
    Ifm2Scalar = 0x0181 "IFM2_SCALAR" 0xffff None,
    Ifm2Precision = 0x0185 "IFM2_PRECISION" 0x00cd None,
    Ifm2ZeroPoint = 0x0189 "IFM2_ZERO_POINT" 0xffff None,
    Ifm2Width0M1 = 0x018a "IFM2_WIDTH0_M1" 0xffff None,
    Ifm2Height0M1 = 0x018b "IFM2_HEIGHT0_M1" 0xffff None,
    Ifm2Height1M1 = 0x018c "IFM2_HEIGHT1_M1" 0xffff None,
    Ifm2IbStart = 0x018d "IFM2_IB_START" 0x003f None,
    Ifm2Region = 0x018f "IFM2_REGION" 0x0007 None,
    IfmBase0 = 0x4000 "IFM_BASE0" 0x00ff Address,
    IfmBase1 = 0x4001 "IFM_BASE1" 0x00ff Address,
    IfmBase2 = 0x4002 "IFM_BASE2" 0x00ff Address,
    IfmBase3 = 0x4003 "IFM_BASE3" 0x00ff Address,
    IfmStrideX = 0x4004 "IFM_STRIDE_X" 0x00ff Stride,
    IfmStrideY = 0x4005 "IFM_STRIDE_Y" 0x00ff Stride,
    IfmStrideC = 0x4006 "IFM_STRIDE_C" 0x00ff Stride,
    OfmBase0 = 0x4010 "OFM_BASE0" 0x00ff Address,
    OfmBase1 = 0x4011 "OFM_BASE1" 0x00ff Address,
    OfmBase2 = 0x4012 "OFM_BASE2" 0x00ff Address,
    OfmBase3 = 0x4013 "OFM_BASE3" 0x00ff Address,
    OfmStrideX = 0x4014 "OFM_STRIDE_X" 0x00ff Stride,
    OfmStrideY = 0x4015 "OFM_STRIDE_Y" 0x00ff Stride,
    OfmStrideC = 0x4016 "OFM_STRIDE_C" 0x00ff Stride,
    WeightBase = 0x4020 "WEIGHT_BASE" 0x00ff Address,
    WeightLength = 0x4021 "WEIGHT_LENGTH" 0x0000 Bits(32),
    ScaleBase = 0x4022 "SCALE_BASE" 0x00ff Address,
    ScaleLength = 0x4023 "SCALE_LENGTH" 0x0000 Bits(20),
    OfmScale = 0x4024 "OFM_SCALE" 0x003f Bits(32),
    OpaScale = 0x4025 "OPA_SCALE" 0x003f Bits(32),
    OpbScale = 0x4026 "OPB_SCALE" 0x0000 Bits(16),
    Dma0Src = 0x4030 "DMA0_SRC" 0x00ff Address,
    Dma0Dst = 0x4031 "DMA0_DST" 0x00ff Address,
    Dma0Len = 0x4032 "DMA0_LEN" 0x00ff Address,
    Dma0Skip0 = 0x4033 "DMA0_SKIP0" 0x00ff Stride,
    Dma0Skip1 = 0x4034 "DMA0_SKIP1" 0x00ff Stride,
    Ifm2Base0 = 0x4080 "IFM2_BASE0" 0x00ff Address,
    Ifm2Base1 = 0x4081 "IFM2_BASE1" 0x00ff Address,
    Ifm2Base2 = 0x4082 "IFM2_BASE2" 0x00ff Address,
    Ifm2Base3 = 0x4083 "IFM2_BASE3" 0x00ff Address,
    Ifm2StrideX = 0x4084 "IFM2_STRIDE_X" 0x00ff Stride,
    Ifm2StrideY = 0x4085 "IFM2_STRIDE_Y" 0x00ff Stride,
    Ifm2StrideC = 0x4086 "IFM2_STRIDE_C" 0x00ff Stride,
    Weight1Base = 0x4090 "WEIGHT1_BASE" 0x00ff Address,
    Weight1Length = 0x4091 "WEIGHT1_LENGTH" 0x0000 Bits(32),
    Scale1Base = 0x4092 "SCALE1_BASE" 0x00ff Address,
    Scale1Length = 0x4093 "SCALE1_LENGTH" 0x0000 Bits(20),
}

impl Register {
    /// The command word that sets this register; its payload word, if any, comes next.
    pub const fn word(self, parameter: u16) -> u32 {
        self.code() as u32 | (parameter as u32) << 16
    }
}

/// The registers that describe one feature map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FeatureMapRegisters {
    pub region: Register,
    pub precision: Register,
    pub zero_point: Register,
    /// The four tiles: top left, top right, bottom left, bottom right.
    pub bases: [Register; 4],
    pub width0_m1: Register,
    pub height0_m1: Register,
    pub height1_m1: Register,
    pub stride_x: Register,
    pub stride_y: Register,
    pub stride_c: Register,
}

impl FeatureMapRegisters {
    pub const IFM: Self = Self {
        region: Register::IfmRegion,
        precision: Register::IfmPrecision,
        zero_point: Register::IfmZeroPoint,
        bases: [Register::IfmBase0, Register::IfmBase1, Register::IfmBase2, Register::IfmBase3],
        width0_m1: Register::IfmWidth0M1,
        height0_m1: Register::IfmHeight0M1,
        height1_m1: Register::IfmHeight1M1,
        stride_x: Register::IfmStrideX,
        stride_y: Register::IfmStrideY,
        stride_c: Register::IfmStrideC,
    };

    pub const IFM2: Self = Self {
        region: Register::Ifm2Region,
        precision: Register::Ifm2Precision,
        zero_point: Register::Ifm2ZeroPoint,
        bases: [Register::Ifm2Base0, Register::Ifm2Base1, Register::Ifm2Base2, Register::Ifm2Base3],
        width0_m1: Register::Ifm2Width0M1,
        height0_m1: Register::Ifm2Height0M1,
        height1_m1: Register::Ifm2Height1M1,
        stride_x: Register::Ifm2StrideX,
        stride_y: Register::Ifm2StrideY,
        stride_c: Register::Ifm2StrideC,
    };

    pub const OFM: Self = Self {
        region: Register::OfmRegion,
        precision: Register::OfmPrecision,
        zero_point: Register::OfmZeroPoint,
        bases: [Register::OfmBase0, Register::OfmBase1, Register::OfmBase2, Register::OfmBase3],
        width0_m1: Register::OfmWidth0M1,
        height0_m1: Register::OfmHeight0M1,
        height1_m1: Register::OfmHeight1M1,
        stride_x: Register::OfmStrideX,
        stride_y: Register::OfmStrideY,
        stride_c: Register::OfmStrideC,
    };
}
