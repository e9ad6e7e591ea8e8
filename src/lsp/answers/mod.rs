//! Each feature of `ide`, in the protocol's types.

mod editing;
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

fn markdown(value: impl Into<String>) -> MarkupContent {
    MarkupContent { kind: MarkupKind::Markdown, value: value.into() }
}
