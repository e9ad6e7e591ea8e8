//! A decoded command stream, of any generation.

use avior_rt::npu::payload::{self, PayloadError};
use avior_rt::npu::u85::Size;
use avior_rt::npu::{AnyNpu, Architecture, Npu};

use crate::generation::Generation;
use crate::memory::Span;
use crate::stream::{Action, DmaTarget, Operation, Pattern, Step, list};
use crate::violation::{Checked, Violation, require};

/// A decoded command stream.
#[derive(Clone, Debug)]
pub struct Program {
    words: usize,
    pub(crate) steps: Steps,
    /// What could not be decoded. Such a program fails verification and is never executed.
    pub(crate) faults: Vec<Violation>,
}

/// The NPU, and the operations in its generation's terms.
#[derive(Clone, Debug)]
pub(crate) enum Steps {
    U55(Npu, Vec<Step<crate::u55::Kernel>>),
    U85(Size, Vec<Step<crate::u85::Chain>>),
}

/// Evaluates an expression with a program's NPU and steps, whichever generation they are of.
macro_rules! with_steps {
    ($program:expr, |$npu:pat_param, $steps:pat_param| $body:expr) => {
        match $program.steps {
            $crate::program::Steps::U55($npu, ref steps) => {
                let $steps = steps.as_slice();
                $body
            }
            $crate::program::Steps::U85($npu, ref steps) => {
                let $steps = steps.as_slice();
                $body
            }
        }
    };
}

pub(crate) use with_steps;

/// What one kernel writes: a whole tensor, or one stripe or slice of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WrittenMap {
    /// The command's position, in words from the start of the command stream.
    pub word: usize,
    /// `"conv"`, `"add"` and so on.
    pub operation: &'static str,
    /// Height, width and depth.
    pub shape: [u32; 3],
    pub element_bits: u32,
    /// NHCWB16, not NHWC.
    pub bricks: bool,
    pub region: u8,
    /// Of its first element, within the region.
    pub offset: i64,
}

impl Program {
    /// Decodes a driver payload: the first input of an `ethos-u` operator.
    ///
    /// Only a damaged header is an error here; [`verify`](crate::verify) reports bad commands.
    pub fn decode(driver_payload: &[u8]) -> Result<Self, PayloadError> {
        let parsed = payload::parse(driver_payload)?;
        let mut faults = Vec::from_iter(check_header(&parsed).err().map(|fault| fault.at(0)));
        let steps = match parsed.npu.architecture() {
            Architecture::U55(npu) => Steps::U55(npu, npu.decode(parsed.stream, &mut faults)),
            Architecture::U85(size) => Steps::U85(size, size.decode(parsed.stream, &mut faults)),
        };
        Ok(Self { words: parsed.stream.len() / 4, steps, faults })
    }

    /// The NPU that the stream was compiled for.
    pub fn npu(&self) -> AnyNpu {
        with_steps!(self, |npu, _| npu.into())
    }

    /// The length of the command stream, in 32-bit words.
    pub fn words(&self) -> usize {
        self.words
    }

    /// Whether any operation reads or writes `region`.
    pub fn uses_region(&self, region: u8) -> bool {
        self.region_bytes(region) > 0
    }

    /// The end of the last byte of `region` that any operation reads or writes.
    pub fn region_bytes(&self, region: u8) -> usize {
        let mut end = 0;
        let mut note = |span: Span| {
            if span.region == region {
                end = end.max(span.range().end);
            }
        };
        with_steps!(self, |_, steps| steps.iter().for_each(|step| visit_spans(step, &mut note)));
        end as usize
    }

    /// The result of each kernel, in stream order.
    pub fn written_maps(&self) -> impl Iterator<Item = WrittenMap> {
        with_steps!(self, |_, steps| Vec::from_iter(steps.iter().filter_map(written_map)))
            .into_iter()
    }
}

/// Lists the commands of a driver payload, one a line, each after its position in words.
pub fn disassemble(driver_payload: &[u8]) -> Result<String, PayloadError> {
    let parsed = payload::parse(driver_payload)?;
    Ok(match parsed.npu.architecture() {
        Architecture::U55(_) => list::<Npu>(parsed.stream),
        Architecture::U85(_) => list::<Size>(parsed.stream),
    })
}

fn check_header(parsed: &payload::DriverPayload) -> Checked {
    // The driver compares the major and minor version; older compilers wrote other patch levels.
    require!(
        parsed.id_word >> 20 == parsed.npu.id_word() >> 20,
        Unmodelled,
        "the stream is for architecture {}.{}, not {}.0",
        parsed.id_word >> 28,
        parsed.id_word >> 20 & 0xff,
        parsed.npu.id_word() >> 28
    );
    require!(
        parsed.stream_offset.is_multiple_of(payload::ALIGNMENT),
        Misaligned,
        "the commands start at byte {} of the payload, which is not a multiple of 16",
        parsed.stream_offset
    );
    require!(
        parsed.stream.len() / 4 <= payload::MAX_STREAM_WORDS,
        HardwareLimit,
        "the commands take {} bytes; the NPU reads under 16 MiB",
        parsed.stream.len()
    );
    Ok(())
}

fn visit_spans(step: &Step<impl Operation>, visit: impl FnMut(Span)) {
    match &step.action {
        Action::Kernel(kernel) => {
            let maps = kernel.inputs().map(|input| input.map).chain(kernel.output());
            maps.map(|map| map.extent())
                .chain(kernel.streams().map(|(_, span)| span))
                .for_each(visit);
        }
        Action::Dma(dma) => {
            let target = match dma.target {
                DmaTarget::Memory(first) => Some(dma.target_pattern(first)),
                DmaTarget::Tables(_) => None,
            };
            let patterns = [Some(dma.source_pattern()), target, dma.index_pattern()];
            patterns.into_iter().flatten().map(Pattern::extent).for_each(visit);
        }
        Action::ChainStart(_) | Action::DmaWait(_) | Action::KernelWait(_) => {}
    }
}

fn written_map(step: &Step<impl Operation>) -> Option<WrittenMap> {
    let Action::Kernel(kernel) = &step.action else { return None };
    let map = kernel.output()?;
    Some(WrittenMap {
        word: step.word,
        operation: kernel.name(),
        shape: [map.shape.height, map.shape.width, map.shape.depth],
        element_bits: 8 * map.element.bytes,
        bricks: map.bricks,
        region: map.region,
        offset: map.bases[0],
    })
}
