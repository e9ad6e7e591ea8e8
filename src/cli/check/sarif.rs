//! `avior check --format sarif`: version 2.1.0 of the OASIS format that code scanners read.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use crate::analysis::Diagnostic;
use crate::analysis::render::line_and_column;
use crate::db::Db;
use crate::diagnostics::Rule;
use crate::import;
use crate::sema::Location;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

pub fn log(db: &dyn Db, diagnostics: &[Diagnostic]) -> Value {
    let rules: BTreeMap<_, _> = diagnostics.iter().map(|d| (d.rule.name, d.rule)).collect();
    let driver = json!({
        "name": "avior",
        "semanticVersion": env!("CARGO_PKG_VERSION"),
        "rules": rules.into_values().map(rule).collect::<Vec<_>>(),
    });
    let results: Vec<_> = diagnostics.iter().map(|diagnostic| result(db, diagnostic)).collect();
    let run = json!({ "tool": { "driver": driver }, "columnKind": "unicodeCodePoints", "results": results });
    json!({ "$schema": SCHEMA, "version": "2.1.0", "runs": [run] })
}

fn rule(rule: &Rule) -> Value {
    json!({
        "id": rule.name,
        "shortDescription": { "text": rule.summary() },
        "help": { "text": rule.page, "markdown": rule.page },
        "defaultConfiguration": { "level": rule.severity.name() },
    })
}

fn result(db: &dyn Db, diagnostic: &Diagnostic) -> Value {
    let Diagnostic { message, label, help, .. } = diagnostic;
    let lines: Vec<_> = [message].into_iter().chain(label).chain(help).cloned().collect();
    let related = diagnostic.related.iter().enumerate().map(|(id, (at, text))| {
        json!({ "id": id, "physicalLocation": location(db, at), "message": plain(text) })
    });
    json!({
        "ruleId": diagnostic.rule.name,
        "level": diagnostic.severity.name(),
        "message": plain(&lines.join("\n")),
        "locations": [{ "physicalLocation": location(db, &diagnostic.place) }],
        "relatedLocations": related.collect::<Vec<_>>(),
    })
}

/// A message in which a name from the model cannot become a link.
fn plain(text: &str) -> Value {
    json!({ "text": text.replace("](", "] (") })
}

fn location(db: &dyn Db, at: &Location) -> Value {
    let path = at.file.path(db);
    let mut location = json!({ "artifactLocation": { "uri": uri(path) } });
    // The lines of a model that was imported in memory are in no file.
    if !import::is_foreign(path) {
        let end = Location { file: at.file, span: at.span.end..at.span.end };
        let (start, end) = (line_and_column(db, at), line_and_column(db, &end));
        location["region"] = json!({
            "startLine": start.0, "startColumn": start.1, "endLine": end.0, "endColumn": end.1,
        });
    }
    location
}

/// Relative to the working folder where it can be, since scanners resolve it from the checkout.
fn uri(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let path = path.strip_prefix(&here).or_else(|_| path.strip_prefix(".")).unwrap_or(path);
    let text = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
    let escape = |byte: u8| match byte {
        b'/' | b'-' | b'.' | b'_' | b'~' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let escaped: String = text.bytes().map(escape).collect();
    if path.is_absolute() {
        format!("file:///{}", escaped.trim_start_matches('/'))
    } else {
        escaped
    }
}
