//! State, which TFLite has in two forms.
//!
//! A *variable tensor* is read and updated in place, and starts at its zero point. A *resource
//! variable* is copied in and out by operators, and gets its first values from a second subgraph
//! that CALL_ONCE runs. In a graph both are [`Contents::State`](crate::tensor::Contents::State).

mod export;
mod import;
mod npu_setup;

pub use export::export;
pub use import::resolve;

/// The name of the tensor by which a compiled model keeps the interpreter away from its state.
const GUARD: &str = "ethos_u_state_guard";
