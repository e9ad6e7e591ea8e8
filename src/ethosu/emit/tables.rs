//! Which lookup tables the NPU's internal memory holds.

use std::ops::Range;

use crate::ethosu::command::Extent;

/// Every generation has 2 KiB for tables, the smallest of which fills one slot.
const SLOT_BYTES: u64 = 256;
const SLOTS: usize = 8;

pub struct Slots {
    first_byte: u64,
    /// A table larger than a slot is in several.
    slots: [Slot; SLOTS],
    clock: u64,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    table: Option<Extent>,
    last_used: u64,
}

pub struct Place {
    pub slot: u16,
    /// In the internal memory.
    pub bytes: Range<u64>,
    pub loaded: bool,
}

impl Slots {
    pub fn new(first_byte: u32) -> Self {
        Self { first_byte: first_byte.into(), slots: Default::default(), clock: 0 }
    }

    /// Where `table` is, or else the slots that have gone unused for longest.
    pub fn place(&mut self, table: Extent) -> Place {
        let count = (table.length / SLOT_BYTES) as usize;
        let is_loaded = |slots: &[Slot]| slots.iter().all(|slot| slot.table == Some(table));
        let (index, slots) = (self.slots.chunks_mut(count).enumerate())
            .min_by_key(|(_, slots)| {
                (!is_loaded(slots), slots.iter().map(|slot| slot.last_used).max())
            })
            .expect("there are slots");
        let loaded = is_loaded(slots);
        self.clock += 1;
        slots.fill(Slot { table: Some(table), last_used: self.clock });
        let start = self.first_byte + index as u64 * table.length;
        Place { slot: (index * count) as u16, bytes: start..start + table.length, loaded }
    }

    /// Forgets all tables, and returns the bytes that they were in.
    pub fn destroy(&mut self) -> Range<u64> {
        self.slots = Default::default();
        self.first_byte..self.first_byte + SLOTS as u64 * SLOT_BYTES
    }
}
