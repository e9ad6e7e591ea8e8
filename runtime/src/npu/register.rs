//! How a generation declares the registers that a command stream sets.
//!
//! A register keeps its value between operations. Names ending in `M1` hold a size minus one.

/// What the word after a register's command word holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Payload {
    /// No word follows: the value is the 16-bit parameter.
    None,
    /// An unsigned number of this many bits.
    Bits(u32),
    /// Bits 31:0 of an offset or length. On Ethos-U65 and U85 the parameter holds bits 39:32.
    Address,
    /// As `Address`, in two's complement.
    Stride,
}

/// One generation's registers, for code that serves every generation.
pub trait RegisterSet: Copy + Eq + 'static {
    /// How many there are. Each has an [`index`](Self::index) below this.
    const COUNT: usize;

    fn index(self) -> usize;
    fn code(self) -> u16;
    fn from_code(code: u16) -> Option<Self>;
    fn name(self) -> &'static str;
    fn parameter_mask(self) -> u16;
    fn payload(self) -> Payload;
}

/// The registers that describe one feature map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FeatureMapRegisters<R> {
    pub region: R,
    pub precision: R,
    pub zero_point: R,
    /// The four tiles: top left, top right, bottom left, bottom right.
    pub bases: [R; 4],
    pub width0_m1: R,
    pub height0_m1: R,
    pub height1_m1: R,
    pub stride_x: R,
    pub stride_y: R,
    pub stride_c: R,
}

/// Declares `Register`, and the `FeatureMapRegisters` that every generation names alike.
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

            pub const fn payload(self) -> $crate::npu::Payload {
                match self {
                    $(Self::$variant => $crate::npu::Payload::$payload $(($bits))?,)*
                }
            }

            /// The command word that sets this register; its payload word, if any, comes next.
            pub const fn word(self, parameter: u16) -> u32 {
                self.code() as u32 | (parameter as u32) << 16
            }
        }

        impl $crate::npu::RegisterSet for Register {
            const COUNT: usize = Self::ALL.len();

            fn index(self) -> usize {
                self as usize
            }

            fn code(self) -> u16 {
                self.code()
            }

            fn from_code(code: u16) -> Option<Self> {
                Self::from_code(code)
            }

            fn name(self) -> &'static str {
                self.name()
            }

            fn parameter_mask(self) -> u16 {
                self.parameter_mask()
            }

            fn payload(self) -> $crate::npu::Payload {
                self.payload()
            }
        }

        pub type FeatureMapRegisters = $crate::npu::FeatureMapRegisters<Register>;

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
    };
}

pub(super) use registers;
