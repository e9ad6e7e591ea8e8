//! The files that use an open one. Their models give its `fn`s types, errors and figures.

use salsa::Setter;

use super::workspace::Workspace;
use crate::analysis::{Settings, Unit};
use crate::db::SourceFile;
use crate::files;
use crate::project;
use crate::sema::scope::reachable_files;
use crate::sema::source::{Role, outline};

/// Each user is checked on every keystroke, and compiled in the background.
const MAX_USERS: usize = 8;

impl Workspace {
    /// Looks for users among the open files and in the workspace's folders.
    pub fn find_users(&mut self) {
        let own = Vec::from_iter(self.open.values().map(|open| open.unit.file(&self.db)));
        let offers_fns = |&file: &SourceFile| {
            outline(&self.db, file).headings.iter().any(|it| matches!(it.role, Role::Fn(_)))
        };
        let all = if own.iter().any(offers_fns) { self.all_files() } else { Vec::new() };
        let mut found = Vec::new();
        for file in &own {
            let is_user = |user: &SourceFile| {
                outline(&self.db, *user).with_role(Role::Model).next().is_some()
                    && reachable_files(&self.db, *user)[1..].contains(file)
            };
            let users = Vec::from_iter(all.iter().copied().filter(is_user).take(MAX_USERS));
            found.push(Vec::from_iter(users.into_iter().map(|user| self.unit_of(user, &own))));
        }
        for (open, users) in self.open.values_mut().zip(found) {
            self.views_are_stale |= std::mem::replace(&mut open.users, users) != open.users;
        }
    }

    /// The unit of a file that is open, or else one with the settings of its project.
    fn unit_of(&mut self, file: SourceFile, open: &[SourceFile]) -> Unit {
        let path = file.path(&self.db).to_owned();
        let create = || Unit::new(&self.db, file, Default::default());
        let unit = *self.units.entry(files::identity(&path)).or_insert_with(create);
        if !open.contains(&file) {
            self.settle(unit, project::settings_for(&path).ok());
        }
        unit
    }

    /// Gives `unit` its project's settings, or `None` for broken ones. Says whether they changed.
    pub fn settle(&mut self, unit: Unit, settings: Option<Settings>) -> bool {
        let (is_broken, settings) = (settings.is_none(), settings.unwrap_or_default());
        let db = &mut self.db;
        let is_same = unit.has_broken_settings(db) == is_broken && *unit.settings(db) == settings;
        if !is_same {
            unit.set_has_broken_settings(db).to(is_broken);
            unit.set_settings(db).to(settings);
        }
        !is_same
    }
}
