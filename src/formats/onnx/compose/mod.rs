//! The small steps that ONNX's operators are put together from.

mod arithmetic;
mod movement;
