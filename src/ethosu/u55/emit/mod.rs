//! Turns passes and transfers into a command stream.

mod blockdep;
mod kernel;
mod stream;
mod tables;
mod waits;

use avior_rt::npu::u55::field::dma_region;
use avior_rt::npu::u55::{Opcode, Register};
use avior_rt::npu::{Npu, STOP_MASK, payload};
use blockdep::Tail;
use stream::Stream;
use tables::Slots;
use waits::{Footprint, Waits};

use super::Pass;
use super::block::borrows_table_banks;
use crate::ethosu::binary::{CommandSpan, Run};
use crate::ethosu::command::{Area, Extent, Transfer};
use crate::ethosu::error::BackendError;

/// Writes one run.
pub struct Emitter {
    npu: Npu,
    stream: Stream,
    waits: Waits,
    slots: Slots,
    previous: Option<Tail>,
    spans: Vec<CommandSpan>,
}

impl Emitter {
    pub fn new(npu: Npu) -> Self {
        let mut stream = Stream::new(npu);
        if npu.is_u65() {
            stream.set(Register::ParallelMode, npu.cores() - 1);
        }
        Self {
            npu,
            stream,
            waits: Waits::new(npu),
            slots: Slots::new(npu),
            previous: None,
            spans: Vec::new(),
        }
    }

    pub fn transfer(&mut self, transfer: &Transfer) -> Result<(), BackendError> {
        let start = self.stream.len();
        let mut footprint = Footprint::default();
        footprint.write(transfer.to);
        self.dma(transfer.from, transfer.to.region as u16, transfer.to.start, footprint);
        self.charge(transfer.node, start)
    }

    pub fn pass(&mut self, pass: &Pass<'_>) -> Result<(), BackendError> {
        let start = self.stream.len();
        let mut footprint = Footprint::default();
        let slot = pass.table.map(|table| self.load_table(table, &mut footprint));
        if slot.is_none() && borrows_table_banks(self.npu) {
            footprint.write_shram(self.slots.destroy());
        }
        for map in [Some(&pass.input), pass.second.as_ref()].into_iter().flatten() {
            footprint.read_spans(map.region, map.spans(&Area::all(map.shape)));
        }
        footprint.write_spans(pass.output.region, pass.output.spans(&Area::all(pass.output.shape)));
        pass.streams.iter().flatten().for_each(|&stream| footprint.read(stream));

        let (opcode, parameter) = kernel::configure(&mut self.stream, self.npu, pass, slot);
        let blockdep = self.previous.as_ref().map_or(0, |tail| tail.blockdep(self.npu, pass));
        self.stream.set(Register::Blockdep, blockdep);
        self.previous = Some(Tail::of(pass));
        self.waits.before_kernel(&mut self.stream, footprint);
        self.stream.operation(opcode, parameter);
        self.charge(pass.operation.node, start)
    }

    pub fn finish(mut self) -> Result<Run, BackendError> {
        self.stream.operation(Opcode::Stop, STOP_MASK);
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

    /// The slot of `table`, which is fetched unless SHRAM still has it.
    fn load_table(&mut self, table: Extent, kernel: &mut Footprint) -> u16 {
        let place = self.slots.place(table);
        if !place.loaded {
            let mut footprint = Footprint::default();
            footprint.write_shram(place.bytes.clone());
            self.dma(table, dma_region::SHRAM, place.bytes.start, footprint);
        }
        kernel.read_shram(place.bytes);
        place.slot
    }

    fn dma(&mut self, from: Extent, to_region: u16, to: u64, mut footprint: Footprint) {
        self.stream.set(Register::Dma0SrcRegion, from.region as u16);
        self.stream.set_wide(Register::Dma0Src, from.start);
        self.stream.set(Register::Dma0DstRegion, to_region);
        self.stream.set_wide(Register::Dma0Dst, to);
        self.stream.set_wide(Register::Dma0Len, from.length);
        footprint.read(from);
        self.waits.before_dma(&mut self.stream, footprint);
        self.stream.operation(Opcode::DmaStart, 0);
    }

    /// Gives `node` the words from `start` on, or the blame for a value that did not fit.
    fn charge(&mut self, node: usize, start: usize) -> Result<(), BackendError> {
        self.stream.check().map_err(|reason| BackendError::Unsupported { node, reason })?;
        match self.spans.last_mut() {
            Some(span) if span.node == node => span.words.end = self.stream.len(),
            _ => self.spans.push(CommandSpan { node, words: start..self.stream.len() }),
        }
        Ok(())
    }
}
