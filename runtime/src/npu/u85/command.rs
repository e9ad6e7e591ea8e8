//! The commands that do something, as opposed to setting a register.

use crate::npu::command::coded;

/// The parameter of an [`Opcode::Conv`] that multiplies two feature maps.
pub const WEIGHTS_FROM_IFM2: u16 = 1;

coded! {
    /// An operation's code.
    Opcode {
        Stop = 0x00 "STOP",
        Irq = 0x01 "IRQ",
        Conv = 0x02 "CONV",
        Depthwise = 0x03 "DEPTHWISE",
        Pool = 0x05 "POOL",
        Elementwise = 0x06 "ELEMENTWISE",
        Resize = 0x07 "RESIZE",
        DmaStart = 0x10 "DMA_START",
        DmaWait = 0x11 "DMA_WAIT",
        KernelWait = 0x12 "KERNEL_WAIT",
        PmuMask = 0x13 "PMU_MASK",
        Branch = 0x4100 "BRANCH",
    }
}

coded! {
    /// The parameter of [`Opcode::Pool`]. `None` only passes the accumulators on.
    PoolMode {
        Max = 0 "max",
        Average = 1 "average",
        ReduceSum = 2 "reduce-sum",
        Sum = 3 "sum",
        None = 4 "none",
        Min = 5 "min",
        ArgMaxX = 6 "argmax-x",
        ArgMaxY = 7 "argmax-y",
    }
}

coded! {
    /// The parameter of [`Opcode::Elementwise`].
    ElementwiseMode {
        Mul = 0 "mul",
        Add = 1 "add",
        Sub = 2 "sub",
        Min = 3 "min",
        Max = 4 "max",
        LeakyRelu = 5 "lrelu",
        Abs = 6 "abs",
        Clz = 7 "clz",
        Shr = 8 "shr",
        Shl = 9 "shl",
        Lsr = 10 "lsr",
        Div = 11 "div",
        Equal = 16 "eq",
        NotEqual = 17 "ne",
        GreaterOrEqual = 18 "ge",
        Greater = 19 "gt",
        And = 33 "and",
        Or = 34 "or",
        Xor = 35 "xor",
        Not = 36 "not",
        AndNot = 42 "and-not",
    }
}

coded! {
    /// The parameter of [`Opcode::Resize`].
    ResizeMode {
        Bilinear = 0 "bilinear",
        Replicate = 1 "replicate",
        Nearest = 2 "nearest",
    }
}

impl Opcode {
    /// The bits of the parameter that the hardware defines.
    pub const fn parameter_mask(self) -> u16 {
        match self {
            Self::Stop | Self::Irq => 0xffff,
            Self::Depthwise | Self::DmaStart => 0,
            Self::Conv | Self::KernelWait | Self::PmuMask | Self::Branch => 0x1,
            Self::Resize | Self::DmaWait => 0x3,
            Self::Pool => 0x7,
            Self::Elementwise => 0x3f,
        }
    }

    /// The command word for this operation.
    pub const fn word(self, parameter: u16) -> u32 {
        self as u32 | (parameter as u32) << 16
    }
}

impl ElementwiseMode {
    /// Whether the operation reads IFM2 as well as IFM.
    pub const fn is_binary(self) -> bool {
        !matches!(self, Self::LeakyRelu | Self::Abs | Self::Clz | Self::Not)
    }
}
