//! Turns the paths and globs of `models` into files.

use std::path::{Path, PathBuf};

use super::document::Value;
use super::error::{Place, ProjectError};

const WILDCARDS: [char; 3] = ['*', '?', '['];

/// One item of `models`.
#[derive(Clone, Debug)]
pub struct Pattern {
    written: String,
    /// The leading part, which has no wildcard.
    fixed: PathBuf,
    /// The rest, from the first part that has one.
    wild: Option<String>,
    pub place: Place,
}

impl Pattern {
    pub(super) fn read(value: Value<'_>) -> Result<Self, ProjectError> {
        let (written, place) = (value.text()?.replace('\\', "/"), value.place());
        let whole = value.path()?;
        // A file may have brackets in its name.
        let Some(wildcard) = written.find(WILDCARDS).filter(|_| !whole.is_file()) else {
            return Ok(Self { written, fixed: whole, wild: None, place });
        };
        let (folder, wild) =
            written.split_at(written[..wildcard].rfind('/').map_or(0, |at| at + 1));
        let (fixed, wild) = (crate::files::beside(&place.file, folder), Some(wild.to_owned()));
        Ok(Self { fixed: fixed.components().collect(), wild, written, place })
    }

    /// The folder in which a new file could match.
    pub fn watched_folder(&self) -> Option<&Path> {
        self.wild.is_some().then_some(&self.fixed)
    }

    /// At least one file, in the order of their names.
    pub fn files(&self) -> Result<Vec<PathBuf>, ProjectError> {
        let written = &self.written;
        let fail = |cause: &str| self.place.error(format!("`{written}` {cause}"));
        let Some(wild) = &self.wild else {
            return match self.fixed.is_file() {
                true => Ok(vec![self.fixed.clone()]),
                false => Err(fail("is not a file").help("paths start from this file's folder")),
            };
        };
        let pattern = format!("{}/{wild}", glob::Pattern::escape(&self.fixed.to_string_lossy()));
        let options = glob::MatchOptions { case_sensitive: false, ..Default::default() };
        let found = glob::glob_with(&pattern, options)
            .map_err(|error| fail(&format!("is not a glob: {}", error.msg)))?;
        let found = found.collect::<Result<Vec<_>, _>>();
        let mut files = found.map_err(|error| fail(&format!("cannot be searched: {error}")))?;
        files.retain(|path| is_model(path) && !self.is_packaged_copy(path));
        match files.is_empty() {
            true => Err(fail("matches no .avior, .tflite or .tosa file")),
            false => Ok(files),
        }
    }

    /// Whether `**` has strayed into what `cargo package` leaves in Cargo's target folder.
    fn is_packaged_copy(&self, path: &Path) -> bool {
        let mut below = path.ancestors().take_while(|&folder| folder != self.fixed);
        below.any(|at| at.ends_with("package") && at.with_file_name("CACHEDIR.TAG").is_file())
    }
}

/// Weights files, and the hidden files that editors and macOS leave, are not models.
fn is_model(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let is_model = ["avior", "tflite", "tosa"].iter().any(|known| extension == *known);
    is_model && !stem(path).starts_with('.') && path.is_file()
}

/// What `overrides` and `include_model!` call a file.
pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
