//! The buffers whose channels correspond one to one, and so can only be dropped together.

use crate::ethosu::program::{BufferId, Kernel, Operation, Pooling, View};

/// How the operations of a run use a buffer.
#[derive(Clone, Default)]
pub struct Users {
    pub readers: Vec<usize>,
    pub writer: Option<usize>,
    /// Its channels must stay: it is used outside the run or in parts, or has several writers.
    pub is_opaque: bool,
}

/// Operations by their index in the run. In a residual block, one can be a maker and a taker.
#[derive(Default)]
pub struct Family {
    /// The convolutions that produce the channels.
    pub makers: Vec<usize>,
    /// Depthwise convolutions, pools and elementwise operations, which keep them apart.
    pub passers: Vec<usize>,
    /// The convolutions that sum over them.
    pub takers: Vec<usize>,
}

impl Family {
    /// `None` if anything else sees the channels of `start`. Each buffer that is visited becomes
    /// opaque, so that no family is walked twice.
    pub fn around(start: BufferId, run: &[Operation], users: &mut [Users]) -> Option<Self> {
        let (mut family, mut waiting) = (Self::default(), vec![start]);
        let mut seen = rustc_hash::FxHashSet::default();
        while let Some(id) = waiting.pop() {
            if !seen.insert(id) {
                continue;
            }
            let Users { readers, writer, is_opaque } = &mut users[id.0];
            let writer = writer.filter(|_| !std::mem::replace(is_opaque, true))?;
            match Role::of(&run[writer])? {
                Role::Mixes => family.makers.push(writer),
                Role::Passes => {
                    family.passers.push(writer);
                    let inputs = run[writer].inputs().filter(|view| !is_broadcast(view));
                    waiting.extend(inputs.map(|view| view.buffer));
                }
            }
            for &reader in readers.iter() {
                match Role::of(&run[reader])? {
                    Role::Mixes => family.takers.push(reader),
                    Role::Passes => waiting.push(run[reader].output.buffer),
                }
            }
        }
        Some(family)
    }
}

/// Whether an input of a passer serves all channels alike.
pub fn is_broadcast(input: &View) -> bool {
    input.shape.c == 1
}

enum Role {
    Mixes,
    Passes,
}

impl Role {
    fn of(operation: &Operation) -> Option<Self> {
        match operation.kernel {
            Kernel::Convolution(_) => Some(Self::Mixes),
            Kernel::Depthwise(_)
            | Kernel::Elementwise { .. }
            | Kernel::Pool { mode: Pooling::Max | Pooling::Average, .. } => Some(Self::Passes),
            _ => None,
        }
    }
}
