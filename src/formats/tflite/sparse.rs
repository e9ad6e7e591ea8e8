//! Expands a sparse constant, and unpacks elements narrower than a byte.

use super::error::{Error, Result};
use super::flatbuffer::{Slot, Table};
use super::schema::{dimension, sparsity};

const DENSE: u8 = 0;

/// For each stored value of a sparse tensor of `shape`, its place in row-major order.
///
/// The values form a tree with a level for each axis, and one more for each axis that is cut into
/// blocks. A dense level has all its children; a sparse one lists them, in compressed rows.
pub fn places(table: Table, shape: &[usize]) -> Result<Vec<usize>> {
    let damaged = || Error::damaged("its sparse layout does not fit its shape");
    let axes = |slot| -> Result<Vec<usize>> {
        Ok(table.vector::<u32>(slot)?.into_iter().map(|axis| axis as usize).collect())
    };
    let (order, blocked) = (axes(sparsity::ORDER)?, axes(sparsity::BLOCKED_AXES)?);
    let levels = table.tables(sparsity::DIMENSIONS)?;
    let mut sorted = order.clone();
    sorted.sort_unstable();
    if levels.len() != order.len() || !sorted.into_iter().eq(0..shape.len() + blocked.len()) {
        return Err(damaged());
    }
    // The extent and the stride of each axis, and then of each axis within a block.
    let stride = |axis: usize| shape[axis + 1..].iter().product::<usize>();
    let mut walks: Vec<_> = (0..shape.len()).map(|axis| (shape[axis], stride(axis))).collect();
    for &axis in &blocked {
        let level = order.iter().position(|&own| own == walks.len()).ok_or_else(damaged)?;
        let size = levels[level].scalar(dimension::DENSE_SIZE, 0_u32)? as usize;
        let fits = |walk: &&mut (usize, usize)| size > 0 && walk.0.is_multiple_of(size);
        let walk = walks.get_mut(axis).filter(fits).ok_or_else(damaged)?;
        let inner = (size, walk.1);
        *walk = (walk.0 / size, walk.1 * size);
        walks.push(inner);
    }
    let mut places = vec![0];
    for (level, (extent, stride)) in levels.into_iter().zip(order.iter().map(|&axis| walks[axis])) {
        if level.scalar(dimension::FORMAT, DENSE)? == DENSE {
            let children = |parent| (0..extent).map(move |index| parent + index * stride);
            places = places.into_iter().flat_map(children).collect();
            continue;
        }
        let (rows, indices) =
            (numbers(level, dimension::ROWS_TAG)?, numbers(level, dimension::INDICES_TAG)?);
        if rows.len() != places.len() + 1 {
            return Err(damaged());
        }
        let mut children = Vec::new();
        for (parent, ends) in places.into_iter().zip(rows.windows(2)) {
            let fits = |row: &&[usize]| row.len() <= extent && row.iter().all(|&at| at < extent);
            let row = indices.get(ends[0]..ends[1]).filter(fits).ok_or_else(damaged)?;
            children.extend(row.iter().map(|index| parent + index * stride));
        }
        places = children;
    }
    Ok(places)
}

/// A union of `i32`, `u16` and `u8` vectors, whose tag is in the slot before it.
fn numbers(level: Table, tag: Slot) -> Result<Vec<usize>> {
    let Some(vector) = level.table(tag + 1)? else { return Ok(Vec::new()) };
    Ok(match level.scalar(tag, 0_u8)? {
        1 => vector.vector::<u32>(0)?.into_iter().map(|number| number as usize).collect(),
        2 => vector.vector::<u16>(0)?.into_iter().map(usize::from).collect(),
        _ => vector.vector::<u8>(0)?.into_iter().map(usize::from).collect(),
    })
}

/// `bytes` of zeros, with each of `values`, which have `width` bytes, at its place.
pub fn scatter(values: &[u8], width: usize, places: &[usize], bytes: usize) -> Result<Vec<u8>> {
    if values.len() < places.len() * width {
        return Err(Error::damaged("it holds fewer values than its sparse layout lists"));
    }
    let mut dense = vec![0; bytes];
    for (value, place) in values.chunks_exact(width).zip(places) {
        dense[place * width..][..width].copy_from_slice(value);
    }
    Ok(dense)
}

/// One byte for each element of `bits`. The first is in the lowest bits of its byte.
pub fn unpack(packed: &[u8], bits: u32, is_signed: bool) -> Vec<u8> {
    let element = move |byte: u8, index: u32| {
        let raised = byte << (8 - bits * (index + 1));
        if is_signed { (raised as i8 >> (8 - bits)) as u8 } else { raised >> (8 - bits) }
    };
    packed.iter().flat_map(|&byte| (0..8 / bits).map(move |index| element(byte, index))).collect()
}
