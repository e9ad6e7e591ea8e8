//! The scheduler's estimate of how long a kernel takes.
//!
//! The MAC array, the weight decoders, the output stage and the memory ports work at the same time,
//! so the slowest decides.

use avior_rt::npu::u85::Size;

use super::block::{SUB_KERNEL, Space, computed_shape, is_streamed};
use super::rates::{Rates, Reader, bytes_per_cycle, cycles_per_output, transfer_rate};
use crate::ethosu::binary::Layout;
use crate::ethosu::command::{BRICK, Block, WeightFormat};
use crate::ethosu::generation::{Access, Kind, MapOutline, Outline, Work, over_pieces};
use crate::ethosu::memory::{Memory, Ports};
use crate::ethosu::program::{Reorder, Shape};

/// Work that overlaps with slower work still counts by this factor. That breaks ties in favour of
/// less memory traffic.
const IMPERFECT_OVERLAP: f64 = 1.0 / 64.0;
const BLOCKS_IN_FLIGHT: f64 = 4.0;
/// The fast format takes more flash, so it counts as this many times as slow as it is.
const FAST_FORMAT_HANDICAP: f64 = 1.1;

/// The cycles of an indexed transfer. Each slice takes at least a burst on each side.
pub fn transfer_cycles(size: Size, work: &Work, ports: &Ports) -> f64 {
    let Outline { input, second, .. } = &work.outline;
    let slices = f64::from(second.map_or(1, |positions| positions.shape.c));
    let [source, target] =
        [work.inputs[0].unwrap_or(work.output), work.output].map(|side| &ports[side.port]);
    let bytes = |memory: &Memory| {
        slices * f64::from((input.shape.c * input.element.bytes()).max(memory.burst_length))
    };
    let moving =
        (bytes(source) / transfer_rate(size, source)).max(bytes(target) / bytes_per_cycle(target));
    f64::from(source.read_latency) + moving
}

/// Prices the blocks of one kernel that share a micro-block, a traversal and a weight format.
pub struct Estimator<'a> {
    size: Size,
    work: &'a Work,
    ports: &'a Ports,
    pub space: Space<'a>,
    shape: Shape,
    micro_block: Shape,
    is_fast: bool,
    rates: Rates,
    output_cycles: f64,
}

/// Bytes that are moved, and the cycles for which they keep their port busy.
#[derive(Clone, Copy)]
struct Traffic {
    bytes: f64,
    cycles: f64,
}

impl<'a> Estimator<'a> {
    pub fn new(size: Size, work: &'a Work, ports: &'a Ports, mode: &Block) -> Self {
        let shape = computed_shape(work);
        Self {
            size,
            work,
            ports,
            space: Space::new(size, work, mode),
            shape,
            micro_block: mode.micro_block,
            is_fast: mode.format == WeightFormat::Fast,
            rates: Rates::new(size, work, mode),
            output_cycles: shape.elements() as f64 * cycles_per_output(size, work),
        }
    }

    /// No block takes fewer cycles than this.
    pub fn floor(&self) -> f64 {
        let fetching =
            self.rates.weight_bytes / bytes_per_cycle(&self.ports[self.work.weight_port]);
        self.array_cycles(self.shape).max(self.output_cycles).max(fetching) + self.surplus_cycles()
    }

    pub fn cycles(&self, block: Shape) -> f64 {
        let (work, shape) = (self.work, self.shape);
        let across = f64::from(shape.h.div_ceil(block.h)) * f64::from(shape.w.div_ceil(block.w));
        let blocks = across * f64::from(shape.c.div_ceil(block.c));
        let (mut ports, mut readers, mut fetch) = ([0.0; 2], [0.0; Reader::COUNT], 0.0_f64);
        let mut read = |reader: Reader, port: usize, traffic: Traffic| {
            ports[port] += traffic.cycles;
            readers[reader as usize] +=
                traffic.bytes * reader.cycles_per_byte(self.size, &self.ports[port]);
            f64::from(self.ports[port].read_latency) + traffic.cycles / blocks
        };
        for (index, (map, &access)) in
            work.outline.inputs().zip(work.inputs.iter().flatten()).enumerate()
        {
            let reader = if index == 0 && !is_streamed(&work.outline) {
                Reader::Input
            } else {
                Reader::Operands
            };
            fetch =
                fetch.max(read(reader, access.port, self.input_traffic(block, index, map, access)));
        }
        for (map, access) in work.followers.iter().flatten().filter_map(|each| each.operand) {
            fetch = fetch.max(read(
                Reader::Operands,
                access.port,
                self.operand_traffic(block, &map, access),
            ));
        }
        let weights = if self.is_fast { Reader::FastWeights } else { Reader::Weights };
        for (reader, bytes) in
            [(weights, self.rates.weight_bytes), (Reader::Scales, self.rates.scale_bytes)]
        {
            let (bytes, port) = (across * bytes, work.weight_port);
            read(
                reader,
                port,
                Traffic { bytes, cycles: bytes / bytes_per_cycle(&self.ports[port]) },
            );
        }
        let writing = self.output_traffic(block).cycles;
        let store = f64::from(self.ports[work.output.port].write_latency) + writing / blocks;
        ports[work.output.port] += writing;

        let (array, output) = (self.array_cycles(block), self.output_cycles);
        // The last block's output overlaps with nothing.
        let computing = array.max(output) + array.min(output) / blocks;
        // A block's waits for memory are hidden only by the other blocks in flight.
        let waiting = if array == 0.0 { fetch.max(store) } else { (fetch - store).abs() };
        let turnaround = (blocks * waiting + array + output) / BLOCKS_IN_FLIGHT;
        let slowest = readers.into_iter().chain(ports).fold(computing.max(turnaround), f64::max);
        let all = computing + turnaround + ports[0] + ports[1];
        let cycles = slowest + (fetch + store) / 2.0 + (all - slowest).max(0.0) * IMPERFECT_OVERLAP;
        if self.is_fast { cycles * FAST_FORMAT_HANDICAP + self.surplus_cycles() } else { cycles }
    }

    /// To bring the fast format's extra bytes from the slower memory, even if they are staged.
    fn surplus_cycles(&self) -> f64 {
        let slowest = self.ports.iter().map(|memory| transfer_rate(self.size, memory));
        self.rates.surplus_bytes / slowest.fold(f64::INFINITY, f64::min)
    }

    /// With the waits for the decoders, which yield the weights once for each block.
    fn array_cycles(&self, block: Shape) -> f64 {
        let (shape, micro) = (self.shape, self.micro_block);
        let layer = over_pieces(shape.h, block.h, |h| {
            over_pieces(shape.w, block.w, |w| {
                let count = f64::from(h.div_ceil(micro.h)) * f64::from(w.div_ceil(micro.w));
                (count * self.rates.micro_cycles).max(self.rates.decoding_cycles)
            })
        });
        layer * f64::from(shape.c.div_ceil(micro.c))
    }

    /// For input `index` of the first operation.
    fn input_traffic(
        &self,
        block: Shape,
        index: usize,
        map: &MapOutline,
        access: Access,
    ) -> Traffic {
        let (outline, shape, input) = (&self.work.outline, self.shape, map.shape);
        let counts =
            [shape.h.div_ceil(block.h), shape.w.div_ceil(block.w), shape.c.div_ceil(block.c)];
        let [down, across, deep] = counts.map(f64::from);
        let held = self.space.input_block(block);
        match outline.kind {
            Kind::Matmul if index == 1 => {
                self.traffic(access, map, f64::from(input.w) * across, input.c, held)
            }
            // Each row of the output reads two of the input.
            Kind::Resize(_) => self.traffic(
                access,
                map,
                2.0 * f64::from(shape.h) * f64::from(input.w),
                input.c,
                block,
            ),
            _ if is_streamed(outline) => self.operand_traffic(block, map, access),
            _ => {
                let [rows, columns] = outline.window.size.map(|side| side.div_ceil(SUB_KERNEL));
                let pixels = f64::from(held.h.min(input.h) * held.w.min(input.w) * rows * columns);
                let (depth, times) =
                    if outline.mixes_channels() { (input.c, deep) } else { (shape.c, 1.0) };
                self.traffic(access, map, pixels * down * across * times, depth, held)
            }
        }
    }

    /// For an operand of the output stage. One that is broadcast is read again for each block.
    fn operand_traffic(&self, block: Shape, map: &MapOutline, access: Access) -> Traffic {
        let read = |own: u32, all: u32, size: u32| if own == 1 { all.div_ceil(size) } else { all };
        let pixels = f64::from(read(map.shape.h, self.shape.h, block.h))
            * f64::from(read(map.shape.w, self.shape.w, block.w));
        let piece = Shape::new(1, block.w.min(map.shape.w), block.c);
        self.traffic(access, map, pixels, map.shape.c.min(self.shape.c), piece)
    }

    fn output_traffic(&self, block: Shape) -> Traffic {
        let (work, stored) = (self.work, self.work.shape);
        let piece = match work.outline.kind {
            Kind::Reorder(Reorder::Transpose) => Shape::new(block.h, block.c, block.w),
            Kind::Reorder(Reorder::Turn) => Shape::new(block.w, block.h, block.c),
            _ => block,
        };
        let pixels = f64::from(stored.h) * f64::from(stored.w);
        self.traffic(work.output, work.stored(), pixels, stored.c, piece)
    }

    /// For `pixels` that are moved a `piece` at a time. A run of adjacent bytes that is shorter
    /// than a burst wastes the rest of the burst.
    fn traffic(
        &self,
        access: Access,
        map: &MapOutline,
        pixels: f64,
        depth: u32,
        piece: Shape,
    ) -> Traffic {
        let (bytes, memory) = (map.element.bytes(), &self.ports[access.port]);
        let (columns, channels) = (piece.w.min(map.shape.w), piece.c.min(depth));
        let run = match access.layout {
            Layout::Nhcwb16 => BRICK * columns,
            Layout::Nhwc if map.column_stride == i64::from(channels * bytes) => channels * columns,
            Layout::Nhwc => channels,
        };
        let waste =
            f64::from(memory.burst_length) / f64::from(memory.burst_length.min(run * bytes));
        let bytes = pixels * f64::from(access.stored_depth(depth) * bytes);
        Traffic { bytes, cycles: bytes * waste / bytes_per_cycle(memory) }
    }
}
