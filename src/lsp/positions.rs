//! Converts between byte offsets and the protocol's lines and columns.

use line_index::{LineIndex, TextSize, WideEncoding};
use tower_lsp_server::ls_types::{Position, Range};

use crate::syntax::Span;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Encoding {
    Utf8,
    #[default]
    Utf16,
}

impl Encoding {
    pub fn measure(self, text: &str) -> u32 {
        match self {
            Self::Utf8 => text.len() as u32,
            Self::Utf16 => WideEncoding::Utf16.measure(text) as u32,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Positions<'a> {
    pub text: &'a str,
    pub index: &'a LineIndex,
    pub encoding: Encoding,
}

impl Positions<'_> {
    pub fn position(self, offset: usize) -> Position {
        let at = self.index.line_col(TextSize::new(self.text.floor_char_boundary(offset) as u32));
        let wide = self
            .index
            .to_wide(WideEncoding::Utf16, at)
            .filter(|_| self.encoding == Encoding::Utf16);
        Position::new(at.line, wide.map_or(at.col, |wide| wide.col))
    }

    pub fn range(self, span: &Span) -> Range {
        Range::new(self.position(span.start), self.position(span.end))
    }

    /// A position past the end of its line or of the text means that end.
    pub fn offset(self, position: Position) -> usize {
        let Some(line) = self.index.line(position.line).map(Span::from) else {
            return self.text.len();
        };
        let content = self.text[line.clone()].trim_end_matches('\n');
        let content = content.strip_suffix('\r').unwrap_or(content);
        let mut column = 0;
        let mut characters = content.char_indices();
        let beyond = characters.find(|(_, character)| {
            column += self.encoding.measure(character.encode_utf8(&mut [0; 4]));
            column > position.character
        });
        line.start + beyond.map_or(content.len(), |(at, _)| at)
    }

    pub fn span(self, range: Range) -> Span {
        let (start, end) = (self.offset(range.start), self.offset(range.end));
        start.min(end)..end.max(start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_in_the_agreed_units_and_are_clamped() {
        let text = "é😀x\r\nz";
        let index = LineIndex::new(text);
        let [narrow, wide] = [Encoding::Utf8, Encoding::Utf16].map(|encoding| Positions {
            text,
            index: &index,
            encoding,
        });
        assert_eq!((narrow.position(6).character, wide.position(6).character), (6, 3));
        let offsets = [(0, 3), (0, 2), (0, 99), (1, 1), (9, 0)]
            .map(|(l, c)| wide.offset(Position::new(l, c)));
        assert_eq!(offsets, [6, 2, 7, 10, 10]);
    }
}
