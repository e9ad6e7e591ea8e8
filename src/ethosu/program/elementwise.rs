//! The functions of an elementwise operation, and its operands.

use super::{Scale, View};

/// A is the left operand and B the right one, after any swap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Elementwise {
    Multiply,
    Add(OperandScaling),
    Subtract(OperandScaling),
    Min,
    Max,
    /// Unary: scales negative values and passes the others.
    LeakyRelu,
    /// Unary.
    Abs,
    /// Unary, 32-bit.
    CountLeadingZeros,
    /// 32-bit; rounds by the operation's mode.
    ShiftRight,
    /// 32-bit.
    ShiftLeft,
    Logic(Logic),
}

/// Binary functions of stored values, without scaling. A comparison gives -1 or 0 as an `i8`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Logic {
    Equal,
    NotEqual,
    Greater,
    GreaterOrEqual,
    And,
    Or,
    /// `A & !B`.
    AndNot,
    /// 32-bit; rounds towards zero. B is never 0, and the quotient fits.
    Divide,
}

/// How addition and subtraction bring their operands to one scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OperandScaling {
    /// `A * a ± B * b`.
    Factors { a: u16, b: u16 },
    /// `A * scale ± (B << (L - 1))`, where L is 20 for 8-bit and 15 for 16-bit input. The
    /// product rounds twice, as if A were shifted left by L and the scale's shift were L larger.
    ScaleA(Scale),
    /// As `ScaleA` with the roles exchanged.
    ScaleB(Scale),
}

impl OperandScaling {
    pub const NONE: Self = Self::Factors { a: 1, b: 1 };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Map(View),
    /// Of the first input's element type. The back end puts it in a register if it fits one, and
    /// among the constants if not.
    Scalar {
        value: i32,
        zero_point: i32,
    },
}
