//! SLICE and STRIDED_SLICE.

use super::{Export, Imported, Operator, Source};
use crate::graph::Node;
use crate::ops::{Op, Rearrange, Selection, Slice};
use crate::tensor::{DType, Element, TensorType};

pub fn import(source: &Source) -> Imported {
    let (begin, mut size) = (source.parameters(1)?, source.parameters(2)?);
    let rest = begin.iter().zip(&size).zip(source.input_type(0)?.shape.iter());
    let counts: Vec<_> = rest
        .map(|((begin, &size), &all)| if size == -1 { all as i64 - begin } else { size })
        .collect();
    if counts.contains(&0) {
        size = counts;
    }
    source.on_first(Op::Rearrange(Rearrange::Slice(Slice { begin, size, step: None, shape: None })))
}

/// The first position, the count and the step along one axis.
type Range = [i64; 3];

/// The masks are worked into plain ranges, and the shape of the result.
pub fn import_strided(source: &Source) -> Imported {
    let (ranges, shape) = strided_ranges(source)?;
    let [begin, size, step] = [0, 1, 2].map(|at| ranges.iter().map(|r| r[at]).collect::<Vec<_>>());
    let shape =
        Some(shape).filter(|shape| !shape.iter().map(|&n| n as i64).eq(size.iter().copied()));
    let step = step.iter().any(|&step| step != 1).then_some(step);
    source.on_first(Op::Rearrange(Rearrange::Slice(Slice { begin, size, step, shape })))
}

fn strided_ranges(source: &Source) -> Option<(Vec<Range>, Vec<usize>)> {
    let options = source.options("StridedSlice")?;
    let (begin, end, steps) = (source.parameters(1)?, source.parameters(2)?, source.parameters(3)?);
    let entries = Some(begin.len()).filter(|&n| n == end.len() && n == steps.len() && n < 32)?;
    let [open_begin, open_end, ellipsis, new_axis, shrink] =
        [0, 1, 2, 3, 4].map(|slot| move |entry: usize| options.int(slot, 0) >> entry & 1 == 1);
    let end_is_length = options.flag(5);

    let mut extents = source.input_type(0)?.shape.iter().map(|&extent| extent as i64);
    let whole = |extent| [0, extent, 1];
    let (mut ranges, mut shape) = (Vec::new(), Vec::new());
    for entry in 0..entries {
        if ellipsis(entry) {
            let later = (entry + 1..entries).filter(|&entry| !new_axis(entry)).count();
            let skipped = extents.len().checked_sub(later)?;
            shape.extend(extents.clone().take(skipped));
            ranges.extend(extents.by_ref().take(skipped).map(whole));
        } else if new_axis(entry) {
            shape.push(1);
        } else {
            let (extent, step) = (extents.next()?, Some(steps[entry]).filter(|&step| step != 0)?);
            let [first, last] = if step > 0 { [0, extent] } else { [extent - 1, -1] };
            let position = |at: i64| {
                (if at < 0 { at + extent } else { at }).clamp(first.min(last), first.max(last))
            };
            let start = if open_begin(entry) { first } else { position(begin[entry]) };
            let stop = match (open_end(entry), end_is_length) {
                (true, _) => last,
                (false, true) => start + end[entry],
                (false, false) => position(end[entry]),
            };
            let count =
                if shrink(entry) { 1 } else { (stop - start + step - step.signum()) / step };
            let count = count.max(0);
            if count > 0 && start < 0 {
                return None;
            }
            shape.extend((!shrink(entry)).then_some(count));
            ranges.push([start, count, if count > 1 { step } else { 1 }]);
        }
    }
    shape.extend(extents.clone());
    ranges.extend(extents.map(whole));
    Some((ranges, shape.into_iter().map(|extent| extent as usize).collect()))
}

/// The axes of extent 1 without which `from` is `to`.
pub fn dropped_axes(from: &[usize], to: &[usize]) -> Option<Vec<i64>> {
    let mut kept = to.iter().peekable();
    let dropped: Vec<_> = (0..).zip(from).filter(|(_, n)| kept.next_if_eq(n).is_none()).collect();
    let is_exact = kept.next().is_none() && dropped.iter().all(|&(_, &extent)| extent == 1);
    is_exact.then(|| dropped.into_iter().map(|(axis, _)| axis).collect())
}

pub fn export(selection: &Selection, node: &Node, out: &mut Export) {
    let (input, result) = (node.inputs[0], node.outputs[0]);
    let size: Vec<_> = selection.walk.iter().map(|stride| stride.count).collect();
    let dropped = dropped_axes(&size, &selection.shape);
    let output = if dropped.is_some() { result } else { out.temporary(result, size.clone()) };
    let shrink_mask = dropped.iter().flatten().map(|axis| 1 << axis).sum();
    let begin = out.sizes(&selection.start);
    let steps = selection.walk.iter().map(|each| if each.count > 1 { each.step } else { 1 });
    let steps: Vec<_> = steps.collect();

    if shrink_mask == 0 && steps.iter().all(|&step| step == 1) {
        let version = if size.len() > 4 { 5 } else { out.version(input, 2, 4) };
        let inputs = [input, begin, out.sizes(&size)];
        out.push(Operator::builtin("SLICE", version, &inputs, &[output]));
    } else {
        let end = |axis: usize| {
            selection.start[axis] as i64
                + (size[axis] as i64 - 1) * steps[axis]
                + steps[axis].signum()
        };
        let ends: Vec<_> = (0..size.len()).map(end).collect();
        // An end before the first position cannot be written, since -1 means the last.
        let end_mask = (0..ends.len()).filter(|&axis| ends[axis] < 0).map(|axis| 1 << axis).sum();
        let ty = TensorType::new(Element::plain(DType::I32), [size.len()]);
        let [ends, steps] =
            [ends, steps].map(|list| out.constant(ty.clone(), list.iter().map(|&n| n as f64)));
        let version = if size.len() > 4 { 4 } else { out.version(input, 2, 2) };
        let operator =
            Operator::builtin("STRIDED_SLICE", version, &[input, begin, ends, steps], &[output]);
        out.push(operator.with_options("StridedSlice", &[0, end_mask, 0, 0, shrink_mask]));
    }
    if output != result {
        let inputs = [output, out.sizes(&selection.shape)];
        out.push(Operator::builtin("RESHAPE", 1, &inputs, &[result]));
    }
}
