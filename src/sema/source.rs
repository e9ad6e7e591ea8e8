//! The parse of a file, and the position-free parts of it on which everything else depends.
//!
//! [`outline`] and [`item`] run after each edit, but when they come out equal, salsa stops there.

use std::sync::Arc;

use super::ItemId;
use crate::db::{Db, SourceFile};
use crate::syntax::tree::{Item, ItemKind, NodeId};
use crate::syntax::{self, Parse};

#[salsa::tracked(no_eq)]
pub fn parse(db: &dyn Db, file: SourceFile) -> Parse {
    syntax::parse(file.text(db))
}

#[salsa::tracked(returns(as_deref))]
pub fn item(db: &dyn Db, file: SourceFile, index: usize) -> Option<Arc<Item>> {
    parse(db, file).items.get(index).map(|parsed| parsed.item.clone())
}

/// What a file offers, without the bodies.
#[derive(Debug, PartialEq, Eq)]
pub struct Outline {
    pub headings: Vec<Heading>,
    /// Names that an item with a syntax error may have meant to define.
    pub lost_names: Vec<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Heading {
    pub id: ItemId,
    pub role: Role,
    /// The name; for `target` and `use`, the text.
    pub name: String,
    pub node: NodeId,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    Version,
    Target,
    Use,
    Weights,
    Const,
    /// The names of its parameters, unless they have a syntax error.
    Fn(Option<Vec<String>>),
    Model,
}

impl Outline {
    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &Heading> {
        self.headings.iter().filter(move |heading| heading.role == role)
    }
}

#[salsa::tracked]
pub fn outline(db: &dyn Db, file: SourceFile) -> Outline {
    let parse = parse(db, file);
    let headings = parse.items.iter().enumerate().map(|(index, parsed)| {
        let item = &parsed.item;
        let role = match &item.kind {
            ItemKind::Version { .. } => Role::Version,
            ItemKind::Target { .. } => Role::Target,
            ItemKind::Use { .. } => Role::Use,
            ItemKind::Weights { .. } => Role::Weights,
            ItemKind::Const { .. } => Role::Const,
            ItemKind::Fn(function) => Role::Fn(function.parameters.as_ref().map(|parameters| {
                parameters.iter().map(|parameter| item.text(parameter.name).to_owned()).collect()
            })),
            ItemKind::Model(_) => Role::Model,
        };
        let (id, node) = (ItemId { file, index }, item.head());
        Heading { id, role, name: item.text(node).to_owned(), node }
    });
    Outline { headings: headings.collect(), lost_names: parse.lost_names.clone() }
}
