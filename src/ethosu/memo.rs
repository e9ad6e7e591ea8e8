//! Results of slow searches, such as the best block of a pass, kept from one build to the next.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use xxhash_rust::xxh3::xxh3_128;

use super::entry::Entry;

/// The key of an answer is the hash of its question and its type, and holds for one executable.
#[derive(Default)]
pub struct Memo(Mutex<Answers>);

#[derive(Default)]
struct Answers {
    /// From the last build, and not yet asked for in this one.
    earlier: BTreeMap<u128, Arc<[u8]>>,
    current: BTreeMap<u128, Arc<[u8]>>,
    has_new: bool,
}

impl Memo {
    fn answers(&self) -> MutexGuard<'_, Answers> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What `find` gives, which must depend on nothing but `question`.
    pub fn answer<A: Entry + 'static>(&self, question: impl Hash, find: impl FnOnce() -> A) -> A {
        let mut transcript = Transcript::default();
        (TypeId::of::<A>(), question).hash(&mut transcript);
        let key = xxh3_128(&transcript.0);
        if let Some(known) = self.recall(key).and_then(|bytes| A::read(&mut &bytes[..])) {
            return known;
        }
        let answer = find();
        let mut answers = self.answers();
        answers.current.insert(key, answer.to_bytes().into());
        answers.has_new = true;
        answer
    }

    fn recall(&self, key: u128) -> Option<Arc<[u8]>> {
        let Answers { earlier, current, .. } = &mut *self.answers();
        if let Some(bytes) = earlier.remove(&key) {
            current.insert(key, bytes);
        }
        current.get(&key).cloned()
    }

    /// Ends a build: forgets what it did not ask, and says whether it found new answers.
    pub fn sweep(&self) -> bool {
        let answers = &mut *self.answers();
        answers.earlier = std::mem::take(&mut answers.current);
        std::mem::take(&mut answers.has_new)
    }
}

/// The answers as of the last [`Memo::sweep`].
impl Entry for Memo {
    fn write(&self, bytes: &mut Vec<u8>) {
        Vec::from_iter(self.answers().earlier.clone()).write(bytes);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        let earlier = Vec::read(bytes)?.into_iter().collect();
        Some(Self(Mutex::new(Answers { earlier, ..Answers::default() })))
    }
}

/// Collects the bytes of a question. Unoptimised, one call of XXH3 is quicker than one per field.
#[derive(Default)]
struct Transcript(Vec<u8>);

impl Hasher for Transcript {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        xxh3_128(&self.0) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_outlives_a_build_only_if_it_was_asked_for() {
        let memo = Memo::default();
        memo.answer("kept", || Some((1, -2)));
        memo.answer("dropped", || 1);
        assert!(memo.sweep());

        assert_eq!(memo.answer("kept", || Some((9, 9))), Some((1, -2)));
        assert!(!memo.sweep(), "nothing is new");
        assert_eq!(memo.answer("dropped", || 9), 9);
    }

    #[test]
    fn answers_of_two_types_to_one_question_stay_apart() {
        let memo = Memo::default();
        memo.answer("question", || -1_i32);
        assert_eq!(memo.answer("question", || 7_u32), 7);
    }
}
