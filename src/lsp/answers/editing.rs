//! Completion, signature help, quick fixes and formatting.

use tower_lsp_server::ls_types::*;

use super::markdown;
use crate::ide::completion::{Category, complete};
use crate::ide::diagnostics::{diagnostics, shown_at};
use crate::ide::fixes::{Effect, fixes};
use crate::ide::signature_help::signature_help;
use crate::lsp::positions::Encoding;
use crate::lsp::workspace::Workspace;
use crate::syntax::format::format;

fn documentation(text: impl Into<String>) -> Documentation {
    Documentation::MarkupContent(markdown(text))
}

impl Workspace {
    pub fn completions(&self, at: &TextDocumentPositionParams) -> Option<CompletionResponse> {
        let (document, offset) = self.cursor(at)?;
        let (span, candidates) = complete(document, offset);
        let range = self.positions(document.file()).range(&span);
        let items = candidates.into_iter().enumerate().map(|(rank, candidate)| CompletionItem {
            kind: Some(match candidate.category {
                Category::Keyword => CompletionItemKind::KEYWORD,
                Category::Function => CompletionItemKind::FUNCTION,
                Category::Variable => CompletionItemKind::VARIABLE,
                Category::Constant => CompletionItemKind::CONSTANT,
                Category::Attribute => CompletionItemKind::PROPERTY,
                Category::Value => CompletionItemKind::ENUM_MEMBER,
                Category::Type => CompletionItemKind::STRUCT,
                Category::Group => CompletionItemKind::MODULE,
            }),
            detail: candidate.detail,
            documentation: candidate.documentation.map(documentation),
            sort_text: Some(format!("{rank:06}")),
            text_edit: Some(
                TextEdit::new(range, candidate.text.unwrap_or(candidate.label.clone())).into(),
            ),
            label: candidate.label,
            ..Default::default()
        });
        Some(CompletionResponse::Array(items.collect()))
    }

    pub fn signature_help(&self, at: &TextDocumentPositionParams) -> Option<SignatureHelp> {
        let (document, offset) = self.cursor(at)?;
        let help = signature_help(document, offset)?;
        let (mut label, mut parameters) = (format!("{}(", help.callee), Vec::new());
        for parameter in &help.parameters {
            label += if parameters.is_empty() { "" } else { ", " };
            // These offsets count UTF-16 units, whatever encoding positions have.
            let start = Encoding::Utf16.measure(&label);
            label += &parameter.label;
            parameters.push(ParameterInformation {
                label: ParameterLabel::LabelOffsets([start, Encoding::Utf16.measure(&label)]),
                documentation: Some(documentation(parameter.documentation)),
            });
        }
        let active_parameter = Some(help.active.unwrap_or(parameters.len()) as u32);
        let signature = SignatureInformation {
            label: label + ")",
            documentation: Some(documentation(help.documentation)),
            parameters: Some(parameters),
            active_parameter,
        };
        Some(SignatureHelp {
            signatures: vec![signature],
            active_signature: Some(0),
            active_parameter,
        })
    }

    pub fn code_actions(&self, params: &CodeActionParams) -> Option<CodeActionResponse> {
        let document = self.document(&params.text_document.uri)?;
        let only = params.context.only.as_ref();
        if only.is_some_and(|kinds| !kinds.contains(&CodeActionKind::QUICKFIX)) {
            return None;
        }
        // A layer is a line, so a fix is offered anywhere on it.
        let positions = self.positions(document.file());
        let mut found = diagnostics(document);
        found.retain(|diagnostic| {
            let range = positions.range(&shown_at(document, diagnostic));
            range.start.line <= params.range.end.line && params.range.start.line <= range.end.line
        });
        let actions = found.iter().flat_map(|diagnostic| {
            let offered = fixes(&self.db, document.unit, diagnostic).into_iter().enumerate();
            offered.map(move |(rank, fix)| CodeAction {
                title: fix.title(),
                kind: Some(CodeActionKind::QUICKFIX),
                diagnostics: Some(vec![self.diagnostic(document, diagnostic)]),
                edit: Some(
                    self.workspace_edit(fix.edits.iter().map(|(at, text)| (at.clone(), &text[..]))),
                ),
                is_preferred: Some(rank == 0 && fix.effect == Effect::Exact),
                ..Default::default()
            })
        });
        Some(actions.map(Into::into).collect())
    }

    pub fn formatting(&self, uri: &Uri) -> Option<Vec<TextEdit>> {
        let document = self.document(uri)?;
        let text = document.text();
        let whole = self.positions(document.file()).range(&(0..text.len()));
        let changed = Some(format(text)?).filter(|tidy| tidy != text);
        Some(changed.map(|tidy| TextEdit::new(whole, tidy)).into_iter().collect())
    }
}
