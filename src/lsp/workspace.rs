//! The open documents and the database behind them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use line_index::LineIndex;
use salsa::Setter;
use tower_lsp_server::ls_types::{self as lsp, Uri};

use super::capabilities::Abilities;
use super::positions::Positions;
use crate::analysis::render::lines;
use crate::analysis::{Settings, Unit};
use crate::db::{Database, SourceFile};
use crate::ide::Document;
use crate::ide::schedules::Schedules;
use crate::project::{self, ProjectError};
use crate::sema::Location;
use crate::sema::scope::{reachable_files, weights_files};
use crate::syntax::with_line_feeds;
use crate::{file_uri, files};

#[derive(Default)]
pub struct Workspace {
    pub db: Database,
    pub schedules: Schedules,
    pub abilities: Abilities,
    pub roots: Vec<PathBuf>,
    pub open: BTreeMap<Uri, Open>,
    /// Closed since diagnostics were last published.
    pub closed: Vec<Uri>,
    /// Something other than its own text may have changed what an open document shows.
    pub views_are_stale: bool,
    /// A file that is open under two URIs has one unit.
    pub units: BTreeMap<PathBuf, Unit>,
}

pub struct Open {
    pub unit: Unit,
    /// The other files that use it.
    pub users: Vec<Unit>,
    pub version: i32,
    /// Why the project's settings cannot be used; the defaults stand in.
    pub project_error: Option<ProjectError>,
    /// What the client was last told, and of which version.
    pub published: Option<(i32, Vec<lsp::Diagnostic>)>,
    /// `None` for a buffer that has never been saved.
    pub saved_as: Option<PathBuf>,
}

pub fn path_of(uri: &Uri) -> Option<PathBuf> {
    file_uri::to_path(uri.as_str())
}

impl Workspace {
    pub fn open(&mut self, item: lsp::TextDocumentItem) {
        let saved_as = path_of(&item.uri);
        let unsaved = || {
            let hash = xxhash_rust::xxh3::xxh3_64(item.uri.as_str().as_bytes());
            self.roots.first().cloned().unwrap_or_default().join(format!("untitled-{hash:x}.avior"))
        };
        let path = saved_as.clone().unwrap_or_else(unsaved);
        let unit = self.load(&path, item.text, Settings::default());
        let open = Open {
            unit,
            users: Vec::new(),
            version: item.version,
            project_error: None,
            published: None,
            saved_as,
        };
        self.note_change_of(unit.file(&self.db), &item.uri);
        self.open.insert(item.uri, open);
        self.refresh();
        self.find_users();
    }

    pub fn edit(&mut self, change: lsp::DidChangeTextDocumentParams) {
        let Some(open) = self.open.get_mut(&change.text_document.uri) else { return };
        open.version = change.text_document.version;
        let file = open.unit.file(&self.db);
        let mut text = file.text(&self.db).to_owned();
        for edit in change.content_changes {
            let span = edit.range.map_or(0..text.len(), |range| {
                let index = LineIndex::new(&with_line_feeds(&text));
                Positions { text: &text, index: &index, encoding: self.abilities.encoding }
                    .span(range)
            });
            text.replace_range(span, &edit.text);
        }
        _ = file.set_contents(&mut self.db).to(Ok(text));
        self.note_change_of(file, &change.text_document.uri);
    }

    /// The client asks again about `uri` by itself, but not about the documents that use it.
    fn note_change_of(&mut self, file: SourceFile, uri: &Uri) {
        let mut others = self.open.iter().filter(|(other, _)| *other != uri);
        let uses_it = |open: &Open| {
            let mut units = open.users.iter().chain([&open.unit]);
            units.any(|unit| reachable_files(&self.db, unit.file(&self.db)).contains(&file))
        };
        self.views_are_stale |= others.any(|(_, open)| uses_it(open));
    }

    pub fn close(&mut self, uri: &Uri) {
        let Some(open) = self.open.remove(uri) else { return };
        self.closed.push(uri.clone());
        self.note_change_of(open.unit.file(&self.db), uri);
        if self.open.values().all(|other| other.unit != open.unit) {
            let path = open.unit.file(&self.db).path(&self.db).to_owned();
            let users =
                open.users.iter().filter(|&&user| self.open.values().all(|it| it.unit != user));
            users.for_each(|user| self.schedules.forget(user.file(&self.db).path(&self.db)));
            self.schedules.forget(&path);
            self.renew_database();
        }
    }

    /// Salsa frees no input, and its old results keep whole weights files alive. So the open
    /// documents move to a new database, with only the weights that they use now.
    fn renew_database(&mut self) {
        let old = std::mem::take(&mut self.db);
        self.units.clear();
        let mut open = std::mem::take(&mut self.open);
        for Open { unit, .. } in open.values_mut() {
            let file = unit.file(&old);
            weights_files(&old, file).into_iter().for_each(|used| self.db.inherit(&old, used));
            let settings = unit.settings(&old).clone();
            let is_broken = unit.has_broken_settings(&old);
            *unit = self.load(file.path(&old), file.text(&old).to_owned(), settings);
            unit.set_has_broken_settings(&mut self.db).to(is_broken);
        }
        self.open = open;
        self.find_users();
    }

    fn load(&mut self, path: &Path, text: String, settings: Settings) -> Unit {
        let file = self.db.set_source(path, text);
        let create = || Unit::new(&self.db, file, settings);
        *self.units.entry(files::identity(path)).or_insert_with(create)
    }

    /// Leaves nothing to schedule or to tell the client about.
    pub fn forget_documents(&mut self) -> bool {
        self.open.clear();
        self.closed.clear();
        self.abilities = Abilities::default();
        true
    }

    /// Catches up with the disk: used files, weights and project settings. Says if any changed.
    pub fn refresh(&mut self) -> bool {
        let mut changed = self.db.refresh();
        if self.db.has_replaced_weights() {
            self.renew_database();
        }
        let mut projects = Vec::new();
        for open in self.open.values_mut() {
            let found = open.saved_as.as_deref().map(project::settings_for).transpose();
            let error = found.as_ref().err().cloned();
            changed |= std::mem::replace(&mut open.project_error, error) != open.project_error;
            projects.push((open.unit, found.ok().map(Option::unwrap_or_default)));
        }
        for (unit, settings) in projects {
            changed |= self.settle(unit, settings);
        }
        if changed {
            self.find_users();
        }
        self.views_are_stale |= changed;
        changed
    }

    pub fn document(&self, uri: &Uri) -> Option<Document<'_>> {
        let Open { unit, users, .. } = self.open.get(uri)?;
        Some(Document { db: &self.db, unit: *unit, schedules: &self.schedules, users })
    }

    /// The open files, those in the workspace's folders, and all that they use.
    pub fn all_files(&self) -> Vec<SourceFile> {
        let open = self.open.values().map(|open| open.unit.file(&self.db));
        let on_disk = self.roots.iter().flat_map(|root| files::sources_under(root));
        let files = open.chain(on_disk.map(|path| self.db.source(&path)));
        let mut seen = std::collections::HashSet::new();
        let reachable = files.flat_map(|file| reachable_files(&self.db, file)).copied();
        reachable.filter(|&file| seen.insert(file)).collect()
    }

    pub fn positions(&self, file: SourceFile) -> Positions<'_> {
        let (text, index) = (file.text(&self.db), lines(&self.db, file));
        Positions { text, index, encoding: self.abilities.encoding }
    }

    /// As the client spelt it, if the file is open.
    pub fn uri_of(&self, file: SourceFile) -> Option<Uri> {
        let open = self.open.iter().find(|(_, open)| open.unit.file(&self.db) == file);
        open.map(|(uri, _)| uri.clone()).or_else(|| self.uri_on_disk(file.path(&self.db)))
    }

    pub fn uri_on_disk(&self, path: &Path) -> Option<Uri> {
        file_uri::from_path(&self.as_opened(path)).parse().ok()
    }

    /// Below a folder as the client names it, perhaps through a link: under any other path the
    /// client would open a second copy.
    fn as_opened(&self, path: &Path) -> PathBuf {
        let path = files::identity(path);
        let below =
            |root: &PathBuf| Some(root.join(path.strip_prefix(root.canonicalize().ok()?).ok()?));
        self.roots.iter().find_map(below).unwrap_or(path)
    }

    pub fn location(&self, at: &Location) -> Option<lsp::Location> {
        Some(lsp::Location::new(self.uri_of(at.file)?, self.positions(at.file).range(&at.span)))
    }

    pub fn workspace_edit<'a>(
        &self,
        edits: impl IntoIterator<Item = (Location, &'a str)>,
    ) -> lsp::WorkspaceEdit {
        let mut changes = BTreeMap::<Uri, Vec<_>>::new();
        for (at, text) in edits {
            if let Some(lsp::Location { uri, range }) = self.location(&at) {
                changes.entry(uri).or_default().push(lsp::TextEdit::new(range, text.to_owned()));
            }
        }
        lsp::WorkspaceEdit::new(changes.into_iter().collect())
    }
}
