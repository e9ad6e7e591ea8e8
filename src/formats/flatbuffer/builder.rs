//! Writes FlatBuffers tables from lists of fields, without generated code.

use std::collections::HashMap;

use flatbuffers::{
    FlatBufferBuilder, Push, UnionWIPOffset, WIPOffset, field_index_to_field_offset,
};

use super::{Scalar, Slot};

/// The NPU reads its command stream and weights in place, and needs them aligned.
const BUFFER_ALIGNMENT: usize = 16;

pub type Offset = WIPOffset<UnionWIPOffset>;

/// A field of a table.
#[derive(Clone, Copy)]
pub enum Value {
    Byte(u8),
    Int(i32),
    Long(i64),
    Offset(Offset),
}

pub struct Builder {
    builder: FlatBufferBuilder<'static>,
    /// By element width and content.
    vectors: HashMap<(usize, Vec<u8>), Offset>,
}

impl Builder {
    pub fn with_capacity(bytes: usize) -> Self {
        Self { builder: FlatBufferBuilder::with_capacity(bytes), vectors: HashMap::new() }
    }

    pub fn finish(mut self, root: Offset, identifier: &str) -> Vec<u8> {
        // Alignment counts from the file's end, so the whole length must be a multiple too.
        self.align_after(size_of::<u32>() + identifier.len());
        self.builder.finish(root, Some(identifier));
        let (mut bytes, start) = self.builder.collapse();
        bytes.drain(..start);
        bytes
    }

    /// A vector whose bytes start on [`BUFFER_ALIGNMENT`].
    pub fn aligned_bytes(&mut self, bytes: &[u8]) -> Value {
        // A string is a vector of bytes with a terminator, and is copied in one piece.
        self.align_after(bytes.len() + 1);
        self.string(bytes)
    }

    /// Pads so that the next `length` bytes start on a buffer's alignment.
    fn align_after(&mut self, length: usize) {
        while !(self.builder.unfinished_data().len() + length).is_multiple_of(BUFFER_ALIGNMENT) {
            self.builder.push(0u8);
        }
    }

    pub fn ints(&mut self, values: impl IntoIterator<Item = i32>) -> Value {
        self.vector(4, values.into_iter().flat_map(i32::to_le_bytes).collect())
    }

    /// A vector of little-endian elements of `width`, shared with any equal one.
    pub fn vector(&mut self, width: usize, bytes: Vec<u8>) -> Value {
        fn create<T: Scalar + Push + 'static>(
            builder: &mut FlatBufferBuilder,
            bytes: &[u8],
        ) -> Offset {
            let elements = bytes.chunks_exact(size_of::<T>()).map(T::decode);
            builder.create_vector(&elements.collect::<Vec<_>>()).as_union_value()
        }
        let builder = &mut self.builder;
        Value::Offset(*self.vectors.entry((width, bytes)).or_insert_with_key(|(_, bytes)| {
            match width {
                1 => create::<u8>(builder, bytes),
                4 => create::<u32>(builder, bytes),
                _ => create::<u64>(builder, bytes),
            }
        }))
    }

    pub fn string(&mut self, bytes: &[u8]) -> Value {
        Value::Offset(self.builder.create_byte_string(bytes).as_union_value())
    }

    pub fn strings(&mut self, strings: &[&str]) -> Value {
        let shared = strings.iter().map(|text| self.builder.create_shared_string(text));
        let offsets: Vec<_> = shared.map(WIPOffset::as_union_value).collect();
        self.list(&offsets)
    }

    pub fn list(&mut self, tables: &[Offset]) -> Value {
        Value::Offset(self.builder.create_vector(tables).as_union_value())
    }

    pub fn table(&mut self, fields: &[(Slot, Value)]) -> Offset {
        let start = self.builder.start_table();
        for &(slot, value) in fields {
            let slot = field_index_to_field_offset(slot);
            match value {
                Value::Byte(value) => self.builder.push_slot_always(slot, value),
                Value::Int(value) => self.builder.push_slot_always(slot, value),
                Value::Long(value) => self.builder.push_slot_always(slot, value),
                Value::Offset(value) => self.builder.push_slot_always(slot, value),
            }
        }
        self.builder.end_table(start).as_union_value()
    }
}
