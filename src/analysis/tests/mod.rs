//! Tests of the front end, through source text.

mod incremental;
mod language;
mod manual;
mod movement;

use std::path::Path;

use super::render::{line_and_column, render};
use super::{Diagnostic, Model, Settings, Unit};
use crate::db::Database;
use crate::formats::weights::{Entry, Weights};
use crate::tensor::{Blob, DType, Element, Quantization, TensorType};

/// `main.avior` in memory, beside a `net.safetensors` with `fc.filter` (10 by 256) and `fc.out`.
pub struct Fixture {
    pub db: Database,
    pub unit: Unit,
}

impl Fixture {
    pub fn new(text: &str) -> Self {
        Self::in_database(Database::default(), text)
    }

    fn in_database(mut db: Database, text: &str) -> Self {
        db.set_weights(Path::new("net.safetensors"), sample_weights(1));
        let file = db.set_source(Path::new("main.avior"), text.to_owned());
        Self { unit: Unit::new(&db, file, Settings::default()), db }
    }

    pub fn edit(&mut self, text: &str) {
        self.db.set_source(Path::new("main.avior"), text.to_owned());
    }

    pub fn model(&self) -> Model {
        self.unit.models(&self.db)[0]
    }

    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        self.unit.diagnostics(&self.db, &self.unit.models(&self.db))
    }

    /// Each diagnostic as `line rule: text at fault`.
    pub fn summary(&self) -> Vec<String> {
        let summaries = self.diagnostics().into_iter().map(|Diagnostic { rule, place, .. }| {
            let text = &place.file.text(&self.db)[place.span.clone()];
            format!("{} {}: {text}", line_and_column(&self.db, &place).0, rule.name)
        });
        summaries.collect()
    }

    pub fn rendered(&self) -> String {
        self.diagnostics().iter().map(|found| render(&self.db, found, false) + "\n").collect()
    }
}

fn sample_weights(value: u8) -> Weights {
    let ty = TensorType::new(Element::quantized(DType::I8, 0.01, 0), [10, 256]);
    let entries = [
        ("fc.filter", Entry::Tensor(ty, Blob::new(vec![value; 2560]))),
        ("fc.out", Entry::Quantization(Quantization::per_tensor(1.0, 0))),
    ];
    Weights {
        entries: entries.map(|(key, entry)| (key.to_owned(), entry)).into(),
        ..Weights::default()
    }
}
