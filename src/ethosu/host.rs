//! What the caller of the back end provides: a cache, and a monitor for progress and cancellation.

use super::cache::Cache;
use super::memo::Memo;

/// Follows long work, from any thread. To cancel the work, a method unwinds.
pub trait Monitor: Sync {
    /// Called every few milliseconds.
    fn checkpoint(&self) {}

    /// A checkpoint that also says how much of a stage of the work is done.
    fn progress(&self, _stage: &str, _done: u64, _total: u64) {
        self.checkpoint();
    }

    /// As [`Monitor::progress`], with a share from 0 to 1.
    fn share_done(&self, stage: &str, share: f64) {
        self.progress(stage, (100.0 * share) as u64, 100);
    }
}

/// Shows nothing, and never cancels.
impl Monitor for () {}

/// The default has no cache and no monitor.
#[derive(Clone, Copy)]
pub struct Host<'a> {
    pub cache: Option<&'a Cache>,
    pub monitor: &'a dyn Monitor,
}

impl Default for Host<'_> {
    fn default() -> Self {
        Self { cache: None, monitor: &() }
    }
}

impl<'a> Host<'a> {
    pub fn memo(&self) -> Option<&'a Memo> {
        self.cache.map(|cache| &cache.memo)
    }

    pub fn checkpoint(&self) {
        self.monitor.checkpoint();
    }

    pub fn progress(&self, stage: &str, done: u64, total: u64) {
        self.monitor.progress(stage, done, total);
    }
}
