mod first_release;
pub mod pair;
mod update;

use std::path::{Path, PathBuf};

use super::shape_flags::ShapeFlags;
use super::{Failure, Outcome, output};
use crate::diagnostics::{Problem, Severity, counted};
use crate::files;
use crate::import;
use pair::Pair;

/// Write a model as text, with its weights in a file beside it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  avior import kws.tflite -o kws.avior")]
pub struct Import {
    /// A .tflite, .tosa or .onnx file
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
        let graph = self.shapes.read(&self.path)?;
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
            let imports = vec![imported.weights, print(&weights_path, true)?.weights];
            return update::run(&self.path, &text_path, imports);
        }
        let pair = Pair::new(&text_path, imported)?;
        if !self.force {
            refuse_losses(&text_path, pair.loses_text, &weights_path, pair.loses_weights)?;
        }
        pair.write(|interim| Ok(print(interim, self.flat)?.text))?;
        let layers = counted(graph.nodes.len(), "layer");
        output::status(&format!(
            "Wrote {} ({layers}) and {}",
            text_path.display(),
            weights_path.display()
        ));
        Ok(())
    }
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
