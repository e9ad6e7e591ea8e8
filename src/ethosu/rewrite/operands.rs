//! Copies broadcast constants to the fast memory, since they are read again for every pixel.

use std::collections::HashMap;

use super::thin::copying;
use crate::ethosu::program::{Buffer, BufferId, Element, Program, Shape, Step, Storage, View};
use crate::ethosu::target::Target;

/// A constant is copied if each of its elements is read at least this many times.
const LEAST_READINGS: u64 = 64;
/// The copies of a run may take one byte for this many elements of its largest result.
const MEMORY_SHARE: u64 = 128;

/// The copies are made at the start of their run, where they interrupt no cascade.
pub fn fetch_broadcast_constants(program: &mut Program, target: &Target) {
    if target.constants_port == target.cache_port {
        return;
    }
    for step in &mut program.steps {
        let Step::Npu(run) = step else { continue };
        let largest = run.iter().map(|operation| operation.output.shape.elements()).max();
        let mut room = (largest.unwrap_or(0) / MEMORY_SHARE).min(1 << 16);
        let (mut copies, mut fetches) = (HashMap::new(), Vec::new());
        for operation in run.iter_mut().filter(|operation| operation.is_pointwise()) {
            let (node, outputs) = (operation.node, operation.output.shape.elements());
            for view in operation.views_mut() {
                let source = &program.buffers[view.buffer.0];
                let (bytes, elements) = (source.bytes(), view.shape.elements());
                let is_constant = matches!(&source.storage, Storage::Constant(data) if data.len() as u64 == bytes);
                if !is_constant || elements == 1 || elements * LEAST_READINGS > outputs {
                    continue;
                }
                if !copies.contains_key(&view.buffer) && bytes <= room {
                    let copy = Buffer { storage: Storage::Arena, ..source.clone() };
                    let id = BufferId(program.buffers.len());
                    let all = |id| View::dense(id, Shape::new(1, 1, bytes as u32), Element::I8, 0);
                    fetches.push(copying(node, all(view.buffer), all(id)));
                    program.buffers.push(copy);
                    copies.insert(view.buffer, id);
                    room -= bytes;
                }
                view.buffer = copies.get(&view.buffer).copied().unwrap_or(view.buffer);
            }
        }
        run.splice(..0, fetches);
    }
}
