mod update;

use std::path::{Path, PathBuf};

use super::shape_flags::ShapeFlags;
use super::{Failure, Outcome, destination, output};
use crate::diagnostics::{Problem, Severity, counted};
use crate::files;
use crate::formats::tosa;
use crate::formats::weights::Weights;
use crate::import;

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
    /// Overwrite text or weights that differ from what the import gives
    #[arg(long)]
    force: bool,
    /// One `let` for each layer, with no `fn`, no loop and no wrapping
    #[arg(long, conflicts_with = "update")]
    flat: bool,
    #[command(flatten)]
    shapes: ShapeFlags,
}

impl Import {
    pub fn run(self) -> Outcome {
        let text_path = self.output.clone().unwrap_or_else(|| self.path.with_extension("avior"));
        if import::is_foreign(&text_path) {
            let path = text_path.display();
            return Err(Failure::Usage(format!("`{path}` must have the extension `.avior`")));
        }
        let weights_path = text_path.with_extension("safetensors");
        if [&text_path, &weights_path]
            .map(|path| files::destination(path))
            .contains(&files::destination(&self.path))
        {
            let path = self.path.display();
            return Err(Failure::Usage(format!(
                "the import would replace `{path}`, which it reads"
            )));
        }
        let graph = import::read_shaped(&self.path, &self.shapes.shapes(&self.path)?)?;
        let print = |weights: &Path, is_flat: bool| {
            let name = weights.file_name().unwrap_or_default().to_string_lossy();
            let flat = import::import(&graph, &self.path, &name)?;
            Ok::<_, String>(if is_flat { flat } else { import::blocks::restructure(&graph, flat) })
        };
        let imported = print(&weights_path, self.flat)?;
        for Problem { severity, rule, message, help, .. } in import::remarks(&graph) {
            let help = help.filter(|_| severity > Severity::Note).map(|help| format!("; {help}"));
            let (severity, help) = (severity.name(), help.unwrap_or_default());
            output::status(&format!("{severity}[{}]: {message}{help}", rule.name));
        }
        if self.update {
            let mut imports = vec![imported.weights, print(&weights_path, true)?.weights];
            // The first release made other layers of a TOSA graph.
            let earlier = files::read(&self.path).ok().map(|b| tosa::read_as_first_release(&b));
            if let Some(Ok(graph)) = earlier {
                imports.push(import::import(&graph, &self.path, "")?.weights);
            }
            return update::run(&self.path, &text_path, &imports);
        }
        let weights = imported.weights.write()?;
        let is_same_text = |old: String| old.lines().eq(imported.text.lines());
        let loses_text =
            text_path.exists() && !files::read_text(&text_path).is_ok_and(is_same_text);
        let loses_weights = weights_path.exists() && !holds(&weights_path, &weights);
        if !self.force {
            refuse_losses(&text_path, loses_text, &weights_path, loses_weights)?;
        }
        let (text, weights) = (imported.text.as_bytes(), &weights[..]);
        let pair = [(weights_path.as_path(), weights), (&text_path, text)];
        if loses_text && loses_weights {
            let interim = interim_path(&weights_path, weights);
            let interim_text = print(&interim, self.flat)?.text;
            destination::write(&steps(pair, &interim, interim_text.as_bytes()))?;
            _ = std::fs::remove_file(interim);
        } else {
            destination::write(&pair)?;
        }
        let layers = counted(graph.nodes.len(), "layer");
        output::status(&format!(
            "Wrote {} ({layers}) and {}",
            text_path.display(),
            weights_path.display()
        ));
        Ok(())
    }
}

/// Whether the weights file at `path` has the entries of `new` and no others.
fn holds(path: &Path, new: &[u8]) -> bool {
    let entries = |bytes| Weights::read(&bytes).map(|weights| weights.entries);
    files::read(path).is_ok_and(|old| old == new || entries(old) == entries(new.to_vec().into()))
}

fn refuse_losses(text: &Path, loses_text: bool, weights: &Path, loses_weights: bool) -> Outcome {
    let (has_text, text, weights) = (text.exists(), text.display(), weights.display());
    Err(Failure::Input(match (loses_text, loses_weights, has_text) {
        (true, ..) => format!(
            "`{text}` exists, and may hold edits\n`--update` replaces only its weights; `--force` overwrites it"
        ),
        (_, true, true) => format!(
            "`{weights}` holds other numbers, which may be edits\n`--update` replaces the imported ones and keeps keys that you added; `--force` overwrites it"
        ),
        (_, true, false) => {
            format!("`{weights}` exists\nchoose another name with `-o`; `--force` overwrites it")
        }
        _ => return Ok(()),
    }))
}

type File<'a> = (&'a Path, &'a [u8]);

/// Two files cannot be replaced at once. The text first moves to a copy of the new weights, so that
/// wherever a kill stops these steps, it names weights that belong to it.
fn steps<'a>(
    [weights, text]: [File<'a>; 2],
    interim: &'a Path,
    interim_text: &'a [u8],
) -> [File<'a>; 4] {
    [(interim, weights.1), (text.0, interim_text), weights, text]
}

/// Named by its contents, so that it never replaces other weights which a killed import left in use.
fn interim_path(path: &Path, weights: &[u8]) -> PathBuf {
    path.with_extension(format!("{:016x}.safetensors", xxhash_rust::xxh3::xxh3_64(weights)))
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn after_any_step_the_text_names_weights_of_its_own_age() {
        let [text, weights, interim] = ["text", "weights", "interim"].map(Path::new);
        let mut disk = HashMap::from([(text, &b"old weights"[..]), (weights, b"old")]);
        for (path, bytes) in
            steps([(weights, b"new"), (text, b"new weights")], interim, b"new interim")
        {
            disk.insert(path, bytes);
            let (age, named) = str::from_utf8(disk[text]).unwrap().split_once(' ').unwrap();
            assert_eq!(disk[Path::new(named)], age.as_bytes());
        }
        assert_eq!(disk[text], b"new weights");
    }
}
