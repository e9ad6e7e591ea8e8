//! The commands that do something, as opposed to setting a register.

use crate::npu::command::coded;

coded! {
    /// An operation's code.
    Opcode {
        Stop = 0x00 "STOP",
        Irq = 0x01 "IRQ",
        Conv = 0x02 "CONV",
        Depthwise = 0x03 "DEPTHWISE",
        Pool = 0x05 "POOL",
        Elementwise = 0x06 "ELEMENTWISE",
        DmaStart = 0x10 "DMA_START",
        DmaWait = 0x11 "DMA_WAIT",
        KernelWait = 0x12 "KERNEL_WAIT",
        PmuMask = 0x13 "PMU_MASK",
    }
}

coded! {
    /// The parameter of [`Opcode::Pool`].
    PoolMode {
        Max = 0 "max",
        Average = 1 "average",
        ReduceSum = 2 "reduce-sum",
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
    }
}

impl Opcode {
    /// The bits of the parameter that the hardware defines.
    pub const fn parameter_mask(self) -> u16 {
        match self {
            Self::Stop | Self::Irq => 0xffff,
            Self::Conv | Self::Depthwise | Self::DmaStart => 0,
            Self::Pool => 0x7,
            Self::Elementwise => 0x3f,
            Self::DmaWait | Self::PmuMask => 0x1,
            Self::KernelWait => 0x3,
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
        !matches!(self, Self::LeakyRelu | Self::Abs | Self::Clz)
    }
}
