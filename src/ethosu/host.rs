//! What the program around the back end may lend it.

use std::sync::Arc;

use super::memo::Memo;

/// Caches, and a way to stop long work. `&()` has neither.
pub trait Host {
    /// The compressed weights stored under `key`, a hash of everything that they depend on.
    fn load(&self, _key: u128) -> Option<Arc<[u8]>> {
        None
    }

    /// A host that caches calls `bytes` and keeps the result.
    fn store(&self, _key: u128, _bytes: &dyn Fn() -> Vec<u8>) {}

    fn memo(&self) -> Option<&Memo> {
        None
    }

    /// Called every few milliseconds, on the calling thread like the others. To cancel, unwind.
    fn checkpoint(&self) {}

    /// A checkpoint that also says how much of a stage of the work is done.
    fn progress(&self, _stage: &str, _done: u64, _total: u64) {
        self.checkpoint();
    }
}

impl Host for () {}
