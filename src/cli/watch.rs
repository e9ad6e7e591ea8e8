//! `avior build --watch`: builds again whenever a file that the last build read changes.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::{Outcome, output};
use crate::analysis::driver::Opened;
use crate::diagnostics::counted;
use crate::ethosu::cache::Cache;
use crate::files;

/// Polling is the one way that works on every file system, network drives included.
const POLL: Duration = Duration::from_millis(100);

/// Runs until the process is stopped. A failed build is shown, and leaves the last output.
pub fn watch(
    roots: impl Fn() -> Vec<PathBuf>,
    open: impl Fn() -> Outcome<Opened>,
    build: impl Fn(&Opened, &Cache) -> Outcome,
) -> ! {
    let cache = Cache::default();
    loop {
        // Taken before anything is read, so that an edit during the build is not missed.
        let roots = roots();
        let before = stamps(&roots);
        let started = Instant::now();
        let mut db = None;
        let outcome = open().and_then(|opened| {
            let outcome = build(&opened, &cache);
            db = Some(opened.db);
            outcome
        });
        match outcome {
            Ok(()) => {
                let (layers, time) = (counted(cache.sweep(), "layer"), started.elapsed());
                output::note(&format!("encoded {layers} in {time:.1?}; watching for changes"));
            }
            Err(failure) => {
                failure.show();
                output::note("watching for changes");
            }
        }
        while stamps(&roots) == before && !db.as_mut().is_some_and(|db| db.refresh()) {
            std::thread::sleep(POLL);
        }
    }
}

fn stamps(paths: &[PathBuf]) -> Vec<impl PartialEq + use<>> {
    paths.iter().map(|path| files::stamp(path)).collect()
}
