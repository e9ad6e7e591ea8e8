//! When weights are copied to fast memory, and where to.
//!
//! Feature maps are placed first. Weights then go in the gaps, each as early as the slow memory
//! is idle and a gap is free, so that layers bound by arithmetic fetch for those bound by weights.

use std::ops::Range;

use super::layout::ALIGNMENT;
use super::residents::Setting;
use super::space::{Need, Space};

/// A transfer is always worthwhile if this share of it overlaps earlier work.
const LONGEST_LEAD: f64 = 1.0 / 8.0;

/// In cycles. A table waits this long for a transfer, since cutting that one costs commands.
const LONGEST_HOLDUP: f64 = 1000.0;

/// A slice of weights with its scales. Chunks are in the order of their first use.
#[derive(Clone, Copy)]
pub struct Chunk {
    pub bytes: u64,
    /// The passes that use it first and last.
    pub first: usize,
    pub last: usize,
    pub transfer_cycles: f64,
    pub home: Home,
}

/// Where a chunk goes if it is staged.
#[derive(Clone, Copy)]
pub enum Home {
    /// Any gap, for as long as it is used.
    Gap,
    /// Memory that is set aside from pass `from` on, since later chunks have the same weights.
    Resident { offset: u64, from: usize },
    /// Its weights are those of that resident chunk. Its `bytes` are scales of its own, if any.
    Beside(usize),
}

/// The cycles of one pass, which here is a kernel command or a CPU step.
#[derive(Clone, Copy, Default)]
pub struct Timing {
    /// The program step: nothing is fetched for another one.
    pub step: usize,
    pub chunk: Option<usize>,
    pub staged_cycles: f64,
    pub direct_cycles: f64,
    /// How long the slow memory is busy if the weights are read in place.
    pub direct_reading: f64,
    /// How long DMA takes for the tables that must be loaded first.
    pub table_cycles: f64,
}

/// Transfers run in order, so a long one stops to let a table pass.
#[derive(Clone, Copy)]
pub struct Pause {
    pub chunk: usize,
    /// The bytes that are fetched before it.
    pub bytes: u64,
    /// The transfer goes on just before this pass.
    pub until: usize,
}

#[derive(Clone, Copy)]
pub struct WeightSlot {
    pub offset: u64,
    /// The transfer is started just before this pass.
    pub before: usize,
}

#[derive(Default)]
pub struct Staging {
    /// By chunk. `None` is read in place.
    pub slots: Vec<Option<WeightSlot>>,
    pub homes: Vec<Home>,
    /// In order.
    pub pauses: Vec<Pause>,
    /// By pass, waiting included.
    pub cycles: Vec<f64>,
    /// The memory that is used, feature maps included.
    pub bytes: u64,
}

impl Staging {
    pub fn total_cycles(&self) -> f64 {
        self.cycles.iter().sum()
    }
}

struct Planner<'a> {
    passes: &'a [Timing],
    chunks: &'a [Chunk],
    space: Space,
    ceiling: u64,
    /// For the chunks decided so far: where they go, and when they have arrived.
    decided: Vec<Option<(WeightSlot, f64)>>,
    /// When the slow memory is next idle.
    idle_from: f64,
    /// No gap can take the next chunk before this pass.
    room_from: usize,
    /// The chunk whose transfer was started last.
    latest: Option<usize>,
    pauses: Vec<Pause>,
}

/// Nothing is staged above `ceiling`.
pub fn plan(Setting { passes, chunks, space }: Setting, ceiling: u64) -> Staging {
    let mut planner = Planner {
        passes: &passes,
        chunks: &chunks,
        space,
        ceiling,
        decided: Vec::new(),
        idle_from: 0.0,
        room_from: 0,
        latest: None,
        pauses: Vec::new(),
    };
    let mut cycles = Vec::with_capacity(passes.len());
    let mut now: f64 = 0.0;
    for (index, pass) in passes.iter().enumerate() {
        if pass.chunk == Some(planner.decided.len()) {
            planner.decide_late(index, now);
        }
        let (start, end) = match pass.chunk.and_then(|chunk| planner.decided[chunk]) {
            Some((_, arrival)) => (now.max(arrival), now.max(arrival) + pass.staged_cycles),
            None if pass.chunk.is_none_or(|chunk| chunks[chunk].bytes == 0) => {
                (now, now + pass.direct_cycles)
            }
            None => {
                planner.idle_from = planner.idle_from.max(now) + pass.direct_reading;
                (now, planner.idle_from.max(now + pass.direct_cycles))
            }
        };
        if pass.table_cycles > 0.0 {
            planner.let_table_pass(index, start);
        }
        planner.fetch_ahead(index, start..end);
        cycles.push(end - now);
        now = end;
    }
    let slots = planner.decided.iter().map(|decided| decided.map(|(slot, _)| slot)).collect();
    Staging {
        slots,
        homes: chunks.iter().map(|chunk| chunk.home).collect(),
        pauses: planner.pauses,
        cycles,
        bytes: planner.space.top(),
    }
}

impl Planner<'_> {
    /// The next chunk is needed now: wait for a copy, or read it in place.
    fn decide_late(&mut self, pass: usize, now: f64) {
        let number = self.decided.len();
        let chunk = &self.chunks[number];
        let users =
            self.passes[chunk.first..=chunk.last].iter().filter(|user| user.chunk == Some(number));
        let saving: f64 = users.map(|user| user.direct_cycles - user.staged_cycles).sum();
        let pays = saving > chunk.transfer_cycles || matches!(chunk.home, Home::Resident { .. });
        if !pays || !self.stage(pass, pass, now) {
            self.decided.push(None);
            self.room_from = 0;
        }
    }

    /// Pauses the transfer that would hold up the tables of `pass`, which is to begin at `start`.
    fn let_table_pass(&mut self, pass: usize, start: f64) {
        let Some(number) = self.latest.filter(|&number| self.chunks[number].first > pass) else {
            return;
        };
        let (chunk, table_cycles) = (&self.chunks[number], self.passes[pass].table_cycles);
        let Some((_, arrival)) = &mut self.decided[number] else { return };
        if *arrival - start < LONGEST_HOLDUP {
            return;
        }
        *arrival += table_cycles;
        self.idle_from += table_cycles;
        let share = 1.0 - (*arrival - start) / chunk.transfer_cycles;
        let earlier =
            self.pauses.last().filter(|pause| pause.chunk == number).map_or(0, |pause| pause.bytes);
        let bytes = earlier.max((share * chunk.bytes as f64) as u64 / ALIGNMENT * ALIGNMENT);
        self.pauses.push(Pause { chunk: number, bytes, until: pass + 1 });
    }

    /// Starts every transfer that can begin while `pass` runs.
    fn fetch_ahead(&mut self, pass: usize, running: Range<f64>) {
        while let Some(chunk) = self.chunks.get(self.decided.len())
            && self.passes[chunk.first].step == self.passes[pass].step
            && (chunk.bytes == 0 || self.idle_from + least_lead(self.passes, chunk) < running.end)
            && !self.would_delay(chunk, pass, &running)
            && self.stage(pass, pass + 1, running.start)
        {}
    }

    /// Where DMA is slower than reading in place, a transfer that starts while `pass` runs can
    /// hold up its chunk for longer than it saves.
    fn would_delay(&self, chunk: &Chunk, pass: usize, running: &Range<f64>) -> bool {
        let (user, uses) = (&self.passes[chunk.first], (chunk.last - chunk.first + 1) as f64);
        if !matches!(chunk.home, Home::Gap) || chunk.transfer_cycles <= user.direct_cycles * uses {
            return false;
        }
        let arrival = self.idle_from.max(running.start) + chunk.transfer_cycles;
        let mut harmless = running.end + (user.direct_cycles - user.staged_cycles) * uses;
        let mut between = self.passes[pass + 1..chunk.first].iter();
        while harmless < arrival {
            let Some(next) = between.next() else { return true };
            harmless += next.staged_cycles;
        }
        false
    }

    /// Stages the next chunk in memory that is free from pass `free_from` on, if there is any.
    fn stage(&mut self, free_from: usize, before: usize, earliest: f64) -> bool {
        let chunk = &self.chunks[self.decided.len()];
        if chunk.bytes == 0 {
            self.decided.push(None);
            return true;
        } else if free_from < self.room_from {
            return false;
        }
        let Some(offset) = self.place(chunk, free_from) else {
            // Room only grows as the wait shortens, so the passes up to then need not ask again.
            let waiting = Vec::from_iter(free_from..=chunk.first);
            let crowded = waiting.partition_point(|&pass| self.place(chunk, pass).is_none());
            self.room_from = free_from + crowded;
            return false;
        };
        self.space.occupy(Need { bytes: chunk.bytes, first: free_from, last: chunk.last }, offset);
        self.idle_from = self.idle_from.max(earliest) + chunk.transfer_cycles;
        self.latest = Some(self.decided.len());
        self.decided.push(Some((WeightSlot { offset, before }, self.idle_from)));
        self.room_from = 0;
        true
    }

    /// Places chunks at the bottom and the top of the free memory in turn, so that two consecutive
    /// ones fit whenever their sum does.
    fn place(&self, chunk: &Chunk, free_from: usize) -> Option<u64> {
        if let Home::Resident { offset, from } = chunk.home {
            return (from <= free_from).then_some(offset);
        }
        let gaps = self.space.gaps(free_from, chunk.last, self.ceiling);
        let mut gaps = gaps.iter().filter(|gap| gap.end - gap.start >= chunk.bytes);
        match self.decided.len() % 2 {
            0 => gaps.next().map(|gap| gap.start),
            _ => gaps.next_back().map(|gap| gap.end - chunk.bytes),
        }
    }
}

/// The cycles by which a chunk's transfer must start early to be worth its commands. Weights that
/// are read once gain only the part of the transfer that overlaps earlier work.
fn least_lead(passes: &[Timing], chunk: &Chunk) -> f64 {
    let user = &passes[chunk.first];
    let saving = (user.direct_cycles - user.staged_cycles) * (chunk.last - chunk.first + 1) as f64;
    (chunk.transfer_cycles - saving).clamp(0.0, chunk.transfer_cycles * LONGEST_LEAD)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Four passes of 10,000 cycles, of which the last has weights that take 25,000 to fetch.
    fn pauses(table_cycles: [f64; 4]) -> Vec<(u64, usize)> {
        let plain = Timing { staged_cycles: 1e4, direct_cycles: 1e4, ..Timing::default() };
        let mut passes = table_cycles.map(|table_cycles| Timing { table_cycles, ..plain });
        passes[3] = Timing { chunk: Some(0), direct_cycles: 1e5, ..passes[3] };
        let chunk =
            Chunk { bytes: 25_000, first: 3, last: 3, transfer_cycles: 25e3, home: Home::Gap };
        let setting = Setting { passes: passes.into(), chunks: vec![chunk], space: Space::new(4) };
        plan(setting, 1 << 20).pauses.iter().map(|pause| (pause.bytes, pause.until)).collect()
    }

    #[test]
    fn a_transfer_pauses_in_time_for_each_table_before_its_user() {
        assert_eq!(pauses([300.0, 0.0, 0.0, 300.0]), []);
        assert_eq!(pauses([0.0, 300.0, 0.0, 0.0]), [(9696, 2)]);
        assert_eq!(pauses([0.0, 300.0, 300.0, 0.0]), [(9696, 2), (19_392, 3)]);
    }
}
