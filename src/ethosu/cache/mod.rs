//! Compressed weights and the [`Memo`], kept from one build to the next. Each entry's key is a hash
//! of all that it depends on.

mod disk;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::memo::Memo;
pub use disk::Disk;

/// Memory keeps this many bytes of weights that the last build did not use, so that undoing an
/// edit compresses nothing again.
const SPARE_BYTES: usize = 16 << 20;
/// The memo's file is named like an entry with this key.
const MEMO_KEY: u128 = 0;

/// The compressed weight streams of one operation.
pub type Streams = Vec<Arc<[u8]>>;

/// An entry that is damaged or cannot be read counts as missing.
#[derive(Default)]
pub struct Cache {
    /// `None` for a cache that ends with the process.
    disk: Option<Disk>,
    weights: Mutex<Weights>,
    pub memo: Memo,
}

#[derive(Default)]
struct Weights {
    /// With the number of the build that last used each.
    entries: BTreeMap<u128, (Streams, u64)>,
    build: u64,
    /// How many entries this build has stored.
    stored: usize,
}

impl Cache {
    /// A cache with one file for each entry in `folder`, which nothing else may write to.
    pub fn on_disk(folder: &Path) -> Self {
        let disk = Disk::new(folder);
        let memo = disk.load(MEMO_KEY).unwrap_or_default();
        Self { disk: Some(disk), memo, ..Self::default() }
    }

    fn weights(&self) -> MutexGuard<'_, Weights> {
        self.weights.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn load(&self, key: u128) -> Option<Streams> {
        let Weights { entries, build, .. } = &mut *self.weights();
        let in_memory = entries.remove(&key).map(|(streams, _)| streams);
        let streams = in_memory.or_else(|| self.disk.as_ref()?.load(key))?;
        entries.insert(key, (streams.clone(), *build));
        Some(streams)
    }

    pub fn store(&self, key: u128, streams: Streams) {
        if let Some(disk) = &self.disk {
            disk.store(key, &streams);
        }
        let Weights { entries, build, stored } = &mut *self.weights();
        entries.insert(key, (streams, *build));
        *stored += 1;
    }

    /// Ends a build: evicts what it did not use, and says how many layers it had to compress.
    pub fn sweep(&self) -> usize {
        let Weights { entries, build, stored } = &mut *self.weights();
        let has_new_answers = self.memo.sweep();
        if let Some(disk) = &self.disk {
            if has_new_answers {
                disk.store(MEMO_KEY, &self.memo);
            }
            let used = entries.iter().filter(|(_, (_, used))| used == build);
            disk.keep_only(used.map(|(&key, _)| key).chain([MEMO_KEY]));
        }
        let mut unused: Vec<_> = entries.extract_if(.., |_, (_, used)| used != build).collect();
        unused.sort_by_key(|(_, (_, used))| Reverse(*used));
        let mut bytes = 0;
        entries.extend(unused.into_iter().take_while(|(_, (streams, _))| {
            bytes += streams.iter().map(|stream| stream.len()).sum::<usize>();
            bytes <= SPARE_BYTES
        }));
        *build += 1;
        std::mem::take(stored)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unused_weights_are_evicted_oldest_first_beyond_the_spare_bytes() {
        let (cache, half) = (Cache::default(), Arc::<[u8]>::from(vec![0; SPARE_BYTES / 2]));
        for key in 1..=4 {
            cache.store(key, vec![half.clone()]);
            assert_eq!(cache.sweep(), 1);
        }
        assert_eq!([1, 2, 3, 4].map(|key| cache.load(key).is_some()), [false, true, true, true]);
    }

    #[test]
    fn a_folder_keeps_what_the_last_build_used_unless_it_is_damaged() {
        let folder = tempfile::tempdir().unwrap();
        let open = || Cache::on_disk(folder.path());
        let (first, streams) = (open(), vec![Arc::from([1, 2, 3]), Arc::from([])]);
        first.store(1, streams.clone());
        first.store(2, streams.clone());
        first.memo.answer("question", || vec![1, -2]);
        first.sweep();

        let second = open();
        assert_eq!(second.load(1), Some(streams));
        assert_eq!(second.memo.answer("question", || vec![9]), [1, -2]);
        second.sweep();
        assert_eq!(open().load(2), None);

        for entry in std::fs::read_dir(folder.path()).unwrap() {
            let path = entry.unwrap().path();
            let mut bytes = std::fs::read(&path).unwrap();
            bytes[17] ^= 1;
            std::fs::write(path, bytes).unwrap();
        }
        assert_eq!(open().load(1), None);
        assert_eq!(open().memo.answer("question", || vec![9]), [9]);
    }
}
