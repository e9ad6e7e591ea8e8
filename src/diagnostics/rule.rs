//! Rules: each diagnostic's stable name and its page of the manual.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Severity {
    Note,
    Warning,
    Error,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

pub struct Rule {
    pub name: &'static str,
    pub severity: Severity,
    /// Markdown. The tests check that its `avior,bad` examples break this rule and that its
    /// `avior` examples are clean.
    pub page: &'static str,
}

inventory::collect!(&'static Rule);

impl Rule {
    /// Every rule, by name.
    pub fn all() -> Vec<&'static Self> {
        let mut rules: Vec<_> = inventory::iter::<&'static Self>().copied().collect();
        rules.sort_by_key(|rule| rule.name);
        rules
    }

    /// The page's first paragraph, on one line.
    pub fn summary(&self) -> String {
        let lines = self.page.lines().skip(2).take_while(|line| !line.is_empty());
        lines.collect::<Vec<_>>().join(" ")
    }
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Rule {}

impl std::fmt::Debug for Rule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

/// Declares a rule beside the check that enforces it. Its page is `docs/rules/NAME.md`.
macro_rules! rule {
    ($visibility:vis $constant:ident, $name:literal, $severity:ident) => {
        $visibility static $constant: $crate::diagnostics::Rule = $crate::diagnostics::Rule {
            name: $name,
            severity: $crate::diagnostics::Severity::$severity,
            page: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/rules/", $name, ".md")),
        };
        inventory::submit!(&$constant);
    };
}
pub(crate) use rule;
