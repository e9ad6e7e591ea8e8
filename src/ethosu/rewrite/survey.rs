//! What several rewrites need to know of a whole program.

use rustc_hash::FxHashMap;

use crate::ethosu::program::{BufferId, Operation, Program, Step, Storage};

/// For each buffer, the operations of `run` that use it, in order.
pub fn users(run: &[Operation]) -> FxHashMap<BufferId, Vec<usize>> {
    let mut users: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for (index, operation) in run.iter().enumerate() {
        for view in operation.views() {
            let own = users.entry(view.buffer).or_default();
            own.extend((own.last() != Some(&index)).then_some(index));
        }
    }
    users
}

/// The most bytes alive during an NPU operation, without cascades. `None` unless the program is
/// frugal and no CPU step needs as many.
pub fn peak_to_lower(program: &Program) -> Option<u64> {
    program.frugal.then_some(())?;
    // An operation for each moment, or `None` for a CPU step.
    let (mut lives, mut moments) = (vec![None; program.buffers.len()], Vec::new());
    let mut touch = |id: BufferId, time| lives[id.0].get_or_insert((time, time)).1 = time;
    program.inputs.iter().for_each(|&id| touch(id, 0));
    for step in &program.steps {
        let Step::Npu(run) = step else {
            step.buffers().for_each(|id| touch(id, moments.len()));
            moments.push(None);
            continue;
        };
        for operation in run {
            operation.views().for_each(|view| touch(view.buffer, moments.len()));
            moments.push(Some(operation));
        }
    }
    program.outputs.iter().for_each(|&id| touch(id, moments.len()));
    let [mut born, mut freed] = [(); 2].map(|()| vec![0; moments.len() + 1]);
    for (buffer, life) in program.buffers.iter().zip(lives) {
        match (&buffer.storage, life) {
            (Storage::State, _) => born[0] += buffer.bytes(),
            (Storage::Arena, Some((first, last))) => {
                born[first] += buffer.bytes();
                freed[last] += buffer.bytes();
            }
            _ => {}
        }
    }
    let [mut on_cpu, mut on_npu, mut alive] = [0; 3];
    for (time, moment) in moments.into_iter().enumerate() {
        alive += born[time];
        // A pointwise result takes the place of an input that is finished with.
        let is_in_place = moment.is_some_and(Operation::is_pointwise);
        let shared = if is_in_place { born[time].min(freed[time]) } else { 0 };
        let peak = if moment.is_some() { &mut on_npu } else { &mut on_cpu };
        *peak = (alive - shared).max(*peak);
        alive -= freed[time];
    }
    (on_npu > on_cpu).then_some(on_npu)
}
