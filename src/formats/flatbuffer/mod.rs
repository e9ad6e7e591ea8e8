//! Reads FlatBuffers tables, checking each offset as it is followed.
//!
//! The `flatbuffers` crate's accessors are `unsafe` without generated verifiers, so it only writes.

pub mod builder;

use std::cell::Cell;

use super::error::{Error, Result};

/// The position of a field in its table's declaration.
pub type Slot = u16;

/// A little-endian number.
pub trait Scalar: Copy {
    /// `bytes` is exactly as long as the type.
    fn decode(bytes: &[u8]) -> Self;
}

macro_rules! scalars {
    ($($type:ty),*) => {$(
        impl Scalar for $type {
            fn decode(bytes: &[u8]) -> Self {
                Self::from_le_bytes(std::array::from_fn(|index| bytes[index]))
            }
        }
    )*};
}
scalars!(u8, i8, u16, i32, u32, i64, u64, f32);

pub struct File<'a> {
    bytes: &'a [u8],
    /// Offsets may share a target, so a small file could otherwise unfold into a huge graph.
    allowance: Cell<usize>,
}

impl<'a> File<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, allowance: Cell::new(bytes.len().saturating_mul(16).saturating_add(1 << 24)) }
    }

    pub fn root(&'a self) -> Result<Table<'a>> {
        self.table(self.follow(0)?)
    }

    /// Bytes that the caller goes on to copy or scan.
    pub fn take(&self, start: usize, length: usize) -> Result<&'a [u8]> {
        let bytes = self.slice(start, length)?;
        let left = self.allowance.get().checked_sub(length);
        self.allowance
            .set(left.ok_or_else(|| Error::damaged("its parts overlap many times over"))?);
        Ok(bytes)
    }

    fn slice(&self, start: usize, length: usize) -> Result<&'a [u8]> {
        self.bytes.get(start..).and_then(|rest| rest.get(..length)).ok_or_else(|| {
            let size = self.bytes.len();
            Error::damaged(format!(
                "{length} bytes at offset {start} lie outside the file's {size}"
            ))
        })
    }

    fn scalar<T: Scalar>(&self, position: usize) -> Result<T> {
        self.slice(position, size_of::<T>()).map(T::decode)
    }

    fn follow(&self, position: usize) -> Result<usize> {
        Ok(position.saturating_add(self.scalar::<u32>(position)? as usize))
    }

    fn table(&'a self, position: usize) -> Result<Table<'a>> {
        let invalid = || Error::damaged(format!("there is no table at offset {position}"));
        let distance = self.scalar::<i32>(position)?;
        let vtable = position.checked_sub_signed(distance as isize).ok_or_else(invalid)?;
        let vtable = self.slice(vtable, self.scalar::<u16>(vtable)?.into())?;
        Ok(Table { file: self, position, offsets: vtable.get(4..).ok_or_else(invalid)? })
    }
}

/// A vector or string that is absent reads as empty.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    file: &'a File<'a>,
    position: usize,
    offsets: &'a [u8],
}

impl<'a> Table<'a> {
    fn field(&self, slot: Slot) -> Option<usize> {
        let offset = u16::decode(self.offsets.get(2 * usize::from(slot)..)?.get(..2)?);
        (offset != 0).then(|| self.position + usize::from(offset))
    }

    pub fn has(&self, slot: Slot) -> bool {
        self.field(slot).is_some()
    }

    /// The slots of the fields that are present.
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        (0..(self.offsets.len() / 2) as Slot).filter(|&slot| self.has(slot))
    }

    pub fn scalar<T: Scalar>(&self, slot: Slot, default: T) -> Result<T> {
        self.field(slot).map_or(Ok(default), |position| self.file.scalar(position))
    }

    /// The bytes of a scalar of `width`.
    pub fn inline(&self, slot: Slot, width: usize) -> Result<&'a [u8]> {
        self.field(slot).map_or(Ok(&[]), |position| self.file.slice(position, width))
    }

    pub fn table(&self, slot: Slot) -> Result<Option<Self>> {
        self.field(slot).map(|position| self.file.table(self.file.follow(position)?)).transpose()
    }

    /// Where a vector's elements start, and their bytes.
    fn elements(&self, slot: Slot, width: usize) -> Result<(usize, &'a [u8])> {
        let Some(position) = self.field(slot) else { return Ok((0, &[])) };
        let vector = self.file.follow(position)?;
        let length = (self.file.scalar::<u32>(vector)? as usize).saturating_mul(width);
        Ok((vector + 4, self.file.take(vector + 4, length)?))
    }

    /// The bytes of a vector whose elements have `width`.
    pub fn bytes(&self, slot: Slot, width: usize) -> Result<&'a [u8]> {
        Ok(self.elements(slot, width)?.1)
    }

    pub fn vector<T: Scalar>(&self, slot: Slot) -> Result<Vec<T>> {
        Ok(self.bytes(slot, size_of::<T>())?.chunks_exact(size_of::<T>()).map(T::decode).collect())
    }

    pub fn string(&self, slot: Slot) -> Result<String> {
        Ok(String::from_utf8_lossy(self.bytes(slot, 1)?).into_owned())
    }

    pub fn strings(&self, slot: Slot) -> Result<Vec<String>> {
        let (start, offsets) = self.elements(slot, 4)?;
        let string = |position| {
            let vector = self.file.follow(position)?;
            let bytes = self.file.take(vector + 4, self.file.scalar::<u32>(vector)? as usize)?;
            Ok(String::from_utf8_lossy(bytes).into_owned())
        };
        (start..start + offsets.len()).step_by(4).map(string).collect()
    }

    pub fn tables(&self, slot: Slot) -> Result<Vec<Self>> {
        let (start, offsets) = self.elements(slot, 4)?;
        let positions = (start..start + offsets.len()).step_by(4);
        positions.map(|position| self.file.table(self.file.follow(position)?)).collect()
    }
}
