//! Opens Vela's `.npz` and ExecuTorch's `.pte` files, for `inspect` and `run`.

use std::path::Path;

use super::{Failure, Outcome};
use crate::diagnostics::alternatives;
use crate::ethosu::target::TargetOptions;
use crate::files;
use crate::formats::raw::{self, Deployment};
use crate::graph::Graph;

/// `None` for a file with another extension.
pub fn read(path: &Path) -> Outcome<Option<Deployment>> {
    let extension = path.extension().unwrap_or_default();
    if !["npz", "pte"].iter().any(|known| extension.eq_ignore_ascii_case(known)) {
        return Ok(None);
    }
    let read = |bytes| raw::read(&bytes).map_err(|error| error.to_string());
    let found = files::read(path).and_then(read);
    Ok(Some(found.map_err(|cause| format!("cannot read `{}`: {cause}", path.display()))?))
}

/// The part called `name`, or else the only one.
pub fn select(mut parts: Vec<Graph>, name: Option<&str>, path: &Path) -> Outcome<Graph> {
    let (problem, index) = match name {
        Some(name) => (format!("has no part `{name}`"), parts.iter().position(|p| p.name == name)),
        None => ("has several Ethos-U parts".to_owned(), (parts.len() == 1).then_some(0)),
    };
    let names = alternatives(parts.iter().map(|part| part.name.as_str()));
    let unclear =
        || Failure::Usage(format!("`{}` {problem}\n`--model` takes {names}", path.display()));
    Ok(parts.swap_remove(index.ok_or_else(unclear)?))
}

/// `options`, with the memories that the file was compiled for where they say nothing. A name from
/// an `.ini` file that was not given is left out.
pub fn with_recorded_memories(options: TargetOptions, compile_flags: &[String]) -> TargetOptions {
    let recorded = |flag: &str, given: &Option<String>| {
        let last = compile_flags.iter().rev().find_map(|word| word.strip_prefix(flag));
        given.clone().or(last.filter(|_| options.board.is_none()).map(str::to_owned))
    };
    let refined = TargetOptions {
        system_config: recorded("--system-config=", &options.system_config),
        memory_mode: recorded("--memory-mode=", &options.memory_mode),
        ..options.clone()
    };
    if refined.resolve().is_ok() { refined } else { options }
}
