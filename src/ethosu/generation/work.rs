//! What the scheduler asks a generation to price.

use super::{Chain, MOST_FOLLOWERS, MapOutline, Outline};
use crate::ethosu::binary::Layout;
use crate::ethosu::command::{BRICK, Block, SCALE_BYTES};
use crate::ethosu::program::{BufferId, Element, Shape};

/// One kernel command, before it has addresses. It is the key under which its best block is
/// cached, and a generation's cost model is given nothing else of the operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Work {
    pub outline: Outline,
    /// The part of the output that the command computes.
    pub shape: Shape,
    pub inputs: [Option<Access>; 2],
    /// Of the result that is stored, which is that of the last follower if there is one.
    pub output: Access,
    pub followers: [Option<Follower>; MOST_FOLLOWERS],
    /// Compressed, for the channels of `shape`.
    pub weight_bytes: u64,
    pub weight_port: usize,
}

/// An elementwise operation that is chained to the one that a [`Work`] outlines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Follower {
    pub input: Element,
    /// The operand that it reads from memory.
    pub operand: Option<(MapOutline, Access)>,
    pub output: MapOutline,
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
    /// All of `chain`, with weights that take no time to read.
    pub fn of(chain: &Chain, weight_port: usize, access: impl Fn(BufferId) -> Access) -> Self {
        let mut inputs = chain.head.inputs().map(|view| access(view.buffer));
        let followers = std::array::from_fn(|index| {
            let follower = chain.followers.get(index)?;
            let operand = follower.inputs().find(|view| !chain.hands_on(view.buffer));
            Some(Follower {
                input: follower.input.element,
                operand: operand.map(|view| (MapOutline::of(view), access(view.buffer))),
                output: MapOutline::of(&follower.output),
            })
        });
        Self {
            outline: chain.outline,
            shape: chain.head.output.shape,
            inputs: [inputs.next(), inputs.next()],
            output: access(chain.output().buffer),
            followers,
            weight_bytes: 0,
            weight_port,
        }
    }

    /// The result that is stored.
    pub fn stored(&self) -> &MapOutline {
        self.followers.iter().flatten().last().map_or(&self.outline.output, |last| &last.output)
    }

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
