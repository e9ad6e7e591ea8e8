//! In a frugal program, a buffer that is first written before the most bytes are alive can begin
//! after that instead. Its values wait elsewhere until then, at the cost of one copy.

mod early_parts;
mod late_parts;
mod results;
mod sequences;

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::order::LONGEST_CASCADED;
use super::pointwise::{fill_depth, quicken};
use super::survey::{Peak, peak, users};
use super::thin::copying;
use crate::ethosu::limits::EXTENT;
use crate::ethosu::program::{
    Buffer, BufferId, Element, Operation, Program, Shape, Step, Storage, View,
};
use crate::ethosu::schedule::peak_with_cascades;
use crate::ethosu::target::Target;

/// Each try takes a pass over the program, so there are at most this many.
const MOST_TRIES: usize = 8;

/// The operations before `until` use `place` in place of `buffer`, and then a copy follows.
struct Detour {
    buffer: BufferId,
    /// The part of `buffer` that they use, which the copy writes.
    part: View,
    place: Place,
    until: usize,
}

enum Place {
    /// A new buffer for the part, which is all that their views see.
    Part,
    /// A new buffer like the old one.
    Twin,
    /// The start of a buffer that is there already.
    Within(BufferId),
}

/// A run, around the operation during which the most bytes are alive.
struct Crowd<'a> {
    program: &'a Program,
    run: &'a [Operation],
    peak: &'a Peak,
    /// For each buffer, the operations of `run` that use it.
    users: FxHashMap<BufferId, Vec<usize>>,
}

pub fn take_detours(program: &mut Program, target: &Target) {
    let mut tries = 0..if program.frugal { MOST_TRIES } else { 0 };
    let mut best = None;
    while let Some(better) = lowered(best.as_ref().unwrap_or(program), &mut tries, target) {
        best = Some(better);
    }
    let Some(best) = best else { return };
    // Cascades may spare the same bytes without a copy.
    let length = |step: &Step| if let Step::Npu(run) = step { run.len() } else { 0 };
    let cascaded = |program| peak_with_cascades(program, target).unwrap_or(u64::MAX);
    if target.has_dedicated_sram()
        || program.steps.iter().map(length).sum::<usize>() > LONGEST_CASCADED
        || cascaded(&best) < cascaded(program)
    {
        *program = best;
    }
}

/// `program` with one change that lowers the arena's peak for whole feature maps.
fn lowered(program: &Program, tries: &mut Range<usize>, target: &Target) -> Option<Program> {
    // A dedicated SRAM takes what only the NPU sees.
    let arena_peak = |program: &Program| {
        let private = target.has_dedicated_sram().then(|| program.private_buffers());
        peak(program, |id| private.as_ref().is_none_or(|private| !private[id.0]))
    };
    let old = (tries.start < tries.end).then(|| arena_peak(program))??;
    let Step::Npu(run) = &program.steps[old.step] else { return None };
    let crowd = Crowd { program, run, peak: &old, users: users(run) };
    let detours = match target.has_dedicated_sram() {
        true => Vec::from_iter(results::find(&crowd, target.arena_cache_size.unwrap_or(u64::MAX))),
        false => early_parts::find(&crowd).chain(sequences::find(&crowd)).collect(),
    };
    let taken = |detour: &Detour| detour.taken_by(program.clone(), old.step, target);
    let hoisted = std::iter::once_with(|| late_parts::hoisted(&crowd)).flatten();
    let trials = tries.zip(detours.iter().map(taken).chain(hoisted));
    let is_lower = |new: &Program| arena_peak(new).is_none_or(|new| new.bytes < old.bytes);
    trials.map(|(_, trial)| trial).find(is_lower)
}

impl Crowd<'_> {
    /// The arena buffers that the run uses both up to the peak and from it on, with their users.
    fn alive(&self) -> Vec<(BufferId, &[usize])> {
        let spans = |users: &[usize]| {
            users[0] <= self.peak.operation && Some(&self.peak.operation) <= users.last()
        };
        let all = self.users.iter().map(|(&id, users)| (id, &users[..]));
        let mut alive: Vec<_> = all.filter(|(_, users)| spans(users)).collect();
        alive.retain(|&(id, _)| self.program.buffer(id).storage == Storage::Arena);
        alive.sort_unstable();
        alive
    }

    /// Whether nothing uses `id` before the run.
    fn begins_here(&self, id: BufferId) -> bool {
        !self.program.inputs.contains(&id) && !is_used(id, &self.program.steps[..self.peak.step])
    }

    /// Whether nothing uses `id` after the run.
    fn ends_here(&self, id: BufferId) -> bool {
        let later = &self.program.steps[self.peak.step + 1..];
        !self.program.outputs.contains(&id) && !is_used(id, later)
    }

    /// All of `id`, if one operation can copy that. Pooling reads no 32-bit data.
    fn whole(&self, id: BufferId) -> Option<View> {
        let &Buffer { shape, element_bytes, .. } = self.program.buffer(id);
        let element = if element_bytes == 1 { Element::I8 } else { Element::I16 };
        let shape = Shape { c: shape.c.checked_mul(element_bytes / element.bytes())?, ..shape };
        let fits = [shape.h, shape.w, shape.c].iter().all(|&side| side as usize <= EXTENT);
        fits.then(|| View::dense(id, shape, element, 0))
    }
}

fn is_used(id: BufferId, steps: &[Step]) -> bool {
    steps.iter().flat_map(Step::buffers).any(|used| used == id)
}

impl Detour {
    fn taken_by(&self, mut program: Program, step: usize, target: &Target) -> Program {
        let (old, part) = (program.buffer(self.buffer).clone(), self.part);
        let place = match self.place {
            Place::Part => program.add_buffer(Buffer { shape: part.shape, ..old }),
            Place::Twin => program.add_buffer(old),
            Place::Within(host) => host,
        };
        let moved = |view: View| match self.place {
            Place::Part => View::dense(place, view.shape, view.element, view.zero_point),
            Place::Twin | Place::Within(_) => View { buffer: place, ..view },
        };
        if let Step::Npu(run) = &mut program.steps[step] {
            let views = run[..self.until].iter_mut().flat_map(Operation::views_mut);
            views.filter(|view| view.buffer == self.buffer).for_each(|view| *view = moved(*view));
            let mut copy = copying(run[self.until - 1].node, moved(part), part);
            match self.place {
                // An elementwise copy could be chained, and the new buffer would vanish.
                Place::Twin | Place::Part if target.generation().native().chains => {
                    fill_depth(&mut copy);
                }
                _ => quicken(&mut copy, target.generation()),
            }
            run.insert(self.until, copy);
        }
        program
    }
}
