//! The binaries behind the editor's memory and latency figures, made in the background.

use std::collections::HashMap;
use std::sync::Arc;

use crate::analysis::build::{Build, Job, Scheduled};
use crate::analysis::{Diagnostic, Model, Unit};
use crate::db::Db;

/// The last result for each model. It counts for as long as the model gives an equal [`Job`], so
/// a comment keeps the figures, and stale ones are never shown.
#[derive(Default)]
pub struct Schedules(HashMap<Model, (Arc<Job>, Scheduled)>);

impl Schedules {
    pub fn current(&self, db: &dyn Db, model: Model) -> Option<&Scheduled> {
        let (job, scheduled) = self.0.get(&model)?;
        let now = model.job(db)?;
        (Arc::ptr_eq(job, now) || job == now).then_some(scheduled)
    }

    pub fn build(&self, db: &dyn Db, model: Model) -> Option<&Build> {
        self.current(db, model)?.as_ref().ok()
    }

    /// The first model of `unit` that could be scheduled and has not been.
    pub fn pending(&self, db: &dyn Db, unit: Unit) -> Option<(Model, Arc<Job>)> {
        let stale = unit.models(db).into_iter().filter(|&model| self.current(db, model).is_none());
        stale.into_iter().find_map(|model| Some((model, model.job(db)?.clone())))
    }

    pub fn record(&mut self, model: Model, job: Arc<Job>, scheduled: Scheduled) {
        self.0.insert(model, (job, scheduled));
    }

    pub fn retain(&mut self, is_wanted: impl Fn(Model) -> bool) {
        self.0.retain(|&model, _| is_wanted(model));
    }

    /// The errors that only compiling finds. None while the model has no current result.
    pub fn errors(&self, db: &dyn Db, model: Model) -> Vec<Diagnostic> {
        self.current(db, model).map(|scheduled| model.judge(db, scheduled)).unwrap_or_default()
    }
}
