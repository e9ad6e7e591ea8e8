//! What the client and the server can do.

use serde_json::Value;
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

/// What the client can do.
#[derive(Clone, Copy)]
pub struct Abilities {
    pub encoding: Encoding,
    /// It asks for diagnostics, and would show pushed ones twice.
    pub pulls_diagnostics: bool,
    pub refreshes_diagnostics: bool,
    pub refreshes_hints: bool,
    pub refreshes_lenses: bool,
    pub refreshes_colours: bool,
    /// It wants `avior/figuresChanged`.
    pub follows_figures: bool,
    pub shows_related_places: bool,
    pub links_to_rules: bool,
    pub markdown_in_hover: bool,
    pub markdown_in_completion: bool,
    pub markdown_in_signatures: bool,
    /// Completion kinds that were added after the protocol's first version.
    pub knows_later_item_kinds: bool,
    pub takes_label_offsets: bool,
    pub takes_actions: bool,
    pub nests_symbols: bool,
    prepares_rename: bool,
}

impl Default for Abilities {
    fn default() -> Self {
        Self::of(&Value::Null)
    }
}

impl Abilities {
    /// `client` is its `ClientCapabilities`.
    pub fn of(client: &Value) -> Self {
        let document = &client["textDocument"];
        let is_set = |value: &Value| *value == true;
        let refreshes = |feature| is_set(&client["workspace"][feature]["refreshSupport"]);
        // Editors describe each feature that they use. A script that just asks gets the full form.
        let has = |feature: &str, pointer: &str, test: fn(&Value) -> bool| {
            document[feature].is_null() || document[feature].pointer(pointer).is_some_and(test)
        };
        let markdown = |formats: &Value| lists(formats, "markdown");
        // Before version 3.18 these flags have one place, whether diagnostics are pushed or pulled.
        let in_diagnostics = |flag: &str| {
            is_set(&document["diagnostic"][&flag[1..]]) || has("publishDiagnostics", flag, is_set)
        };
        let is_utf8 = lists(&client["general"]["positionEncodings"], "utf-8");
        Self {
            encoding: if is_utf8 { Encoding::Utf8 } else { Encoding::Utf16 },
            pulls_diagnostics: !document["diagnostic"].is_null(),
            refreshes_diagnostics: refreshes("diagnostics"),
            refreshes_hints: refreshes("inlayHint"),
            refreshes_lenses: refreshes("codeLens"),
            refreshes_colours: refreshes("semanticTokens"),
            follows_figures: is_set(&client["experimental"]["figuresChanged"]),
            shows_related_places: in_diagnostics("/relatedInformation"),
            links_to_rules: in_diagnostics("/codeDescriptionSupport"),
            markdown_in_hover: has("hover", "/contentFormat", markdown),
            markdown_in_completion: has(
                "completion",
                "/completionItem/documentationFormat",
                markdown,
            ),
            markdown_in_signatures: has(
                "signatureHelp",
                "/signatureInformation/documentationFormat",
                markdown,
            ),
            knows_later_item_kinds: has(
                "completion",
                "/completionItemKind/valueSet",
                Value::is_array,
            ),
            takes_label_offsets: has(
                "signatureHelp",
                "/signatureInformation/parameterInformation/labelOffsetSupport",
                is_set,
            ),
            takes_actions: has("codeAction", "/codeActionLiteralSupport", Value::is_object),
            nests_symbols: has("documentSymbol", "/hierarchicalDocumentSymbolSupport", is_set),
            prepares_rename: is_set(&document["rename"]["prepareSupport"]),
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
        let moves = [
            ("**/*.{avior,safetensors}", FileOperationPatternKind::File),
            ("**/*", FileOperationPatternKind::Folder),
        ];
        let moves = moves.map(|(glob, kind)| FileOperationFilter {
            scheme: Some("file".to_owned()),
            pattern: FileOperationPattern { glob: glob.into(), matches: Some(kind), options: None },
        });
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
                trigger_characters: triggers(".:\"[/"),
                ..Default::default()
            }),
            signature_help_provider: Some(SignatureHelpOptions {
                trigger_characters: triggers("(,:"),
                ..Default::default()
            }),
            definition_provider: Some(OneOf::Left(true)),
            references_provider: Some(OneOf::Left(true)),
            document_highlight_provider: Some(OneOf::Left(true)),
            rename_provider: Some(match self.prepares_rename {
                true => OneOf::Right(RenameOptions {
                    prepare_provider: Some(true),
                    work_done_progress_options: Default::default(),
                }),
                false => OneOf::Left(true),
            }),
            document_symbol_provider: Some(OneOf::Left(true)),
            workspace_symbol_provider: Some(OneOf::Left(true)),
            folding_range_provider: Some(true.into()),
            semantic_tokens_provider: Some(
                SemanticTokensOptions { legend, full, ..Default::default() }.into(),
            ),
            document_formatting_provider: Some(OneOf::Left(true)),
            code_action_provider: Some(self.takes_actions.into()),
            code_lens_provider: Some(CodeLensOptions { resolve_provider: Some(false) }),
            inlay_hint_provider: Some(OneOf::Left(true)),
            workspace: Some(WorkspaceServerCapabilities {
                workspace_folders: Some(folders),
                file_operations: Some(WorkspaceFileOperationsServerCapabilities {
                    will_rename: Some(FileOperationRegistrationOptions { filters: moves.into() }),
                    ..Default::default()
                }),
            }),
            ..Default::default()
        }
    }
}

fn lists(list: &Value, item: &str) -> bool {
    list.as_array().is_some_and(|items| items.iter().any(|listed| listed == item))
}
