//! Accepts that a layer runs on the CPU.

use super::{Culprit, Effect, Fix};

const ALLOW: &str = "#[allow(cpu)]";

pub(super) fn allow(layer: Culprit<'_>) -> Option<Fix> {
    let statement = layer.statement()?;
    let (start, end) = (statement.span.start, statement.span.end);
    let (id, gap) = (layer.origin.call.item, layer.separator(start));
    let edits = match statement.binding.map(|binding| binding.annotations.first()) {
        Some(None) => vec![(layer.at(start..start), format!("{ALLOW}{gap}"))],
        Some(Some(earlier)) => {
            let text = id.file.text(layer.db);
            let name = id.at(earlier.name).locate(layer.db).span;
            let span = text[..name.start].rfind('#')?..name.end + text[name.end..].find(']')? + 1;
            vec![(layer.at(span), ALLOW.to_owned())]
        }
        // Only a `let` takes an annotation, and one on the model would cover every layer.
        None => vec![
            (layer.at(start..start), format!("{ALLOW}{gap}let result = ")),
            (layer.at(end..end), format!(";{gap}result")),
        ],
    };
    Some(Fix {
        action: "Allow this layer to run on the CPU".to_owned(),
        effect: Effect::Accepts,
        edits,
    })
}
