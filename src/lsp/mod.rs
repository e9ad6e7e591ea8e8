//! The language server: the only code that knows the protocol.
//!
//! One thread owns the database. A handler applies its edit, or answers from the database, before
//! it awaits anything, so messages take effect in the order they came. Only the back end runs
//! elsewhere, on a copy of the graph, and the next edit cancels it.

mod answers;
mod background;
mod capabilities;
mod extensions;
#[cfg(fuzzing)]
pub mod fuzzing;
mod incoming;
mod picker;
mod positions;
mod publish;
mod server;
mod transport;
mod users;
mod workspace;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use server::Server;
use tokio::sync::Notify;
use tower::ServiceExt;
use tower_lsp_server::jsonrpc::{self, ErrorCode};
use tower_lsp_server::{Client, LspService};
use workspace::Workspace;

/// Requests wait for scheduling, and `$/cancelRequest` must not queue behind them.
const CONCURRENT_REQUESTS: usize = 256;

/// Serves until the client says `exit` or goes away, and gives the exit status.
pub fn serve() -> std::io::Result<i32> {
    background::start_threads().map_err(std::io::Error::other)?;
    let (service, socket) = LspService::build(|client| Server(Arc::new(State::new(client))))
        .custom_method("avior/report", Server::report)
        .custom_method("avior/targets", Server::targets)
        .finish();
    let state = service.inner().0.clone();
    let service = service.map_request(incoming::mend).map_response(transport::restore_error);
    let server =
        tower_lsp_server::Server::new(transport::Input::start(), tokio::io::stdout(), socket);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    runtime.block_on(server.concurrency_level(CONCURRENT_REQUESTS).serve(service));
    runtime.shutdown_background();
    Ok(if state.is_shut_down.load(Ordering::Relaxed) { 0 } else { 1 })
}

struct State {
    client: Client,
    workspace: Mutex<Workspace>,
    /// Wakes the task that publishes diagnostics.
    to_publish: Notify,
    /// Wakes the task that schedules models.
    to_schedule: Notify,
    /// Wakes the requests that wait for figures.
    progress: Notify,
    /// Tells the running back end that its graph is out of date.
    is_cancelled: AtomicBool,
    is_shut_down: AtomicBool,
}

impl State {
    fn new(client: Client) -> Self {
        Self {
            client,
            workspace: Mutex::default(),
            to_publish: Notify::new(),
            to_schedule: Notify::new(),
            progress: Notify::new(),
            is_cancelled: AtomicBool::new(false),
            is_shut_down: AtomicBool::new(false),
        }
    }

    /// Runs `work` on the workspace. A panic fails that one request, never the server.
    fn with<T>(&self, work: impl FnOnce(&mut Workspace) -> T) -> jsonrpc::Result<T> {
        let mut workspace = self.workspace.lock().unwrap_or_else(PoisonError::into_inner);
        catch_unwind(AssertUnwindSafe(|| work(&mut workspace))).map_err(|_| jsonrpc::Error {
            message: "Avior failed on this request; its log has the cause".into(),
            ..jsonrpc::Error::new(ErrorCode::InternalError)
        })
    }

    /// Applies `change`, which says whether it changed anything, and starts what follows from it.
    fn change(&self, change: impl FnOnce(&mut Workspace) -> bool) {
        if self.with(change).unwrap_or(true) {
            self.is_cancelled.store(true, Ordering::Relaxed);
            self.to_publish.notify_one();
            self.progress.notify_waiters();
        }
    }
}
