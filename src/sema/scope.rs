//! The names that are visible throughout a file: its own items and those of the files it uses.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::source::{Heading, Role, outline};
use super::{Finding, ItemId};
use crate::db::{Db, SourceFile, WeightsFile};
use crate::diagnostics::{LIMIT_EXCEEDED, Problem, rule};
use crate::syntax::tree::{ItemKind, Node};
use crate::tensor::DType;

rule!(pub DUPLICATE_NAME, "duplicate-name", Error);
rule!(pub UNREADABLE_FILE, "unreadable-file", Error);
rule!(pub CYCLE, "cycle", Error);

const MAX_FILES: usize = 256;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Scope {
    pub items: BTreeMap<String, (ItemId, Role)>,
    /// Names that an item with a syntax error may have meant to define.
    lost_names: BTreeSet<String>,
    /// A used file is unreadable, so any name might have come from it.
    incomplete: bool,
    pub findings: Vec<Finding>,
}

impl Scope {
    /// Whether an error that is already reported may be why `name` is unknown.
    pub fn may_have_lost(&self, name: &str) -> bool {
        self.incomplete || self.lost_names.contains(name)
    }

    fn define(&mut self, db: &dyn Db, heading: &Heading, through: &Heading) {
        let (name, site) = (&heading.name, through.id.at(through.node));
        match self.items.get(name) {
            None => drop(self.items.insert(name.clone(), (heading.id, heading.role.clone()))),
            Some((first, _)) if *first == heading.id => {}
            Some((first, _)) => {
                let node = outline(db, first.file).headings[first.index].node;
                let finding =
                    Problem::new(&DUPLICATE_NAME, site, format!("`{name}` is defined twice"))
                        .related(first.at(node), "first defined here")
                        .help("rename one of them");
                self.findings.push(finding);
            }
        }
    }
}

/// The error for binding `name`, if it is reserved.
pub fn reserved<P>(name: &str, place: P) -> Option<Problem<P>> {
    DType::from_name(name).map(|dtype| {
        Problem::new(&DUPLICATE_NAME, place, format!("`{dtype}` is the name of an element type"))
            .label("these names are reserved")
            .help("choose another name")
    })
}

#[salsa::tracked]
pub fn scope(db: &dyn Db, file: SourceFile) -> Scope {
    let own = outline(db, file);
    let mut scope =
        Scope { lost_names: own.lost_names.iter().cloned().collect(), ..Scope::default() };
    for heading in &own.headings {
        match heading.role {
            Role::Version | Role::Target => {}
            Role::Use => import(db, heading, &mut scope),
            _ => {
                scope.findings.extend(reserved(&heading.name, heading.id.at(heading.node)));
                scope.define(db, heading, heading);
            }
        }
    }
    scope
}

fn import(db: &dyn Db, line: &Heading, scope: &mut Scope) {
    let Some(used) = used_file(db, line) else { return scope.incomplete = true };
    let site = line.id.at(line.node);
    if let Some(cause) = unreadable(db, used) {
        let message = format!("cannot read `{}`: {cause}", used.path(db).display());
        let finding = Problem::new(&UNREADABLE_FILE, site, message);
        scope.findings.push(finding.help("the path counts from this file's folder"));
        return scope.incomplete = true;
    }
    if reachable_files(db, used).contains(&line.id.file) && leads_its_cycle(db, line.id.file) {
        let finding = Problem::new(&CYCLE, site, format!("`{}` uses this file in turn", line.name));
        scope.findings.push(finding.help("move what both need into a third file"));
    }
    let theirs = outline(db, used);
    scope.lost_names.extend(theirs.lost_names.iter().cloned());
    for heading in &theirs.headings {
        if matches!(heading.role, Role::Weights | Role::Const | Role::Fn(_)) {
            scope.define(db, heading, line);
        }
    }
}

/// Of the files in a cycle, only one reports it.
#[salsa::tracked(returns(copy))]
fn leads_its_cycle(db: &dyn Db, file: SourceFile) -> bool {
    let reachable = reachable_files(db, file).iter();
    let cycle = reachable.filter(|&&other| reachable_files(db, other).contains(&file));
    cycle.min_by_key(|other| (other.path(db).file_name(), other.path(db))) == Some(&file)
}

/// A query, so that an edit inside `file` does not disturb the files that use it.
#[salsa::tracked(returns(as_deref))]
fn unreadable(db: &dyn Db, file: SourceFile) -> Option<String> {
    file.contents(db).as_ref().err().cloned()
}

/// The file that a `use` line names, unless its path has a syntax error.
pub fn used_file(db: &dyn Db, line: &Heading) -> Option<SourceFile> {
    matches!(line.id.syntax(db)[line.node], Node::Text(_))
        .then(|| db.source_beside(line.id.file, &line.name))
}

#[salsa::tracked(returns(deref))]
fn used_files(db: &dyn Db, file: SourceFile) -> Vec<SourceFile> {
    outline(db, file).with_role(Role::Use).filter_map(|line| used_file(db, line)).collect()
}

/// `file`, then all that it uses, directly or not. The search ends once it is past [`MAX_FILES`].
#[salsa::tracked(returns(deref))]
pub fn reachable_files(db: &dyn Db, file: SourceFile) -> Vec<SourceFile> {
    let (mut found, mut seen) = (vec![file], HashSet::from([file]));
    let mut next = 0;
    while let Some(&file) = found.get(next).filter(|_| found.len() <= MAX_FILES) {
        found.extend(used_files(db, file).iter().filter(|&&used| seen.insert(used)));
        next += 1;
    }
    found
}

/// The error of a file that reaches more than [`MAX_FILES`].
pub fn too_many_files(db: &dyn Db, file: SourceFile) -> Option<Finding> {
    let line = outline(db, file).with_role(Role::Use).next()?;
    (reachable_files(db, file).len() > MAX_FILES).then(|| {
        let message = format!("`use` leads to more than {MAX_FILES} files");
        Problem::new(&LIMIT_EXCEEDED, line.id.at(line.node), message).help("join some of them")
    })
}

/// The file that a `weights` item names.
#[salsa::tracked(returns(copy))]
pub fn weights_file(db: &dyn Db, file: SourceFile, index: usize) -> Option<WeightsFile> {
    let item = super::source::item(db, file, index)?;
    let ItemKind::Weights { path, .. } = item.kind else { return None };
    let Node::Text(path) = &item[path] else { return None };
    Some(db.weights_beside(file, path))
}

/// The weights files that `file` and the files it uses name, each once.
pub fn weights_files(db: &dyn Db, file: SourceFile) -> Vec<WeightsFile> {
    let files = reachable_files(db, file).iter();
    let lines = files.flat_map(|&file| outline(db, file).with_role(Role::Weights));
    let mut seen = HashSet::new();
    let named = lines.filter_map(|line| weights_file(db, line.id.file, line.id.index));
    named.filter(|&weights| seen.insert(weights)).collect()
}

/// The error of a `weights` item whose file cannot be read.
pub fn unreadable_weights(db: &dyn Db, id: ItemId) -> Option<Finding> {
    let file = weights_file(db, id.file, id.index)?;
    let cause = file.contents(db).as_ref().err()?;
    let ItemKind::Weights { path, .. } = id.syntax(db).kind else { return None };
    let message = format!("cannot read `{}`: {cause}", file.path(db).display());
    let help = "the path counts from this file's folder; `avior import --update` writes it again";
    Some(Problem::new(&UNREADABLE_FILE, id.at(path), message).help(help))
}
