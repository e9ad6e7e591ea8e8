//! Exchanges the rows and columns of a whole group of feature maps.
//!
//! The MAC array takes columns in pairs or fours, so a tall map of one or five columns leaves much
//! of it idle. A frugal program keeps its short rows, since those make small cascades.

use super::known_ground::turned;
use super::thin::cycles;
use crate::ethosu::program::{
    Convolution, Kernel, Operation, Padding, Pooling, Program, Shape, Step, Upscale, View, Window,
};
use crate::ethosu::target::Target;

/// Turning must save this share of a group's cycles.
const WORTHWHILE: f64 = 0.05;
/// A wider map wastes less than that.
const WIDEST: u32 = 17;

pub fn turn_maps(program: &mut Program, target: &Target) {
    let mut is_free = program.private_buffers();
    for step in program.steps.iter_mut().filter(|_| !program.frugal) {
        let Step::Npu(run) = step else { continue };
        for view in run.iter().flat_map(Operation::views) {
            let buffer = &program.buffers[view.buffer.0];
            is_free[view.buffer.0] &= view.is_dense()
                && (view.shape, view.element.bytes()) == (buffer.shape, buffer.element_bytes)
                && view.shape.h * view.shape.w > 1;
        }
        for group in groups(run, &is_free) {
            let old = || group.iter().map(|&index| &run[index]);
            if !old().any(leaves_columns_idle) {
                continue;
            }
            let new: Vec<_> = old().map_while(|each| turn(each, &is_free, target)).collect();
            let time = |each: &Operation| cycles(each, target.cache_port, target);
            let saves_time = || {
                new.iter().map(time).sum::<f64>()
                    < old().map(time).sum::<f64>() * (1.0 - WORTHWHILE)
            };
            if new.len() < group.len() || !saves_time() {
                continue;
            }
            for (index, operation) in group.into_iter().zip(new) {
                for view in operation.views().filter(|view| is_free[view.buffer.0]) {
                    program.buffers[view.buffer.0].shape = view.shape;
                }
                run[index] = operation;
            }
        }
    }
}

fn leaves_columns_idle(operation: &Operation) -> bool {
    let Shape { h, w, .. } = operation.output.shape;
    operation.kernel.convolution().is_some() && w % 2 == 1 && w <= WIDEST && h > w
}

/// The sets of operations that are joined by buffers whose layout is free to change.
fn groups(run: &[Operation], is_free: &[bool]) -> Vec<Vec<usize>> {
    fn root(parents: &mut [usize], mut index: usize) -> usize {
        while parents[index] != index {
            parents[index] = parents[parents[index]];
            index = parents[index];
        }
        index
    }
    let mut parents: Vec<_> = (0..run.len()).collect();
    let mut first_users = rustc_hash::FxHashMap::default();
    for (index, operation) in run.iter().enumerate() {
        for view in operation.views().filter(|view| is_free[view.buffer.0]) {
            let first = *first_users.entry(view.buffer).or_insert(index);
            let [earlier, own] = [first, index].map(|each| root(&mut parents, each));
            parents[own] = earlier;
        }
    }
    let mut groups = vec![Vec::new(); run.len()];
    (0..run.len()).for_each(|index| groups[root(&mut parents, index)].push(index));
    groups.retain(|group| group.len() > 1);
    groups
}

/// `operation` with rows and columns exchanged. `None` if the NPU cannot or may not do that.
fn turn(operation: &Operation, is_free: &[bool], target: &Target) -> Option<Operation> {
    let mut new = operation.clone();
    match &mut new.kernel {
        Kernel::Convolution(convolution) | Kernel::Depthwise(convolution) => {
            turn_convolution(convolution)?;
        }
        Kernel::Pool { mode: Pooling::Average | Pooling::Max, window, .. } => turn_window(window)?,
        Kernel::Elementwise { .. } => {}
        _ => return None,
    }
    for view in new.views_mut() {
        let Shape { h, w, c } = view.shape;
        let dense = View::dense(view.buffer, Shape::new(w, h, c), view.element, view.zero_point);
        *view = match view.is_dense() && (h == 1 || w == 1) || is_free[view.buffer.0] {
            true => dense,
            // A map that keeps its layout is then walked across its rows, which no cascade can do.
            false if h > 1 && w > 1 && target.conservative || view.is_backwards() => return None,
            false => turned(*view),
        };
    }
    let padding = new.kernel.window().padding;
    target.generation().check(&new, padding).is_ok().then_some(new)
}

pub fn turn_convolution(convolution: &mut Convolution) -> Option<()> {
    convolution.filter.weights.shape.swap(1, 2);
    convolution.filter.weights.strides.swap(1, 2);
    turn_window(&mut convolution.window)
}

fn turn_window(window: &mut Window) -> Option<()> {
    [&mut window.size, &mut window.stride, &mut window.dilation]
        .into_iter()
        .for_each(|p| p.reverse());
    let Padding { top, left, bottom, right } = window.padding;
    window.padding = Padding { top: left, left: top, bottom: right, right: bottom };
    (window.upscale == Upscale::None).then_some(())
}
