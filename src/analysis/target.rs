//! Decides what a unit is compiled for: a flag, else the project, else a `target` line.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::{Diagnostic, Unit, locate};
use crate::db::Db;
use crate::diagnostics::{Problem, rule};
use crate::ethosu::target::{Target, TargetError, TargetOptions, find_board, parse_npu};
use crate::formats::input_shapes::InputShape;
use crate::sema::scope::reachable_files;
use crate::sema::source::{Role, outline};
use crate::sema::{Finding, Location};
use crate::syntax::quote;
use crate::syntax::tree::Node;

rule!(pub TARGET, "target", Error);

/// What the flags and the project ask for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub options: TargetOptions,
    /// The project file that names the NPU, if no flag overrides it.
    pub npu_from: Option<PathBuf>,
    pub budget: Budget,
    /// For a model that is imported in memory.
    pub input_shapes: Vec<InputShape>,
    /// The tensors at which an ONNX model ends, if not at its own outputs.
    pub outputs: Vec<String>,
    /// A build quantizes a float model first, which an editor does not wait for.
    pub is_quantized_later: bool,
    /// Operators to leave on the CPU, as if each such layer had `#[cpu]`.
    pub on_cpu: BTreeSet<&'static str>,
    /// In bytes, for tensors in the arena, if the NPU's own alignment is not enough.
    pub tensor_alignment: Option<u64>,
    /// For the raw format, which has no other place for a constant output.
    pub outputs_in_arena: bool,
}

/// The project's limits. Where a model's own `#[budget]` has one too, the tighter holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Budget {
    pub sram: Option<u64>,
    pub flash: Option<u64>,
    /// In nanoseconds.
    pub latency: Option<u64>,
}

#[derive(Debug, PartialEq, Eq)]
struct Choice {
    /// The default for the NPU if the settings are at fault, so that checking can go on.
    target: Target,
    /// False if a name is unknown or the settings do not go together.
    is_known: bool,
    findings: Vec<Finding>,
    error: Option<TargetError>,
}

pub fn target(db: &dyn Db, unit: Unit) -> &Target {
    &choose(db, unit).target
}

pub fn board(db: &dyn Db, unit: Unit) -> Option<&'static str> {
    target(db, unit).board.map(|board| board.name)
}

/// Whether [`target`] is the one that was asked for, and not a stand-in that has no figures.
pub fn is_known(db: &dyn Db, unit: Unit) -> bool {
    choose(db, unit).is_known && !unit.has_broken_settings(db)
}

/// "ethos-u55-256 (nuvoton-m55m1)".
pub fn title(db: &dyn Db, unit: Unit) -> String {
    let npu = target(db, unit).npu.name();
    board(db, unit).map_or(npu.to_owned(), |board| format!("{npu} ({board})"))
}

pub(super) fn diagnostics(db: &dyn Db, unit: Unit) -> Vec<Diagnostic> {
    let Choice { findings, error, .. } = choose(db, unit);
    let whole_file = Location { file: unit.file(db), span: 0..0 };
    let located = findings.iter().map(|finding| locate(db, finding.clone()));
    located.chain(error.clone().map(|error| problem(error, whole_file))).collect()
}

fn problem<P>(error: TargetError, place: P) -> Problem<P> {
    Problem { help: error.help, ..Problem::new(&TARGET, place, error.message) }
}

#[salsa::tracked]
fn choose(db: &dyn Db, unit: Unit) -> Choice {
    let settings = unit.settings(db);
    let mut options = settings.options.clone();
    // A flag overrides a `target` line in silence; the project, or an earlier line, does not.
    let mut authority = settings.npu_from.as_ref().map(|path| format!("`{}`", path.display()));
    let mut findings = Vec::new();
    let files = reachable_files(db, unit.file(db)).iter();
    for line in files.flat_map(|&file| outline(db, file).with_role(Role::Target)) {
        let site = line.id.at(line.node);
        let board = find_board(&line.name);
        match (parse_npu(board.map_or(&line.name, |(_, npu)| npu)), options.named_npu(), &authority)
        {
            _ if line.id.syntax(db)[line.node] == Node::Error => {}
            (Err(error), ..) => findings.push(problem(error, site)),
            (Ok(npu), Some(chosen), Some(authority)) if npu != chosen => {
                let message = format!("this file asks for {}", npu.name());
                let conflict = Problem::new(&TARGET, site, message)
                    .label(format!("{authority} says {}", chosen.name()))
                    .help("remove this line: it is for a file that stands alone");
                findings.push(conflict.replacement(quote(chosen.name())));
            }
            (Ok(npu), ..) if options.leaves_npu_open() => {
                options.accelerator_config = Some(npu.name().to_owned());
                options.board = board.map(|(board, _)| board.to_owned());
                authority = Some("an earlier `target` line".to_owned());
            }
            _ => {}
        }
    }
    let is_known = findings.is_empty() || !options.leaves_npu_open();
    match options.resolve() {
        Ok(mut target) => {
            target.tensor_alignment = settings.tensor_alignment.unwrap_or(target.tensor_alignment);
            target.outputs_in_arena = settings.outputs_in_arena;
            Choice { target, is_known, findings, error: None }
        }
        Err(error) => {
            let target = options.named_npu().map(Target::standard).unwrap_or_default();
            Choice { target, is_known: false, findings, error: Some(error) }
        }
    }
}
