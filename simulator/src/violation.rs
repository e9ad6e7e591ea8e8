//! What can be wrong with a command stream.

use std::fmt;

/// A kind of fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Rule {
    /// The stream is cut short, lacks its STOP, or holds an unknown command.
    Malformed,
    /// The stream uses a hardware mode whose behaviour is not known.
    Unmodelled,
    /// An operation has more elements than the simulator follows.
    TooLarge,
    FieldOverflow,
    UnsetRegister,
    /// An operation exceeds a limit on kernels, strides, padding or element types.
    HardwareLimit,
    Misaligned,
    OutOfRegion,
    WriteToConstant,
    UninitialisedRead,
    UnwrittenOutput,
    /// The stream writes over data that is needed after it.
    LiveOverwrite,
    BlockConfig,
    /// Something does not fit the NPU's internal memory.
    ShramLayout,
    /// A lookup table was never loaded, or has been overwritten since.
    MissingTable,
    MissingDmaWait,
    MissingKernelWait,
    BlockDependency,
    /// An operation overwrites input that it has yet to read, or its own output.
    SelfOverwrite,
    WeightStream,
    /// While executing, a value left the range in which the hardware's result is known.
    Overflow,
    /// A warning: only the depth of the DMA queue, and no wait, keeps a kernel from a DMA's bytes.
    ImplicitDmaWait,
    /// A warning: a DMA reaches, or may reach, into the padding up to a multiple of 16 bytes.
    PaddedCopy,
    /// The kernels of an Ethos-U85 chain do not connect, or break a limit on chains.
    Chain,
    /// A warning: a register that Arm writes again around an Ethos-U85 chain keeps its old value.
    StaleRegister,
    /// An Ethos-U85 kernel goes on from accumulators that do not hold its sums.
    KeptAccumulators,
}

impl Rule {
    pub(crate) fn is_warning(self) -> bool {
        matches!(self, Self::ImplicitDmaWait | Self::PaddedCopy | Self::StaleRegister)
    }

    /// The rule's name in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Malformed => "malformed-stream",
            Self::Unmodelled => "unmodelled",
            Self::TooLarge => "too-large",
            Self::FieldOverflow => "field-overflow",
            Self::UnsetRegister => "unset-register",
            Self::HardwareLimit => "hardware-limit",
            Self::Misaligned => "misaligned",
            Self::OutOfRegion => "out-of-region",
            Self::WriteToConstant => "write-to-constant",
            Self::UninitialisedRead => "uninitialised-read",
            Self::UnwrittenOutput => "unwritten-output",
            Self::LiveOverwrite => "live-overwrite",
            Self::BlockConfig => "block-config",
            Self::ShramLayout => "shram-layout",
            Self::MissingTable => "missing-table",
            Self::MissingDmaWait => "missing-dma-wait",
            Self::MissingKernelWait => "missing-kernel-wait",
            Self::BlockDependency => "block-dependency",
            Self::ImplicitDmaWait => "implicit-dma-wait",
            Self::PaddedCopy => "padded-copy",
            Self::SelfOverwrite => "self-overwrite",
            Self::WeightStream => "weight-stream",
            Self::Overflow => "overflow",
            Self::Chain => "chain",
            Self::StaleRegister => "stale-register",
            Self::KeptAccumulators => "kept-accumulators",
        }
    }
}

/// A fault, and the command at which it shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub rule: Rule,
    /// The command's position, in words from the start of the command stream.
    pub word: usize,
    pub message: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at word {}: {}", self.rule.name(), self.word, self.message)
    }
}

impl std::error::Error for Violation {}

/// A violation that has not been given its position yet.
#[derive(Debug)]
pub(crate) struct Fault {
    pub rule: Rule,
    pub message: String,
}

impl Fault {
    pub fn at(self, word: usize) -> Violation {
        Violation { rule: self.rule, word, message: self.message }
    }
}

pub(crate) type Checked<T = ()> = Result<T, Fault>;

/// Makes a [`Fault`] from a rule and a format string.
macro_rules! fault {
    ($rule:ident, $($message:tt)+) => {
        $crate::violation::Fault { rule: $crate::violation::Rule::$rule, message: format!($($message)+) }
    };
}

/// Returns a [`Fault`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $rule:ident, $($message:tt)+) => {
        if !$condition {
            return Err($crate::violation::fault!($rule, $($message)+));
        }
    };
}

pub(crate) use {fault, require};
