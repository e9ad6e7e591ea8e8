//! Where a project names its NPU or board, and the edits that name another there.

use std::ops::Range;
use std::path::Path;

use super::error::Place;

/// The `target` and `board` keys of one table of settings, or else a place for one.
#[derive(Clone, Debug, Default)]
pub struct Hardware {
    /// In the order of the file.
    pub(super) keys: Vec<Key>,
    pub(super) table: Option<Place>,
    /// The table's first key whose value is no table.
    pub(super) first_key: Option<Place>,
}

#[derive(Clone, Debug)]
pub(super) struct Key {
    pub is_board: bool,
    pub name: Place,
    pub value: Place,
}

type Edit = (Range<usize>, String);

impl Hardware {
    pub fn file(&self) -> &Path {
        let place = self.keys.first().map(|key| &key.name).or(self.table.as_ref());
        place.map_or(Path::new(""), |place| &place.file)
    }

    /// The edits to `text`, that of [`Self::file`], which choose `name`: `npu`, or a board with it.
    pub fn choose(&self, text: &str, name: &str, npu: &str) -> Vec<Edit> {
        let is_board = name != npu;
        let entry = format!("{} = \"{name}\"", if is_board { "board" } else { "target" });
        match &self.keys[..] {
            [] => vec![self.insert(text, &entry)],
            [only] if only.is_board != is_board => {
                vec![(only.name.span.start..only.value.span.end, entry)]
            }
            keys => Vec::from_iter(keys.iter().map(|key| match (key.is_board, is_board) {
                (true, false) => (removal(text, key), String::new()),
                (true, true) => (key.value.span.clone(), format!("\"{name}\"")),
                (false, _) => (key.value.span.clone(), format!("\"{npu}\"")),
            })),
        }
    }

    fn insert(&self, text: &str, entry: &str) -> Edit {
        let line_break = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let table = self.table.as_ref().map_or(0..0, |table| table.span.clone());
        let (at, new) = match (&self.first_key, text[table.clone()].chars().next()) {
            // The start of the line may be the first parts of a dotted key.
            (Some(key), _) => match line_before(text, key.span.start) {
                start if start.contains('{') => (key.span.start, format!("{entry}, ")),
                start => (key.span.start, format!("{entry}{line_break}{start}")),
            },
            (_, None) => (0, format!("{entry}{line_break}")),
            (_, Some('{')) => (table.start + 1, format!(" {entry}, ")),
            (_, Some('[')) => (table.end, format!("{line_break}{entry}")),
            // Only its inner tables have headers.
            _ => {
                let line = line_before(text, table.end);
                (table.end - line.len(), format!("{line}]{line_break}{entry}{line_break}"))
            }
        };
        (at..at, new)
    }
}

/// The line of `offset`, up to it.
fn line_before(text: &str, offset: usize) -> &str {
    text[..offset].rsplit('\n').next().unwrap_or_default()
}

/// The key's line; or, in an inline table, the entry and its comma.
fn removal(text: &str, key: &Key) -> Range<usize> {
    let (start, end) = (key.name.span.start, key.value.span.end);
    let (before, after) = (line_before(text, start), &text[end..]);
    match after.trim_start_matches([' ', '\t']).strip_prefix(',') {
        Some(rest) => start..text.len() - rest.len(),
        None if before.contains('{') => start..end,
        None => start - before.len()..after.find('\n').map_or(text.len(), |at| end + at + 1),
    }
}
