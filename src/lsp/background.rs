//! The work that no keystroke waits for: scheduling models, and noticing changes on disk.

use std::cell::RefCell;
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::State;
use super::publish::refresh_figures;
use super::workspace::Workspace;
use crate::analysis::Model;
use crate::analysis::build::{BuildError, Job};
use crate::ethosu::host::Host;
use crate::ide::schedules::Scheduled;

/// Neovim watches no files for us, so the server looks for itself.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// Scheduling waits for this pause, since each edit of a burst would only cancel it.
const QUIET: Duration = Duration::from_millis(10);
/// Encoded weights are kept for this many builds after their last use: enough to undo an edit.
const KEPT_BUILDS: u64 = 8;
#[cfg(target_os = "linux")]
const LOWEST_PRIORITY: i32 = 19;

/// Starts the back end's threads, which give way to a keystroke even when they fill every core.
pub fn start_threads() -> Result<(), rayon::ThreadPoolBuildError> {
    let give_way = |_| {
        // Elsewhere this call would slow the whole process, not one thread.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::setpriority_process(None, LOWEST_PRIORITY);
    };
    rayon::ThreadPoolBuilder::new().start_handler(give_way).build_global()
}

pub async fn watch_disk(state: Arc<State>) {
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        state.change(Workspace::refresh);
    }
}

pub async fn keep_scheduled(state: Arc<State>) {
    let mut encodings = Encodings::default();
    loop {
        state.to_schedule.notified().await;
        while tokio::time::timeout(QUIET, state.to_schedule.notified()).await.is_ok() {}
        while let Ok(Some((model, job))) = state.with(|workspace| workspace.pending_job()) {
            state.is_cancelled.store(false, Ordering::Relaxed);
            let (host, running) =
                (Background { state: state.clone(), encodings: encodings.into() }, job.clone());
            let (sender, receiver) = tokio::sync::oneshot::channel();
            rayon::spawn(move || _ = sender.send(host.run(&running)));
            let Ok(finished) = receiver.await else { return };
            encodings = finished.0;
            let Some(scheduled) = finished.1 else { break };
            _ = state.with(|workspace| workspace.schedules.record(model, job, scheduled));
            announce(&state);
        }
    }
}

fn announce(state: &State) {
    state.progress.notify_waiters();
    state.to_publish.notify_one();
    if let Ok(abilities) = state.with(|workspace| workspace.abilities) {
        refresh_figures(&state.client, abilities);
    }
}

impl Workspace {
    fn pending_job(&self) -> Option<(Model, Arc<Job>)> {
        self.open.values().find_map(|open| self.schedules.pending(&self.db, open.unit))
    }
}

#[derive(Default)]
struct Encodings {
    /// With the build that last used each.
    entries: HashMap<u128, (Arc<[u8]>, u64)>,
    build: u64,
}

struct Background {
    state: Arc<State>,
    encodings: RefCell<Encodings>,
}

struct Cancelled;

impl Background {
    /// The result, unless an edit came first.
    fn run(self, job: &Job) -> (Encodings, Option<Scheduled>) {
        let scheduled = match catch_unwind(AssertUnwindSafe(|| job.run(&self))) {
            Ok(scheduled) => Some(scheduled),
            Err(cause) if cause.is::<Cancelled>() => None,
            Err(_) => {
                Some(Err(BuildError::Internal("the back end failed; the log has the cause".into())))
            }
        };
        let mut encodings = self.encodings.into_inner();
        if matches!(scheduled, Some(Ok(_))) {
            encodings.build += 1;
            let now = encodings.build;
            encodings.entries.retain(|_, (_, used)| *used + KEPT_BUILDS >= now);
        }
        (encodings, scheduled)
    }
}

impl Host for Background {
    fn load(&self, key: u128) -> Option<Arc<[u8]>> {
        let Encodings { entries, build } = &mut *self.encodings.borrow_mut();
        let (bytes, used) = entries.get_mut(&key)?;
        *used = *build;
        Some(bytes.clone())
    }

    fn store(&self, key: u128, bytes: &dyn Fn() -> Vec<u8>) {
        let Encodings { entries, build } = &mut *self.encodings.borrow_mut();
        entries.insert(key, (bytes().into(), *build));
    }

    fn checkpoint(&self) {
        if self.state.is_cancelled.load(Ordering::Relaxed) {
            resume_unwind(Box::new(Cancelled));
        }
    }
}
