//! The binaries behind the editor's memory and latency figures, made in the background.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::analysis::build::{Build, Job, Scheduled, measured};
use crate::analysis::{Diagnostic, Model, Unit};
use crate::db::Db;
use crate::ethosu::cache::Cache;

/// A model's file, and the index of its item there. Unlike a [`Model`], it outlives a database.
type Key = (PathBuf, usize);

/// The last result for each model. It counts for as long as the model gives an equal [`Job`], so
/// a comment keeps the figures, and stale ones are never shown.
#[derive(Default)]
pub struct Schedules(HashMap<Key, Slot>);

#[derive(Default)]
struct Slot {
    last: Option<(Arc<Job>, Scheduled)>,
    cache: Arc<Cache>,
}

/// A model to compile on another thread.
#[derive(Clone)]
pub struct Task {
    key: Key,
    pub job: Arc<Job>,
    pub cache: Arc<Cache>,
}

fn key_of(db: &dyn Db, model: Model) -> Key {
    (model.unit.file(db).path(db).to_owned(), model.id.index)
}

impl Schedules {
    pub fn current(&self, db: &dyn Db, model: Model) -> Option<&Scheduled> {
        let (job, scheduled) = self.0.get(&key_of(db, model))?.last.as_ref()?;
        let now = model.job(db)?;
        (Arc::ptr_eq(job, now) || job == now).then_some(scheduled)
    }

    pub fn build(&self, db: &dyn Db, model: Model) -> Option<&Build> {
        measured(self.current(db, model)?)
    }

    pub fn cache(&self, db: &dyn Db, model: Model) -> Option<Arc<Cache>> {
        Some(self.0.get(&key_of(db, model))?.cache.clone())
    }

    /// The first model of `unit` that could be scheduled and has not been.
    pub fn pending(&self, db: &dyn Db, unit: Unit) -> Option<Model> {
        let is_due = |&model: &Model| model.job(db).is_some() && self.current(db, model).is_none();
        unit.models(db).into_iter().find(is_due)
    }

    pub fn start(&mut self, db: &dyn Db, model: Model) -> Option<Task> {
        let (key, job) = (key_of(db, model), model.job(db)?.clone());
        if !self.0.contains_key(&key) {
            // An item that is added or removed above a model changes its index, but not its weights.
            let indices: HashSet<_> = model.unit.models(db).iter().map(|m| m.id.index).collect();
            let is_gone = |(path, index): &Key| *path == key.0 && !indices.contains(index);
            let gone = self.0.extract_if(|key, _| is_gone(key)).last();
            self.0.insert(key.clone(), gone.map(|(_, slot)| slot).unwrap_or_default());
        }
        Some(Task { cache: self.0[&key].cache.clone(), key, job })
    }

    /// Drops the result if the file was closed meanwhile.
    pub fn finish(&mut self, task: Task, scheduled: Scheduled) {
        if let Some(slot) = self.0.get_mut(&task.key) {
            slot.last = Some((task.job, scheduled));
        }
    }

    pub fn forget(&mut self, file: &Path) {
        self.0.retain(|(path, _), _| path != file);
    }

    /// The errors that only compiling finds. None while the model has no current result.
    pub fn errors(&self, db: &dyn Db, model: Model) -> Vec<Diagnostic> {
        self.current(db, model).map(|scheduled| model.judge(db, scheduled)).unwrap_or_default()
    }
}
