//! The folders that Cargo must watch, beside the files that were read.

use std::path::{Path, PathBuf};

use crate::analysis::render::printable;
use crate::files;
use crate::project::Project;

/// The folders in which a new file could match a glob.
pub fn globs(project: &Project, out_dir: &Path, warnings: &mut Vec<String>) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for pattern in &project.patterns {
        let Some(folder) = pattern.watched_folder() else { continue };
        if can_be_watched(folder, out_dir) {
            folders.push(folder.to_owned());
        } else {
            let message = "Cargo cannot notice new files for this glob; put the models in a folder";
            warnings.push(printable(&pattern.place.error(message).to_string()));
        }
    }
    folders
}

/// The linked folders between `package` and `model`. Cargo must watch them: pointing a link at an
/// older model changes no file that the build read.
pub fn links(model: &Path, package: &Path, out_dir: &Path) -> Vec<PathBuf> {
    let between = model.ancestors().skip(1).take_while(|folder| !package.starts_with(folder));
    let links = between.filter(|folder| folder.is_symlink() && can_be_watched(folder, out_dir));
    links.map(Path::to_owned).collect()
}

/// Cargo searches a watched folder to any depth, so if `out_dir` is inside, each build triggers
/// another.
pub fn can_be_watched(folder: &Path, out_dir: &Path) -> bool {
    !files::identity(out_dir).starts_with(folder.canonicalize().as_deref().unwrap_or(folder))
}
