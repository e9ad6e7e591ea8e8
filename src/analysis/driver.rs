//! The steps from a file to a binary, in their one order: open, check, compile, verify, and hold to
//! the budget.
//!
//! The command line, the report and the plugin take all of them through [`Opened`]. The server
//! keeps a database of its own and compiles on another thread, so it runs a model's
//! [`Job`](super::build::Job) itself and gives the result to the same [`Model::judge`].

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use salsa::Setter;

use super::build::{Build, Scheduled, measured};
use super::{Diagnostic, Model, Settings, Unit, locate};
use crate::db::{Database, Db};
use crate::ethosu::host::Host;
use crate::formats::weights::Weights;
use crate::graph::Graph;

/// A file, with a database of its own and the models to work on.
pub struct Opened {
    pub db: Database,
    pub unit: Unit,
    /// The name of the only model to work on.
    selected: Option<String>,
    diagnostics: OnceCell<Vec<Diagnostic>>,
}

/// What a binary is for. Each refuses more models than the one before.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Purpose {
    /// Only its figures, so the weights may be placeholders.
    Measure,
    /// To run under TensorFlow Lite Micro or on the simulator.
    Run,
    /// To run under `avior-rt`, which must have a kernel for each layer on the CPU.
    Firmware,
}

/// What became of one model.
pub struct Built {
    /// The back end's result, also for a model that is over its flash or latency budget. `None` if
    /// the model was refused before that.
    pub scheduled: Option<Scheduled>,
    /// The errors that [`Opened::diagnostics`] does not have.
    pub errors: Vec<Diagnostic>,
    /// The warnings that it does not have.
    pub warnings: Vec<Diagnostic>,
}

impl Built {
    /// The binary, if it may be written.
    pub fn accepted(self) -> Result<Build, Vec<Diagnostic>> {
        self.scheduled.and_then(Result::ok).filter(|_| self.errors.is_empty()).ok_or(self.errors)
    }
}

impl Opened {
    /// Opens a `.avior` file, or imports a model of another format in memory.
    pub fn open(path: &Path, settings: Settings) -> Result<Self, String> {
        let mut db = Database::default();
        let unit = Unit::open(&mut db, path, settings)?;
        Ok(Self::new(db, unit))
    }

    /// Imports `graph`, which was read or made from `path`.
    pub fn import(graph: &Graph, path: &Path, settings: Settings) -> Result<Self, String> {
        let mut db = Database::default();
        let unit = Unit::import(&mut db, graph, path, settings)?;
        Ok(Self::new(db, unit))
    }

    /// Takes `text` for the contents of `path`, with the default settings.
    pub fn with_text(path: &Path, text: String) -> Self {
        let mut db = Database::default();
        let file = db.set_source(path, text);
        let unit = Unit::new(&db, file, Settings::default());
        Self::new(db, unit)
    }

    fn new(db: Database, unit: Unit) -> Self {
        Self { db, unit, selected: None, diagnostics: OnceCell::new() }
    }

    /// Works on the model called `name` alone, if there is a name.
    pub fn select(self, name: Option<String>) -> Self {
        Self { selected: name, diagnostics: OnceCell::new(), ..self }
    }

    /// The selected model, or else all.
    pub fn models(&self) -> Vec<Model> {
        let mut all = self.unit.models(&self.db).into_iter();
        match &self.selected {
            Some(name) => Vec::from_iter(all.find(|model| model.id.name(&self.db) == name)),
            None => all.collect(),
        }
    }

    /// Replaces the text of a file, in memory.
    pub fn edit(&mut self, path: &Path, text: String) {
        self.db.set_source(path, text);
        self.diagnostics.take();
    }

    /// Replaces the contents of a weights file, in memory.
    pub fn set_weights(&mut self, path: &Path, weights: Weights) {
        self.db.set_weights(path, weights);
        self.diagnostics.take();
    }

    pub fn retarget(&mut self, settings: Settings) {
        self.unit.set_settings(&mut self.db).to(settings);
        self.diagnostics.take();
    }

    /// All that can be said without compiling. Gathered once.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        self.diagnostics.get_or_init(|| self.unit.diagnostics(&self.db, &self.models()))
    }

    /// Every source and weights file that was read from disk, or looked for there.
    pub fn files_read(&self) -> Vec<PathBuf> {
        // Checking is what reads the weights and the used files.
        self.diagnostics();
        self.db.files_read()
    }

    /// Compiles a model whose diagnostics hold no error, and holds it to its budget.
    pub fn build(&self, model: Model, purpose: Purpose, host: &Host<'_>) -> Built {
        let db = &self.db;
        let refusals = model.refusals(db, purpose);
        if !refusals.is_empty() {
            return Built { scheduled: None, errors: refusals, warnings: Vec::new() };
        }
        let scheduled = model.compile(db, host);
        let (errors, warnings) =
            model.judge(db, &scheduled).into_iter().partition(Diagnostic::is_error);
        Built { errors, warnings, scheduled: Some(scheduled) }
    }
}

impl Model {
    /// The errors that make a sound model unfit for `purpose`.
    pub fn refusals(self, db: &dyn Db, purpose: Purpose) -> Vec<Diagnostic> {
        let findings = match (purpose >= Purpose::Run).then(|| self.placeholders(db)).flatten() {
            Some(untrained) => vec![untrained],
            None if purpose == Purpose::Firmware => self.missing_kernels(db),
            None => Vec::new(),
        };
        findings.into_iter().map(|finding| locate(db, finding)).collect()
    }

    /// What only compiling finds: the back end's error, and every broken budget.
    pub fn judge(self, db: &dyn Db, scheduled: &Scheduled) -> Vec<Diagnostic> {
        if self.awaits_quantizing(db) {
            return Vec::new();
        }
        let mut findings = Vec::from_iter(scheduled.as_ref().err().map(|e| *self.explain(db, e)));
        findings
            .extend(measured(scheduled).into_iter().flat_map(|build| self.overspending(db, build)));
        findings.into_iter().map(|finding| locate(db, finding)).collect()
    }
}
