//! Joins the phases of a dilated convolution of a single row.
//!
//! A dilation that the hardware lacks is lowered as one operation for each phase, which reads every
//! few pixels. Seen as an image as wide as the dilation, the row has the phases as its columns, and
//! one kernel that slides downwards does them all.

use super::known_ground::turned;
use super::turn::turn_convolution;
use crate::ethosu::program::{Operation, Program, Step, View};
use crate::ethosu::target::Target;

/// The most columns of a view.
const MOST_PHASES: usize = 1 << 16;

pub fn join_phases(program: &mut Program, target: &Target) {
    for step in &mut program.steps {
        let Step::Npu(run) = step else { continue };
        // The operations before `kept` are final, and those from `next` on are still to be seen.
        let (mut kept, mut next) = (0, 0);
        while next < run.len() {
            let later = run[next + 1..].iter().take(MOST_PHASES - 1).zip(1..);
            let count = 1 + later.take_while(|&(each, at)| is_phase(&run[next], each, at)).count();
            let taken = match joined(&run[next], count, target) {
                Some(operation) => {
                    run[kept] = operation;
                    count
                }
                None => {
                    run.swap(kept, next);
                    1
                }
            };
            (kept, next) = (kept + 1, next + taken);
        }
        run.truncate(kept);
    }
}

fn pixel_bytes(view: &View) -> i64 {
    i64::from(view.shape.c) * i64::from(view.element.bytes())
}

/// Whether `other` does what `first` does, `pixels` further along and between its pixels.
fn is_phase(first: &Operation, other: &Operation, pixels: i64) -> bool {
    let follows = |first: &View, other: &View| {
        first.shape.h == 1
            && (pixels + 1) * pixel_bytes(first) <= first.column_stride
            && *other == View { offset: first.offset + pixels * pixel_bytes(first), ..*first }
    };
    follows(&first.input, &other.input)
        && follows(&first.output, &other.output)
        && first.input.buffer != first.output.buffer
        && first.kernel.convolution().is_some()
        && (first.node, first.rounding) == (other.node, other.rounding)
        && (&first.kernel, &first.activation) == (&other.kernel, &other.activation)
}

/// `count` phases from `first` on as one operation, if there are several and the NPU can do it.
fn joined(first: &Operation, count: usize, target: &Target) -> Option<Operation> {
    let mut all = (count > 1).then(|| first.clone())?;
    let convolution = all.kernel.convolution_mut()?;
    // Rows of padding would become columns, and mix the phases.
    (convolution.window.size[0] == 1 && convolution.window.padding.top == 0).then_some(())?;
    turn_convolution(convolution)?;
    convolution.window.stride[1] = 1;
    for view in all.views_mut() {
        *view = View { column_stride: pixel_bytes(view), ..turned(*view) };
        view.shape.w = count as u32;
    }
    target.generation().check(&all, all.kernel.window().padding).is_ok().then_some(all)
}
