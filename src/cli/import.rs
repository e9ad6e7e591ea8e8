use std::path::{Path, PathBuf};

use super::{Failure, Outcome, destination, output};
use crate::analysis::{Settings, Unit};
use crate::db::{Database, Db};
use crate::diagnostics::counted;
use crate::files;
use crate::formats::weights::Weights;
use crate::import::{self, update::update};
use crate::sema::scope::weights_file;
use crate::sema::source::{Role, outline};

/// Write a model as text, with its weights in a file beside it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  avior import kws.tflite -o kws.avior")]
pub struct Import {
    /// A .tflite or .tosa file
    #[arg(value_name = "MODEL")]
    path: PathBuf,
    /// The text to write [default: MODEL with the extension .avior]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// After retraining: replace only the weights, and leave the text as it is
    #[arg(long, conflicts_with = "force")]
    update: bool,
    /// Overwrite text that differs from what the import gives
    #[arg(long)]
    force: bool,
}

impl Import {
    pub fn run(self) -> Outcome {
        let text_path = self.output.clone().unwrap_or_else(|| self.path.with_extension("avior"));
        if import::is_foreign(&text_path) {
            let path = text_path.display();
            return Err(Failure::Usage(format!("`{path}` must have the extension `.avior`")));
        }
        let weights_path = text_path.with_extension("safetensors");
        let weights_name = weights_path.file_name().unwrap_or_default().to_string_lossy();
        let graph = import::read_graph(&self.path)?;
        let imported = import::import(&graph, &self.path, &weights_name)?;
        if let Some(note) = import::note(&graph) {
            output::status(&format!("note[{}]: {}", note.rule.name, note.message));
        }
        if self.update {
            return self.update_weights(&text_path, &imported.weights);
        }
        let is_same = |old: String| old.lines().eq(imported.text.lines());
        if !self.force && text_path.exists() && !files::read_text(&text_path).is_ok_and(is_same) {
            return Err(Failure::Input(format!(
                "`{}` exists, and may hold edits\n`--update` replaces only its weights; `--force` overwrites it",
                text_path.display()
            )));
        }
        let weights = imported.weights.write()?;
        let is_anothers = weights_path.exists() && !text_path.exists();
        if !self.force && is_anothers && !files::read(&weights_path).is_ok_and(|old| old == weights)
        {
            let path = weights_path.display();
            return Err(format!(
                "`{path}` exists\nchoose another name with `-o`; `--force` overwrites it"
            )
            .into());
        }
        destination::write(&[(&weights_path, &weights), (&text_path, imported.text.as_bytes())])?;
        let layers = counted(graph.nodes.len(), "layer");
        output::status(&format!(
            "Wrote {} ({layers}) and {}",
            text_path.display(),
            weights_path.display()
        ));
        Ok(())
    }

    fn update_weights(&self, text_path: &Path, new: &Weights) -> Outcome {
        let mut db = Database::default();
        let file = Unit::open(&mut db, text_path, Settings::default())?.file(&db);
        let lines = outline(&db, file).with_role(Role::Weights);
        let named: Vec<_> =
            lines.filter_map(|line| weights_file(&db, file, line.id.index)).collect();
        let weights = match named[..] {
            [only] => only,
            _ => {
                let usual = text_path.with_extension("safetensors");
                db.weights_beside(file, &usual.file_name().unwrap_or_default().to_string_lossy())
            }
        };
        let path = weights.path(&db);
        let updated = match weights.contents(&db) {
            Ok(old) => update(old, new).map_err(|differences| {
                format!(
                    "`{}` no longer matches `{}`, which is unchanged\n{}\nimport it under another name, and carry your edits over",
                    self.path.display(),
                    path.display(),
                    differences.join("\n")
                )
            })?,
            Err(_) if !path.exists() => new.clone(),
            Err(cause) => return Err(format!("cannot read `{}`: {cause}", path.display()).into()),
        };
        destination::write(&[(path, &updated.write()?)])?;
        output::status(&format!("Updated {}", path.display()));
        Ok(())
    }
}
