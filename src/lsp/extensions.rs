//! Avior's own requests, which `docs/editors.md` describes.

use avior_rt::npu::Npu;
use serde::{Deserialize, Serialize};
use tower_lsp_server::jsonrpc::{Error, Result};
use tower_lsp_server::ls_types::{TextDocumentIdentifier, Uri, WorkspaceEdit};

use super::server::Server;
use super::workspace::Workspace;
use crate::analysis::target::target;
use crate::ethosu::host::Host;
use crate::ethosu::target::board_names;
use crate::ide::diagnostics::diagnostics;
use crate::project::Search;
use crate::report::Report;
use crate::sema::Location;
use crate::sema::scope::reachable_files;
use crate::sema::source::{Role, outline};
use crate::syntax::quote;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Subject {
    text_document: TextDocumentIdentifier,
    /// The file's first, if left out.
    model: Option<String>,
}

#[derive(Serialize)]
pub struct Targets {
    current: &'static str,
    description: String,
    choices: Vec<Choice>,
}

#[derive(Serialize)]
struct Choice {
    name: &'static str,
    edit: WorkspaceEdit,
}

impl Server {
    pub async fn report(&self, subject: Subject) -> Result<Option<String>> {
        let uri = &subject.text_document.uri;
        let gather = |workspace: &Workspace| {
            let document = workspace.document(uri)?;
            let is_meant = |name| subject.model.as_deref().is_none_or(|meant| meant == name);
            let model = document
                .unit
                .models(document.db)
                .into_iter()
                .find(|m| is_meant(m.id.name(document.db)))?;
            let scheduled = document.schedules.current(document.db, model);
            Some(Report::gather(document.db, model, scheduled, &diagnostics(document)))
        };
        let report = self.with_figures(uri, gather).await?;
        let drawn = tokio::task::spawn_blocking(move || {
            report.map(|report| report.to_html(&Host::default()))
        });
        drawn.await.map_err(|_| Error::internal_error())
    }

    pub async fn targets(&self, subject: Subject) -> Result<Option<Targets>> {
        self.0.change(Workspace::refresh);
        self.0.with(|workspace| workspace.targets(&subject.text_document.uri))
    }
}

impl Workspace {
    /// Each choice edits the place that decides the target now, so that a build follows it.
    fn targets(&self, uri: &Uri) -> Option<Targets> {
        let (db, document) = (&self.db, self.document(uri)?);
        let file = document.file();
        let options = Search::default().options_for(file.path(db)).ok();
        let in_project = options.as_ref().and_then(|options| options.npu_place());
        let mut lines = reachable_files(db, file)
            .iter()
            .flat_map(|&file| outline(db, file).with_role(Role::Target));
        let written = match in_project {
            Some((place, _)) => {
                Some(Location { file: db.source(&place.file), span: place.span.clone() })
            }
            None => lines.next().map(|line| line.id.at(line.node).locate(db)),
        };
        let names = match in_project {
            Some((_, true)) => board_names(),
            _ => Npu::ALL.map(Npu::name).into(),
        };
        let line_break = if document.text().contains("\r\n") { "\r\n" } else { "\n" };
        let choices = names.into_iter().map(|name| {
            let (place, text) = match written.clone() {
                Some(place) => (place, quote(name)),
                None => {
                    (Location { file, span: 0..0 }, format!("target {};{line_break}", quote(name)))
                }
            };
            Choice { name, edit: self.workspace_edit([(place, text.as_str())]) }
        });
        let target = target(db, document.unit);
        let description = format!("{}, {}", target.system_config, target.memory_mode);
        Some(Targets { current: target.npu.name(), description, choices: choices.collect() })
    }
}
