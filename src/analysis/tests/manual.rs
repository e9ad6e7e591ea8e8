//! The manual's examples do what it says.

use std::fs;
use std::path::Path;

use super::Fixture;
use crate::analysis::locate;
use crate::diagnostics::Rule;
use crate::ops::{Attribute, Presence, SIGNATURES, manual};

/// The code blocks of a page that are fenced as `language`.
fn examples<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let blocks = page.split("```").skip(1).step_by(2);
    blocks
        .filter_map(|block| block.split_once('\n'))
        .filter(|b| b.0.trim() == language)
        .map(|b| b.1)
        .collect()
}

/// The rules that `text` breaks on its way to a binary.
fn broken_rules(text: &str, needs_values: bool) -> Vec<&'static str> {
    let fixture = Fixture::new(text);
    let (db, mut diagnostics) = (&fixture.db, fixture.diagnostics());
    if !diagnostics.iter().any(|found| found.is_error()) {
        for model in fixture.unit.models(db) {
            let unbuilt = model.placeholders(db).filter(|_| needs_values);
            diagnostics.extend(model.judge(db, &model.compile(db, &Default::default())));
            diagnostics.extend(unbuilt.map(|finding| locate(db, finding)));
        }
    }
    diagnostics.iter().map(|found| found.rule.name).collect()
}

fn docs() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/docs"))
}

#[test]
fn each_rule_has_an_example_that_breaks_it_and_one_that_is_clean() {
    let mut faults = Vec::new();
    let beyond_text = [
        "board-memory",
        "dynamic-shape",
        "folded-shapes",
        "fused-activation",
        "imported-control-flow",
        "internal-error",
        "no-kernel",
        "recorded-shape",
    ];
    for rule in Rule::all().into_iter().filter(|rule| !beyond_text.contains(&rule.name)) {
        let (bad, clean) = (examples(rule.page, "avior,bad"), examples(rule.page, "avior"));
        if bad.is_empty() || clean.is_empty() || rule.summary().is_empty() {
            faults.push(format!("{}: lacks a summary or an example", rule.name));
        }
        for (example, is_bad) in
            bad.iter().map(|e| (e, true)).chain(clean.iter().map(|e| (e, false)))
        {
            let broken = broken_rules(example, rule.name == "placeholder-weights");
            if if is_bad { !broken.contains(&rule.name) } else { !broken.is_empty() } {
                faults.push(format!("{}: this breaks {broken:?}\n{example}", rule.name));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn each_page_of_a_rule_belongs_to_one() {
    let pages = fs::read_dir(docs().join("rules")).unwrap().map(|entry| entry.unwrap().path());
    let mut pages: Vec<_> =
        pages.map(|p| p.file_stem().unwrap().to_str().unwrap().to_owned()).collect();
    pages.sort();
    assert_eq!(pages, Rule::all().iter().map(|rule| rule.name).collect::<Vec<_>>());
}

#[test]
fn the_examples_of_the_other_pages_are_clean() {
    let pages = fs::read_dir(docs()).unwrap().map(|entry| entry.unwrap().path());
    for path in pages.filter(|path| path.extension().is_some_and(|extension| extension == "md")) {
        for example in examples(&fs::read_to_string(&path).unwrap(), "avior") {
            assert_eq!(broken_rules(example, false), [""; 0], "in {}:\n{example}", path.display());
        }
    }
}

#[test]
fn every_default_is_a_value_of_its_kind() {
    for spec in SIGNATURES.iter().flat_map(|signature| signature.attributes) {
        let has_default = matches!(spec.presence, Presence::Default(_));
        assert_eq!(Attribute::default_of(spec).is_some(), has_default, "{spec:?}");
    }
}

#[test]
fn the_generated_pages_are_current() {
    let mut signatures = SIGNATURES.to_vec();
    signatures.sort_by_key(|signature| signature.name);
    let operators =
        signatures.into_iter().map(|signature| format!("\n{}", manual::page(signature)));
    let rules = Rule::all().into_iter().map(|rule| {
        format!(
            "| [{0}](rules/{0}.md) | {1} | {2} |\n",
            rule.name,
            rule.severity.name(),
            rule.summary()
        )
    });
    let operators_head = "# Operators\n\nTensors go by position and attributes by name. `?` marks what \
        may be left out.\n`avior explain NAME` shows the same text.\n";
    let rules_head = "# Rules\n\n`avior explain NAME` shows a rule's page.\n\n\
        | rule | severity | finds |\n| --- | --- | --- |\n";
    for (name, text) in [
        ("operators.md", operators_head.to_owned() + &operators.collect::<String>()),
        ("rules.md", rules_head.to_owned() + &rules.collect::<String>()),
    ] {
        crate::generated_page::require_current(&docs().join(name), &text);
    }
}
