//! Definitions, references and renaming.

use super::cursor::{binding_of, callee_of_label, word_at};
use crate::db::{Db, SourceFile};
use crate::sema::resolve::{Binding, resolve};
use crate::sema::scope::{scope, used_file};
use crate::sema::source::{Role, outline};
use crate::sema::{Location, Site};
use crate::syntax::lexer::is_name;
use crate::syntax::tree::Node;
use crate::tensor::DType;

/// Where the name at `site` is defined; a definition gives itself.
fn defining(db: &dyn Db, site: Site) -> Option<Site> {
    let item = site.item.syntax(db);
    match binding_of(db, site) {
        Some(Binding::Local(name)) => Some(site.item.at(name)),
        Some(Binding::Item(id)) => Some(id.at(id.syntax(db).head())),
        Some(_) => None,
        None if site.node == item.head() => {
            matches!(item[site.node], Node::Name(_)).then_some(site)
        }
        None => {
            let Binding::Item(callee) = binding_of(db, callee_of_label(db, site)?)? else {
                return None;
            };
            let theirs = callee.syntax(db);
            let mut parameters = theirs.function()?.parameters.iter().flatten();
            parameters
                .find(|p| theirs.text(p.name) == item.text(site.node))
                .map(|p| callee.at(p.name))
        }
    }
}

pub fn definition(db: &dyn Db, file: SourceFile, offset: usize) -> Option<Location> {
    let site = word_at(db, file, offset)?;
    let heading = &outline(db, file).headings[site.item.index];
    match heading.role {
        Role::Use => used_file(db, heading).map(|file| Location { file, span: 0..0 }),
        _ => defining(db, site).map(|site| site.locate(db)),
    }
}

/// A name, and the files in which to look for its uses.
pub struct Symbol<'a> {
    db: &'a dyn Db,
    /// Where the cursor is.
    pub here: Site,
    pub defined: Site,
}

impl<'a> Symbol<'a> {
    pub fn at(db: &'a dyn Db, file: SourceFile, offset: usize) -> Option<Self> {
        let here = word_at(db, file, offset)?;
        Some(Self { db, here, defined: defining(db, here)? })
    }

    /// The definition and every use in `files`.
    pub fn occurrences(&self, files: &[SourceFile]) -> Vec<Site> {
        let db = self.db;
        let name = self.defined.item.syntax(db).text(self.defined.node);
        let items =
            files.iter().flat_map(|&file| &outline(db, file).headings).map(|heading| heading.id);
        let namesakes = items.flat_map(|id| {
            let nodes = id.syntax(db).nodes();
            nodes
                .filter(|(_, node)| matches!(node, Node::Name(own) if own == name))
                .map(move |(node, _)| id.at(node))
        });
        namesakes.filter(|&site| defining(db, site) == Some(self.defined)).collect()
    }

    /// The occurrences to replace by `name`, unless that would change what any name means.
    pub fn rename(&self, files: &[SourceFile], name: &str) -> Result<Vec<Site>, String> {
        let db = self.db;
        if !is_name(name) || DType::from_name(name).is_some() || name == "from" {
            return Err(format!("`{name}` cannot be a name"));
        }
        let occurrences = self.occurrences(files);
        let old = self.defined.item.syntax(db).text(self.defined.node);
        let mut items = files.iter().flat_map(|&file| &outline(db, file).headings);
        if items.any(|item| item.id.syntax(db).lost_names.iter().any(|lost| lost == old)) {
            return Err(format!(
                "`{old}` occurs in a statement with a syntax error; fix that first"
            ));
        }
        let is_local = binding_of(db, self.defined).is_some();
        let takes = |id: crate::sema::ItemId| {
            let (item, names) = (id.syntax(db), resolve(db, id.file, id.index));
            let mut namesakes = item.nodes().filter(|(node, _)| item.text(*node) == name);
            // A local name never hides an operator.
            namesakes.any(|(node, _)| match names.binding(node) {
                Some(Binding::Operator(_)) => !is_local,
                binding => binding.is_some(),
            })
        };
        let is_taken = match is_local {
            true => takes(self.defined.item),
            false => files.iter().any(|&file| {
                let visible = &scope(db, file).items;
                let sees_it = visible.values().any(|(id, _)| *id == self.defined.item);
                sees_it
                    && (visible.contains_key(name)
                        || outline(db, file).headings.iter().any(|h| takes(h.id)))
            }),
        };
        if is_taken && old != name {
            Err(format!("`{name}` already means something here"))
        } else {
            Ok(occurrences)
        }
    }
}
