//! Reads a transfer out of the registers.

use avior_rt::npu::u85::Register as R;
use avior_rt::npu::u85::field::dma_region::{DIMENSIONS_M1, INDEXED, INTERNAL, REGION, TABLES};

use super::Registers;
use crate::memory::Span;
use crate::stream::{Dma, DmaTarget, Indices, Repeat, Side, TableAddress};
use crate::violation::{Checked, require};

pub(super) fn read(registers: &Registers) -> Checked<Dma> {
    let from = registers.parameter(R::Dma0SrcRegion)?;
    let to = registers.parameter(R::Dma0DstRegion)?;
    let repeat = repeat(registers, from, to)?;
    require!(
        !INTERNAL.is_set(from) && (!INTERNAL.is_set(to) || to == TABLES && repeat.is_none()),
        Unmodelled,
        "DMA from region {from:#x} to region {to:#x} is not modelled"
    );
    let length = registers.wide(R::Dma0Len)?;
    require!(length > 0, Unmodelled, "a DMA of no bytes is not modelled");
    let span = |region, offset| Span { region: REGION.get(region) as u8, offset, length };
    let address = registers.wide(R::Dma0Dst)?;
    let target = match to {
        TABLES => DmaTarget::Tables(TableAddress { address, area: 0 }),
        _ => DmaTarget::Memory(span(to, address)),
    };
    let dma = Dma { source: span(from, registers.wide(R::Dma0Src)?), target, repeat };
    dma.check_size()?;
    Ok(dma)
}

fn repeat(registers: &Registers, from: u16, to: u16) -> Checked<Option<Box<Repeat>>> {
    let loops = usize::from(DIMENSIONS_M1.get(from));
    let indexed = [from, to].map(|region| INDEXED.is_set(region));
    require!(loops <= 2, Unmodelled, "a DMA has at most three dimensions");
    require!(indexed != [true; 2], Unmodelled, "a DMA with both sides indexed is not modelled");
    if loops == 0 && indexed == [false; 2] {
        return Ok(None);
    }
    let mut repeat = Repeat { counts: [1; 2], strides: [[0; 2]; 2], indices: None };
    let strides = [[R::Dma0SrcStride0, R::Dma0SrcStride1], [R::Dma0DstStride0, R::Dma0DstStride1]];
    for level in 0..loops {
        repeat.counts[level] = registers.number([R::Dma0Size0, R::Dma0Size1][level])?;
        require!(repeat.counts[level] > 0, Unmodelled, "a DMA of no bytes is not modelled");
        for (side, names) in repeat.strides.iter_mut().zip(strides) {
            side[level] = registers.wide(names[level])?;
        }
    }
    if let Some(side) =
        [Side::Source, Side::Target].into_iter().find(|&side| indexed[side as usize])
    {
        repeat.strides[side as usize][0] = registers.wide(strides[side as usize][0])?;
        let skip = if loops == 2 { registers.wide(R::Dma0IdxSkip1)? } else { 0 };
        require!(skip >= 0, Unmodelled, "a DMA that skips back over its indices is not modelled");
        repeat.indices = Some(Indices {
            side,
            region: registers.parameter(R::Dma0IdxRegion)? as u8,
            offset: registers.wide(R::Dma0Idx)?,
            skip,
            max: registers.get(R::Dma0IdxMax)?.1,
        });
    }
    Ok(Some(Box::new(repeat)))
}
