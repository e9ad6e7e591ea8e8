//! Which tables SHRAM holds.

use std::ops::Range;

use avior_rt::npu::Npu;
use avior_rt::npu::u55::BANK_BYTES;
use avior_rt::npu::u55::field::activation::{TABLE_SLOT_BYTES, TABLE_SLOTS};

use crate::ethosu::command::Extent;
use crate::ethosu::u55::block::TABLE_BANKS;

const SLOT_BYTES: u64 = TABLE_SLOT_BYTES as u64;

pub struct Slots {
    first_byte: u64,
    /// A table larger than a slot is in several.
    slots: [Slot; TABLE_SLOTS as usize],
    clock: u64,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    table: Option<Extent>,
    last_used: u64,
}

pub struct Place {
    pub slot: u16,
    /// In SHRAM.
    pub bytes: Range<u64>,
    pub loaded: bool,
}

impl Slots {
    pub fn new(npu: Npu) -> Self {
        let first_byte = ((npu.shram_banks() - TABLE_BANKS) * BANK_BYTES).into();
        Self { first_byte, slots: Default::default(), clock: 0 }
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
        self.first_byte..self.first_byte + u64::from(TABLE_SLOTS) * SLOT_BYTES
    }
}
