//! Tensor types and constant data. Nothing here knows an operator.

mod blob;
mod element;
mod operand;
mod tensor_type;

pub use blob::Blob;
pub use element::{DType, Element, Quantization};
pub use operand::{Contents, Operand};
pub use tensor_type::{Shape, TensorType};
