//! Editor features, in byte offsets and plain Rust types. Nothing here knows the protocol.

pub mod completion;
mod cursor;
pub mod diagnostics;
pub mod figures;
pub mod fixes;
pub mod highlight;
pub mod hover;
pub mod navigation;
pub mod outline;
pub mod paths;
pub mod schedules;
pub mod signature_help;

use crate::analysis::{Model, Unit};
use crate::db::{Db, SourceFile};
use crate::sema::Site;
use crate::sema::expand::Local;
use schedules::Schedules;

/// An open file, with all that is known about it.
#[derive(Clone, Copy)]
pub struct Document<'a> {
    pub db: &'a dyn Db,
    pub unit: Unit,
    pub schedules: &'a Schedules,
    /// The other files that use it, directly or not.
    pub users: &'a [Unit],
}

impl<'a> Document<'a> {
    pub fn file(self) -> SourceFile {
        self.unit.file(self.db)
    }

    pub fn text(self) -> &'a str {
        self.file().text(self.db)
    }

    pub fn summary(self, model: Model) -> String {
        figures::summary(self.db, model, self.schedules.current(self.db, model))
    }

    /// Its own models, and then those of other files that may call its `fn`s.
    fn models(self) -> Vec<Model> {
        [self.unit].iter().chain(self.users).flat_map(|unit| unit.models(self.db)).collect()
    }

    /// What the name bound at `site` stands for, in the first model that reaches it.
    fn local(self, site: Site) -> Option<(Model, &'a Local)> {
        self.models()
            .into_iter()
            .find_map(|model| Some((model, model.expansion(self.db).locals.get(&site)?)))
    }
}

/// `text` as Markdown code, whatever it holds.
pub fn code(text: impl std::fmt::Display) -> String {
    let text = crate::analysis::render::printable(&text.to_string());
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, gap) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    format!("{fence}{gap}{text}{gap}{fence}")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_cannot_leave_its_markdown_code() {
        assert_eq!(super::code("a``\n\n[b](c)\u{202e}"), r"``` a``\n\n[b](c)\u{202e} ```");
    }
}
