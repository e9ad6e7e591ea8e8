//! The parameters of the call that is being typed.

use super::Document;
use super::cursor::Typing;
use crate::ops::{manual, signature_named};
use crate::sema::builtins::Builtin;
use crate::sema::scope::scope;
use crate::sema::source::Role;

pub struct Help {
    pub callee: String,
    pub documentation: String,
    pub parameters: Vec<Parameter>,
    pub active: Option<usize>,
}

pub struct Parameter {
    name: String,
    pub label: String,
    pub documentation: &'static str,
}

pub fn signature_help(document: Document<'_>, offset: usize) -> Option<Help> {
    let call = Typing::at(document, offset).open_call().filter(|call| !call.is_annotation)?;
    let bare = |name: &str| Parameter { name: name.into(), label: name.into(), documentation: "" };
    let own = scope(document.db, document.file()).items.get(call.callee);
    let mut position = Some(call.position);
    let (documentation, parameters): (String, Vec<_>) = match (own, Builtin::named(call.callee)) {
        (Some((item, Role::Fn(names))), _) => {
            let parameters = names.iter().flatten().map(|name| bare(name));
            (super::hover::doc_comment(document.db, *item), parameters.collect())
        }
        (_, Some(builtin)) => (
            builtin.doc().to_owned(),
            builtin.parameters().0.iter().map(|name| bare(name)).collect(),
        ),
        _ => {
            let signature = signature_named(call.callee)?;
            position = signature
                .operand(call.position)
                .map(|_| call.position.min(signature.operands.len() - 1));
            let operands = signature.operands.iter().map(|spec| (spec.name, spec.doc));
            let specs =
                operands.chain(signature.attributes.iter().map(|spec| (spec.name, spec.doc)));
            let parameters = specs.zip(manual::parameters(signature));
            let parameters = parameters.map(|((name, documentation), label)| Parameter {
                name: name.into(),
                label,
                documentation,
            });
            (manual::summary(signature).to_owned(), parameters.collect())
        }
    };
    let active = match call.label {
        Some(label) => parameters.iter().rposition(|parameter| parameter.name == label),
        None => position.filter(|&position| position < parameters.len()),
    };
    Some(Help { callee: call.callee.to_owned(), documentation, parameters, active })
}
