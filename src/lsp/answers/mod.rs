//! Each feature of `ide`, in the protocol's types.

mod editing;
mod files;
mod insight;
mod structure;

use tower_lsp_server::ls_types::{MarkupContent, MarkupKind, TextDocumentPositionParams};

use super::workspace::Workspace;
use crate::ide::Document;

impl Workspace {
    fn cursor(&self, at: &TextDocumentPositionParams) -> Option<(Document<'_>, usize)> {
        let document = self.document(&at.text_document.uri)?;
        Some((document, self.positions(document.file()).offset(at.position)))
    }
}

/// Our Markdown reads well enough as plain text, for a client that shows no other.
fn markup(text: impl Into<String>, as_markdown: bool) -> MarkupContent {
    let kind = if as_markdown { MarkupKind::Markdown } else { MarkupKind::PlainText };
    MarkupContent { kind, value: text.into() }
}
