//! Finds a folder's project by reading files alone, so that opening a model runs nobody's code.

use std::path::{Path, PathBuf};

use super::Project;
use super::document::{Document, Value};
use super::error::ProjectError;
use crate::files;

const MANIFEST: &str = "Cargo.toml";
pub const STANDALONE: &str = "avior.toml";

/// Reads settings files, and remembers them.
#[derive(Default)]
pub struct Search {
    /// Every file that was read, or looked for.
    pub files: Vec<PathBuf>,
}

impl Search {
    /// The settings of the nearest folder that has any, from `folder` upwards.
    pub fn upwards_from(&mut self, folder: &Path) -> Result<Project, ProjectError> {
        for folder in folder.ancestors() {
            let workspace = self.workspace_of(folder)?;
            let project = self.in_folder(folder, workspace.as_deref())?;
            if project.file.is_some() {
                return Ok(project);
            }
        }
        Ok(Project::default())
    }

    /// As [`Self::upwards_from`], for a package whose workspace Cargo has named.
    pub fn in_package(
        &mut self,
        package: &Path,
        workspace: Option<&Path>,
    ) -> Result<Project, ProjectError> {
        let project = self.in_folder(package, workspace)?;
        match package.parent() {
            Some(parent) if project.file.is_none() => self.upwards_from(parent),
            _ => Ok(project),
        }
    }

    /// The settings of `folder` itself, over those of the workspace whose root is `workspace`.
    fn in_folder(
        &mut self,
        folder: &Path,
        workspace: Option<&Path>,
    ) -> Result<Project, ProjectError> {
        let defaults = match workspace {
            Some(root) => self.table(&root.join(MANIFEST), &["workspace", "metadata", "avior"])?,
            None => None,
        };
        let package = self.table(&folder.join(MANIFEST), &["package", "metadata", "avior"])?;
        let own = match (package, self.table(&folder.join(STANDALONE), &[])?) {
            (Some(Project { file: Some(place), .. }), Some(_)) => {
                let error =
                    place.error(format!("`{STANDALONE}` beside this file has settings too"));
                return Err(error.help("keep them in one of the two"));
            }
            (package, standalone) => package.or(standalone),
        };
        Ok(defaults.unwrap_or_default().inherited().under(own.unwrap_or_default()))
    }

    /// Settings in the form of `avior.toml` that are not in a file. Paths start beside `path`.
    pub fn in_text(&mut self, path: &Path, text: &str) -> Result<Project, ProjectError> {
        Document::in_memory(path, text).parse(|root| Project::read(root, &mut self.files))
    }

    fn table(&mut self, path: &Path, keys: &[&str]) -> Result<Option<Project>, ProjectError> {
        let Some(document) = self.open(path)? else { return Ok(None) };
        document.parse(|root| root.get(keys).map(|t| Project::read(t, &mut self.files)).transpose())
    }

    fn open(&mut self, path: &Path) -> Result<Option<Document>, ProjectError> {
        if !self.files.iter().any(|known| known == path) {
            self.files.push(path.to_owned());
        }
        path.is_file().then(|| Document::read(path)).transpose()
    }

    /// The root of the workspace that the manifest in `folder` belongs to, by Cargo's rules.
    fn workspace_of(&mut self, folder: &Path) -> Result<Option<PathBuf>, ProjectError> {
        let Some(own) = self.open(&folder.join(MANIFEST))? else { return Ok(None) };
        let named =
            own.parse(|root| root.get(&["package", "workspace"]).map(Value::path).transpose());
        if let Some(root) = named? {
            return Ok(Some(root));
        }
        for root in folder.ancestors() {
            let Some(manifest) = self.open(&root.join(MANIFEST))? else { continue };
            let includes = |table: Value<'_>| Ok(includes(table, folder));
            if manifest.parse(includes)? {
                return Ok(Some(root.to_owned()));
            }
        }
        Ok(None)
    }
}

/// Whether `manifest` is that of a workspace which does not exclude `package`.
fn includes(manifest: Value<'_>, package: &Path) -> bool {
    let lists = |key| {
        let items = manifest.get(&["workspace", key]).map(Value::items).unwrap_or_default();
        let mut folders = items.into_iter().filter_map(|item| item.path().ok());
        folders.any(|folder| package.starts_with(files::identity(&folder)))
    };
    manifest.get(&["workspace"]).is_some() && (!lists("exclude") || lists("members"))
}
