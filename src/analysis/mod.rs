//! Everything that is known about a file for a target: its diagnostics, where each layer runs, and
//! the binary. The editor, the command line and `build.rs` all ask here, so they cannot disagree.

pub mod budget;
pub mod build;
pub mod cost;
pub mod driver;
pub mod edges;
pub mod kernels;
pub mod overspending;
pub mod placement;
pub mod render;
mod rows;
pub mod scores;
pub mod target;
#[cfg(test)]
pub mod tests;
mod unquantized;

use std::path::Path;

use crate::db::{Database, Db, SourceFile};
use crate::diagnostics::Problem;
use crate::graph::Graph;
use crate::import;
use crate::sema::expand::{Expansion, expand};
use crate::sema::resolve::resolve;
use crate::sema::scope::{reachable_files, scope, too_many_files, unreadable_weights};
use crate::sema::source::{Role, outline, parse};
use crate::sema::{Finding, ItemId, Location};
pub use target::Settings;

pub type Diagnostic = Problem<Location>;

/// A file, and the settings that it is compiled with.
#[salsa::input(debug)]
pub struct Unit {
    #[returns(copy)]
    pub file: SourceFile,
    pub settings: Settings,
    /// The project's settings cannot be used, and `settings` are only the defaults.
    #[default]
    #[returns(copy)]
    pub has_broken_settings: bool,
    /// What the importer has to say, for a model that was imported in memory.
    #[default]
    remarks: Vec<Problem<()>>,
}

impl Unit {
    /// Opens a `.avior` file, or imports a model of another format in memory.
    pub fn open(db: &mut Database, path: &Path, settings: Settings) -> Result<Self, String> {
        if import::is_foreign(path) {
            let graph = import::read_shaped(path, &settings.input_shapes, &settings.outputs)?;
            return Self::import(db, &graph, path, settings);
        }
        let file = db.source(path);
        match file.contents(db) {
            Ok(_) => Ok(Self::new(db, file, settings)),
            Err(cause) => Err(format!("cannot read `{}`: {cause}", path.display())),
        }
    }

    /// Imports `graph`, which was read from `path`. Its text and weights both take that path.
    pub fn import(
        db: &mut Database,
        graph: &Graph,
        path: &Path,
        settings: Settings,
    ) -> Result<Self, String> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let imported = import::import(graph, path, &name)?;
        db.set_weights(&crate::files::beside(path, &name), imported.weights);
        let file = db.set_source(path, imported.text);
        Ok(Self::builder(file, settings).remarks(import::remarks(graph)).new(db))
    }

    pub fn models(self, db: &dyn Db) -> Vec<Model> {
        let headings = outline(db, self.file(db)).with_role(Role::Model);
        headings.map(|heading| Model { unit: self, id: heading.id }).collect()
    }

    /// All that can be said without scheduling, in the order of the text. Models other than
    /// `models` are checked only for their syntax.
    pub fn diagnostics(self, db: &dyn Db, models: &[Model]) -> Vec<Diagnostic> {
        if let Some(finding) = too_many_files(db, self.file(db)) {
            return vec![locate(db, finding)];
        }
        let files = reachable_files(db, self.file(db));
        let mut diagnostics = Vec::new();
        let mut findings: Vec<Finding> = Vec::new();
        for &file in files {
            diagnostics.extend(syntax_errors(db, file));
            findings.extend_from_slice(&scope(db, file).findings);
            for heading in &outline(db, file).headings {
                let id = heading.id;
                if heading.role != Role::Model || models.iter().any(|model| model.id == id) {
                    let problems = resolve(db, file, id.index).problems.iter().cloned();
                    findings.extend(problems.map(|problem| problem.map_place(|node| id.at(node))));
                    findings.extend(unreadable_weights(db, id));
                }
            }
        }
        diagnostics.extend(target::diagnostics(db, self));
        let start = Location { file: self.file(db), span: Default::default() };
        diagnostics
            .extend(self.remarks(db).iter().map(|one| one.clone().map_place(|()| start.clone())));
        for model in models {
            findings.extend_from_slice(&model.expansion(db).findings);
            if !self.has_broken_settings(db) {
                findings.extend(model.placement_findings(db));
            }
            findings.extend(model.regrouped_rows(db));
            findings.extend(model.uncounted_latency(db));
        }
        diagnostics.extend(findings.into_iter().map(|finding| locate(db, finding)));
        let position = |at: &Location| (files.iter().position(|&f| f == at.file), at.span.start);
        diagnostics.sort_by_cached_key(|found| (position(&found.place), found.message.clone()));
        // Two models can reach the same mistake in a `fn` or a `const`.
        diagnostics.dedup_by(|a, b| a.place == b.place && a.message == b.message);
        diagnostics
    }
}

pub fn syntax_errors(db: &dyn Db, file: SourceFile) -> Vec<Diagnostic> {
    let errors = parse(db, file).errors.iter().cloned();
    errors.map(|error| error.map_place(|span| Location { file, span })).collect()
}

pub fn locate(db: &dyn Db, finding: Finding) -> Diagnostic {
    finding.map_place(|site| site.locate(db))
}

/// One `model` of a unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Model {
    pub unit: Unit,
    pub id: ItemId,
}

impl Model {
    pub fn expansion(self, db: &dyn Db) -> &Expansion {
        expand(db, self.id.file, self.id.index)
    }

    pub fn placement(self, db: &dyn Db) -> &placement::Placed {
        let (npu, settings) = (target::target(db, self.unit).npu, self.unit.settings(db));
        placement::place(db, self.id.file, self.id.index, npu, settings.on_cpu.clone())
    }
}
