//! Blocks: the part of the output that the NPU computes at once, and the search for the best.
//!
//! A block must fit the accumulators, and the input that it needs must fit the input buffer. An
//! operation that uses only the output stage needs neither.

use avior_rt::npu::u85::Size;

use super::cost::Estimator;
use crate::ethosu::binary::Layout;
use crate::ethosu::command::{BRICK, Block, StreamOrder, WeightFormat};
use crate::ethosu::generation::{Kind, Outline, Work, even_sizes};
use crate::ethosu::memory::Ports;
use crate::ethosu::program::{Pooling, Reorder, Shape};

/// Larger kernels are done in parts of this height and width.
pub const SUB_KERNEL: u32 = 8;
const LARGEST: Shape = Shape::new(128, 128, 1024);
/// Of the widths that fit beside a height and a depth, only the widest few are priced.
const WIDTHS_TRIED: usize = 2;
/// A way through the operation is dropped if its work alone takes this many times the least.
const HOPELESS: f64 = 1.25;

/// Whether the operation bypasses the MAC array and its buffers.
pub fn is_streamed(outline: &Outline) -> bool {
    matches!(
        outline.kind,
        Kind::Elementwise { .. } | Kind::Resize(_) | Kind::Reorder(Reorder::Transpose)
    )
}

pub fn has_wide_accumulators(outline: &Outline) -> bool {
    outline.input.element.bytes() == 2 && !matches!(outline.kind, Kind::Pool(_) | Kind::Reorder(_))
}

/// The output as it is computed, before any transposition.
pub fn computed_shape(work: &Work) -> Shape {
    match work.outline.kind {
        Kind::Reorder(_) => work.outline.input.shape,
        _ => work.shape,
    }
}

/// How many input channels are read at a time where channels mix. No register says it.
pub fn slab_depth(size: Size, outline: &Outline, order: StreamOrder) -> u32 {
    let (bytes, is_sparse) = (outline.input.element.bytes(), order.format == WeightFormat::Sparse);
    match () {
        () if order.part_kernel => 16,
        () if bytes == 4 || size.macs() <= 256 && order.micro_depth == 16 && !is_sparse => 32,
        () if is_sparse && bytes == 1 => 128,
        () => 64,
    }
}

/// The quickest block and its cycles, of those that read their weights in `order` if one is given.
pub fn best(
    size: Size,
    work: &Work,
    ports: &Ports,
    order: Option<StreamOrder>,
) -> Option<(Block, f64)> {
    let suits = |block: &Block| {
        order.is_none_or(|order| {
            StreamOrder { block_depth: order.block_depth, ..block.stream_order() } == order
        })
    };
    let ways = modes(size, &work.outline).filter(suits);
    let ways: Vec<_> = ways.map(|mode| (mode, Estimator::new(size, work, ports, &mode))).collect();
    let least = ways.iter().map(|(_, estimator)| estimator.floor()).fold(f64::INFINITY, f64::min);
    let mut best: Option<(Block, f64)> = None;
    for (mode, estimator) in ways.iter().filter(|way| way.1.floor() <= least * HOPELESS) {
        let space = &estimator.space;
        let depths = order.map_or_else(|| space.sizes(2), |order| vec![order.block_depth]);
        let (heights, widths) = (space.sizes(0), space.sizes(1));
        for c in depths {
            for &h in &heights {
                let fitting = widths.partition_point(|&w| space.fits(Shape::new(h, w, c)));
                for &w in &widths[fitting.saturating_sub(WIDTHS_TRIED)..fitting] {
                    let (shape, cycles) =
                        (Shape::new(h, w, c), estimator.cycles(Shape::new(h, w, c)));
                    if best.is_none_or(|(_, least)| cycles < least) {
                        best = Some((Block { shape, ..*mode }, cycles));
                    }
                }
            }
        }
    }
    best
}

/// Stands in for the block of a transfer, which has none.
pub fn whole(work: &Work) -> Block {
    let (shape, format) = (work.shape, WeightFormat::Standard);
    Block { shape, micro_block: shape, part_kernel: false, one_row: false, format }
}

/// Each way in which the hardware can go through the operation, as a block of one micro-block.
fn modes(size: Size, outline: &Outline) -> impl Iterator<Item = Block> {
    let is_convolution = outline.kind == Kind::Convolution;
    let formats = [
        (WeightFormat::Standard, true),
        (WeightFormat::Sparse, outline.filter_traits.is_sparse),
        (WeightFormat::Fast, outline.filter_traits.fast_bits.is_some()),
    ];
    let formats = formats.into_iter().filter_map(|(format, suits)| suits.then_some(format));
    let orders = formats.flat_map(|format| [(format, false), (format, true)]);
    let orders = orders.filter(move |&(_, part_kernel)| is_convolution || !part_kernel);
    orders.flat_map(move |(format, part_kernel)| {
        let shapes =
            size.micro_blocks().iter().map(|each| Shape::new(each.height, each.width, each.depth));
        let shapes = shapes.filter(move |micro| serves(size, micro.c, outline, part_kernel));
        shapes.map(move |shape| Block {
            shape,
            micro_block: shape,
            part_kernel,
            one_row: false,
            format,
        })
    })
}

/// Whether the micro-blocks of this depth can do the operation.
fn serves(size: Size, depth: u32, outline: &Outline, part_kernel: bool) -> bool {
    let bytes = outline.input.element.bytes();
    match (outline.kind, size.macs()) {
        (Kind::Elementwise { .. } | Kind::Reorder(Reorder::Transpose), _) | (_, 512) => true,
        (Kind::Resize(_), _) => depth <= 16,
        (Kind::Convolution, ..=256) => {
            depth == 8 || bytes == 2 && !part_kernel && outline.window.size == [1, 1]
        }
        (Kind::Matmul | Kind::Pool(Pooling::ReduceSum), ..=256) => depth == 8,
        (_, ..=256) => depth == if bytes == 1 { 16 } else { 8 },
        (Kind::Convolution, _) => true,
        (Kind::Matmul, _) => depth > 16,
        _ => depth == 16,
    }
}

/// The blocks that one way through an operation allows.
pub struct Space<'a> {
    size: Size,
    work: &'a Work,
    micro_block: Shape,
    /// The depth of the input that is held at once, unless that is the block's own.
    slab: Option<u32>,
}

impl<'a> Space<'a> {
    pub fn new(size: Size, work: &'a Work, mode: &Block) -> Self {
        let outline = &work.outline;
        let slab = outline.mixes_channels().then(|| slab_depth(size, outline, mode.stream_order()));
        Self { size, work, micro_block: mode.micro_block, slab }
    }

    /// The sizes that are worth trying along the rows, the columns or the channels.
    fn sizes(&self, axis: usize) -> Vec<u32> {
        let (mut unit, mut largest) = (self.micro_block, LARGEST);
        unit.c = if self.work.outline.mixes_channels() { unit.c.max(BRICK) } else { BRICK };
        match self.work.outline.kind {
            Kind::Reorder(Reorder::Transpose) => {
                largest.c = LARGEST.w;
                if self.work.output.layout == Layout::Nhcwb16 {
                    unit.w = BRICK;
                }
            }
            Kind::Reorder(Reorder::ReverseChannels) => largest.c = BRICK,
            Kind::Resize(resize) => {
                // The input pixels of a block must fit one slot of a chain buffer.
                let pixels = self.size.chain_slot_bytes()
                    / (BRICK * self.work.outline.input.element.bytes());
                let widest = ((pixels - 2) * resize.axes[1].unit + 1).div_ceil(resize.axes[1].step);
                largest = Shape::new(1, widest.min(LARGEST.w), BRICK);
                (unit.h, unit.w) = (1, unit.w.min(largest.w));
            }
            _ => {}
        }
        let [length, unit, largest] =
            [computed_shape(self.work), unit, largest].map(|Shape { h, w, c }| [h, w, c][axis]);
        even_sizes(length, unit, largest.min(length.next_multiple_of(unit)))
    }

    fn fits(&self, block: Shape) -> bool {
        let work = self.work;
        if !is_streamed(&work.outline) {
            return self.fits_buffers(block);
        }
        let results = work.followers.iter().flatten().map(|follower| follower.output.element);
        let elements = results.chain([work.outline.input.element, work.outline.output.element]);
        let bytes = elements.map(|element| element.bytes()).max().unwrap_or(1);
        block.w * block.c * bytes <= self.size.output_ram_bytes()
    }

    /// Whether the accumulators and the input buffer can hold `block` and its input.
    fn fits_buffers(&self, block: Shape) -> bool {
        let outline = &self.work.outline;
        let sums = block.h * block.w * block.c * if has_wide_accumulators(outline) { 8 } else { 4 };
        let (input, bytes) = (self.input_block(block), outline.input.element.bytes());
        let unit = self.allocation_unit(self.slab.unwrap_or(block.c) * bytes);
        let held = input.h.next_multiple_of(unit.h)
            * input.w.next_multiple_of(unit.w)
            * (input.c * bytes).next_multiple_of(unit.c);
        sums <= self.size.accumulator_ram_bytes() && held <= self.size.input_ram_bytes()
    }

    /// The input that is held at once for `block`.
    pub fn input_block(&self, block: Shape) -> Shape {
        let window = &self.work.outline.window;
        let extent = window.extent();
        let side = |axis: usize, size: u32| {
            (size - 1) * window.stride[axis] + extent[axis].min(SUB_KERNEL)
        };
        Shape::new(side(0, block.h), side(1, block.w), self.slab.unwrap_or(block.c))
    }

    /// The rows, columns and bytes of depth to which the input buffer rounds up. The deeper a
    /// pixel, the fewer a unit holds.
    fn allocation_unit(&self, pixel_bytes: u32) -> Shape {
        let is_flat = (self.micro_block.h, self.micro_block.w) == (1, 4);
        let units = match (self.size, is_flat) {
            (Size::Macs128, _) => [[1, 2], [1, 1], [1, 1]],
            (Size::Macs256 | Size::Macs512, false) => [[2, 2], [1, 2], [1, 1]],
            (Size::Macs256 | Size::Macs512, true) => [[1, 4], [1, 2], [1, 1]],
            (Size::Macs1024, false) => [[2, 4], [2, 2], [1, 2]],
            (Size::Macs1024, true) => [[2, 4], [1, 4], [1, 2]],
            (Size::Macs2048, false) => [[4, 4], [2, 4], [2, 2]],
            (Size::Macs2048, true) => [[4, 4], [2, 4], [1, 4]],
        };
        let class = usize::from(pixel_bytes > 16) + usize::from(pixel_bytes > 32);
        let deepest = if self.size == Size::Macs128 { 32 } else { 64 };
        Shape::new(units[class][0], units[class][1], deepest.min(16 << class))
    }
}
