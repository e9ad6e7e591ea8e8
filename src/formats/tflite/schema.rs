//! The slots of the fields that we use in each of TFLite's tables, and its element types.

use super::error::{Error, Result};
use crate::tensor::DType;

macro_rules! tables {
    ($($table:ident { $($field:ident = $slot:literal),* })*) => {$(
        pub mod $table {
            $(pub const $field: u16 = $slot;)*
        }
    )*};
}

tables! {
    model { VERSION = 0, CODES = 1, SUBGRAPHS = 2, DESCRIPTION = 3, BUFFERS = 4, METADATA = 6, SIGNATURES = 7 }
    code { NARROW_BUILTIN = 0, CUSTOM = 1, VERSION = 2, BUILTIN = 3 }
    subgraph { TENSORS = 0, INPUTS = 1, OUTPUTS = 2, OPERATORS = 3, NAME = 4 }
    tensor {
        SHAPE = 0, TYPE = 1, BUFFER = 2, NAME = 3, QUANTIZATION = 4, IS_VARIABLE = 5, SPARSITY = 6,
        SHAPE_SIGNATURE = 7, EXTERNAL_BUFFER = 10
    }
    sparsity { ORDER = 0, BLOCKED_AXES = 1, DIMENSIONS = 2 }
    dimension { FORMAT = 0, DENSE_SIZE = 1, ROWS_TAG = 2, INDICES_TAG = 4 }
    quantization { SCALES = 2, ZERO_POINTS = 3, DETAILS_TAG = 4, AXIS = 6 }
    operator {
        CODE = 0, INPUTS = 1, OUTPUTS = 2, OPTIONS_TAG = 3, OPTIONS = 4, CUSTOM_OPTIONS = 5,
        INTERMEDIATES = 8, CUSTOM_OPTIONS_OFFSET = 9, CUSTOM_OPTIONS_SIZE = 10, STABLEHLO_TAG = 11
    }
    buffer { DATA = 0, OFFSET = 1, SIZE = 2 }
    metadata { NAME = 0, BUFFER = 1 }
    signature { INPUTS = 0, OUTPUTS = 1, KEY = 2, SUBGRAPH = 4 }
    tensor_map { NAME = 0, TENSOR = 1 }
}

pub const VERSION: u32 = 3;

/// Metadata of `i32`s: 0, the number of subgraphs, that of tensors, then an offset or -1 for each.
pub const ARENA_PLAN: &str = "OfflineMemoryAllocation";

/// Metadata that marks weights as indices into tables, for TensorFlow Lite Micro to expand.
pub const COMPRESSION: &str = "COMPRESSION_METADATA";

/// The tag of quantization details that are a vendor's own. No builtin kernel reads them.
pub const CUSTOM_QUANTIZATION: u8 = 1;

/// The element type of a resource variable's handle.
pub const RESOURCE: u8 = 13;

/// The element type of a tensor list.
pub const VARIANT: u8 = 14;

/// In the order of their codes, from 0.
const TYPES: &str = "f32 f16 i32 u8 i64 string bool i16 complex64 i8 f64 complex128 u64 resource \
                     variant u32 u16 i4 bf16 i2 u4 f8e4m3fn f8e5m2";

pub fn dtype(code: u8) -> Result<DType> {
    let Some(name) = TYPES.split(' ').nth(code.into()) else {
        return Err(Error::new(format!("its element type has the unknown code {code}")));
    };
    DType::from_name(name)
        .ok_or_else(|| Error::new(format!("Avior does not support `{name}` elements")))
}

/// For a type narrower than a byte: the type that holds its values, and its bits.
pub fn packed(code: u8) -> Option<(DType, u32)> {
    match TYPES.split(' ').nth(code.into())? {
        "i2" => Some((DType::I8, 2)),
        "i4" => Some((DType::I8, 4)),
        "u4" => Some((DType::U8, 4)),
        _ => None,
    }
}

pub fn type_code(dtype: DType) -> u8 {
    let code = TYPES.split(' ').position(|name| name == dtype.name());
    code.expect("TFLite has each of our element types") as u8
}
