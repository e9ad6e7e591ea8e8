//! Users' names as Rust identifiers and as rustdoc.

use std::collections::BTreeSet;

const KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else \
    enum extern false final fn for gen if impl in let loop macro match mod move mut override priv \
    pub ref return self Self static struct super trait true try type typeof unsafe unsized use \
    virtual where while yield";

/// Hands out identifiers that differ from one another.
pub struct Names(BTreeSet<String>);

impl Names {
    /// Neither a keyword nor one of `reserved` is ever given.
    pub fn new(reserved: &[&str]) -> Self {
        let taken = KEYWORDS.split(' ').chain(reserved.iter().copied());
        Self(taken.map(str::to_owned).collect())
    }

    /// `name` itself if it can be; one that is taken gains underscores.
    pub fn give(&mut self, name: &str, fallback: &str) -> String {
        let is_kept =
            |c: char| c == '_' || c.is_alphanumeric() && unicode_ident::is_xid_continue(c);
        let words = name.split(|c| !is_kept(c)).filter(|word| !word.is_empty());
        let mut identifier = words.collect::<Vec<_>>().join("_");
        if identifier.chars().all(|c| c == '_') {
            identifier = fallback.to_owned();
        } else if !identifier.starts_with(|c| c == '_' || unicode_ident::is_xid_start(c)) {
            identifier = format!("{fallback}_{identifier}");
        }
        while !self.0.insert(identifier.clone()) {
            identifier.push('_');
        }
        identifier
    }
}

/// `text` as Markdown that shows it literally, on one line.
pub fn markdown(text: &str) -> String {
    let escape = |c: char| match c {
        _ if c.is_ascii_punctuation() => format!("\\{c}"),
        _ if c.is_alphanumeric() => c.to_string(),
        _ => " ".to_owned(),
    };
    text.chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_becomes_an_identifier_of_its_own() {
        let mut names = Names::new(&["run"]);
        let wanted = ["type", "type_", "run", "a:0", "a/0", "0", "", "größe", "\"]}", "self"];
        assert_eq!(
            wanted.map(|name| names.give(name, "input")),
            [
                "type_", "type__", "run_", "a_0", "a_0_", "input_0", "input", "größe", "input_",
                "self_"
            ]
        );
    }

    #[test]
    fn markup_stays_text() {
        assert_eq!(markdown("a\n```<b>\u{202e}"), r"a \`\`\`\<b\> ");
    }
}
