//! Tensor types and constant data. Nothing here knows an operator.

mod blob;
mod element;
mod operand;
mod quantization;
mod tensor_type;

pub use blob::Blob;
pub use element::{DType, Element};
pub use operand::{Contents, Operand};
pub use quantization::Quantization;
pub use tensor_type::{Shape, TensorType};
