//! The registers of a transfer that takes the addresses of one side from a list of positions.

use avior_rt::npu::u85::Register;
use avior_rt::npu::u85::field::dma_region;

use super::Stream;
use crate::ethosu::command::KernelCommand;

/// Both sides of `command` are dense rows of slices.
pub fn configure(stream: &mut Stream, command: &KernelCommand<'_>, scatters: bool) {
    let (from, to) = (&command.input, &command.output);
    let positions = command.second.as_ref().expect("an indexed transfer reads its positions");
    let (count, length) = (positions.shape.c, from.shape.c * from.element.bytes());
    let source = dma_region::REGION.put(from.region as u16)
        | dma_region::DIMENSIONS_M1.put((count > 1).into())
        | dma_region::INDEXED.put((!scatters).into());
    let target =
        dma_region::REGION.put(to.region as u16) | dma_region::INDEXED.put(scatters.into());
    stream.set(Register::Dma0SrcRegion, source);
    stream.set_wide(Register::Dma0Src, from.bases[0]);
    stream.set(Register::Dma0DstRegion, target);
    stream.set_wide(Register::Dma0Dst, to.bases[0]);
    stream.set_wide(Register::Dma0Len, length);
    stream.set(Register::Dma0Size0, count);
    stream.set_wide(Register::Dma0SrcStride0, length);
    stream.set_wide(Register::Dma0DstStride0, length);
    stream.set(Register::Dma0IdxRegion, positions.region as u16);
    stream.set_wide(Register::Dma0IdxMax, if scatters { to } else { from }.shape.w - 1);
    stream.set_wide(Register::Dma0Idx, positions.bases[0]);
}
