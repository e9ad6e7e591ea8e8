//! Turns kernel commands and transfers into a command stream.

mod kernel;

use avior_rt::npu::Npu;
use avior_rt::npu::u55::field::dma_region;
use avior_rt::npu::u55::{BANK_BYTES, Opcode, Register};

use super::block::{TABLE_BANKS, borrows_table_banks, slab_depth};
use crate::ethosu::binary::Run;
use crate::ethosu::command::{KernelCommand, Transfer};
use crate::ethosu::emit::{Controls, Footprint, Jobs, Tail, Writer};
use crate::ethosu::error::BackendError;
use crate::ethosu::generation::{Emitter, Kind, Outline};

const LARGEST_BLOCKDEP: u32 = 3;

const CONTROLS: Controls<Register> = Controls {
    stop: Opcode::Stop.code(),
    dma_start: Opcode::DmaStart.code(),
    dma_wait: Opcode::DmaWait.code(),
    kernel_wait: Opcode::KernelWait.code(),
    dma_source: [Register::Dma0SrcRegion, Register::Dma0Src],
    dma_destination: [Register::Dma0DstRegion, Register::Dma0Dst],
    dma_length: Register::Dma0Len,
    table_region: dma_region::SHRAM,
};

pub struct RunEmitter {
    npu: Npu,
    writer: Writer<Register>,
    /// The previous kernel, and whether it had a table.
    previous: Option<(Tail, bool)>,
}

impl RunEmitter {
    pub fn new(npu: Npu, conservative: bool) -> Self {
        let table_start = (npu.shram_banks() - TABLE_BANKS) * BANK_BYTES;
        let mut writer = Writer::new(npu.into(), &CONTROLS, table_start);
        if conservative {
            // Vela's streams never wait for only the older of an Ethos-U65's two transfers.
            writer.keep_one_transfer();
        }
        if npu.is_u65() {
            writer.stream.set(Register::ParallelMode, npu.cores() - 1);
        }
        Self { npu, writer, previous: None }
    }

    fn blockdep(&self, command: &KernelCommand<'_>, outline: &Outline) -> u32 {
        let Some((tail, had_table)) = &self.previous else { return 0 };
        if outline.kind == Kind::Product {
            return 0;
        }
        // The command would overwrite a table that the previous one still reads.
        if borrows_table_banks(self.npu) && *had_table && command.table.is_none() {
            return 0;
        }
        // Vela lets nothing overlap with the kernel that writes a broadcast operand.
        let broadcast = command.second.filter(|map| map.shape != command.output.shape);
        if broadcast.is_some_and(|map| tail.writes_to(&map)) {
            return 0;
        }
        let slab_depth = slab_depth(outline, command.block.part_kernel);
        tail.blockdep(&Jobs { command, block: command.block.shape, slab_depth }, LARGEST_BLOCKDEP)
    }
}

impl Emitter for RunEmitter {
    fn transfer(&mut self, transfer: &Transfer) -> Result<(), BackendError> {
        self.writer.transfer(transfer)
    }

    fn kernel(&mut self, commands: &[KernelCommand<'_>]) -> Result<(), BackendError> {
        let [command] = commands else { unreachable!("this NPU has no chains") };
        let outline = Outline::of(command.operation);
        let blockdep = self.blockdep(command, &outline);
        self.previous = Some((Tail::of(command), command.table.is_some()));

        let (writer, mut footprint) = (&mut self.writer, Footprint::default());
        let start = writer.stream.len();
        let slot = command.table.map(|table| writer.load_table(table, &mut footprint));
        if slot.is_none() && borrows_table_banks(self.npu) {
            writer.overwrite_tables(&mut footprint);
        }
        // The weight decoder reads ahead, whatever BLOCKDEP is.
        if outline.kind == Kind::Product {
            writer.finish_kernels();
        }
        footprint.add(command);
        let (opcode, parameter) =
            kernel::configure(&mut writer.stream, self.npu, command, &outline, slot);
        writer.stream.set(Register::Blockdep, blockdep);
        writer.before_kernel(footprint);
        writer.stream.operation(opcode.code(), parameter);
        writer.charge(command.operation.node, start)
    }

    fn finish(self: Box<Self>) -> Result<Run, BackendError> {
        self.writer.finish()
    }
}
