//! Turns Ethos-U85's command words into operations, refusing every mode whose behaviour is not
//! known.

mod dma;
mod function;
mod listing;
mod operands;
mod output;

use avior_rt::npu::u85::{ADDRESS_BITS, FeatureMapRegisters, Opcode, Register, Size};

use super::kernel::{Accumulators, Chain, Function, Kernel, Source, Start};
use crate::stream::{self, Action, Command, Grid, Step};
use crate::violation::{Checked, Violation, fault, require};

type Registers = stream::Registers<Register>;

/// The most kernels in one chain.
const MAX_CHAIN: usize = 4;

pub(super) fn steps(size: Size, stream: &[u8], faults: &mut Vec<Violation>) -> Vec<Step<Chain>> {
    let mut decoder = Decoder {
        size,
        registers: Registers::new(ADDRESS_BITS),
        written_at: [0; Register::COUNT],
        last_kernel: 0,
        last_chained: 0,
        open: None,
        kept: None,
        steps: Vec::new(),
    };
    faults.extend(stream::interpret::<Size>(stream, |word, command| decoder.obey(word, command)));
    if let Some((word, _)) = decoder.open {
        faults.push(
            fault!(Chain, "the stream ends before this chain has written to memory").at(word),
        );
    }
    decoder.steps
}

/// Positions are in words from the start of the stream.
struct Decoder {
    size: Size,
    registers: Registers,
    /// By register, the position at which it was last set.
    written_at: [usize; Register::COUNT],
    /// The position of the last kernel.
    last_kernel: usize,
    /// The position of the last kernel that was part of a chain of several.
    last_chained: usize,
    /// A chain whose last kernel is yet to come, with the position of its first.
    open: Option<(usize, Chain)>,
    /// The previous kernel's form, if it left its sums in the accumulators.
    kept: Option<(Grid, Accumulators)>,
    steps: Vec<Step<Chain>>,
}

impl Decoder {
    fn obey(&mut self, word: usize, command: Command<Size>) -> Checked {
        match command {
            Command::Set { register, parameter, payload } => {
                self.written_at[register as usize] = word;
                self.registers.set(register, parameter, payload)?;
                self.registers.check_width(register)
            }
            Command::Start { opcode, parameter } => {
                // After a fault nothing continues the chain, which spares a second fault.
                self.start(word, opcode, parameter).inspect_err(|_| self.open = None)
            }
        }
    }

    fn start(&mut self, word: usize, opcode: Opcode, parameter: u16) -> Checked {
        let name = opcode.name();
        require!(
            parameter & !opcode.parameter_mask() == 0,
            FieldOverflow,
            "{name} cannot take the parameter {parameter:#x}"
        );
        let action = match opcode {
            Opcode::Conv
            | Opcode::Depthwise
            | Opcode::Pool
            | Opcode::Elementwise
            | Opcode::Resize => {
                let kernel = function::read_kernel(self.size, opcode, parameter, &self.registers)?;
                return self.add_kernel(word, kernel);
            }
            Opcode::DmaStart => Action::Dma(dma::read(&self.registers)?),
            Opcode::DmaWait => Action::DmaWait(parameter.into()),
            Opcode::KernelWait => Action::KernelWait(parameter.into()),
            Opcode::Stop | Opcode::Irq | Opcode::PmuMask | Opcode::Branch => {
                return Err(fault!(Unmodelled, "the command {name} is not modelled"));
            }
        };
        if let Some((word, chain)) = &self.open {
            require!(
                opcode == Opcode::DmaWait,
                Chain,
                "{name} stands between the kernels of a chain"
            );
            let action = Action::ChainStart(Box::new(chain.clone()));
            self.steps.push(Step { word: *word, action });
        }
        self.steps.push(Step { word, action });
        Ok(())
    }

    fn add_kernel(&mut self, word: usize, mut kernel: Kernel) -> Checked {
        let is_chained = self.open.is_some() || kernel.hands_on().is_some();
        let valid_from = if is_chained { self.last_kernel } else { self.last_chained };
        let stale = rewritten_around_chains(&kernel)
            .find(|&register| self.written_at[register as usize] < valid_from);
        kernel.stale = stale;
        let sets_depth = self.written_at[Register::IfmDepthM1 as usize] > self.last_kernel;
        self.last_kernel = word;
        if is_chained {
            self.last_chained = word;
        }
        self.follow_accumulators(&kernel)?;

        let (word, mut chain) = self.open.take().unwrap_or((word, Chain { kernels: Vec::new() }));
        check_link(&chain.kernels, &kernel)?;
        require!(
            chain.kernels.is_empty() || !sets_depth,
            Chain,
            "IFM_DEPTH_M1 is written between the kernels of a chain"
        );
        let goes_on = kernel.hands_on().is_some();
        chain.kernels.push(kernel);
        if goes_on {
            self.open = Some((word, chain));
        } else {
            self.steps.push(Step { word, action: Action::Kernel(Box::new(chain)) });
        }
        Ok(())
    }

    fn follow_accumulators(&mut self, kernel: &Kernel) -> Checked {
        let form = (kernel.grid, Accumulators { start: Start::Kept, ..kernel.accumulators });
        let kept = std::mem::replace(&mut self.kept, kernel.output.is_none().then_some(form));
        let continues = kernel.uses_array() && kernel.accumulators.start == Start::Kept;
        require!(
            !continues || kept.is_some(),
            KeptAccumulators,
            "the kernel starts from kept accumulators, but the one before it kept none"
        );
        require!(
            !continues || kept == Some(form),
            KeptAccumulators,
            "the accumulators were kept for another OFM, block, micro-block or width"
        );
        require!(
            kernel.output.is_some() || kernel.grid.counts().elements() == 1,
            KeptAccumulators,
            "the accumulators hold one block of {}, not the whole OFM of {}",
            kernel.grid.block,
            kernel.grid.shape
        );
        Ok(())
    }
}

/// Fails unless `kernel` can follow the `earlier` kernels of its chain.
fn check_link(earlier: &[Kernel], kernel: &Kernel) -> Checked {
    for (buffer, operand) in kernel.chained_operands() {
        let writer = earlier.iter().rfind(|other| other.hands_on() == Some(buffer));
        let written = writer.and_then(|writer| writer.output.as_ref());
        let written = written.ok_or_else(|| {
            fault!(Chain, "no kernel of this chain has written chain buffer {buffer}")
        })?;
        require!(
            written.element.bytes == operand.element.bytes,
            Chain,
            "chain buffer {buffer} holds {}-bit elements, but is read as {}-bit ones",
            8 * written.element.bytes,
            8 * operand.element.bytes
        );
    }
    let Some(head) = earlier.first() else { return Ok(()) };
    require!(earlier.len() < MAX_CHAIN, Chain, "a chain has more than {MAX_CHAIN} kernels");
    require!(
        matches!(kernel.function, Function::Elementwise(..))
            && kernel.chained_operands().next().is_some(),
        Chain,
        "this {} follows an unfinished chain, but is not an elementwise kernel that reads from it",
        kernel.name()
    );
    require!(
        kernel.grid == head.grid,
        Chain,
        "the chain began with OFM {} in blocks of {}, but goes on with {} in blocks of {}",
        head.grid.shape,
        head.grid.block,
        kernel.grid.shape,
        kernel.grid.block
    );
    Ok(())
}

/// The registers of `kernel` that lose their values at each kernel of a chain.
fn rewritten_around_chains(kernel: &Kernel) -> impl Iterator<Item = Register> {
    let names = [FeatureMapRegisters::IFM, FeatureMapRegisters::IFM2];
    let of_inputs = kernel.operands.iter().zip(names).flat_map(|(operand, names)| {
        let source = operand.as_ref().map(|operand| &operand.source);
        let map = operand.as_ref().and_then(|operand| operand.map());
        let has = |condition: fn(&stream::FeatureMap) -> bool| map.is_some_and(condition);
        let uses = [
            (names.precision, source.is_some()),
            (names.zero_point, source.is_some()),
            (names.region, source.is_some_and(|source| !matches!(source, Source::Scalar(_)))),
            (names.bases[0], map.is_some()),
            (names.bases[2], has(|map| map.shape.height > map.heights[0])),
            (names.width0_m1, map.is_some()),
            (names.height0_m1, map.is_some()),
            (names.stride_y, map.is_some()),
            (names.stride_x, has(|map| !map.bricks)),
            (names.stride_c, has(|map| map.bricks)),
        ];
        uses.into_iter().filter_map(|(register, is_used)| is_used.then_some(register))
    });
    of_inputs.chain([Register::OfmPrecision])
}
