//! Routes each message to the workspace.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tower_lsp_server::LanguageServer;
use tower_lsp_server::jsonrpc::{Error, Result};
use tower_lsp_server::ls_types::*;

use super::capabilities::Abilities;
use super::workspace::{Workspace, path_of};
use super::{State, background, publish};

/// After this long a request is answered without figures; a refresh follows when they come.
const PATIENCE: Duration = Duration::from_secs(3);

pub struct Server(pub Arc<State>);

impl Server {
    fn edit(&self, edit: impl FnOnce(&mut Workspace)) {
        self.0.change(|workspace| {
            edit(workspace);
            true
        });
    }

    /// Answers once the document's models are scheduled, unless it is edited before that.
    pub async fn with_figures<T>(
        &self,
        uri: &Uri,
        answer: impl FnOnce(&Workspace) -> T,
    ) -> Result<T> {
        let version = || self.0.with(|w| w.open.get(uri).map(|open| open.version));
        let asked_about = version()?;
        let is_pending = |w: &mut Workspace| {
            w.open.get(uri).is_some_and(|open| w.schedules.pending(&w.db, open.unit).is_some())
        };
        let deadline = tokio::time::Instant::now() + PATIENCE;
        while self.0.with(is_pending)? && tokio::time::Instant::now() < deadline {
            _ = tokio::time::timeout_at(deadline, self.0.progress.notified()).await;
            if version()? != asked_about {
                return Err(Error::content_modified());
            }
        }
        self.0.with(|workspace| answer(workspace))
    }
}

impl LanguageServer for Server {
    async fn initialize(&self, params: InitializeParams) -> Result<InitializeResult> {
        let abilities = Abilities::of(&params.capabilities.experimental.unwrap_or_default());
        let folders = params.workspace_folders.into_iter().flatten().map(|folder| folder.uri);
        #[expect(deprecated, reason = "clients without workspace folders still send it")]
        let roots = folders.chain(params.root_uri).filter_map(|uri| path_of(&uri));
        self.0.with(|workspace| {
            (workspace.abilities, workspace.roots) = (abilities, roots.collect());
            workspace.roots.dedup();
        })?;
        tokio::spawn(publish::keep_published(self.0.clone()));
        tokio::spawn(background::keep_scheduled(self.0.clone()));
        tokio::spawn(background::watch_disk(self.0.clone()));
        let version = Some(env!("CARGO_PKG_VERSION").to_owned());
        Ok(InitializeResult {
            capabilities: abilities.server_capabilities(),
            server_info: Some(ServerInfo { name: "avior".to_owned(), version }),
            ..Default::default()
        })
    }

    async fn shutdown(&self) -> Result<()> {
        self.0.is_shut_down.store(true, Ordering::Relaxed);
        self.0.change(Workspace::forget_documents);
        Ok(())
    }

    async fn did_open(&self, params: DidOpenTextDocumentParams) {
        self.edit(|workspace| workspace.open(params.text_document));
    }

    async fn did_change(&self, params: DidChangeTextDocumentParams) {
        self.edit(|workspace| workspace.edit(params));
    }

    async fn did_close(&self, params: DidCloseTextDocumentParams) {
        self.edit(|workspace| workspace.close(&params.text_document.uri));
    }

    async fn did_save(&self, _: DidSaveTextDocumentParams) {
        self.0.change(|workspace| {
            let has_changed = workspace.refresh();
            workspace.find_users();
            has_changed || workspace.views_are_stale
        });
    }

    async fn did_change_watched_files(&self, _: DidChangeWatchedFilesParams) {
        self.0.change(Workspace::refresh);
    }

    async fn did_change_workspace_folders(&self, params: DidChangeWorkspaceFoldersParams) {
        let paths =
            |folders: &[WorkspaceFolder]| folders.iter().filter_map(|f| path_of(&f.uri)).collect();
        let (added, removed): (Vec<_>, Vec<_>) =
            (paths(&params.event.added), paths(&params.event.removed));
        self.edit(|workspace| {
            workspace.roots.retain(|root| !removed.contains(root));
            workspace.roots.extend(added);
        });
    }

    async fn diagnostic(
        &self,
        params: DocumentDiagnosticParams,
    ) -> Result<DocumentDiagnosticReportResult> {
        let uri = &params.text_document.uri;
        // A client that cannot be told to ask again would never hear of a blown budget.
        let must_wait = self.0.with(|w| {
            let has_limits = |open: &super::workspace::Open| {
                open.unit.models(&w.db).iter().any(|m| m.has_limits(&w.db))
            };
            !w.abilities.refreshes_diagnostics && w.open.get(uri).is_some_and(has_limits)
        })?;
        let items = match must_wait {
            true => self.with_figures(uri, |workspace| workspace.diagnostics(uri)).await?,
            false => self.0.with(|workspace| workspace.diagnostics(uri))?,
        };
        let full_document_diagnostic_report =
            FullDocumentDiagnosticReport { result_id: None, items };
        let report = RelatedFullDocumentDiagnosticReport {
            related_documents: None,
            full_document_diagnostic_report,
        };
        Ok(DocumentDiagnosticReport::Full(report).into())
    }

    async fn inlay_hint(&self, params: InlayHintParams) -> Result<Option<Vec<InlayHint>>> {
        self.with_figures(&params.text_document.uri, |w| w.inlay_hints(&params)).await
    }

    async fn code_lens(&self, params: CodeLensParams) -> Result<Option<Vec<CodeLens>>> {
        let uri = &params.text_document.uri;
        self.with_figures(uri, |workspace| workspace.code_lenses(uri)).await
    }

    async fn hover(&self, params: HoverParams) -> Result<Option<Hover>> {
        let at = &params.text_document_position_params;
        self.with_figures(&at.text_document.uri, |workspace| workspace.hover(at)).await
    }

    async fn code_action(&self, params: CodeActionParams) -> Result<Option<CodeActionResponse>> {
        self.0.with(|workspace| workspace.code_actions(&params))
    }

    async fn completion(&self, params: CompletionParams) -> Result<Option<CompletionResponse>> {
        self.0.with(|w| {
            w.wants_completions(&params).then(|| w.completions(&params.text_document_position))?
        })
    }

    async fn signature_help(&self, params: SignatureHelpParams) -> Result<Option<SignatureHelp>> {
        self.0.with(|workspace| workspace.signature_help(&params.text_document_position_params))
    }

    async fn goto_definition(
        &self,
        params: GotoDefinitionParams,
    ) -> Result<Option<GotoDefinitionResponse>> {
        let at = &params.text_document_position_params;
        self.0.with(|workspace| workspace.definition(at).or_else(|| workspace.named_file(at)))
    }

    async fn references(&self, params: ReferenceParams) -> Result<Option<Vec<Location>>> {
        self.0.with(|workspace| workspace.references(&params))
    }

    async fn document_highlight(
        &self,
        params: DocumentHighlightParams,
    ) -> Result<Option<Vec<DocumentHighlight>>> {
        self.0.with(|workspace| workspace.highlights(&params.text_document_position_params))
    }

    async fn prepare_rename(
        &self,
        params: TextDocumentPositionParams,
    ) -> Result<Option<PrepareRenameResponse>> {
        self.0.with(|workspace| workspace.renamable(&params))
    }

    async fn rename(&self, params: RenameParams) -> Result<Option<WorkspaceEdit>> {
        self.0
            .with(|workspace| workspace.rename(&params))?
            .transpose()
            .map_err(Error::invalid_params)
    }

    async fn document_symbol(
        &self,
        params: DocumentSymbolParams,
    ) -> Result<Option<DocumentSymbolResponse>> {
        self.0.with(|workspace| workspace.document_symbols(&params.text_document.uri))
    }

    async fn symbol(
        &self,
        params: WorkspaceSymbolParams,
    ) -> Result<Option<WorkspaceSymbolResponse>> {
        self.0.with(|workspace| Some(workspace.workspace_symbols(&params.query)))
    }

    async fn folding_range(&self, params: FoldingRangeParams) -> Result<Option<Vec<FoldingRange>>> {
        self.0.with(|workspace| workspace.folding_ranges(&params.text_document.uri))
    }

    async fn semantic_tokens_full(
        &self,
        params: SemanticTokensParams,
    ) -> Result<Option<SemanticTokensResult>> {
        self.0.with(|workspace| workspace.semantic_tokens(&params.text_document.uri))
    }

    async fn formatting(&self, params: DocumentFormattingParams) -> Result<Option<Vec<TextEdit>>> {
        let uri = &params.text_document.uri;
        let (edits, obstacle) = self.0.with(|w| (w.formatting(uri), w.formatting_obstacle(uri)))?;
        if let Some(obstacle) = obstacle {
            self.0.client.show_message(MessageType::WARNING, obstacle).await;
        }
        Ok(edits)
    }

    async fn will_rename_files(&self, params: RenameFilesParams) -> Result<Option<WorkspaceEdit>> {
        self.0.with(|workspace| workspace.follow_moves(&params))
    }
}
