//! Hints, lenses and hover.

use tower_lsp_server::ls_types::*;

use super::markup;
use crate::ide::{figures, hover};
use crate::lsp::workspace::Workspace;

/// The clients in `editors/` implement it; its arguments are the document, the model's name and its
/// index among the file's models.
const SHOW_REPORT: &str = "avior.showReport";

impl Workspace {
    pub fn inlay_hints(&self, params: &InlayHintParams) -> Option<Vec<InlayHint>> {
        let document = self.document(&params.text_document.uri)?;
        let positions = self.positions(document.file());
        let wanted = positions.span(params.range);
        let hints = figures::hints(document).into_iter();
        let hints = hints.filter(|hint| (wanted.start..=wanted.end).contains(&hint.offset));
        let hints = hints.map(|hint| InlayHint {
            position: positions.position(hint.offset),
            label: hint.label.into(),
            kind: Some(InlayHintKind::TYPE),
            text_edits: None,
            tooltip: None,
            padding_left: Some(true),
            padding_right: None,
            data: None,
        });
        Some(hints.collect())
    }

    pub fn code_lenses(&self, uri: &Uri) -> Option<Vec<CodeLens>> {
        let (db, document) = (&self.db, self.document(uri)?);
        let lenses = document.unit.models(db).into_iter().enumerate().map(|(index, model)| {
            let arguments = vec![uri.as_str().into(), model.id.name(db).into(), index.into()];
            let title = document.summary(model);
            CodeLens {
                range: self.positions(document.file()).range(&model.site(db).locate(db).span),
                command: Some(Command::new(title, SHOW_REPORT.to_owned(), Some(arguments))),
                data: None,
            }
        });
        Some(lenses.collect())
    }

    pub fn hover(&self, at: &TextDocumentPositionParams) -> Option<Hover> {
        let (document, offset) = self.cursor(at)?;
        let (span, text) = hover::hover(document, offset)?;
        let range = Some(self.positions(document.file()).range(&span));
        let contents = HoverContents::Markup(markup(text, self.abilities.markdown_in_hover));
        Some(Hover { contents, range })
    }
}
