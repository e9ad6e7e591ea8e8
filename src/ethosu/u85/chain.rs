//! Which operations hand their blocks on through the chain buffers.

use avior_rt::npu::u85::CHAIN_BUFFERS;

use super::kept;
use crate::ethosu::generation::Chain;
use crate::ethosu::program::{Function, Kernel, Operation, Table};

/// The feature maps that all members together may read from memory.
const MOST_READS: usize = 3;
/// With fewer pixels, a convolution waits for its weights and is cut into many slices. Each would
/// repeat the whole chain's commands, to save next to no time.
const FEWEST_PIXELS: u64 = 16;

pub fn can_chain(chain: &Chain, next: &Operation) -> bool {
    let functions =
        || chain.members().chain([next]).filter_map(|member| member.activation.function.as_ref());
    // All tables are loaded before the chain starts, and only the smallest kind leaves room.
    let tables_fit = functions().count() <= 1
        || functions().all(|function| matches!(function, Function::Table(Table::Bytes(_))));
    let shape = chain.head.output.shape;
    let can_lead = match chain.head.kernel {
        Kernel::Indexed { .. } | Kernel::Resize(_) | Kernel::Reorder(_) => false,
        _ if kept::is_needed(&chain.head) => false,
        Kernel::Convolution(_) => u64::from(shape.h) * u64::from(shape.w) >= FEWEST_PIXELS,
        _ => true,
    };
    can_lead
        && chain.followers.len() < CHAIN_BUFFERS as usize
        && chain.reads().count() + next.inputs().count() - 1 <= MOST_READS
        && tables_fit
}
