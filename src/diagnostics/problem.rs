//! A finding about one layer. It names the argument at fault but holds no source position, so
//! it stays valid when the text around it moves.

use super::Rule;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The operator's name.
    Operator,
    /// A positional argument, by index.
    Operand(usize),
    /// A named argument; the operator's name if it was left at its default.
    Attribute(&'static str),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub rule: &'static Rule,
    pub place: Place,
    /// The fact, with the author's value.
    pub message: String,
    /// Shown under the argument: the limit, and whose it is.
    pub label: Option<String>,
    /// The way out.
    pub help: Option<String>,
    pub notes: Vec<String>,
    /// Source text that would be accepted at `place`, for a quick fix.
    pub replacement: Option<String>,
}

impl Problem {
    pub fn new(rule: &'static Rule, place: Place, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { rule, place, message, label: None, help: None, notes: Vec::new(), replacement: None }
    }

    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.label = Some(label.into());
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub fn replacement(mut self, text: impl Into<String>) -> Self {
        self.replacement = Some(text.into());
        self
    }
}
