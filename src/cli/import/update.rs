//! `avior import --update`: new weights for text that exists.

use std::path::{Path, PathBuf};

use super::first_release;
use crate::analysis::Settings;
use crate::analysis::driver::Opened;
use crate::cli::{Outcome, destination, output};
use crate::db::WeightsFile;
use crate::files;
use crate::formats::weights::Weights;
use crate::import::update::update;
use crate::sema::expand::MISSING_WEIGHT;
use crate::sema::scope::weights_files;

const CARRY_OVER: &str = "import it under another name, and carry your edits over";

/// `imports` are the weights of `source` under the keys of each form that today's import has.
pub fn run(source: &Path, text: &Path, mut imports: Vec<Weights>) -> Outcome {
    let mut opened = Opened::open(text, Settings::default())?;
    let Some(file) = weights_to_update(&opened)? else {
        if imports[0].entries.is_empty() {
            output::status(&format!("`{}` has no trained numbers to update", source.display()));
            return Ok(());
        }
        return Err(format!(
            "`{}` has no `weights` line, so it would use nothing of `{}`\n{CARRY_OVER}",
            text.display(),
            source.display()
        )
        .into());
    };
    let path = file.path(&opened.db).to_owned();
    let mismatch = |differences: &str| {
        let (source, path) = (source.display(), path.display());
        format!(
            "`{source}` no longer matches `{path}`, which is unchanged\n{differences}\n{CARRY_OVER}"
        )
    };
    let old = file.contents(&opened.db).clone();
    imports.extend(first_release::weights(source, &old.clone().unwrap_or_default()));
    let (updated, damaged) = match old {
        Ok(old) => (closest(&old, &imports).map_err(|all| mismatch(&all.join("\n")))?, None),
        Err(cause) => {
            let damaged = path.exists().then(|| salvage(&path, &cause)).transpose()?;
            (fitting(&mut opened, &path, &imports).map_err(|lack| mismatch(&lack))?, damaged)
        }
    };
    let bytes = updated.write()?;
    opened.set_weights(&path, updated);
    let is_sketch = opened.models().iter().any(|model| model.placeholders(&opened.db).is_some());
    let copy = damaged.iter().map(|(copy, old)| (copy.as_path(), &old[..]));
    destination::write(&Vec::from_iter(copy.chain([(path.as_path(), &bytes[..])])))?;
    output::status(&format!("Updated {}", path.display()));
    if let Some((copy, _)) = damaged {
        output::note(&format!(
            "the damaged file is kept as `{}`\nkeys that you had added are only there",
            copy.display()
        ));
    }
    if is_sketch {
        output::note(&format!(
            "`{}` still has placeholders, which an update does not fill\nreplace each by a path in the weights file",
            text.display()
        ));
    }
    Ok(())
}

/// The only weights file that the text reaches, or else the one that is named after it.
fn weights_to_update(opened: &Opened) -> Result<Option<WeightsFile>, String> {
    let (db, file) = (&opened.db, opened.unit.file(&opened.db));
    let usual = file.path(db).with_extension("safetensors");
    let is_usual = |weights: &&WeightsFile| weights.path(db).file_name() == usual.file_name();
    match &weights_files(db, file)[..] {
        [] => Ok(None),
        [only] => Ok(Some(*only)),
        all => all.iter().find(is_usual).map(|&found| Some(found)).ok_or_else(|| {
            format!(
                "`{}` has several weights files\n`--update` then replaces `{}`, which is not among them",
                file.path(db).display(),
                usual.display()
            )
        }),
    }
}

/// The bytes of a damaged weights file, and a free name to keep them under. A file that is whole,
/// but for a newer Avior, is never replaced.
fn salvage(path: &Path, cause: &str) -> Result<(PathBuf, bytes::Bytes), String> {
    let bytes = files::read(path).ok().filter(|bytes| Weights::is_damaged(bytes));
    let bytes = bytes.ok_or_else(|| format!("cannot read `{}`: {cause}", path.display()))?;
    let mut copy = path.with_added_extension("damaged");
    while copy.exists() {
        copy.add_extension("damaged");
    }
    Ok((copy, bytes))
}

/// `old` updated from the first of `imports` that matches it, or else the fewest differences.
fn closest(old: &Weights, imports: &[Weights]) -> Result<Weights, Vec<String>> {
    let outcomes = imports.iter().map(|new| update(old, new));
    let closest = outcomes.min_by_key(|outcome| outcome.as_ref().err().map_or(0, Vec::len));
    closest.expect("there is today's import")
}

/// The first of `imports` that has every key which the text reads. The error names one that lacks.
fn fitting(opened: &mut Opened, path: &Path, imports: &[Weights]) -> Result<Weights, String> {
    let (mut fits, mut lacks) = (Vec::new(), Vec::new());
    for weights in imports {
        opened.set_weights(path, weights.clone());
        match opened.diagnostics().iter().find(|found| *found.rule == MISSING_WEIGHT) {
            Some(missing) => lacks.push(format!("with its weights, {}", missing.message)),
            None => fits.push(weights),
        }
    }
    let Some(&first) = fits.first() else { return Err(lacks.swap_remove(0)) };
    // Text that needs no zero points from the file holds its own, and only the origins of the
    // import without them let a later update see those change.
    fits.retain(|it| it.entries.iter().all(|(key, entry)| first.entries.get(key) == Some(entry)));
    Ok(fits.into_iter().min_by_key(|it| it.entries.len()).unwrap_or(first).clone())
}
