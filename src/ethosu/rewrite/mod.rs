//! Exact rewrites of a [`Program`] that make it smaller or quicker, as named passes.
//!
//! A buffer that is used outside its NPU run keeps its number, its shape and its values.

mod channels;
mod constant;
mod operands;
mod order;
mod pointwise;
mod split;
#[cfg(test)]
mod tests;
mod thin;

use super::memo::Memo;
use super::program::Program;
use super::target::Target;

/// The name under which a program is shown before the first pass.
pub const LOWERING: &str = "lower";

pub struct Pass {
    pub name: &'static str,
    run: fn(&mut Program, &Target, Option<&Memo>),
}

/// In the order in which they run.
pub static PASSES: &[Pass] = &[
    Pass { name: "split-buffers", run: |program, _, _| split::split_buffers(program) },
    Pass { name: "drop-idle-channels", run: |program, _, memo| channels::drop_idle(program, memo) },
    Pass { name: "fold-thin-inputs", run: |program, target, _| thin::fold_all(program, target) },
    Pass {
        name: "quicken-pointwise",
        run: |program, target, _| pointwise::quicken_all(program, target.generation()),
    },
    Pass { name: "order-for-memory", run: |program, _, _| order::for_lowest_peak(program) },
    Pass {
        name: "fetch-broadcasts",
        run: |program, target, _| operands::fetch_broadcast_constants(program, target),
    },
];

/// Runs `passes` on a program that has just been lowered. Of `target`, only the NPU and its memories
/// matter.
///
/// A debug build verifies the program before and after each pass, and panics with the name of the
/// one that broke it.
pub fn run(passes: &[Pass], program: &mut Program, target: &Target, memo: Option<&Memo>) {
    let verify = |program: &Program, name: &str| {
        if cfg!(debug_assertions)
            && let Err(fault) = program.verify()
        {
            panic!("the pass `{name}` left an invalid program: {fault}");
        }
    };
    verify(program, LOWERING);
    for pass in passes {
        (pass.run)(program, target, memo);
        verify(program, pass.name);
    }
}
