//! Turns kernel commands and transfers into a command stream.

mod elementwise;
mod feature_maps;
mod indexed;
mod kernel;

use avior_rt::npu::u85::field::dma_region;
use avior_rt::npu::u85::{Opcode, Register, Size};
use smallvec::SmallVec;

use super::block::slab_depth;
use super::kept::{self, Carry};
use crate::ethosu::binary::Run;
use crate::ethosu::command::{KernelCommand, Transfer};
use crate::ethosu::emit::{Controls, Footprint, Jobs, Tail, Writer};
use crate::ethosu::error::BackendError;
use crate::ethosu::generation::{Emitter, Outline};
use crate::ethosu::program::{Kernel, Shape};

type Stream = crate::ethosu::emit::Stream<Register>;

const LARGEST_BLOCKDEP: u32 = 7;

const CONTROLS: Controls<Register> = Controls {
    stop: Opcode::Stop.code(),
    dma_start: Opcode::DmaStart.code(),
    dma_wait: Opcode::DmaWait.code(),
    kernel_wait: Opcode::KernelWait.code(),
    dma_source: [Register::Dma0SrcRegion, Register::Dma0Src],
    dma_destination: [Register::Dma0DstRegion, Register::Dma0Dst],
    dma_length: Register::Dma0Len,
    table_region: dma_region::TABLES,
};

pub struct RunEmitter {
    size: Size,
    writer: Writer<Register>,
    previous: Option<Tail>,
}

impl RunEmitter {
    pub fn new(size: Size, conservative: bool) -> Self {
        let mut writer = Writer::new(size.into(), &CONTROLS, 0);
        if conservative {
            writer.keep_one_transfer();
        }
        // As in Arm's streams, although a transfer of one dimension should not depend on it.
        writer.stream.set(Register::Dma0Size0, 1);
        Self { size, writer, previous: None }
    }

    fn indexed(&mut self, command: &KernelCommand<'_>, scatters: bool) -> Result<(), BackendError> {
        let (writer, mut footprint) = (&mut self.writer, Footprint::default());
        let start = writer.stream.len();
        indexed::configure(&mut writer.stream, command, scatters);
        footprint.add(command);
        writer.start_transfer(footprint);
        writer.stream.set(Register::Dma0Size0, 1);
        writer.charge(command.operation.node, start)
    }

    /// Starts one command or a chain. With a `carry`, it is part of a long sum.
    fn start(
        &mut self,
        commands: &[KernelCommand<'_>],
        carry: Option<Carry>,
    ) -> Result<(), BackendError> {
        let (head, is_chain) = (Outline::of(commands[0].operation), commands.len() > 1);
        let blockdep = if carry.is_some() { 0 } else { self.blockdep(commands, &head) };
        let carry = carry.unwrap_or_default();
        self.previous = commands.last().map(Tail::of);

        let (writer, mut footprint) = (&mut self.writer, Footprint::default());
        let mut start = writer.stream.len();
        // No transfer may stand between the members, so all their tables come first.
        let mut load = |command: &KernelCommand<'_>| {
            footprint.add(command);
            command
                .table
                .map(|table| writer.load_table(table, &mut footprint) / slots_of(table.length))
        };
        let tables: SmallVec<[_; 4]> = commands.iter().map(&mut load).collect();
        writer.stream.set(Register::Blockdep, blockdep);
        kernel::set_block(&mut writer.stream, &commands[0].block, &head, carry);
        if is_chain {
            feature_maps::forget(&mut writer.stream);
        }
        let mut footprint = Some(footprint);
        for (place, (command, table)) in (0..).zip(commands.iter().zip(tables)) {
            let (opcode, parameter) =
                kernel::configure(&mut writer.stream, self.size, command, place, table);
            if carry.keeps {
                feature_maps::withhold_output(&mut writer.stream, command);
            }
            if let Some(footprint) = footprint.take() {
                writer.before_kernel(footprint);
            }
            writer.stream.operation(opcode.code(), parameter);
            if is_chain {
                feature_maps::forget(&mut writer.stream);
            }
            writer.charge(command.operation.node, start)?;
            start = writer.stream.len();
        }
        Ok(())
    }

    /// One value serves a whole chain, so it must hold for every member.
    fn blockdep(&self, commands: &[KernelCommand<'_>], head: &Outline) -> u32 {
        let Some(tail) = &self.previous else { return 0 };
        commands.iter().fold(LARGEST_BLOCKDEP, |largest, command| {
            // Vela lets nothing overlap with the kernel that writes a broadcast operand.
            let broadcast = command.second.filter(|map| map.shape != command.input.shape);
            if broadcast.is_some_and(|map| tail.writes_to(&map)) {
                return 0;
            }
            let block = match command.operation.kernel {
                // As Vela assumes, the input may move on before the block's other channels are done.
                Kernel::Convolution(_) => {
                    Shape { c: command.output.shape.c, ..command.block.shape }
                }
                _ => command.block.shape,
            };
            let slab_depth = slab_depth(self.size, head, command.block.stream_order());
            tail.blockdep(&Jobs { command, block, slab_depth }, largest)
        })
    }
}

impl Emitter for RunEmitter {
    fn transfer(&mut self, transfer: &Transfer) -> Result<(), BackendError> {
        self.writer.transfer(transfer)
    }

    fn kernel(&mut self, commands: &[KernelCommand<'_>]) -> Result<(), BackendError> {
        if let Kernel::Indexed { scatters, .. } = commands[0].operation.kernel {
            return self.indexed(&commands[0], scatters);
        }
        if kept::is_needed(commands[0].operation) {
            let start = |part: KernelCommand<'_>, carry| self.start(&[part], Some(carry));
            return kept::for_each_command(&commands[0], start);
        }
        self.start(commands, None)
    }

    fn finish(self: Box<Self>) -> Result<Run, BackendError> {
        self.writer.finish()
    }
}

/// A table's number counts in its own size, not in slots of 256 bytes.
fn slots_of(table_bytes: u64) -> u16 {
    (table_bytes / 256) as u16
}
