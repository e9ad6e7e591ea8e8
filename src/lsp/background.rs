//! The work that no keystroke waits for: scheduling models, and noticing changes on disk.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::State;
use super::publish::refresh_figures;
use super::workspace::Workspace;
use crate::analysis::build::{BuildError, Scheduled};
use crate::ethosu::host::{Host, Monitor};
use crate::ide::schedules::Task;

/// Neovim watches no files for us, so the server looks for itself.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// Scheduling waits for this pause, since each edit of a burst would only cancel it.
const QUIET: Duration = Duration::from_millis(10);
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
    loop {
        state.to_schedule.notified().await;
        while tokio::time::timeout(QUIET, state.to_schedule.notified()).await.is_ok() {}
        while let Ok(Some(task)) = state.with(Workspace::next_task) {
            state.is_cancelled.store(false, Ordering::Relaxed);
            let (monitor, running) = (state.clone(), task.clone());
            let (sender, receiver) = tokio::sync::oneshot::channel();
            rayon::spawn(move || _ = sender.send(run(running, &*monitor)));
            let Ok(finished) = receiver.await else { return };
            let Some(scheduled) = finished else { break };
            _ = state.with(|workspace| workspace.schedules.finish(task, scheduled));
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
    fn next_task(&mut self) -> Option<Task> {
        let (own, users) = (self.open.values().map(|open| &open.unit), self.open.values());
        let mut units = own.chain(users.flat_map(|open| &open.users));
        let model = units.find_map(|&unit| self.schedules.pending(&self.db, unit))?;
        self.schedules.start(&self.db, model)
    }
}

struct Cancelled;

/// The result, unless an edit came first.
fn run(task: Task, monitor: &dyn Monitor) -> Option<Scheduled> {
    let host = Host { cache: Some(&task.cache), monitor };
    let scheduled = match catch_unwind(AssertUnwindSafe(|| task.job.run(&host))) {
        Ok(scheduled) => scheduled,
        Err(cause) if cause.is::<Cancelled>() => return None,
        Err(_) => Err(BuildError::Internal("the back end failed; the log has the cause".into())),
    };
    task.cache.sweep();
    Some(scheduled)
}

impl Monitor for State {
    fn checkpoint(&self) {
        if self.is_cancelled.load(Ordering::Relaxed) {
            resume_unwind(Box::new(Cancelled));
        }
    }
}
