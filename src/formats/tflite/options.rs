//! A builtin operator's table of options, held field by field so that any table can be rewritten.

use super::builtins::{options_layout, options_tag};
use super::error::{Error, Result};
use super::flatbuffer::{Scalar, Slot, Table};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldKind {
    /// With its width in bytes.
    Scalar(usize),
    /// Of four-byte values.
    Vector,
    Text,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub slot: Slot,
    pub kind: FieldKind,
    /// Little-endian.
    pub bytes: Vec<u8>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// Which table this is; 0 for none.
    pub tag: u8,
    pub fields: Vec<Field>,
}

pub fn field_kind(tag: u8, slot: Slot) -> Option<FieldKind> {
    Some(match options_layout(tag)?.get(usize::from(slot))? {
        b'v' => FieldKind::Vector,
        b's' => FieldKind::Text,
        digit => FieldKind::Scalar((digit - b'0').into()),
    })
}

impl Options {
    /// The table called `table` in `builtins`, with `values` in its first fields, which are
    /// scalars. A float is given by its bits.
    pub fn new(table: &str, values: &[i64]) -> Self {
        let tag = options_tag(table).expect("the table is in the list of builtins");
        let field = |(slot, value): (Slot, &i64)| match field_kind(tag, slot) {
            Some(kind @ FieldKind::Scalar(width)) => {
                Field { slot, kind, bytes: value.to_le_bytes()[..width].to_vec() }
            }
            _ => unreachable!("field {slot} of {table} is not a scalar"),
        };
        Self { tag, fields: (0..).zip(values).map(field).collect() }
    }

    /// The table called `table`, with `texts` in its first fields.
    pub fn texts(table: &str, texts: &[&str]) -> Self {
        let field = |(slot, text): (Slot, &&str)| Field {
            slot,
            kind: FieldKind::Text,
            bytes: text.as_bytes().to_vec(),
        };
        Self { fields: (0..).zip(texts).map(field).collect(), ..Self::new(table, &[]) }
    }

    pub fn read(tag: u8, table: Table) -> Result<Self> {
        let field = |slot| {
            // Without its width the field could not be kept, and dropping it changes the meaning.
            let kind = field_kind(tag, slot).ok_or_else(|| {
                Error::new(format!("field {slot} of its options (table {tag}) is newer than Avior"))
            })?;
            let bytes = match kind {
                FieldKind::Scalar(width) => table.inline(slot, width)?,
                FieldKind::Vector => table.bytes(slot, 4)?,
                FieldKind::Text => table.bytes(slot, 1)?,
            };
            Ok(Field { slot, kind, bytes: bytes.to_vec() })
        };
        Ok(Self { tag, fields: table.slots().map(field).collect::<Result<_>>()? })
    }

    /// These options, if they are the table called `table` or are left out.
    pub fn of(&self, table: &str) -> Option<&Self> {
        (self.tag == 0 || Some(self.tag) == options_tag(table)).then_some(self)
    }

    /// An integer, enumeration or boolean.
    pub fn int(&self, slot: Slot, default: i64) -> i64 {
        match self.fields.iter().find(|field| field.slot == slot) {
            Some(Field { kind: FieldKind::Scalar(1), bytes, .. }) => i8::decode(bytes).into(),
            Some(Field { kind: FieldKind::Scalar(4), bytes, .. }) => i32::decode(bytes).into(),
            Some(Field { kind: FieldKind::Scalar(8), bytes, .. }) => i64::decode(bytes),
            _ => default,
        }
    }

    /// A vector of `i32`, if the field is there.
    pub fn ints(&self, slot: Slot) -> Option<Vec<i64>> {
        let field = self.fields.iter().find(|field| field.slot == slot)?;
        Some(field.bytes.chunks_exact(4).map(|bytes| i32::decode(bytes).into()).collect())
    }

    pub fn text(&self, slot: Slot) -> String {
        let field = self.fields.iter().find(|field| field.slot == slot);
        field.map(|field| String::from_utf8_lossy(&field.bytes).into_owned()).unwrap_or_default()
    }

    pub fn flag(&self, slot: Slot) -> bool {
        self.int(slot, 0) != 0
    }

    pub fn float(&self, slot: Slot) -> f32 {
        f32::from_bits(self.int(slot, 0) as u32)
    }

    /// `[height, width]` from two fields in TFLite's order, width first; `None` unless positive.
    pub fn pair(&self, width_slot: Slot, default: i64) -> Option<[usize; 2]> {
        let positive = |slot| usize::try_from(self.int(slot, default)).ok().filter(|&n| n > 0);
        Some([positive(width_slot + 1)?, positive(width_slot)?])
    }
}
