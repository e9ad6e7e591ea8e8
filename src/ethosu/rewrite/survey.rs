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
    Some(peak(program, |_| true)?.bytes)
}

/// The first NPU operation during which the most bytes are alive.
pub struct Peak {
    pub bytes: u64,
    pub step: usize,
    /// The index in its run.
    pub operation: usize,
}

/// Of the buffers that are `counted`, without cascades. `None` if a CPU step needs as many bytes.
pub fn peak(program: &Program, counted: impl Fn(BufferId) -> bool) -> Option<Peak> {
    // An operation and its place for each moment, or `None` for a CPU step.
    let (mut lives, mut moments) = (vec![None; program.buffers.len()], Vec::new());
    let mut touch = |id: BufferId, time| lives[id.0].get_or_insert((time, time)).1 = time;
    program.inputs.iter().for_each(|&id| touch(id, 0));
    for (place, step) in program.steps.iter().enumerate() {
        let Step::Npu(run) = step else {
            step.buffers().for_each(|id| touch(id, moments.len()));
            moments.push(None);
            continue;
        };
        for (index, operation) in run.iter().enumerate() {
            operation.views().for_each(|view| touch(view.buffer, moments.len()));
            moments.push(Some((operation, place, index)));
        }
    }
    program.outputs.iter().for_each(|&id| touch(id, moments.len()));
    let [mut born, mut freed] = [(); 2].map(|()| vec![0; moments.len() + 1]);
    for (id, (buffer, life)) in program.buffers.iter().zip(lives).enumerate() {
        match (&buffer.storage, life) {
            _ if !counted(BufferId(id)) => {}
            (Storage::State, _) => born[0] += buffer.bytes(),
            (Storage::Arena, Some((first, last))) => {
                born[first] += buffer.bytes();
                freed[last] += buffer.bytes();
            }
            _ => {}
        }
    }
    let (mut on_cpu, mut alive) = (0, 0);
    let mut on_npu = Peak { bytes: 0, step: 0, operation: 0 };
    for (time, moment) in moments.into_iter().enumerate() {
        alive += born[time];
        if let Some((current, step, operation)) = moment {
            // A whole pointwise result takes the place of an input that is finished with.
            let is_in_place = current.is_pointwise()
                && current.output.shape.elements() * u64::from(current.output.element.bytes())
                    == program.buffer(current.output.buffer).bytes();
            let shared = if is_in_place { born[time].min(freed[time]) } else { 0 };
            if alive - shared > on_npu.bytes {
                on_npu = Peak { bytes: alive - shared, step, operation };
            }
        } else {
            on_cpu = alive.max(on_cpu);
        }
        alive -= freed[time];
    }
    (on_npu.bytes > on_cpu).then_some(on_npu)
}
