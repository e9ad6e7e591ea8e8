//! What the emitters of all generations share: register writes, transfers, waits and tables.

mod blockdep;
mod stream;
mod tables;
mod waits;

use avior_rt::npu::field::kernel_stride;
use avior_rt::npu::{AnyNpu, RegisterSet, STOP_MASK, payload};
pub use blockdep::{Jobs, Tail};
pub use stream::Stream;
pub use tables::Slots;
pub use waits::Footprint;
use waits::Waits;

use super::binary::{CommandSpan, Run};
use super::command::{Extent, KernelCommand, Transfer};
use super::error::BackendError;

/// A generation's codes for the commands and registers that every generation has.
pub struct Controls<R> {
    pub stop: u16,
    pub dma_start: u16,
    pub dma_wait: u16,
    pub kernel_wait: u16,
    /// The region and address registers of a transfer's two ends.
    pub dma_source: [R; 2],
    pub dma_destination: [R; 2],
    pub dma_length: R,
    /// The destination region of a transfer to the NPU's internal memory.
    pub table_region: u16,
}

/// Writes one run. A generation sets the registers of each kernel, and this does the rest.
pub struct Writer<R: RegisterSet> {
    npu: AnyNpu,
    controls: &'static Controls<R>,
    pub stream: Stream<R>,
    waits: Waits,
    slots: Slots,
    spans: Vec<CommandSpan>,
}

impl<R: RegisterSet> Writer<R> {
    /// The tables start at byte `table_start` of the internal memory.
    pub fn new(npu: AnyNpu, controls: &'static Controls<R>, table_start: u32) -> Self {
        let (stream, waits) = (Stream::new(npu), Waits::new(npu, controls));
        Self { npu, controls, stream, waits, slots: Slots::new(table_start), spans: Vec::new() }
    }

    /// Has each transfer wait for the one before it, however many the NPU can queue.
    pub fn keep_one_transfer(&mut self) {
        self.waits.keep_one_transfer();
    }

    pub fn transfer(&mut self, transfer: &Transfer) -> Result<(), BackendError> {
        let start = self.stream.len();
        let mut footprint = Footprint::default();
        footprint.write(transfer.to);
        self.dma(transfer.from, transfer.to.region as u16, transfer.to.start, footprint);
        self.charge(transfer.node, start)
    }

    /// The first 256-byte slot of `table`, which is fetched unless the NPU still holds it.
    pub fn load_table(&mut self, table: Extent, kernel: &mut Footprint) -> u16 {
        let place = self.slots.place(table);
        if !place.loaded {
            let mut footprint = Footprint::default();
            footprint.write_internal(place.bytes.clone());
            self.dma(table, self.controls.table_region, place.bytes.start, footprint);
        }
        kernel.read_internal(place.bytes);
        place.slot
    }

    /// Notes that `kernel` uses the tables' memory for something else.
    pub fn overwrite_tables(&mut self, kernel: &mut Footprint) {
        kernel.write_internal(self.slots.destroy());
    }

    /// Waits until every kernel so far has stored its result.
    pub fn finish_kernels(&mut self) {
        self.waits.finish_kernels(&mut self.stream);
    }

    /// Waits for the transfers that touch the bytes of the kernel that starts next.
    pub fn before_kernel(&mut self, footprint: Footprint) {
        self.waits.before_kernel(&mut self.stream, footprint);
    }

    /// Starts the transfer that the registers describe, once nothing else uses its bytes.
    pub fn start_transfer(&mut self, footprint: Footprint) {
        self.waits.before_dma(&mut self.stream, footprint);
        self.stream.operation(self.controls.dma_start, 0);
    }

    /// Gives `node` the words from `start` on, or the blame for a value that did not fit.
    pub fn charge(&mut self, node: usize, start: usize) -> Result<(), BackendError> {
        self.stream.check().map_err(|reason| BackendError::Unsupported { node, reason })?;
        match self.spans.last_mut() {
            Some(span) if span.node == node => span.words.end = self.stream.len(),
            _ => self.spans.push(CommandSpan { node, words: start..self.stream.len() }),
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Run, BackendError> {
        self.stream.operation(self.controls.stop, STOP_MASK);
        let words = self.stream.into_words();
        let Some(header) = payload::header(self.npu, words.len()) else {
            let node = self.spans.last().map_or(0, |span| span.node);
            let reason = format!(
                "a run of {} bytes of commands, when the NPU takes under 16 MiB",
                4 * words.len()
            );
            return Err(BackendError::Unsupported { node, reason });
        };
        let payload = header.iter().chain(&words).flat_map(|word| word.to_le_bytes()).collect();
        Ok(Run { payload, spans: self.spans })
    }

    fn dma(&mut self, from: Extent, to_region: u16, to: u64, mut footprint: Footprint) {
        let Controls { dma_source, dma_destination, dma_length, .. } = *self.controls;
        let ends = [(dma_source, from.region as u16, from.start), (dma_destination, to_region, to)];
        for ([region_register, address_register], region, address) in ends {
            self.stream.set(region_register, region);
            self.stream.set_wide(address_register, address);
        }
        self.stream.set_wide(dma_length, from.length);
        footprint.read(from);
        self.start_transfer(footprint);
    }
}

/// The value of KERNEL_STRIDE, whose fields are the same in all generations.
pub fn kernel_stride(command: &KernelCommand<'_>) -> u16 {
    let window = command.operation.kernel.window();
    let [stride_y, stride_x] = window.stride.map(|stride| (stride - 1) as u16);
    kernel_stride::X_LOW.put(stride_x & 1)
        | kernel_stride::X_HIGH.put(stride_x >> 1)
        | kernel_stride::Y_LOW.put(stride_y & 1)
        | kernel_stride::Y_HIGH.put(stride_y >> 1)
        | kernel_stride::DILATE_Y.put((window.dilation[0] == 2).into())
        | kernel_stride::DILATE_X.put((window.dilation[1] == 2).into())
        | kernel_stride::PART_KERNEL.put(command.block.part_kernel.into())
}
