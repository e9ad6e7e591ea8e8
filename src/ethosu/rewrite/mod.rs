//! Exact rewrites of a [`Program`] that make it smaller or quicker, as named passes.
//!
//! A buffer that is used outside its NPU run keeps its number, its shape and its values.

mod batch;
mod channels;
mod detours;
mod known_ground;
mod operands;
mod order;
mod parts;
mod phases;
mod pointwise;
mod split;
mod survey;
#[cfg(test)]
mod tests;
mod thin;
mod turn;

use super::memo::Memo;
use super::program::Program;
use super::target::Target;
use crate::passes::trace;

/// The name under which a program is shown before the first pass.
const LOWERING: &str = "lower";

#[derive(Clone, Copy)]
pub struct Pass {
    pub name: &'static str,
    run: fn(&mut Program, &Target, Option<&Memo>),
}

/// Declares the passes, which `--print-after` and the file tests then know by their names.
macro_rules! passes {
    ($($name:literal => $run:expr,)*) => {
        /// In the order in which they run.
        pub static PASSES: &[Pass] = &[$(Pass { name: $name, run: $run }),*];
        $(inventory::submit!(trace::Step($name));)*
    };
}

inventory::submit!(trace::Step(LOWERING));

passes! {
    "split-buffers" => |program, _, _| split::split_buffers(program),
    "drop-idle-channels" => |program, _, memo| channels::drop_idle(program, memo),
    "divide-results" => |program, _, _| parts::divide_results(program),
    "strip-histories" => |program, _, _| parts::strip_histories(program),
    "batch-dense-layers" => |program, _, _| batch::batch_dense_layers(program),
    "share-scales" => |program, _, _| parts::share_scales(program),
    "join-phases" => |program, target, _| phases::join_phases(program, target),
    "fold-thin-inputs" => |program, target, _| thin::fold_all(program, target),
    "turn-maps" => |program, target, _| turn::turn_maps(program, target),
    "quicken-pointwise" => |program, target, _| pointwise::quicken_all(program, target.generation()),
    "keep-to-known-ground" => |program, target, _| known_ground::keep_to(program, target),
    "order-for-memory" => |program, target, _| order::for_lowest_peak(program, target),
    "take-detours" => |program, target, _| detours::take_detours(program, target),
    "fetch-broadcasts" => |program, target, _| operands::fetch_broadcast_constants(program, target),
}

/// Runs `passes` on a program that has just been lowered. Of `target`, only the NPU, its memories
/// and `conservative` matter.
///
/// A debug build verifies the program before and after each pass, and panics with the name of the
/// one that broke it.
pub fn run(passes: &[Pass], program: &mut Program, target: &Target, memo: Option<&Memo>) {
    let finish = |program: &Program, name: &str| {
        trace::after(name, || program.to_string());
        if cfg!(debug_assertions)
            && let Err(fault) = program.verify()
        {
            panic!("the pass `{name}` left an invalid program: {fault}");
        }
    };
    finish(program, LOWERING);
    for pass in passes {
        (pass.run)(program, target, memo);
        finish(program, pass.name);
    }
}
