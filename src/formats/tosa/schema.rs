//! The codes and field positions of the format, as far as we use them.

use crate::formats::flatbuffer::Slot;
use crate::tensor::DType;

pub const IDENTIFIER: &str = "TOSA";

/// In the order of their codes, from 1. An operator's table of attributes has the same code.
const OPERATORS: &str = "\
    ARGMAX AVG_POOL2D CONV2D CONV3D DEPTHWISE_CONV2D FFT2D MATMUL MAX_POOL2D RFFT2D \
    TRANSPOSE_CONV2D CLAMP ERF SIGMOID TANH ADD ARITHMETIC_RIGHT_SHIFT BITWISE_AND BITWISE_OR \
    BITWISE_XOR INTDIV LOGICAL_AND LOGICAL_LEFT_SHIFT LOGICAL_RIGHT_SHIFT LOGICAL_OR LOGICAL_XOR \
    MAXIMUM MINIMUM MUL POW SUB TABLE ABS BITWISE_NOT CEIL CLZ COS EXP FLOOR LOG LOGICAL_NOT \
    NEGATE RECIPROCAL RSQRT SIN SELECT EQUAL GREATER GREATER_EQUAL REDUCE_ALL REDUCE_ANY \
    REDUCE_MAX REDUCE_MIN REDUCE_PRODUCT REDUCE_SUM CONCAT PAD RESHAPE REVERSE SLICE TILE \
    TRANSPOSE GATHER SCATTER RESIZE CAST RESCALE CONST IDENTITY CUSTOM COND_IF WHILE_LOOP \
    VARIABLE VARIABLE_WRITE VARIABLE_READ CONST_SHAPE \
    MATMUL_T_BLOCK_SCALED CAST_FROM_BLOCK_SCALED CAST_TO_BLOCK_SCALED DIM CONCAT_SHAPE ADD_SHAPE \
    SUB_SHAPE MUL_SHAPE SLICE_SHAPE EXP2_SHAPE LOG2_CEIL_SHAPE LOG2_FLOOR_SHAPE MAX_SHAPE \
    MIN_SHAPE MOD_SHAPE DIV_CEIL_SHAPE DIV_FLOOR_SHAPE ASSERT_EQUAL_SHAPE CONV2D_BLOCK_SCALED \
    MAX_POOL2D_ADAPTIVE AVG_POOL2D_ADAPTIVE RESHAPE_BLOCK_SCALED ROW_GATHER_BLOCK_SCALED \
    ROW_GATHER MATMUL_T ARGMIN";

/// From code 1, with the type that holds each in a graph.
const TYPES: [(&str, Option<DType>); 18] = [
    ("BOOL", Some(DType::Bool)),
    ("INT4", Some(DType::I8)),
    ("INT8", Some(DType::I8)),
    ("INT16", Some(DType::I16)),
    ("INT32", Some(DType::I32)),
    ("INT48", Some(DType::I64)),
    ("FP32", Some(DType::F32)),
    ("FP16", Some(DType::F16)),
    ("BF16", None),
    ("SHAPE", None),
    ("FP8E4M3", None),
    ("FP8E5M2", None),
    ("FP6E2M3", None),
    ("FP6E3M2", None),
    ("FP4E2M1", None),
    ("FP8UE8M0", None),
    ("INT64", None),
    ("MXINT8", None),
];
pub const INT4: u32 = 2;
pub const INT48_BYTES: usize = 6;

pub const PROPAGATE: i32 = 1;
pub const IGNORE: i32 = 2;
pub const NEAREST: i32 = 1;
pub const BILINEAR: i32 = 2;
pub const SINGLE_ROUND: i32 = 1;
pub const INEXACT_ROUND: i32 = 2;
pub const DOUBLE_ROUND: i32 = 3;

pub fn operator_name(code: u32) -> Option<&'static str> {
    OPERATORS.split(' ').nth(code.checked_sub(1)? as usize)
}

#[cfg(any(feature = "cli", test))]
pub fn operator_code(name: &str) -> u8 {
    OPERATORS.split(' ').position(|own| own == name).expect("TOSA has the operator") as u8 + 1
}

pub fn type_of(code: u32) -> Option<(&'static str, Option<DType>)> {
    TYPES.get(code.checked_sub(1)? as usize).copied()
}

/// `i64` stands for 48 bits.
#[cfg(any(feature = "cli", test))]
pub fn type_code(dtype: DType) -> Option<i32> {
    TYPES.iter().rposition(|&(_, own)| own == Some(dtype)).map(|index| index as i32 + 1)
}

macro_rules! tables {
    ($($table:ident { $($field:ident = $slot:literal),* })*) => {$(
        pub mod $table {
            $(pub const $field: super::Slot = $slot;)*
        }
    )*};
}

tables! {
    root { VERSION = 0, REGIONS = 1 }
    version { MAJOR = 0, MINOR = 1, PATCH = 2, DRAFT = 3 }
    region { NAME = 0, BLOCKS = 1 }
    block { NAME = 0, OPERATORS = 1, TENSORS = 2, INPUTS = 3, OUTPUTS = 4, SHAPES = 5 }
    tensor { NAME = 0, SHAPE = 1, TYPE = 2, DATA = 3, VARIABLE = 4, UNRANKED = 5, OFFSET = 7, SIZE = 8 }
    shape { NAME = 0, RANK = 1, DATA = 2 }
    operator { CODE = 0, ATTRIBUTE_CODE = 1, ATTRIBUTES = 2, INPUTS = 3, OUTPUTS = 4, LOCATION = 5 }
    location { TEXT = 0 }
}

// The attribute tables. Operators that share a name here have the same layout.
tables! {
    along_axis { AXIS = 0, NAN_MODE = 1 }
    cast { INPUT_UNSIGNED = 0 }
    clamp { MIN = 0, MAX = 1 }
    control { FIRST_BLOCK = 0, SECOND_BLOCK = 1 }
    convolution { PAD = 0, STRIDE = 1, DILATION = 2 }
    custom { NAME = 0, DOMAIN = 1, OPTIONS = 2 }
    pool { KERNEL = 0, STRIDE = 1, PAD = 2 }
    rescale { SCALE32 = 0, ROUNDING = 1, PER_CHANNEL = 2, INPUT_UNSIGNED = 3, OUTPUT_UNSIGNED = 4 }
    right_shift { ROUND = 0 }
    resize { MODE = 0 }
    transpose { PERMUTATION = 0 }
    transpose_conv { OUT_PAD = 0, STRIDE = 1 }
}
