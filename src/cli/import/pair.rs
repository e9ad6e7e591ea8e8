//! Writes a model's text and its weights file, so that the two always belong together.

use std::path::{Path, PathBuf};

use crate::cli::{Outcome, destination};
use crate::files;
use crate::formats::weights::Weights;
use crate::import::Imported;

pub struct Pair<'a> {
    text_path: &'a Path,
    weights_path: PathBuf,
    text: String,
    weights: Vec<u8>,
    /// Whether writing would replace a file that holds something else.
    pub loses_text: bool,
    pub loses_weights: bool,
}

impl<'a> Pair<'a> {
    /// The weights go beside the text, under the same stem.
    pub fn new(text_path: &'a Path, Imported { text, weights }: Imported) -> Outcome<Self> {
        let (weights_path, weights) = (text_path.with_extension("safetensors"), weights.write()?);
        let is_same = |old: String| old.lines().eq(text.lines());
        let loses_text = text_path.exists() && !files::read_text(text_path).is_ok_and(is_same);
        let loses_weights = weights_path.exists() && !holds(&weights_path, &weights);
        Ok(Self { text_path, weights_path, text, weights, loses_text, loses_weights })
    }

    /// `print` gives the text as it would be with another path for its weights.
    pub fn write(&self, print: impl FnOnce(&Path) -> Outcome<String>) -> Outcome {
        let pair =
            [(&*self.weights_path, &self.weights[..]), (self.text_path, self.text.as_bytes())];
        if !(self.loses_text && self.loses_weights) {
            return destination::write(&pair);
        }
        let interim = interim_path(&self.weights_path, &self.weights);
        destination::write(&steps(pair, &interim, print(&interim)?.as_bytes()))?;
        _ = std::fs::remove_file(interim);
        Ok(())
    }
}

/// Whether the weights file at `path` has the entries of `new` and no others.
fn holds(path: &Path, new: &[u8]) -> bool {
    let entries = |bytes| Weights::read(&bytes).map(|weights| weights.entries);
    files::read(path).is_ok_and(|old| old == new || entries(old) == entries(new.to_vec().into()))
}

type File<'a> = (&'a Path, &'a [u8]);

/// Two files cannot be replaced at once. The text first moves to a copy of the new weights, so that
/// wherever a kill stops these steps, it names weights that belong to it.
fn steps<'a>(
    [weights, text]: [File<'a>; 2],
    interim: &'a Path,
    interim_text: &'a [u8],
) -> [File<'a>; 4] {
    [(interim, weights.1), (text.0, interim_text), weights, text]
}

/// Named by its contents, so that it never replaces other weights which a killed import left in use.
fn interim_path(path: &Path, weights: &[u8]) -> PathBuf {
    path.with_extension(format!("{:016x}.safetensors", xxhash_rust::xxh3::xxh3_64(weights)))
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn after_any_step_the_text_names_weights_of_its_own_age() {
        let [text, weights, interim] = ["text", "weights", "interim"].map(Path::new);
        let mut disk = HashMap::from([(text, &b"old weights"[..]), (weights, b"old")]);
        for (path, bytes) in
            steps([(weights, b"new"), (text, b"new weights")], interim, b"new interim")
        {
            disk.insert(path, bytes);
            let (age, named) = str::from_utf8(disk[text]).unwrap().split_once(' ').unwrap();
            assert_eq!(disk[Path::new(named)], age.as_bytes());
        }
        assert_eq!(disk[text], b"new weights");
    }
}
