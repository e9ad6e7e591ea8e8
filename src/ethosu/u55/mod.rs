//! Everything that is particular to Ethos-U55 and U65, which share one command set.
//!
//! The scheduler knows a generation only through what is exported here: its limits, the choice
//! and cost of a block, the order of weights, the format of scales and tables, and the emitter.

mod block;
mod cost;
mod emit;
mod limits;
mod pass;
mod streams;
mod weight_order;

pub use block::Block;
pub use cost::{Access, Work, transfer_cycles, transfer_rate};
pub use emit::Emitter;
pub use limits::{check_limits, scalar_fits_register};
pub use pass::Pass;
pub use streams::{Channels, SCALE_BYTES, scale_stream, table_bytes};
pub use weight_order::WeightOrder;
