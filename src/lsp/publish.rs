//! Diagnostics in the protocol's terms, and the task that tells the client when they change.

use std::collections::HashMap;
use std::mem::take;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex};

use tower_lsp_server::Client;
use tower_lsp_server::ls_types::{self as lsp, DiagnosticSeverity, NumberOrString, Uri};

use super::State;
use super::capabilities::Abilities;
use super::workspace::Workspace;
use crate::analysis::Diagnostic;
use crate::analysis::render::line_and_column;
use crate::diagnostics::{Rule, Severity};
use crate::ide::Document;
use crate::ide::diagnostics::{diagnostics, full_message, shown_at};
use crate::{file_uri, files};

/// A burst of edits wakes this once, so it only ever checks the latest text.
pub async fn keep_published(state: Arc<State>) {
    loop {
        state.to_publish.notified().await;
        let Ok((abilities, closed, are_stale, news)) = state.with(|w| {
            (w.abilities, take(&mut w.closed), take(&mut w.views_are_stale), w.take_news())
        }) else {
            continue;
        };
        if are_stale {
            refresh_figures(&state.client, abilities);
        } else {
            announce_figures(&state.client, abilities);
        }
        if are_stale && abilities.refreshes_colours {
            let client = state.client.clone();
            tokio::spawn(async move { client.semantic_tokens_refresh().await });
        }
        if !abilities.pulls_diagnostics {
            // Cleared here: from the `didClose` handler it could overtake earlier diagnostics.
            for uri in closed {
                state.client.publish_diagnostics(uri, Vec::new(), None).await;
            }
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

/// Has the client ask for hints and lenses again, if it can be told to.
pub fn refresh_figures(client: &Client, abilities: Abilities) {
    announce_figures(client, abilities);
    let (for_hints, for_lenses) = (client.clone(), client.clone());
    if abilities.refreshes_hints {
        tokio::spawn(async move { for_hints.inlay_hint_refresh().await });
    }
    if abilities.refreshes_lenses {
        tokio::spawn(async move { for_lenses.code_lens_refresh().await });
    }
}

/// Tells a client that shows figures of its own, as in a panel, to ask for them again.
fn announce_figures(client: &Client, abilities: Abilities) {
    enum FiguresChanged {}
    impl lsp::notification::Notification for FiguresChanged {
        type Params = ();
        const METHOD: &str = "avior/figuresChanged";
    }
    if abilities.follows_figures {
        let client = client.clone();
        tokio::spawn(async move { client.send_notification::<FiguresChanged>(()).await });
    }
}

struct News {
    uri: Uri,
    version: i32,
    diagnostics: Vec<lsp::Diagnostic>,
    /// The text changed, so a client that pulls diagnostics asks again by itself.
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
            self.described(rule, Severity::Error, lsp::Range::default(), error.to_string())
        });
        project.chain(own).collect()
    }

    pub fn diagnostic(&self, document: Document<'_>, found: &Diagnostic) -> lsp::Diagnostic {
        let range =
            self.positions(document.file()).range(&shown_at(document.db, document.file(), found));
        let elsewhere =
            (found.place.file != document.file()).then_some((&found.place, "the cause is here"));
        let related =
            elsewhere.into_iter().chain(found.related.iter().map(|(at, text)| (at, text.as_str())));
        let (mut message, mut places) = (full_message(found), Vec::new());
        for (at, text) in related {
            if self.abilities.shows_related_places {
                let place =
                    |location| lsp::DiagnosticRelatedInformation { location, message: text.into() };
                places.extend(self.location(at).map(place));
            } else {
                let (line, column) = line_and_column(&self.db, at);
                message +=
                    &format!("\n{}:{line}:{column}: {text}", at.file.path(&self.db).display());
            }
        }
        lsp::Diagnostic {
            related_information: Some(places).filter(|all| !all.is_empty()),
            ..self.described(found.rule, found.severity, range, message)
        }
    }

    fn described(
        &self,
        rule: &'static Rule,
        severity: Severity,
        range: lsp::Range,
        message: String,
    ) -> lsp::Diagnostic {
        let page = self.abilities.links_to_rules.then(|| page_of(rule)).flatten();
        lsp::Diagnostic {
            range,
            severity: Some(match severity {
                Severity::Error => DiagnosticSeverity::ERROR,
                Severity::Warning => DiagnosticSeverity::WARNING,
                Severity::Note => DiagnosticSeverity::INFORMATION,
            }),
            code: Some(NumberOrString::String(rule.name.to_owned())),
            code_description: page.map(|href| lsp::CodeDescription { href }),
            source: Some("avior".to_owned()),
            message,
            ..Default::default()
        }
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
        file_uri::from_path(&path).parse().ok()
    };
    WRITTEN.lock().ok()?.entry(rule.name).or_insert_with(write).clone()
}
