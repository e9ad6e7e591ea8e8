//! One breach of a rule. Its place grows more concrete on the way to the user: an argument of a
//! layer, then a node of the syntax tree, and only at the end a span of text. So a memoised
//! problem stays valid when the text around it moves.

use super::{Rule, Severity, near_miss};

/// A part of one layer.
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
pub struct Problem<P = Place> {
    pub rule: &'static Rule,
    pub severity: Severity,
    pub place: P,
    /// The fact, with the author's value.
    pub message: String,
    /// Shown under the argument: the limit, and whose it is.
    pub label: Option<String>,
    /// The way out.
    pub help: Option<String>,
    pub notes: Vec<String>,
    /// Source text that would be accepted at `place`, for a quick fix.
    pub replacement: Option<String>,
    /// Other places that explain it, such as the calls that led there.
    pub related: Vec<(P, String)>,
}

impl<P> Problem<P> {
    pub fn new(rule: &'static Rule, place: P, message: impl Into<String>) -> Self {
        Self {
            rule,
            severity: rule.severity,
            place,
            message: message.into(),
            label: None,
            help: None,
            notes: Vec::new(),
            replacement: None,
            related: Vec::new(),
        }
    }

    pub fn map_place<Q>(self, locate: impl Fn(P) -> Q) -> Problem<Q> {
        let Self { rule, severity, place, message, label, help, notes, replacement, related } =
            self;
        let related = related.into_iter().map(|(place, text)| (locate(place), text)).collect();
        let place = locate(place);
        Problem { rule, severity, place, message, label, help, notes, replacement, related }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    pub fn related(mut self, place: P, text: impl Into<String>) -> Self {
        self.related.push((place, text.into()));
        self
    }

    /// Offers the candidate that `written` most resembles. It is also the replacement, unless another
    /// is as near or only a number differs: `conv2` is more likely a missing layer than `conv1`.
    pub fn suggest<'a>(self, written: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        let candidates: Vec<_> = candidates.into_iter().collect();
        let Some(meant) = near_miss(written, candidates.iter().copied()) else { return self };
        let rival = near_miss(written, candidates.into_iter().filter(|other| *other != meant));
        let distance = |name| strsim::osa_distance(written, name);
        let letters = |name: &str| name.replace(|c: char| c.is_ascii_digit(), "");
        let is_clear = rival.is_none_or(|rival| distance(rival) > distance(meant))
            && letters(written) != letters(meant);
        let replacement = is_clear.then(|| meant.to_owned());
        Self { replacement, ..self.help(format!("did you mean `{meant}`?")) }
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
