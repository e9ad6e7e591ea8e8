//! The meaning of source text: names, compile-time values, and each model's typed graph.
//!
//! Only [`source::parse`] sees positions. The other queries speak of [`Site`]s, which a comment or
//! a change of spacing does not move, and those about one layer ([`layer`]) see only its contents.

mod arguments;
pub mod builtins;
pub mod expand;
pub mod layer;
pub mod resolve;
pub mod scope;
pub mod source;

use crate::db::{Db, SourceFile};
use crate::diagnostics::Problem;
use crate::syntax::Span;
use crate::syntax::tree::{Item, NodeId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ItemId {
    pub file: SourceFile,
    pub index: usize,
}

impl ItemId {
    pub fn syntax(self, db: &dyn Db) -> &Item {
        source::item(db, self.file, self.index).expect("an id comes from its file's outline")
    }

    pub fn name(self, db: &dyn Db) -> &str {
        let item = self.syntax(db);
        item.text(item.head())
    }

    pub fn at(self, node: NodeId) -> Site {
        Site { item: self, node }
    }
}

/// A node of a syntax tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    pub item: ItemId,
    pub node: NodeId,
}

impl Site {
    /// Depends on positions, so no query that should survive a comment may call it.
    pub fn locate(self, db: &dyn Db) -> Location {
        let ItemId { file, index } = self.item;
        Location { file, span: source::parse(db, file).items[index].span_of(self.node) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub file: SourceFile,
    pub span: Span,
}

pub type Finding = Problem<Site>;
