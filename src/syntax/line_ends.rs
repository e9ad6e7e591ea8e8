//! A line ends with `\n`, `\r\n` or `\r`, for the lexer as for an editor.

use std::borrow::Cow;

/// `text` with `\n` for each `\r` that ends a line by itself. Offsets stay as they are.
pub fn with_line_feeds(text: &str) -> Cow<'_, str> {
    if text.split('\r').skip(1).all(|rest| rest.starts_with('\n')) {
        return text.into();
    }
    let parts: Vec<_> = text.split("\r\n").map(|part| part.replace('\r', "\n")).collect();
    parts.join("\r\n").into()
}
