//! What the scheduler asks a generation to price.

use super::Outline;
use crate::ethosu::binary::Layout;
use crate::ethosu::command::{BRICK, Block, SCALE_BYTES};
use crate::ethosu::program::Shape;

/// One kernel command, before it has addresses. It is the key under which its best block is
/// cached, and a generation's cost model is given nothing else of the operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Work {
    pub outline: Outline,
    /// The part of the output that the command computes.
    pub shape: Shape,
    pub inputs: [Option<Access>; 2],
    pub output: Access,
    /// Compressed, for the channels of `shape`.
    pub weight_bytes: u64,
    pub weight_port: usize,
}

/// How a feature map is stored, and behind which memory port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub layout: Layout,
    pub port: usize,
}

impl Access {
    /// `depth` channels, with the padding of their last brick.
    pub fn stored_depth(self, depth: u32) -> u32 {
        if self.layout == Layout::Nhcwb16 { depth.next_multiple_of(BRICK) } else { depth }
    }
}

impl Work {
    /// How many blocks cover the rows and columns.
    pub fn blocks_across(&self, block: &Block) -> f64 {
        f64::from(self.shape.h.div_ceil(block.shape.h))
            * f64::from(self.shape.w.div_ceil(block.shape.w))
    }

    /// The bytes of weights and scales that are read: all of them for each block of pixels.
    pub fn weight_traffic(&self, block: &Block) -> f64 {
        let Some(_) = self.outline.filter() else { return 0.0 };
        let bytes = self.weight_bytes + u64::from(self.shape.c * SCALE_BYTES);
        bytes as f64 * self.blocks_across(block)
    }
}

/// The sizes of a block that are worth trying along an axis of `length`: rising multiples of
/// `unit`, each the least that covers `length` in so many blocks.
pub fn even_sizes(length: u32, unit: u32, largest: u32) -> Vec<u32> {
    let mut sizes: Vec<_> = (unit..=largest).step_by(unit as usize).collect();
    sizes.dedup_by_key(|size| length.div_ceil(*size));
    sizes
}

/// The sum of `cost` over the sizes into which blocks cut `length`.
pub fn over_pieces(length: u32, block: u32, cost: impl Fn(u32) -> f64) -> f64 {
    let rest = length % block;
    f64::from(length / block) * cost(block) + if rest > 0 { cost(rest) } else { 0.0 }
}
