//! One line on a terminal that says how far a long compilation is.

use std::cell::Cell;
use std::io::{IsTerminal, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::ethosu::host::Host;
use crate::ethosu::memo::Memo;

/// Work that ends sooner shows nothing.
const PATIENCE: Duration = Duration::from_millis(400);
const REFRESH: Duration = Duration::from_millis(100);
/// Spaces erase the line, since not every terminal knows the escape sequence for that.
const WIDTH: usize = 40;

/// Erases its line when it is dropped.
pub struct Progress<'a> {
    host: &'a dyn Host,
    /// `None` unless standard error is a terminal.
    next_update: Cell<Option<Instant>>,
    is_shown: Cell<bool>,
}

impl<'a> Progress<'a> {
    pub fn new(host: &'a dyn Host) -> Self {
        let first = std::io::stderr().is_terminal().then(|| Instant::now() + PATIENCE);
        Self { host, next_update: Cell::new(first), is_shown: Cell::new(false) }
    }

    fn show(&self, line: &str) {
        self.is_shown.set(true);
        _ = write!(std::io::stderr(), "{line:WIDTH$}\r");
    }
}

impl Host for Progress<'_> {
    fn load(&self, key: u128) -> Option<Arc<[u8]>> {
        self.host.load(key)
    }

    fn store(&self, key: u128, bytes: &dyn Fn() -> Vec<u8>) {
        self.host.store(key, bytes);
    }

    fn memo(&self) -> Option<&Memo> {
        self.host.memo()
    }

    fn checkpoint(&self) {
        self.host.checkpoint();
    }

    fn progress(&self, stage: &str, done: u64, total: u64) {
        self.checkpoint();
        if self.next_update.get().is_some_and(|due| Instant::now() >= due) {
            self.next_update.set(Some(Instant::now() + REFRESH));
            self.show(&format!("{stage}: {}%", 100 * done / total.max(1)));
        }
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        if self.is_shown.get() {
            self.show("");
        }
    }
}
