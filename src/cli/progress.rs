//! One line on a terminal that says how far a long compilation is.

use std::io::{IsTerminal, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::ethosu::host::Monitor;

/// Work that ends sooner shows nothing.
const PATIENCE: Duration = Duration::from_millis(400);
const REFRESH: Duration = Duration::from_millis(100);
/// Spaces erase the line, since not every terminal knows the escape sequence for that.
const WIDTH: usize = 40;

/// Erases its line when it is dropped. Holds `None` unless standard error is a terminal, or
/// `AVIOR_PROGRESS` is set, as by an editor that shows the line itself.
pub struct Progress(Option<Mutex<Line>>);

struct Line {
    next_update: Instant,
    is_shown: bool,
}

impl Progress {
    pub fn new() -> Self {
        let line = Line { next_update: Instant::now() + PATIENCE, is_shown: false };
        let is_wanted =
            std::io::stderr().is_terminal() || std::env::var_os("AVIOR_PROGRESS").is_some();
        Self(is_wanted.then(|| Mutex::new(line)))
    }
}

fn show(text: &str) {
    _ = write!(std::io::stderr(), "{text:WIDTH$}\r");
}

impl Monitor for Progress {
    fn progress(&self, stage: &str, done: u64, total: u64) {
        let Some(mut line) = self.0.as_ref().and_then(|line| line.lock().ok()) else { return };
        if Instant::now() >= line.next_update {
            (line.next_update, line.is_shown) = (Instant::now() + REFRESH, true);
            show(&format!("{stage}: {}%", 100 * done / total.max(1)));
        }
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        if self.is_shown {
            show("");
        }
    }
}
