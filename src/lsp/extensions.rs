//! Avior's own requests, which `docs/editors.md` describes.

use serde::Deserialize;
use tower_lsp_server::jsonrpc::{Error, Result};
use tower_lsp_server::ls_types::TextDocumentIdentifier;

use super::picker::Targets;
use super::server::Server;
use super::workspace::Workspace;
use crate::ethosu::host::Host;
use crate::ide::Document;
use crate::report::Report;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Subject {
    text_document: TextDocumentIdentifier,
    /// The file's first, if left out.
    model: Option<String>,
    /// The model's position in the file, which finds it after it is renamed.
    index: Option<usize>,
}

impl Server {
    pub async fn report(&self, subject: Subject) -> Result<Option<String>> {
        let uri = &subject.text_document.uri;
        let gather = |workspace: &Workspace| {
            let Document { db, unit, schedules, .. } = workspace.document(uri)?;
            let models = unit.models(db);
            let is_meant = |name| subject.model.as_deref().is_none_or(|meant| meant == name);
            let named = models.iter().find(|model| is_meant(model.id.name(db)));
            let model = *named.or_else(|| models.get(subject.index?))?;
            let diagnostics =
                [unit.diagnostics(db, &[model]), schedules.errors(db, model)].concat();
            let report = Report::gather(db, model, schedules.current(db, model), &diagnostics);
            Some((report, schedules.cache(db, model)))
        };
        let Some((report, cache)) = self.with_figures(uri, gather).await? else { return Ok(None) };
        let draw = move || report.to_html(&Host { cache: cache.as_deref(), ..Host::default() });
        tokio::task::spawn_blocking(draw).await.map(Some).map_err(|_| Error::internal_error())
    }

    pub async fn targets(&self, subject: Subject) -> Result<Option<Targets>> {
        self.0.change(Workspace::refresh);
        self.0.with(|workspace| workspace.targets(&subject.text_document.uri))
    }
}
