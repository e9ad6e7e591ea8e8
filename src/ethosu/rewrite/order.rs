//! Orders the operations of each run so that few bytes are alive at once.
//!
//! Converters list the branches of a network side by side. Finishing one before starting the next
//! frees its buffers sooner, and puts operations next to those that they can be cascaded with.

use std::cmp::Reverse;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::ethosu::program::{BufferId, Operation, Program, Step};
use crate::ethosu::schedule::peak_with_cascades;
use crate::ethosu::target::Target;

/// The model's own order, and the depth-first ones.
const WAYS: usize = 6;
/// A program of more operations than this takes too long to search for cascades in every order.
pub const LONGEST_CASCADED: usize = 1024;

/// The operations of a run, by their present places.
type Order = Vec<usize>;

/// A frugal program takes the order whose cascades need least. Otherwise, and between equals,
/// whole feature maps decide.
pub fn for_lowest_peak(program: &mut Program, target: &Target) {
    let mut choices = ranked_orders(program);
    let length: usize = choices[0].iter().map(Vec::len).sum();
    if choices.len() > 1 && program.frugal && length <= LONGEST_CASCADED {
        let peak = |orders: &Vec<Order>| {
            let mut trial = program.clone();
            reorder(&mut trial, orders.clone());
            peak_with_cascades(&trial, target).unwrap_or(u64::MAX)
        };
        choices.sort_by_cached_key(peak);
    }
    reorder(program, choices.swap_remove(0));
}

/// Distinct choices of an order for every run. The first has the lowest peak without cascades.
fn ranked_orders(program: &Program) -> Vec<Vec<Order>> {
    let private = program.private_buffers();
    let bytes: Vec<_> = program.buffers.iter().map(|buffer| buffer.bytes()).collect();
    // For each buffer, the index of the last step that uses it.
    let mut last_step = vec![0; bytes.len()];
    for (index, step) in program.steps.iter().enumerate() {
        step.buffers().for_each(|id| last_step[id.0] = index);
    }
    program.outputs.iter().for_each(|id| last_step[id.0] = usize::MAX);
    let mut choices = vec![Vec::new(); if program.frugal { WAYS } else { 1 }];
    for (index, step) in program.steps.iter().enumerate() {
        let Step::Npu(run) = step else { continue };
        let outlives = |id: BufferId| !private[id.0] && last_step[id.0] > index;
        let mut orders = distinct_orders(run, &bytes);
        orders.sort_by_cached_key(|order| peak(run, order, &bytes, outlives));
        for (choice, order) in choices.iter_mut().zip(orders.iter().cycle()) {
            choice.push(order.clone());
        }
    }
    distinct(choices)
}

fn distinct_orders(run: &[Operation], bytes: &[u64]) -> Vec<Order> {
    let needs = dependencies(run);
    let depths = depths(&needs);
    let written = |operation: usize| bytes[run[operation].output.buffer.0] as i64;
    let orders: [Order; WAYS] = [
        (0..run.len()).collect(),
        depth_first(&needs, &|_| 0),
        depth_first(&needs, &|operation| -(depths[operation] as i64)),
        depth_first(&needs, &|operation| -(operation as i64)),
        depth_first(&needs, &written),
        depth_first(&needs, &|operation| -written(operation)),
    ];
    distinct(orders)
}

fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

fn reorder(program: &mut Program, orders: Vec<Order>) {
    let runs = program.steps.iter_mut().filter_map(|step| match step {
        Step::Npu(run) => Some(run),
        Step::Cpu(_) => None,
    });
    runs.zip(orders).for_each(|(run, order)| permute(run, order));
}

/// Brings `run[order[place]]` to each `place`, one cycle of the permutation after another.
fn permute(run: &mut [Operation], mut order: Vec<usize>) {
    for start in 0..order.len() {
        let mut place = start;
        while order[place] != start {
            let source = std::mem::replace(&mut order[place], place);
            run.swap(place, source);
            place = source;
        }
        order[place] = place;
    }
}

/// For each operation, the earlier ones that must run before it. Writers of one buffer keep their
/// order.
fn dependencies(run: &[Operation]) -> Vec<Vec<usize>> {
    // For each buffer, its last writer and the readers since that write.
    let mut users: FxHashMap<BufferId, (Option<usize>, Vec<usize>)> = FxHashMap::default();
    let mut all = Vec::new();
    for (index, operation) in run.iter().enumerate() {
        let mut needs = Vec::new();
        for view in operation.inputs() {
            let (writer, readers) = users.entry(view.buffer).or_default();
            needs.extend(*writer);
            readers.push(index);
        }
        let (writer, readers) = users.entry(operation.output.buffer).or_default();
        needs.extend(writer.replace(index));
        needs.extend(readers.drain(..).filter(|&reader| reader != index));
        all.push(needs);
    }
    all
}

/// For each operation, the length of the longest dependency chain that ends in it.
fn depths(needs: &[Vec<usize>]) -> Vec<usize> {
    let mut depths: Vec<usize> = Vec::new();
    for needed in needs {
        depths.push(needed.iter().map(|&earlier| depths[earlier] + 1).max().unwrap_or(0));
    }
    depths
}

/// A depth-first topological order. An operation's dependencies are visited in order of `key`, then
/// of their places.
fn depth_first(needs: &[Vec<usize>], key: &dyn Fn(usize) -> i64) -> Order {
    let mut is_last = vec![true; needs.len()];
    needs.iter().flatten().for_each(|&needed| is_last[needed] = false);
    let push = |stack: &mut Vec<(usize, bool)>, operations: &[usize]| {
        let start = stack.len();
        stack.extend(operations.iter().map(|&operation| (operation, false)));
        stack[start..].sort_by_key(|&(operation, _)| Reverse((key(operation), operation)));
    };
    let mut stack = Vec::new();
    push(&mut stack, &Vec::from_iter((0..needs.len()).filter(|&op| is_last[op])));
    let (mut order, mut is_seen) = (Vec::new(), vec![false; needs.len()]);
    while let Some((operation, is_ready)) = stack.pop() {
        if is_ready {
            order.push(operation);
        } else if !std::mem::replace(&mut is_seen[operation], true) {
            stack.push((operation, true));
            push(&mut stack, &needs[operation]);
        }
    }
    order
}

/// The peak of live bytes when `run` executes in `order`, without cascades.
fn peak(
    run: &[Operation],
    order: &[usize],
    bytes: &[u64],
    outlives: impl Fn(BufferId) -> bool,
) -> i128 {
    let mut lives = FxHashMap::with_capacity_and_hasher(run.len(), FxBuildHasher);
    for (time, operation) in order.iter().map(|&operation| &run[operation]).enumerate() {
        operation.inputs().for_each(|view| lives.entry(view.buffer).or_insert((0, 0)).1 = time);
        lives.entry(operation.output.buffer).or_insert((time, time)).1 = time;
    }
    let mut changes = vec![0; order.len() + 1];
    for (id, (first, last)) in lives {
        changes[first] += i128::from(bytes[id.0]);
        changes[if outlives(id) { order.len() } else { last + 1 }] -= i128::from(bytes[id.0]);
    }
    let running = |alive: &mut i128, change| {
        *alive += change;
        Some(*alive)
    };
    changes.into_iter().scan(0, running).max().unwrap_or(0)
}
