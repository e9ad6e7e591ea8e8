//! Completion, signature help, quick fixes and formatting.

use tower_lsp_server::ls_types::*;

use super::markup;
use crate::analysis::overspending::OVER_BUDGET;
use crate::analysis::render::line_and_column;
use crate::analysis::syntax_errors;
use crate::ide::completion::{Category, complete, is_in_path};
use crate::ide::diagnostics::{diagnostics, shown_at};
use crate::ide::fixes::{Effect, Fixer};
use crate::ide::signature_help::signature_help;
use crate::lsp::positions::Encoding;
use crate::lsp::workspace::Workspace;
use crate::syntax::format::format;
use crate::syntax::with_line_feeds;

/// Each fix parses the file again, so one request handles only the diagnostics nearest the cursor:
/// as many as make this much text to parse, and no more than a menu can show.
const FIXING_BYTES: usize = 1 << 20;
const MOST_FIXED: usize = 64;

fn documentation(text: impl Into<String>, as_markdown: bool) -> Documentation {
    match as_markdown {
        true => Documentation::MarkupContent(markup(text, true)),
        false => Documentation::String(text.into()),
    }
}

fn item_kind(category: Category, knows_later_kinds: bool) -> CompletionItemKind {
    match category {
        Category::Constant if knows_later_kinds => CompletionItemKind::CONSTANT,
        Category::Value if knows_later_kinds => CompletionItemKind::ENUM_MEMBER,
        Category::Type if knows_later_kinds => CompletionItemKind::STRUCT,
        Category::Constant | Category::Value => CompletionItemKind::VALUE,
        Category::Type => CompletionItemKind::CLASS,
        Category::Keyword => CompletionItemKind::KEYWORD,
        Category::Function => CompletionItemKind::FUNCTION,
        Category::Variable => CompletionItemKind::VARIABLE,
        Category::Attribute => CompletionItemKind::PROPERTY,
        Category::File => CompletionItemKind::FILE,
        Category::Group => CompletionItemKind::MODULE,
    }
}

impl Workspace {
    pub fn completions(&self, at: &TextDocumentPositionParams) -> Option<CompletionResponse> {
        let (document, offset) = self.cursor(at)?;
        let (span, candidates) = complete(document, offset);
        let range = self.positions(document.file()).range(&span);
        let items = candidates.into_iter().enumerate().map(|(rank, candidate)| CompletionItem {
            kind: Some(item_kind(candidate.category, self.abilities.knows_later_item_kinds)),
            detail: candidate.detail,
            documentation: candidate
                .documentation
                .map(|text| documentation(text, self.abilities.markdown_in_completion)),
            sort_text: Some(format!("{rank:06}")),
            text_edit: Some(
                TextEdit::new(range, candidate.text.unwrap_or(candidate.label.clone())).into(),
            ),
            label: candidate.label,
            ..Default::default()
        });
        Some(CompletionResponse::Array(items.collect()))
    }

    /// Typing `[` or `/` opens the list only for an annotation or a path, not before a number.
    pub fn wants_completions(&self, params: &CompletionParams) -> bool {
        let Some((document, offset)) = self.cursor(&params.text_document_position) else {
            return false;
        };
        match params.context.as_ref().and_then(|context| context.trigger_character.as_deref()) {
            Some("[") => document.text()[..offset].ends_with("#["),
            Some("/") => is_in_path(document, offset),
            _ => true,
        }
    }

    pub fn signature_help(&self, at: &TextDocumentPositionParams) -> Option<SignatureHelp> {
        let (document, offset) = self.cursor(at)?;
        let help = signature_help(document, offset)?;
        let as_markdown = self.abilities.markdown_in_signatures;
        let (mut label, mut parameters) = (format!("{}(", help.callee), Vec::new());
        for parameter in &help.parameters {
            label += if parameters.is_empty() { "" } else { ", " };
            // These offsets count UTF-16 units, whatever encoding positions have.
            let start = Encoding::Utf16.measure(&label);
            label += &parameter.label;
            parameters.push(ParameterInformation {
                label: match self.abilities.takes_label_offsets {
                    true => ParameterLabel::LabelOffsets([start, Encoding::Utf16.measure(&label)]),
                    false => ParameterLabel::Simple(parameter.label.clone()),
                },
                documentation: Some(documentation(parameter.documentation, as_markdown)),
            });
        }
        let active_parameter = help.active.map(|active| active as u32);
        let signature = SignatureInformation {
            label: label + ")",
            documentation: Some(documentation(help.documentation, as_markdown)),
            // The protocol cannot say that none is active: the first would be.
            parameters: active_parameter.map(|_| parameters),
            active_parameter: None,
        };
        Some(SignatureHelp {
            signatures: vec![signature],
            active_signature: Some(0),
            active_parameter,
        })
    }

    pub fn code_actions(&self, params: &CodeActionParams) -> Option<CodeActionResponse> {
        let document = self.document(&params.text_document.uri)?;
        let covers_fixes = |kind| [CodeActionKind::EMPTY, CodeActionKind::QUICKFIX].contains(kind);
        let is_wanted =
            params.context.only.as_ref().is_none_or(|only| only.iter().any(covers_fixes));
        if !is_wanted || !self.abilities.takes_actions {
            return None;
        }
        // A layer is a line, so a fix is offered anywhere on it.
        let positions = self.positions(document.file());
        let mut found = diagnostics(document);
        found.retain(|diagnostic| {
            let shown = shown_at(document.db, document.file(), diagnostic);
            let budget = diagnostic.related.last().filter(|_| *diagnostic.rule == OVER_BUDGET);
            let budget =
                budget.filter(|(at, _)| at.file == document.file()).map(|(at, _)| &at.span);
            budget.into_iter().chain([&shown]).map(|span| positions.range(span)).any(|range| {
                range.start.line <= params.range.end.line
                    && params.range.start.line <= range.end.line
            })
        });
        let (fixer, cursor) = (Fixer::new(&self.db, document.unit), positions.span(params.range));
        found.sort_by_cached_key(|diagnostic| {
            let span = shown_at(document.db, document.file(), diagnostic);
            span.start.saturating_sub(cursor.end).max(cursor.start.saturating_sub(span.end))
        });
        found.truncate((FIXING_BYTES / document.text().len().max(1)).clamp(1, MOST_FIXED));
        let actions = found.iter().flat_map(|diagnostic| {
            let offered = fixer.fixes(diagnostic).into_iter().enumerate();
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

    /// Why [`Self::formatting`] does nothing, if it does.
    pub fn formatting_obstacle(&self, uri: &Uri) -> Option<String> {
        let error = syntax_errors(&self.db, self.document(uri)?.file()).into_iter().next()?;
        let (line, _) = line_and_column(&self.db, &error.place);
        Some(format!("Avior did not format the file: line {line} has a syntax error."))
    }

    pub fn formatting(&self, uri: &Uri) -> Option<Vec<TextEdit>> {
        let document = self.document(uri)?;
        let text = document.text();
        let whole = self.positions(document.file()).range(&(0..text.len()));
        let changed = Some(format(text)?).filter(|tidy| *tidy != with_line_feeds(text));
        Some(changed.map(|tidy| TextEdit::new(whole, tidy)).into_iter().collect())
    }
}
