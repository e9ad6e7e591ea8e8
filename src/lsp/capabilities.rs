//! What the client and the server can do.

use tower_lsp_server::ls_types::*;

use super::positions::Encoding;
use crate::ide::highlight::Colour;

pub const COLOURS: [(Colour, SemanticTokenType); 12] = [
    (Colour::Keyword, SemanticTokenType::KEYWORD),
    (Colour::Comment, SemanticTokenType::COMMENT),
    (Colour::Number, SemanticTokenType::NUMBER),
    (Colour::Text, SemanticTokenType::STRING),
    (Colour::Type, SemanticTokenType::TYPE),
    (Colour::Function, SemanticTokenType::FUNCTION),
    (Colour::Variable, SemanticTokenType::VARIABLE),
    (Colour::Parameter, SemanticTokenType::PARAMETER),
    (Colour::Property, SemanticTokenType::PROPERTY),
    (Colour::Word, SemanticTokenType::ENUM_MEMBER),
    (Colour::Namespace, SemanticTokenType::NAMESPACE),
    (Colour::Annotation, SemanticTokenType::DECORATOR),
];

/// The client's.
#[derive(Clone, Copy, Default)]
pub struct Abilities {
    pub encoding: Encoding,
    /// It asks for diagnostics, and would show pushed ones twice.
    pub pulls_diagnostics: bool,
    pub refreshes_diagnostics: bool,
    pub refreshes_hints: bool,
    pub refreshes_lenses: bool,
}

impl Abilities {
    pub fn of(client: &ClientCapabilities) -> Self {
        let encodings =
            client.general.as_ref().and_then(|general| general.position_encodings.as_ref());
        let is_utf8 =
            encodings.is_some_and(|offered| offered.contains(&PositionEncodingKind::UTF8));
        let workspace = client.workspace.clone().unwrap_or_default();
        Self {
            encoding: if is_utf8 { Encoding::Utf8 } else { Encoding::Utf16 },
            pulls_diagnostics: client
                .text_document
                .as_ref()
                .is_some_and(|t| t.diagnostic.is_some()),
            refreshes_diagnostics: workspace
                .diagnostics
                .is_some_and(|d| d.refresh_support == Some(true)),
            refreshes_hints: workspace.inlay_hint.is_some_and(|h| h.refresh_support == Some(true)),
            refreshes_lenses: workspace.code_lens.is_some_and(|l| l.refresh_support == Some(true)),
        }
    }

    pub fn server_capabilities(self) -> ServerCapabilities {
        let triggers = |characters: &str| Some(characters.chars().map(String::from).collect());
        let sync = TextDocumentSyncOptions {
            open_close: Some(true),
            change: Some(TextDocumentSyncKind::INCREMENTAL),
            save: Some(true.into()),
            ..Default::default()
        };
        let diagnostics = DiagnosticOptions { inter_file_dependencies: true, ..Default::default() };
        let legend = SemanticTokensLegend {
            token_types: COLOURS.map(|c| c.1).into(),
            token_modifiers: Vec::new(),
        };
        let full = Some(SemanticTokensFullOptions::Bool(true));
        let folders = WorkspaceFoldersServerCapabilities {
            supported: Some(true),
            change_notifications: Some(OneOf::Left(true)),
        };
        ServerCapabilities {
            position_encoding: Some(match self.encoding {
                Encoding::Utf8 => PositionEncodingKind::UTF8,
                Encoding::Utf16 => PositionEncodingKind::UTF16,
            }),
            text_document_sync: Some(sync.into()),
            diagnostic_provider: self
                .pulls_diagnostics
                .then_some(DiagnosticServerCapabilities::Options(diagnostics)),
            hover_provider: Some(true.into()),
            completion_provider: Some(CompletionOptions {
                trigger_characters: triggers(".:\"["),
                ..Default::default()
            }),
            signature_help_provider: Some(SignatureHelpOptions {
                trigger_characters: triggers("(,:"),
                ..Default::default()
            }),
            definition_provider: Some(OneOf::Left(true)),
            references_provider: Some(OneOf::Left(true)),
            document_highlight_provider: Some(OneOf::Left(true)),
            rename_provider: Some(OneOf::Right(RenameOptions {
                prepare_provider: Some(true),
                work_done_progress_options: Default::default(),
            })),
            document_symbol_provider: Some(OneOf::Left(true)),
            workspace_symbol_provider: Some(OneOf::Left(true)),
            folding_range_provider: Some(true.into()),
            semantic_tokens_provider: Some(
                SemanticTokensOptions { legend, full, ..Default::default() }.into(),
            ),
            document_formatting_provider: Some(OneOf::Left(true)),
            code_action_provider: Some(true.into()),
            code_lens_provider: Some(CodeLensOptions { resolve_provider: Some(false) }),
            inlay_hint_provider: Some(OneOf::Left(true)),
            workspace: Some(WorkspaceServerCapabilities {
                workspace_folders: Some(folders),
                ..Default::default()
            }),
            ..Default::default()
        }
    }
}
