//! Converts between `file:` URIs and paths, Windows's network shares and canonical paths included.

use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// `None` for what is no file on this machine, such as an `untitled:` buffer.
pub fn to_path(uri: &str) -> Option<PathBuf> {
    decode(uri, cfg!(windows)).map(Into::into)
}

/// A URI for an absolute path, and a relative reference for a relative one.
pub fn from_path(path: &Path) -> String {
    encode(&path.to_string_lossy(), cfg!(windows))
}

fn decode(uri: &str, is_windows: bool) -> Option<String> {
    let (_, rest) = uri.split_once(':').filter(|parts| parts.0.eq_ignore_ascii_case("file"))?;
    let rest = percent_decode_str(rest.split(['?', '#']).next()?).decode_utf8_lossy();
    let (host, path) = match rest.strip_prefix("//") {
        Some(rest) => rest.split_at(rest.find('/')?),
        None => ("", &*rest),
    };
    if !host.is_empty() && !host.eq_ignore_ascii_case("localhost") {
        return is_windows.then(|| format!("//{host}{path}"));
    }
    let from_drive = path.strip_prefix('/').filter(|path| is_windows && has_drive(path));
    Some(from_drive.unwrap_or(path).to_owned())
}

fn encode(path: &str, is_windows: bool) -> String {
    let path = match is_windows {
        true => path.replacen(r"\\?\UNC\", r"\\", 1).replacen(r"\\?\", "", 1).replace('\\', "/"),
        false => path.to_owned(),
    };
    let start = match is_windows {
        true if has_drive(&path) => "file:///",
        true if path.starts_with("//") => "file:",
        _ if path.starts_with('/') => "file://",
        _ => "",
    };
    format!("{start}{}", utf8_percent_encode(&path, ESCAPED))
}

fn has_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [b'A'..=b'Z' | b'a'..=b'z', b':', ..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uris_become_paths() {
        for (uri, is_windows, path) in [
            ("file:///a%20b/%C3%A9%23.avior", false, Some("/a b/é#.avior")),
            ("FILE://localhost/a", false, Some("/a")),
            ("file:/a", false, Some("/a")),
            ("file://server/a", false, None),
            ("file://", false, None),
            ("untitled:/a", false, None),
            ("file:///c:/project/a", true, Some("c:/project/a")),
            ("file:///C%3A/project/a", true, Some("C:/project/a")),
            ("file://wsl%24/share/a", true, Some("//wsl$/share/a")),
        ] {
            assert_eq!(decode(uri, is_windows).as_deref(), path, "{uri}");
        }
    }

    #[test]
    fn paths_become_uris() {
        for (path, is_windows, uri) in [
            (r"/a b/é#\.avior", false, "file:///a%20b/%C3%A9%23%5C.avior"),
            ("c:/a", false, "c%3A/a"),
            (r"nets\a", true, "nets/a"),
            (r"C:\project\a", true, "file:///C%3A/project/a"),
            (r"\\?\C:\project\a", true, "file:///C%3A/project/a"),
            (r"\\server\share\a", true, "file://server/share/a"),
            (r"\\?\UNC\server\share\a", true, "file://server/share/a"),
        ] {
            assert_eq!(encode(path, is_windows), uri);
        }
    }
}
