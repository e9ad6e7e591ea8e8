use std::path::{Path, PathBuf};

use super::{Failure, Outcome, destination, output};
use crate::analysis::driver::Opened;
use crate::analysis::syntax_errors;
use crate::files;
use crate::import;
use crate::syntax::format::format;

/// Format .avior files in place
#[derive(clap::Args)]
#[command(after_help = "Example:\n  avior fmt --check models")]
pub struct Fmt {
    /// Files, folders to search, or `-` for standard input
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// Change nothing, and fail if a file is not formatted
    #[arg(long)]
    check: bool,
}

impl Fmt {
    pub fn run(self) -> Outcome {
        let within = |path: &PathBuf| {
            if path.is_dir() { files::sources_under(path) } else { vec![path.clone()] }
        };
        let mut failed = false;
        for path in self.paths.iter().flat_map(within) {
            match self.format_file(&path) {
                Ok(()) => continue,
                Err(Failure::Input(message) | Failure::Usage(message)) => output::error(&message),
                Err(Failure::Reported) => {}
            }
            failed = true;
        }
        if failed { Err(Failure::Reported) } else { Ok(()) }
    }

    fn format_file(&self, path: &Path) -> Outcome {
        let (name, is_piped) = (path.display(), path == Path::new("-"));
        let text = if is_piped {
            files::read_piped_text()
        } else if import::is_foreign(path) {
            Err("only `.avior` files can be formatted".to_owned())
        } else {
            files::read_text(path)
        };
        let text = text.map_err(|cause| format!("cannot read `{name}`: {cause}"))?;
        match format(&text) {
            None => show_syntax_errors(path, text),
            Some(tidy) if self.check && tidy != text => {
                Err(format!("`{name}` is not formatted").into())
            }
            Some(tidy) if is_piped && !self.check => {
                output::bytes(tidy.as_bytes());
                Ok(())
            }
            Some(tidy) if tidy != text => destination::write(&[(path, tidy.as_bytes())]),
            Some(_) => Ok(()),
        }
    }
}

fn show_syntax_errors(path: &Path, text: String) -> Outcome {
    let opened = Opened::with_text(path, text);
    opened.show(&syntax_errors(&opened.db, opened.unit.file(&opened.db)))
}
