//! Writing among the user's own files.

use std::path::{Path, PathBuf};

use super::{Failure, Outcome, output};
use crate::{files, import};

/// Refuses outputs that would replace a source, one of `inputs`, or one another.
pub fn check(outputs: &[PathBuf], inputs: &[PathBuf]) -> Outcome {
    let inputs: Vec<_> = inputs.iter().map(|path| files::destination(path)).collect();
    let mut earlier = Vec::new();
    for path in outputs {
        let destination = files::destination(path);
        let is_device = path.exists() && !path.is_file();
        let problem = if inputs.contains(&destination) {
            "would replace a file that this command reads"
        } else if !import::is_foreign(&destination) {
            "has the extension of a source file, and only `avior import` writes those"
        } else if earlier.contains(&destination) && !is_device && !is_standard_output(path) {
            "is given twice"
        } else {
            earlier.push(destination);
            continue;
        };
        return Err(Failure::Usage(format!("the output `{}` {problem}", path.display())));
    }
    Ok(())
}

pub fn is_standard_output(path: &Path) -> bool {
    ["/dev/stdout", "/dev/fd/1"].map(Path::new).contains(&path)
}

/// Standard output is written as it stands, since it may be a file that the shell appends to.
pub fn write(outputs: &[(&Path, &[u8])]) -> Outcome {
    let (piped, saved): (Vec<(&Path, &[u8])>, Vec<_>) =
        outputs.iter().partition(|(path, _)| is_standard_output(path));
    // Replacing a file asks only its folder for permission.
    let is_read_only =
        |path: &Path| path.metadata().is_ok_and(|m| m.is_file() && m.permissions().readonly());
    if let Some((path, _)) = saved.iter().find(|(path, _)| is_read_only(path)) {
        return Err(format!("cannot write `{}`: it is read-only", path.display()).into());
    }
    files::write_all(&saved)?;
    piped.iter().for_each(|(_, bytes)| output::bytes(bytes));
    Ok(())
}
