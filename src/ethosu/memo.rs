//! Small answers that are slow to find, kept from one build to the next.
//!
//! With the compressed weights they make a rebuild cost little more than what has changed.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use crate::digest::{digest, intact, with_checksum};

type Answers = BTreeMap<u128, Vec<i32>>;

/// By the hash of their questions, which holds for one executable only.
#[derive(Default)]
pub struct Memo {
    /// From the last build, and not yet asked for in this one.
    earlier: RefCell<Answers>,
    current: RefCell<Answers>,
    has_new: Cell<bool>,
}

impl Memo {
    /// What `find` gives, which must depend on nothing but `question`.
    pub fn answer(&self, question: impl Hash, find: impl FnOnce() -> Vec<i32>) -> Vec<i32> {
        let mut written = Transcript::default();
        question.hash(&mut written);
        let key = digest(&written.0);
        if let Some(known) = self.current.borrow().get(&key) {
            return known.clone();
        }
        let earlier = self.earlier.borrow_mut().remove(&key);
        self.has_new.update(|has_new| has_new || earlier.is_none());
        let answer = earlier.unwrap_or_else(find);
        self.current.borrow_mut().insert(key, answer.clone());
        answer
    }

    /// Ends a build, and forgets what it did not ask. Gives the bytes to save, if it found more.
    pub fn sweep(&self) -> Option<Vec<u8>> {
        self.earlier.replace(self.current.take());
        self.has_new.take().then(|| pack(&self.earlier.borrow()))
    }

    /// Damaged bytes give an empty memo.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self { earlier: unpack(bytes).unwrap_or_default().into(), ..Self::default() }
    }
}

/// Each answer after its key and its length, and then a checksum.
fn pack(answers: &Answers) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (key, answer) in answers {
        bytes.extend(key.to_le_bytes());
        bytes.extend(size_of_val(&answer[..]).to_le_bytes());
        bytes.extend_from_slice(bytemuck::cast_slice(answer));
    }
    with_checksum(bytes)
}

fn unpack(bytes: &[u8]) -> Option<Answers> {
    let mut rest = intact(bytes)?;
    let mut answers = Answers::new();
    while let Some((key, tail)) = rest.split_first_chunk() {
        let (length, tail) = tail.split_first_chunk()?;
        let answer;
        (answer, rest) = tail.split_at_checked(usize::from_le_bytes(*length))?;
        answers.insert(u128::from_le_bytes(*key), bytemuck::pod_collect_to_vec(answer));
    }
    Some(answers)
}

/// Collects what is hashed, for one quick pass over all of it.
#[derive(Default)]
struct Transcript(Vec<u8>);

impl Hasher for Transcript {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        digest(&self.0) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_outlive_a_build_only_if_asked_for_and_undamaged() {
        let memo = Memo::default();
        memo.answer("kept", || vec![1, -2]);
        memo.answer("none", Vec::new);
        let mut bytes = memo.sweep().unwrap();

        let next = Memo::from_bytes(&bytes);
        assert_eq!(next.answer("kept", || vec![9]), [1, -2]);
        assert_eq!(next.sweep(), None, "nothing is new");
        assert_eq!(next.answer("none", || vec![9]), [9]);

        bytes[30] ^= 1;
        assert_eq!(Memo::from_bytes(&bytes).answer("kept", || vec![9]), [9]);
    }
}
