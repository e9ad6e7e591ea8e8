//! The transfers and the kernel commands of each part, with their addresses.

use super::{Emission, Streams};
use crate::ethosu::binary::{Placement, Run};
use crate::ethosu::command::{Area, Extent, KernelCommand, Transfer};
use crate::ethosu::error::BackendError;
use crate::ethosu::program::{Operation, View};
use crate::ethosu::schedule::geometry::{broadcast_area, chained_map, feature_map, input_area};
use crate::ethosu::schedule::staging::{Home, WeightSlot};

impl<'a> Emission<'a> {
    /// The runs of the program steps `steps`, which rise.
    pub fn emit(
        &self,
        steps: impl Iterator<Item = usize>,
        placements: &[Option<Placement>],
    ) -> Result<Vec<Run>, BackendError> {
        let mut fetches = self.fetches().into_iter().peekable();
        let (mut runs, mut commands) = (Vec::new(), Vec::new());
        for step in steps {
            let mut emitter =
                self.schedule.target.generation().emitter(self.schedule.target.conservative);
            let start = self.timings.partition_point(|timing| timing.step < step);
            for index in
                (start..self.parts.len()).take_while(|&index| self.timings[index].step == step)
            {
                while let Some((_, transfer)) = fetches.next_if(|(before, _)| *before == index) {
                    emitter.transfer(&transfer)?;
                }
                commands.clear();
                self.add_commands(index, placements, &mut commands);
                emitter.kernel(&commands)?;
            }
            runs.push(emitter.finish()?);
        }
        Ok(runs)
    }

    /// The transfers of all staged weights in order, each with the part before which it starts.
    fn fetches(&self) -> Vec<(usize, Transfer)> {
        let (mut fetches, mut pauses) = (Vec::new(), self.staging.pauses.iter().peekable());
        for (number, (slot, chunk)) in self.staging.slots.iter().zip(&self.chunks).enumerate() {
            let Some(WeightSlot { mut before, .. }) = *slot else { continue };
            let mut done = 0;
            for mut rest in self.transfers(chunk.first) {
                while let Some(pause) = pauses
                    .next_if(|pause| pause.chunk == number && pause.bytes < done + rest.from.length)
                {
                    fetches
                        .extend(rest.take_front(pause.bytes - done).map(|front| (before, front)));
                    (before, done) = (pause.until, pause.bytes);
                }
                done += rest.from.length;
                fetches.push((before, rest));
            }
        }
        fetches
    }

    fn slot_of(&self, index: usize) -> Option<WeightSlot> {
        self.staging.slots[self.timings[index].chunk?]
    }

    /// The part that has fetched the weights of part `index` for it.
    fn resident_for(&self, index: usize) -> Option<usize> {
        let Home::Beside(resident) = self.staging.homes[self.timings[index].chunk?] else {
            return None;
        };
        Some(self.chunks[resident].first)
    }

    /// How many of the two streams of each lane part `index` stages: both, or only its scales.
    fn fetched(&self, index: usize) -> usize {
        if self.resident_for(index).is_some() { 1 } else { 2 }
    }

    /// Where part `index` reads its streams: among the constants, or side by side where staged.
    fn stream_places(&self, index: usize) -> Streams {
        let mut streams = self.streams(&self.parts[index]).cloned().unwrap_or_default();
        if let Some(resident) = self.resident_for(index) {
            let stored = self.streams(&self.parts[resident]).into_iter().flatten();
            let has_own_scales =
                stored.zip(&streams).any(|(its, own)| its[0].start != own[0].start);
            for (own, [scales, weights]) in streams.iter_mut().zip(self.stream_places(resident)) {
                *own = [if has_own_scales { own[0] } else { scales }, weights];
            }
        }
        if let Some(slot) = self.slot_of(index) {
            let mut start = slot.offset;
            for stream in streams.iter_mut().flat_map(|lane| &mut lane[..self.fetched(index)]) {
                *stream = Extent { region: self.schedule.fast_region(), start, ..*stream };
                start = stream.end();
            }
        }
        streams
    }

    /// The transfers that stage the streams of part `index`. There is usually one, but a stream that
    /// another layer shares lies apart from the rest.
    fn transfers(&self, index: usize) -> Vec<Transfer> {
        let part = &self.parts[index];
        let node = self.schedule.workload.tasks[part.task].node;
        let (places, fetched) = (self.stream_places(index), self.fetched(index));
        let sources = self.streams(part).into_iter().flatten().flat_map(|lane| &lane[..fetched]);
        let mut transfers: Vec<Transfer> = Vec::new();
        for (&from, &to) in sources.zip(places.iter().flat_map(|lane| &lane[..fetched])) {
            match transfers.last_mut() {
                Some(last) if last.from.end() == from.start || from.length == 0 => {
                    last.from.length += from.length;
                    last.to.length += from.length;
                }
                _ => transfers.push(Transfer { node, from, to }),
            }
        }
        transfers
    }

    /// One command for each member of the chain of part `index`.
    fn add_commands(
        &self,
        index: usize,
        placements: &[Option<Placement>],
        commands: &mut Vec<KernelCommand<'a>>,
    ) {
        let (schedule, part) = (self.schedule, &self.parts[index]);
        let chain = schedule.workload.tasks[part.task].chain.as_ref();
        let (chain, (_, slicing)) =
            chain.zip(schedule.slicings[part.task].as_ref()).expect("a run has only operations");
        let map = |view: &View, area: &Area| {
            if chain.hands_on(view.buffer) {
                return chained_map(view, area);
            }
            let (id, buffer) = (view.buffer.0, schedule.workload.buffer(view.buffer));
            let placement = placements[id].as_ref().expect("what the NPU uses has a place");
            feature_map(view, area, buffer, placement, schedule.memory.rows[id])
        };
        let area = Area {
            rows: part.rows.clone(),
            channels: slicing.slices[part.slice].clone(),
            ..Area::all(chain.output().shape)
        };
        let is_staged = self.slot_of(index).is_some() || self.resident_for(index).is_some();
        let mut streams = self.stream_places(index);
        let command = |(operation, &table): (&'a Operation, _)| {
            let (read, padding) =
                input_area(operation, &area).expect("every stripe reads some input");
            let second_area = |view: &View| match operation.kernel.reads_whole_input() {
                true => Area::all(view.shape),
                false => broadcast_area(view.shape, &area),
            };
            KernelCommand {
                operation,
                input: map(&operation.input, &read),
                second: operation.inputs().nth(1).map(|view| map(view, &second_area(view))),
                output: map(&operation.output, &area),
                padding,
                first_rows: [read.rows.start, area.rows.start],
                block: if is_staged { slicing.staged_block } else { slicing.direct_block },
                // Only the first member has weights.
                streams: std::mem::take(&mut streams),
                table,
            }
        };
        commands.extend(chain.members().zip(&self.constants.tables[part.task]).map(command));
    }
}
