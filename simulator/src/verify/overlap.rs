//! Operations that write over what they have yet to read.

use super::byte_set::ByteSet;
use super::footprint::{AddressSpace, Footprint, describe};
use crate::stream::{Access, Area, Dma, FeatureMap, Input, Operation, Orientation};
use crate::violation::{Checked, fault, require};

/// A block may overwrite input that it has read, but not input of a later block.
pub(super) fn check_own_input(
    space: AddressSpace,
    kernel: &impl Operation,
    footprint: &Footprint,
) -> Checked {
    let Some(ofm) = kernel.output() else { return Ok(()) };
    let is_plain = kernel.orientation() == Orientation::PLAIN;
    let stored = i64::from(ofm.shape.height * ofm.shape.width)
        * i64::from(ofm.stored_depth() * ofm.element.bytes);
    require!(
        footprint.writes.len() >= stored,
        SelfOverwrite,
        "the OFM's strides or tiles put two elements at one address"
    );
    for (index, (name, bytes)) in footprint.reads.iter().enumerate() {
        let Some(address) = bytes.first_shared(&footprint.writes) else { continue };
        match kernel.inputs().nth(index) {
            Some(input) if is_plain && is_in_place(space, input, ofm) => {}
            Some(input) => check_block_order(space, kernel, input, ofm)?,
            None => {
                return Err(fault!(
                    SelfOverwrite,
                    "the OFM overwrites {name} at {}",
                    describe(address)
                ));
            }
        }
    }
    Ok(())
}

/// Whether each output element lies exactly over the one input element that it comes from.
fn is_in_place(space: AddressSpace, input: Input, ofm: &FeatureMap) -> bool {
    let placement = |map: &FeatureMap| {
        let strides = [map.stride_y, map.stride_x, map.stride_brick];
        let tiles = (map.bases, map.width0, map.heights);
        (space.start_of(map.region), map.shape, map.element.bytes, map.bricks, strides, tiles)
    };
    matches!(input.access, Access::Pointwise) && placement(input.map) == placement(ofm)
}

fn check_block_order(
    space: AddressSpace,
    kernel: &impl Operation,
    input: Input,
    ofm: &FeatureMap,
) -> Checked {
    let mut written = ByteSet::default();
    let mut read: Option<(Area, ByteSet)> = None;
    for (index, block) in kernel.grid().blocks().enumerate() {
        // The depth blocks of a convolution all read the same input.
        let area = input.area(&block);
        read.take_if(|(last, _)| *last != area);
        let (_, bytes) =
            read.get_or_insert_with(|| (area.clone(), space.elements(input.map, &area)));
        if let Some(address) = bytes.first_shared(&written) {
            return Err(fault!(
                SelfOverwrite,
                "block {index} reads {} at {}, which an earlier block has overwritten",
                input.name,
                describe(address)
            ));
        }
        written.insert(&space.written(ofm, &kernel.orientation().area(&block, ofm.shape)));
    }
    Ok(())
}

/// A copy of one run onto itself stores what is there already, in whatever order it goes.
pub(super) fn check_dma(dma: &Dma, footprint: &Footprint) -> Checked {
    let stays = |(_, source): &(_, ByteSet)| source.as_run() == footprint.writes.as_run();
    if dma.repeat.is_none() && footprint.reads.iter().all(stays) {
        return Ok(());
    }
    footprint.reads_from(footprint).map_or(Ok(()), |address| {
        Err(fault!(SelfOverwrite, "the DMA's source and target share {}", describe(address)))
    })
}
