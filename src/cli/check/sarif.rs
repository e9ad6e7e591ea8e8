//! `avior check --format sarif`: version 2.1.0 of the OASIS format that code scanners read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::analysis::Diagnostic;
use crate::analysis::render::{line_and_column, printable};
use crate::db::Db;
use crate::diagnostics::{Rule, Severity};
use crate::sema::Location;
use crate::sema::scope::UNREADABLE_FILE;
use crate::{file_uri, files, import};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ROOT: &str = "%SRCROOT%";
/// For a result that has no line. GitHub requires a region.
const START: [(u32, u32); 2] = [(1, 1); 2];

pub fn log(db: &dyn Db, diagnostics: &[Diagnostic]) -> Value {
    let checkout = Checkout::around_here();
    let results = diagnostics.iter().map(|diagnostic| checkout.result(db, diagnostic));
    checkout.log(diagnostics.iter().map(|diagnostic| diagnostic.rule), results.collect())
}

/// The log of a model that cannot be opened.
pub fn unreadable(path: &Path, cause: &str) -> Value {
    let (checkout, rule) = (Checkout::around_here(), &UNREADABLE_FILE);
    let result = result(rule, rule.severity, cause, checkout.location(path, START));
    checkout.log([rule].into_iter(), vec![result])
}

/// The folder that paths start from. Scanners take it to be the repository's root.
struct Checkout(PathBuf);

impl Checkout {
    fn around_here() -> Self {
        let here = Path::new(".").canonicalize().unwrap_or_default();
        Self(here.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here).into())
    }

    fn log(&self, rules: impl Iterator<Item = &'static Rule>, results: Vec<Value>) -> Value {
        let rules: BTreeMap<_, _> = rules.map(|rule| (rule.name, rule)).collect();
        let driver = json!({
            "name": "avior",
            "semanticVersion": env!("CARGO_PKG_VERSION"),
            "rules": rules.into_values().map(rule).collect::<Vec<_>>(),
        });
        let run = json!({
            "tool": { "driver": driver },
            "columnKind": "unicodeCodePoints",
            "newlineSequences": ["\r\n", "\n", "\r"],
            "originalUriBaseIds": { ROOT: { "uri": file_uri::from_path(&self.0.join("")) } },
            "results": results,
        });
        json!({ "$schema": SCHEMA, "version": "2.1.0", "runs": [run] })
    }

    fn result(&self, db: &dyn Db, diagnostic: &Diagnostic) -> Value {
        let Diagnostic { rule, severity, message, label, help, notes, place, .. } = diagnostic;
        let lines: Vec<_> =
            [message].into_iter().chain(label).chain(help).chain(notes).cloned().collect();
        let related = diagnostic.related.iter().enumerate().map(|(id, (at, text))| {
            json!({ "id": id, "physicalLocation": self.place(db, at), "message": plain(text) })
        });
        let mut result = result(rule, *severity, &lines.join("\n"), self.place(db, place));
        result["relatedLocations"] = related.collect();
        result
    }

    fn place(&self, db: &dyn Db, at: &Location) -> Value {
        let (path, end) =
            (at.file.path(db), Location { file: at.file, span: at.span.end..at.span.end });
        // The lines of a model that was imported in memory are in no file.
        match import::is_foreign(path) {
            true => self.location(path, START),
            false => self.location(path, [at, &end].map(|at| line_and_column(db, at))),
        }
    }

    fn location(&self, path: &Path, [start, end]: [(u32, u32); 2]) -> Value {
        // Scanners follow neither links nor `..`.
        let path = path.canonicalize().unwrap_or_else(|_| files::identity(path));
        let artifact = match path.strip_prefix(&self.0) {
            Ok(inside) => json!({ "uri": file_uri::from_path(inside), "uriBaseId": ROOT }),
            Err(_) => json!({ "uri": file_uri::from_path(&path) }),
        };
        let region = json!({
            "startLine": start.0, "startColumn": start.1, "endLine": end.0, "endColumn": end.1,
        });
        json!({ "artifactLocation": artifact, "region": region })
    }
}

fn rule(rule: &Rule) -> Value {
    let (summary, page) = (plain(&rule.summary()), without_placeholders(rule.page));
    json!({
        "id": rule.name,
        "shortDescription": summary,
        "fullDescription": summary,
        "help": { "text": page, "markdown": page },
        "defaultConfiguration": { "level": rule.severity.name() },
    })
}

fn result(rule: &Rule, severity: Severity, message: &str, location: Value) -> Value {
    json!({
        "ruleId": rule.name,
        "level": severity.name(),
        "message": plain(message),
        "locations": [{ "physicalLocation": location }],
    })
}

/// A message in which a name from the model cannot become a link.
fn plain(text: &str) -> Value {
    let lines: Vec<_> = text.lines().map(printable).collect();
    json!({ "text": without_placeholders(&lines.join("\n")).replace("](", "] (") })
}

/// In SARIF a single brace belongs to a placeholder, such as `{0}`.
fn without_placeholders(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}")
}
