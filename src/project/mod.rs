//! The one reading of `[package.metadata.avior]`, `[workspace.metadata.avior]` and `avior.toml`.

mod document;
mod error;
mod hardware;
mod models;
mod options;
#[cfg(feature = "float")]
mod quantizing;
mod search;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use self::document::Value;
#[cfg(feature = "cli")]
pub use self::document::bytes_in;
pub use self::error::{Place, ProjectError};
pub use self::hardware::Hardware;
pub use self::models::{Pattern, stem};
pub use self::options::Options;
#[cfg(feature = "float")]
pub use self::quantizing::Quantizing;
pub use self::search::{STANDALONE, Search};
use crate::analysis::Settings;
use crate::files;

/// What the project around the model at `path` asks of an editor. The model need not exist.
pub fn settings_for(path: &Path) -> Result<Settings, ProjectError> {
    let options = Search::default().options_for(path)?;
    #[cfg(feature = "float")]
    let is_quantized_later = options.quantizing.clone().calibration().is_some();
    #[cfg(not(feature = "float"))]
    let is_quantized_later = false;
    Ok(Settings { is_quantized_later, ..options.settings()? })
}

/// The files that [`settings_for`] reads or looks for: its answer changes only with them.
pub fn files_for(path: &Path) -> Vec<PathBuf> {
    let mut search = Search::default();
    _ = search.options_for(path);
    search.files
}

impl Search {
    pub fn options_for(&mut self, model: &Path) -> Result<Options, ProjectError> {
        let model = files::identity(model);
        Ok(self.upwards_from(model.parent().unwrap_or(&model))?.options_for(&model))
    }

    /// Where to name the model's NPU or board. `None` if it is in no project.
    pub fn hardware_for(&mut self, model: &Path) -> Result<Option<Hardware>, ProjectError> {
        let model = files::identity(model);
        let project = self.upwards_from(model.parent().unwrap_or(&model))?;
        let keys = project.options_for(&model).hardware;
        let Project { file: table, first_key, .. } = project;
        Ok(table.is_some().then_some(Hardware { keys, table, first_key }))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Project {
    /// The innermost table of settings; `None` if there is none.
    pub file: Option<Place>,
    /// That table's first key whose value is no table.
    first_key: Option<Place>,
    pub patterns: Vec<Pattern>,
    options: Options,
    overrides: Vec<Override>,
}

/// The options for the file with one stem.
#[derive(Clone, Debug)]
struct Override {
    stem: String,
    place: Place,
    options: Options,
    /// From a workspace, whose other packages may be the ones with such a model.
    is_inherited: bool,
}

impl Project {
    fn read(table: Value<'_>, read: &mut Vec<PathBuf>) -> Result<Self, ProjectError> {
        let mut project = Self { file: Some(table.place()), ..Self::default() };
        let keys = [&["models", "overrides"], &options::KEYS[..]].concat();
        for entry in table.entries()? {
            if project.first_key.is_none() && entry.value.entries().is_err() {
                project.first_key = Some(entry.place.clone());
            }
            match entry.one_of(&keys)? {
                "models" => {
                    let patterns = entry.value.items().into_iter().map(Pattern::read);
                    project.patterns = patterns.collect::<Result<_, _>>()?;
                }
                "overrides" => project.overrides = read_overrides(entry.value, read)?,
                key => project.options.set(key, &entry, read)?,
            }
        }
        Ok(project)
    }

    fn inherited(mut self) -> Self {
        self.overrides.iter_mut().for_each(|own| own.is_inherited = true);
        self
    }

    /// This project as the defaults of `upper`.
    pub fn under(mut self, upper: Self) -> Self {
        self.overrides.extend(upper.overrides);
        Self {
            first_key: if upper.file.is_some() { upper.first_key } else { self.first_key },
            file: upper.file.or(self.file),
            patterns: if upper.patterns.is_empty() { self.patterns } else { upper.patterns },
            options: self.options.under(&upper.options),
            overrides: self.overrides,
        }
    }

    pub fn options_for(&self, model: &Path) -> Options {
        let own = self.overrides.iter().filter(|candidate| candidate.applies_to(model));
        own.fold(self.options.clone(), |options, own| options.under(&own.options))
    }

    /// The files that `models` lists, each once. Their stems differ.
    pub fn models(&self) -> Result<Vec<PathBuf>, ProjectError> {
        let mut models: Vec<PathBuf> = Vec::new();
        for pattern in &self.patterns {
            for file in pattern.files()? {
                match models.iter().find(|known| same_name(&stem(known), &stem(&file))) {
                    None => models.push(file),
                    Some(known) if files::identity(known) == files::identity(&file) => {}
                    Some(known) => {
                        let (first, second) = (known.display(), file.display());
                        let message = format!("`{first}` and `{second}` have the same stem");
                        let help = "`include_model!` could not tell them apart: list only one";
                        return Err(pattern.place.error(message).help(help));
                    }
                }
            }
        }
        let mut own = self.overrides.iter().filter(|candidate| !candidate.is_inherited);
        if let Some(stray) = own.find(|own| !models.iter().any(|model| own.applies_to(model))) {
            let stems: Vec<_> = models.iter().map(|model| stem(model)).collect();
            let stems: Vec<_> = stems.iter().map(String::as_str).collect();
            return Err(stray.place.unknown("model", &stray.stem, &stems));
        }
        Ok(models)
    }
}

impl Override {
    fn applies_to(&self, model: &Path) -> bool {
        same_name(&self.stem, &stem(model))
    }
}

/// Many file systems ignore letter case, so a project must not depend on it.
fn same_name(a: &str, b: &str) -> bool {
    a.to_lowercase() == b.to_lowercase()
}

fn read_overrides(
    table: Value<'_>,
    read: &mut Vec<PathBuf>,
) -> Result<Vec<Override>, ProjectError> {
    let mut overrides = Vec::new();
    for model in table.entries()? {
        let mut options = Options::default();
        for entry in model.value.entries()? {
            options.set(entry.one_of(&options::KEYS)?, &entry, read)?;
        }
        let (stem, place) = (model.key.to_owned(), model.place);
        overrides.push(Override { stem, place, options, is_inherited: false });
    }
    Ok(overrides)
}
