//! An operator's page of the manual, made from its signature.

use super::{Arity, AttributeSpec, Kind, Presence, Signature};
use crate::diagnostics::alternatives;

/// The first paragraph of the documentation.
pub fn summary(signature: &Signature) -> &'static str {
    signature.doc.split("\n\n").next().unwrap_or_default()
}

/// Each parameter as it appears in a call, operands first.
pub fn parameters(signature: &Signature) -> Vec<String> {
    let operands = signature.operands.iter().map(|spec| match spec.arity {
        Arity::One => spec.name.to_owned(),
        Arity::Optional => format!("{}?", spec.name),
        Arity::Many => format!("{}…", spec.name),
    });
    let attributes = signature.attributes.iter().map(|spec| match spec.presence {
        Presence::Required => format!("{}:", spec.name),
        Presence::Optional => format!("{}?:", spec.name),
        Presence::Default(default) => format!("{}: {default}", spec.name),
    });
    operands.chain(attributes).collect()
}

/// Markdown.
pub fn page(signature: &Signature) -> String {
    let Signature { name, doc, .. } = signature;
    let operands =
        signature.operands.iter().map(|spec| format!("- `{}`: {}\n", spec.name, spec.doc));
    let attributes = signature.attributes.iter();
    let attributes = attributes.map(|spec| format!("- {}\n", attribute(spec)));
    let (parameters, list) = (parameters(signature).join(", "), operands.chain(attributes));
    format!("## {name}\n\n`{name}({parameters})`\n\n{doc}\n\n{}", list.collect::<String>())
}

pub fn attribute(spec: &AttributeSpec) -> String {
    format!("`{}` ({}): {}", spec.name, accepted(spec.kind), spec.doc)
}

fn accepted(kind: Kind) -> String {
    match kind {
        Kind::Bool => "`true` or `false`".to_owned(),
        Kind::Int { .. } => "a whole number".to_owned(),
        Kind::Ints { .. } => "a list of whole numbers".to_owned(),
        Kind::Pair => "`[height, width]`, or one number for both".to_owned(),
        Kind::Real => "a number".to_owned(),
        Kind::Word(words) => alternatives(words),
        Kind::Text => "a text".to_owned(),
        Kind::Padding => "`valid`, `same` or `[top, left, bottom, right]`".to_owned(),
        Kind::Activation => {
            "`none`, `relu`, `relu6`, `relu_n1_to_1` or `clip(low, high)`".to_owned()
        }
        Kind::Element => "an element type".to_owned(),
        Kind::Subgraph => "a `fn` with typed parameters".to_owned(),
        Kind::Types => "a list of tensor types".to_owned(),
    }
}
