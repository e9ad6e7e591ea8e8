//! The second part of a concatenation can be written before the first is computed, which frees what
//! it is made from. That needs no copy.

use super::Crowd;
use crate::ethosu::program::{Operation, Program, Step};
use crate::ethosu::rewrite::parts::channels;

/// The program with the operation after the peak moved up, as far as what is read gets no larger.
pub fn hoisted(crowd: &Crowd<'_>) -> Option<Program> {
    let (Crowd { program, run, peak, .. }, from) = (crowd, crowd.peak.operation + 1);
    let (first, second) = (&run[peak.operation], run.get(from)?);
    let id = first.output.buffer;
    (second.output.buffer == id && crowd.users[&id][0] == peak.operation).then_some(())?;
    let [a, b] = [first, second].map(|each| channels(&each.output, program.buffer(id)));
    let (a, b) = (a?, b?);
    let reads = |operation: &Operation, id| operation.inputs().any(|view| view.buffer == id);
    let are_apart = a.end <= b.start || b.end <= a.start;
    (are_apart && !reads(first, id) && !reads(second, id)).then_some(())?;

    let read_bytes =
        |at: usize| run[at].inputs().map(|view| program.buffer(view.buffer).bytes()).sum::<u64>();
    let may_pass =
        |&at: &usize| !reads(second, run[at].output.buffer) && read_bytes(at) <= read_bytes(at + 1);
    let to = (0..peak.operation).rev().take_while(may_pass).last()?;
    let mut new = Program::clone(program);
    let Step::Npu(run) = &mut new.steps[peak.step] else { return None };
    run[to..=from].rotate_right(1);
    Some(new)
}
