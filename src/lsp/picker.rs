//! `avior/targets`: every NPU and board, each with the edits that make the build use it.

use serde::Serialize;
use tower_lsp_server::ls_types::{Uri, WorkspaceEdit};

use super::workspace::Workspace;
use crate::analysis::target::{board, is_known, target};
use crate::db::SourceFile;
use crate::ethosu::target::{board_names, find_board, npu_names};
use crate::project::{Hardware, Search};
use crate::sema::Location;
use crate::sema::scope::reachable_files;
use crate::sema::source::{Role, outline, parse};
use crate::syntax::quote;

#[derive(Serialize)]
pub struct Targets {
    /// The board, or else the NPU. `None` while the settings are at fault.
    current: Option<&'static str>,
    description: String,
    choices: Vec<Choice>,
}

#[derive(Serialize)]
struct Choice {
    name: &'static str,
    /// The same as `name`, unless that is a board.
    npu: &'static str,
    edit: WorkspaceEdit,
}

impl Workspace {
    pub fn targets(&self, uri: &Uri) -> Option<Targets> {
        let (db, document) = (&self.db, self.document(uri)?);
        let (file, unit) = (document.file(), document.unit);
        let hardware = match self.open[uri].saved_as {
            Some(_) => Search::default().hardware_for(file.path(db)),
            None => Ok(None),
        };
        let choices = hardware.iter().flat_map(|hardware| {
            [npu_names(), board_names()].concat().into_iter().map(move |name| {
                let npu = find_board(name).map_or(name, |(_, npu)| npu);
                let edits = self.edits(file, hardware.as_ref(), name, npu);
                let edits = edits.iter().map(|(at, text)| (at.clone(), text.as_str()));
                Choice { name, npu, edit: self.workspace_edit(edits) }
            })
        });
        let target = target(db, unit);
        let current = is_known(db, unit).then(|| board(db, unit).unwrap_or(target.npu.name()));
        let description = match (&self.open[uri].project_error, current) {
            (Some(error), _) => error.to_string(),
            (_, None) => "The target has an error.".to_owned(),
            _ => format!("{}, {}, {}", target.npu.name(), target.system_config, target.memory_mode),
        };
        Some(Targets { current, description, choices: choices.collect() })
    }

    /// Changes the project's settings if there are any, and every `target` line, which must agree.
    fn edits(
        &self,
        file: SourceFile,
        hardware: Option<&Hardware>,
        name: &str,
        npu: &str,
    ) -> Vec<(Location, String)> {
        let db = &self.db;
        let files = reachable_files(db, file).iter();
        let lines = files.flat_map(|&file| outline(db, file).with_role(Role::Target));
        let mut edits =
            Vec::from_iter(lines.map(|line| (line.id.at(line.node).locate(db), quote(name))));
        if let Some(hardware) = hardware {
            let file = db.source(hardware.file());
            let own = hardware.choose(file.text(db), name, npu).into_iter();
            edits.extend(own.map(|(span, text)| (Location { file, span }, text)));
        } else if edits.is_empty() {
            let line_break = if file.text(db).contains("\r\n") { "\r\n" } else { "\n" };
            // A `version` line must stay the first item.
            let version = outline(db, file).with_role(Role::Version).next();
            edits.push(match version.map(|line| parse(db, file).items[line.id.index].span.end) {
                Some(end) => (
                    Location { file, span: end..end },
                    format!("{line_break}target {};", quote(name)),
                ),
                None => {
                    (Location { file, span: 0..0 }, format!("target {};{line_break}", quote(name)))
                }
            });
        }
        edits
    }
}
