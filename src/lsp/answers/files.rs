//! Paths in the text, and files that move.

use tower_lsp_server::ls_types::*;

use crate::ide::paths;
use crate::lsp::workspace::{Workspace, path_of};

impl Workspace {
    pub fn named_file(&self, at: &TextDocumentPositionParams) -> Option<GotoDefinitionResponse> {
        let (document, offset) = self.cursor(at)?;
        let path =
            paths::target(&self.db, document.file(), offset).filter(|path| path.is_file())?;
        Some(Location::new(self.uri_on_disk(&path)?, Range::default()).into())
    }

    pub fn follow_moves(&self, params: &RenameFilesParams) -> Option<WorkspaceEdit> {
        let path = |uri: &str| path_of(&uri.parse().ok()?);
        let moves = params.files.iter().filter_map(|it| path(&it.old_uri).zip(path(&it.new_uri)));
        let edits = paths::follow(&self.db, &self.all_files(), &Vec::from_iter(moves));
        (!edits.is_empty())
            .then(|| self.workspace_edit(edits.iter().map(|(at, text)| (at.clone(), &text[..]))))
    }
}
