//! Reading and writing users' files: bounded, in the encodings that editors save, and atomic.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

const MAX_TEXT_BYTES: u64 = 16 << 20;
const MAX_BINARY_BYTES: u64 = 2 << 30;
/// The prefix of a temporary file that is being written.
const STAGED: &str = ".avior-";

/// A file's bytes. Errors give the cause; the caller names the file.
pub fn read(path: &Path) -> Result<Bytes, String> {
    read_at_most(path, MAX_BINARY_BYTES).map(Bytes::from)
}

/// At most `length` bytes from `offset` on, and the length of the whole file, which has no limit.
#[cfg(feature = "float")]
pub fn read_part(path: &Path, offset: u64, length: usize) -> Result<(Vec<u8>, u64), String> {
    let (whole, mut bytes) = (length_of(path)?, Vec::new());
    let mut file = File::open(path).map_err(cause)?;
    io::Seek::seek(&mut file, io::SeekFrom::Start(offset)).map_err(cause)?;
    file.take(length as u64).read_to_end(&mut bytes).map_err(cause)?;
    Ok((bytes, whole))
}

/// A text file in UTF-8 or UTF-16, without its byte order mark.
pub fn read_text(path: &Path) -> Result<String, String> {
    decode(&read_at_most(path, MAX_TEXT_BYTES)?)
}

/// As [`read_text`], for standard input.
#[cfg(feature = "cli")]
pub fn read_piped_text() -> Result<String, String> {
    let mut bytes = Vec::new();
    io::stdin().take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes).map_err(cause)?;
    if bytes.len() as u64 > MAX_TEXT_BYTES {
        return Err(format!("it is longer than the limit of {} MiB", MAX_TEXT_BYTES >> 20));
    }
    decode(&bytes)
}

/// Refuses all but plain files.
fn length_of(path: &Path) -> Result<u64, String> {
    if cfg!(fuzzing) {
        return Err("a fuzzer's paths are not followed".to_owned());
    }
    let metadata = fs::metadata(path).map_err(cause)?;
    if !metadata.is_file() {
        let what = if metadata.is_dir() { "a folder" } else { "a device or a pipe" };
        return Err(format!("it is {what}, not a file"));
    }
    Ok(metadata.len())
}

fn read_at_most(path: &Path, limit: u64) -> Result<Vec<u8>, String> {
    let length = length_of(path)?;
    if length > limit {
        return Err(format!("it has {length} bytes, and the limit is {} MiB", limit >> 20));
    }
    let mut bytes = Vec::with_capacity(length as usize + 1);
    File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes)).map_err(cause)?;
    if bytes.starts_with(b"version https://git-lfs") {
        return Err("it is a Git LFS pointer; fetch the real file with `git lfs pull`".to_owned());
    }
    Ok(bytes)
}

fn cause(error: io::Error) -> String {
    match error.kind() {
        io::ErrorKind::NotFound => "there is no such file".to_owned(),
        _ => error.to_string(),
    }
}

/// Decodes by the byte order mark, and drops it. Text without one is UTF-8, unless it starts with
/// two ASCII characters in UTF-16.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let unmarked = match bytes {
        [1..=127, 0, 1..=127, 0, ..] => UTF_16LE,
        [0, 1..=127, 0, 1..=127, ..] => UTF_16BE,
        _ => UTF_8,
    };
    let (text, encoding, is_damaged) = unmarked.decode(bytes);
    match (encoding == UTF_8, is_damaged) {
        (true, _) if bytes.contains(&0) => Err("it holds binary data, not text".to_owned()),
        (_, false) => Ok(text.into_owned()),
        (false, true) => Err("it is damaged UTF-16".to_owned()),
        (true, true) => {
            let line = bytes[..Encoding::utf8_valid_up_to(bytes)].split(|&b| b == b'\n').count();
            Err(format!("line {line} is not UTF-8; save the file in that encoding"))
        }
    }
}

/// The file that `written`, a path inside the file `from`, means. Both slashes separate folders,
/// unless a file has the backslash in its name.
pub fn beside(from: &Path, written: &str) -> PathBuf {
    let folder = from.parent().unwrap_or(Path::new(""));
    let is_literal = written.contains('\\') && folder.join(written).is_file();
    folder.join(if is_literal { written.to_owned() } else { written.replace('\\', "/") })
}

/// One spelling for all the paths of a file, whether or not it exists yet.
pub fn identity(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let folder = absolute.parent().and_then(|folder| folder.canonicalize().ok());
    match (folder, absolute.file_name()) {
        (Some(folder), Some(name)) => folder.join(name),
        _ => absolute,
    }
}

/// The file that writing to `path` replaces: the end of its links, even if that is yet to be made.
pub fn destination(path: &Path) -> PathBuf {
    /// As many as Linux follows.
    const MAX_LINKS: usize = 40;
    let follow = |link: &PathBuf| Some(identity(&link.parent()?.join(link.read_link().ok()?)));
    let links = std::iter::successors(Some(identity(path)), follow).take(MAX_LINKS);
    path.canonicalize().ok().or_else(|| links.last()).unwrap_or_default()
}

/// The `.avior` files below `root`, but for hidden folders and those that builds fill.
#[cfg(feature = "cli")]
pub fn sources_under(root: &Path) -> Vec<PathBuf> {
    /// An editor may be opened on a home folder.
    const MAX_ENTRIES: usize = 100_000;
    let is_wanted = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || name == "target" || name == "node_modules")
    };
    let walk = walkdir::WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(is_wanted);
    let paths = walk.take(MAX_ENTRIES).flatten().map(walkdir::DirEntry::into_path);
    paths
        .filter(|path| {
            path.extension().is_some_and(|e| e.eq_ignore_ascii_case("avior")) && path.is_file()
        })
        .collect()
}

/// The length and the time of change, which differ after an edit. `None` for a missing file.
pub fn stamp(path: &Path) -> Option<(u64, SystemTime)> {
    let metadata = fs::metadata(path).ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

/// Waits until no other process holds the file's lock, and holds it until the result is dropped or
/// this process dies. `None` where the file system has no locks.
pub fn lock(path: &Path) -> Option<File> {
    fs::create_dir_all(path.parent()?).ok()?;
    File::create(path).ok().filter(|file| file.lock().is_ok())
}

/// Removes the other files from a folder that nobody else is writing to, as far as it can.
pub fn keep_only(folder: &Path, kept: &BTreeSet<PathBuf>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if !kept.contains(&entry.path()) {
            _ = fs::remove_file(entry.path());
        }
    }
}

/// Replaces all of the files or, if one cannot be written, none: a full disk leaves the old ones.
/// Each reaches the disk before the next is replaced, so a kill or a power cut leaves the first few
/// new and the rest old. Errors name the file.
pub fn write_all(files: &[(&Path, &[u8])]) -> Result<(), String> {
    let mut staged = Vec::new();
    for &(path, bytes) in files {
        let synced = stage(path, bytes).and_then(|staged| {
            staged.iter().try_for_each(|(file, _)| sync(file.as_file())).map(|()| staged)
        });
        staged.extend(synced.map_err(|error| failed(path, error))?.map(|staged| (path, staged)));
    }
    for (path, (file, destination)) in staged {
        file.persist(&destination).map_err(|error| failed(path, error.error))?;
        // The rename is a change to the folder, which not every system can open or sync.
        _ = destination.parent().map(|folder| File::open(folder).and_then(|it| it.sync_all()));
    }
    Ok(())
}

/// Replaces a file that can be made again, such as a cache's, without waiting for the disk.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), String> {
    if let Some((file, destination)) = stage(path, bytes).map_err(|error| failed(path, error))? {
        file.persist(destination).map_err(|error| failed(path, error.error))?;
    }
    Ok(())
}

fn failed(path: &Path, error: io::Error) -> String {
    format!("cannot write `{}`: {error}", path.display())
}

/// A file system that cannot sync, as some network drives, is no reason to fail.
fn sync(file: &File) -> io::Result<()> {
    use io::ErrorKind::{InvalidInput, Unsupported};
    match file.sync_all() {
        Err(error) if matches!(error.kind(), InvalidInput | Unsupported) => Ok(()),
        outcome => outcome,
    }
}

/// A complete temporary file, and the path to move it to. `None` if `path` was a device, such as
/// `/dev/null`, which must be written to and never replaced.
fn stage(path: &Path, bytes: &[u8]) -> io::Result<Option<(tempfile::NamedTempFile, PathBuf)>> {
    let old = fs::metadata(path).ok();
    match &old {
        Some(old) if old.is_dir() => return Err(io::Error::other("it is a folder")),
        Some(old) if !old.is_file() => return fs::write(path, bytes).map(|()| None),
        None if path.to_string_lossy().ends_with(std::path::is_separator) => {
            return Err(io::Error::other("that names a folder, not a file"));
        }
        _ => {}
    }
    let destination = destination(path);
    let folder = destination.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    // Opened as any new file would be; the crate's default is readable by its owner alone.
    let mut file =
        tempfile::Builder::new().prefix(STAGED).make_in(folder, |p| File::create_new(p))?;
    file.as_file_mut().write_all(bytes)?;
    if let Some(old) = old {
        file.as_file().set_permissions(old.permissions())?;
    }
    Ok(Some((file, destination)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decodes_what_editors_save() {
        let text = "model größe";
        let units = || format!("\u{feff}{text}").encode_utf16().collect::<Vec<_>>().into_iter();
        let saved: [Vec<u8>; 4] = [
            format!("\u{feff}{text}").into(),
            units().flat_map(u16::to_le_bytes).collect(),
            units().flat_map(u16::to_be_bytes).collect(),
            units().skip(1).flat_map(u16::to_le_bytes).collect(),
        ];
        assert!(saved.into_iter().all(|bytes| decode(&bytes).as_deref() == Ok(text)));
        assert!(decode(b"a\ngr\xf6\xdfe").unwrap_err().starts_with("line 2 is not UTF-8"));
    }

    #[test]
    fn a_failed_write_leaves_every_old_file() {
        let folder = tempfile::tempdir().unwrap();
        let old = folder.path().join("old");
        fs::write(&old, "kept").unwrap();
        assert!(write_all(&[(&old, b"new"), (&old.join("below"), b"new")]).is_err());
        assert_eq!(fs::read(&old).unwrap(), b"kept");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
