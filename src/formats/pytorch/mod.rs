//! A sketch as a PyTorch module, and that module's trained `state_dict` back in the sketch's graph.
//!
//! In PyTorch every tensor of rank 4 is NCHW, and all others are as in the sketch.

mod expressions;
mod module;
mod names;
mod real;
mod state_dict;

pub use module::write;
pub use state_dict::trained;

/// Axis `i` of a tensor of rank 4 is axis `NCHW[i]` in the sketch.
const NCHW: [usize; 4] = [0, 3, 1, 2];

/// Something for each axis of a tensor, in PyTorch's order.
fn in_torch_order<T: Clone>(items: &[T]) -> Vec<T> {
    match items.len() {
        4 => NCHW.map(|axis| items[axis].clone()).into(),
        _ => items.to_vec(),
    }
}
