//! Diagnostics in the protocol's terms, and the task that tells the client when they change.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex};

use tower_lsp_server::ls_types::{self as lsp, DiagnosticSeverity, NumberOrString, Uri};

use super::State;
use super::workspace::Workspace;
use crate::analysis::Diagnostic;
use crate::diagnostics::{Rule, Severity};
use crate::files;
use crate::ide::Document;
use crate::ide::diagnostics::{diagnostics, full_message, shown_at};

/// A burst of edits wakes this once, so it only ever checks the latest text.
pub async fn keep_published(state: Arc<State>) {
    loop {
        state.to_publish.notified().await;
        let Ok((abilities, news)) = state.with(|w| (w.abilities, w.take_news())) else { continue };
        if !abilities.pulls_diagnostics {
            for News { uri, version, diagnostics, .. } in news {
                state.client.publish_diagnostics(uri, diagnostics, Some(version)).await;
            }
        } else if abilities.refreshes_diagnostics && news.iter().any(|news| !news.was_edited) {
            let client = state.client.clone();
            tokio::spawn(async move { client.workspace_diagnostic_refresh().await });
        }
        state.to_schedule.notify_one();
    }
}

struct News {
    uri: Uri,
    version: i32,
    diagnostics: Vec<lsp::Diagnostic>,
    /// A client that pulls will then ask by itself.
    was_edited: bool,
}

impl Workspace {
    fn take_news(&mut self) -> Vec<News> {
        let uris: Vec<_> = self.open.keys().cloned().collect();
        let news = uris.into_iter().filter_map(|uri| {
            let diagnostics = self.diagnostics(&uri);
            let open = self.open.get_mut(&uri)?;
            let version = open.version;
            let before = open.published.replace((version, diagnostics.clone()));
            let was_edited = before.as_ref().is_none_or(|(earlier, _)| *earlier != version);
            let is_new = was_edited || before.is_some_and(|(_, earlier)| earlier != diagnostics);
            is_new.then_some(News { uri, version, diagnostics, was_edited })
        });
        news.collect()
    }

    pub fn diagnostics(&self, uri: &Uri) -> Vec<lsp::Diagnostic> {
        let Some(document) = self.document(uri) else { return Vec::new() };
        let own = diagnostics(document).into_iter().map(|found| self.diagnostic(document, &found));
        let project = self.open[uri].project_error.iter().map(|error| {
            let rule = &crate::analysis::target::TARGET;
            described(rule, Severity::Error, lsp::Range::default(), error.to_string())
        });
        project.chain(own).collect()
    }

    pub fn diagnostic(&self, document: Document<'_>, found: &Diagnostic) -> lsp::Diagnostic {
        let range = self.positions(document.file()).range(&shown_at(document, found));
        let elsewhere =
            (found.place.file != document.file()).then_some((&found.place, "the cause is here"));
        let related =
            elsewhere.into_iter().chain(found.related.iter().map(|(at, text)| (at, text.as_str())));
        let related = related.filter_map(|(at, text)| {
            Some(lsp::DiagnosticRelatedInformation {
                location: self.location(at)?,
                message: text.into(),
            })
        });
        lsp::Diagnostic {
            related_information: Some(related.collect::<Vec<_>>()).filter(|all| !all.is_empty()),
            ..described(found.rule, found.severity, range, full_message(found))
        }
    }
}

fn described(
    rule: &'static Rule,
    severity: Severity,
    range: lsp::Range,
    message: String,
) -> lsp::Diagnostic {
    lsp::Diagnostic {
        range,
        severity: Some(match severity {
            Severity::Error => DiagnosticSeverity::ERROR,
            Severity::Warning => DiagnosticSeverity::WARNING,
            Severity::Note => DiagnosticSeverity::INFORMATION,
        }),
        code: Some(NumberOrString::String(rule.name.to_owned())),
        code_description: page_of(rule).map(|href| lsp::CodeDescription { href }),
        source: Some("avior".to_owned()),
        message,
        ..Default::default()
    }
}

/// A copy of the rule's page in the user's cache folder: it matches this version, and opens offline.
fn page_of(rule: &'static Rule) -> Option<Uri> {
    static WRITTEN: LazyLock<Mutex<HashMap<&str, Option<Uri>>>> = LazyLock::new(Mutex::default);
    let write = || {
        let folder =
            |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let cache = folder("XDG_CACHE_HOME").or_else(|| folder("LOCALAPPDATA"));
        let cache = cache.or_else(|| Some(folder("HOME")?.join(".cache")))?;
        let path =
            cache.join("avior").join(env!("CARGO_PKG_VERSION")).join(format!("{}.md", rule.name));
        if files::read_text(&path).as_deref() != Ok(rule.page) {
            files::write(&path, rule.page.as_bytes()).ok()?;
        }
        Uri::from_file_path(path)
    };
    WRITTEN.lock().ok()?.entry(rule.name).or_insert_with(write).clone()
}
