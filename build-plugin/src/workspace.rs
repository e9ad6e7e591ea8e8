//! Finds the package's workspace. Asking Cargo takes much of a rebuild, so its answer is kept
//! for as long as the manifests that decide it stay as they are.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Cargo knows no root for some vendored packages.
pub(crate) fn root(package: &Path, out_dir: &Path) -> Option<PathBuf> {
    remembered(package, &out_dir.join("avior-workspace"), || {
        let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        command.args([
            "locate-project",
            "--workspace",
            "--message-format=plain",
            "--manifest-path",
        ]);
        let answer = command.arg(package.join("Cargo.toml")).output().ok()?.stdout;
        let manifest = Path::new(str::from_utf8(&answer).ok()?.trim_end());
        Some(manifest.parent()?.to_str()?.to_owned())
    })
}

fn remembered(
    package: &Path,
    file: &Path,
    ask: impl FnOnce() -> Option<String>,
) -> Option<PathBuf> {
    let kept = fs::read_to_string(file).unwrap_or_default();
    if let Some((root, _)) = kept.split_once('\0')
        && kept == record(package, root)
    {
        return Some(root.into());
    }
    let root = ask()?;
    // A record that is cut short or missing only means asking again.
    _ = fs::write(file, record(package, &root));
    Some(root.into())
}

/// The root, then its manifest and those from the package upwards.
fn record(package: &Path, root: &str) -> String {
    let folders = package.ancestors().chain([Path::new(root)]);
    let manifests =
        folders.map(|folder| (folder, fs::read_to_string(folder.join("Cargo.toml")).ok()));
    format!("{root}\0{:?}", Vec::from_iter(manifests))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cargo_is_asked_again_when_a_manifest_changes_or_the_record_is_damaged() {
        let folder = tempfile::tempdir().unwrap();
        let (package, file) = (folder.path().join("app"), folder.path().join("record"));
        let root = |answer: &str| remembered(&package, &file, || Some(answer.to_owned())).unwrap();
        assert_eq!([root("first"), root("unasked")], ["first"; 2].map(PathBuf::from));
        fs::write(folder.path().join("Cargo.toml"), "[workspace]").unwrap();
        assert_eq!([root("second"), root("unasked")], ["second"; 2].map(PathBuf::from));
        fs::write(&file, &fs::read(&file).unwrap()[..9]).unwrap();
        assert_eq!(root("third"), Path::new("third"));
    }
}
