//! What can be written at the cursor. It works from tokens, since the line is rarely whole.

use super::Document;
use super::cursor::{OpenCall, Typing};
use crate::ethosu::target::{board_names, npu_names};
use crate::files;
use crate::formats::weights::Entry;
use crate::ops::{Kind, SIGNATURES, TRAINED, manual, signature_named};
use crate::sema::builtins::{Builtin, words_of};
use crate::sema::expand::Local;
use crate::sema::scope::scope;
use crate::sema::source::Role;
use crate::syntax::lexer::{Token, is_name};
use crate::syntax::{Span, quote};
use crate::tensor::DType;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Category {
    Keyword,
    Function,
    Variable,
    Constant,
    Attribute,
    Value,
    Type,
    Group,
    File,
}

pub struct Completion {
    pub label: String,
    pub category: Category,
    /// What to insert, if not the label.
    pub text: Option<String>,
    pub detail: Option<String>,
    /// Markdown.
    pub documentation: Option<String>,
}

impl Completion {
    fn new(label: impl Into<String>, category: Category) -> Self {
        Self { label: label.into(), category, text: None, detail: None, documentation: None }
    }

    fn documented(self, documentation: impl Into<String>) -> Self {
        Self { documentation: Some(documentation.into()), ..self }
    }
}

/// The span to replace, and the candidates with the likeliest first.
pub fn complete(document: Document<'_>, offset: usize) -> (Span, Vec<Completion>) {
    let typing = Typing::at(document, offset);
    let mut span = typing.word.as_ref().map_or(offset, |word| word.span.start)..offset;
    let spelling = |back: usize| typing.before.iter().rev().nth(back).map(|l| typing.spelling(l));
    let candidates = match (typing.word.as_ref().map(|word| word.token), typing.last()) {
        (Some(Token::Comment), _)
        | (_, Some(Token::Let | Token::Fn | Token::For | Token::Const)) => Vec::new(),
        (Some(Token::Text), Some(Token::Target)) => {
            span.start += 1;
            plain([npu_names(), board_names()].concat(), Category::Value)
        }
        (Some(Token::Text), _) if let Some(extension) = path_extension(&typing) => {
            let written = &document.text()[span.start + 1..offset];
            let folder = &written[..written.rfind('/').map_or(0, |slash| slash + 1)];
            span.start += 1 + folder.len();
            files_in(document, folder, extension)
        }
        (Some(Token::Text), _) => Vec::new(),
        _ if is_in_number(&typing, span.start) => Vec::new(),
        (_, Some(Token::Dot)) => path_parts(document, &typing),
        (_, Some(Token::OpenBracket)) if spelling(1) == Some("#") => plain(
            ["require(npu)", "allow(cpu)", "cpu", "budget", "interface", "metadata", "trained"],
            Category::Keyword,
        ),
        _ => match typing.open_call() {
            Some(call) => arguments(document, &typing, &call),
            None if !is_between_items(&typing) => values(document, &typing),
            None if spelling(0) == Some("target") => {
                plain(npu_names().into_iter().map(quote), Category::Value)
            }
            None => plain(["model", "fn", "const", "use", "weights", "target"], Category::Keyword),
        },
    };
    (span, candidates)
}

/// The extension of the file that is wanted, if the cursor is in the path of `use` or `weights`.
fn path_extension(typing: &Typing<'_>) -> Option<&'static str> {
    typing.word.as_ref().filter(|word| word.token == Token::Text)?;
    match Vec::from_iter(typing.before.iter().map(|lexeme| lexeme.token))[..] {
        [Token::Use] => Some("avior"),
        [Token::Weights, _, Token::Assign] => Some("safetensors"),
        _ => None,
    }
}

pub fn is_in_path(document: Document<'_>, offset: usize) -> bool {
    path_extension(&Typing::at(document, offset)).is_some()
}

fn files_in(document: Document<'_>, folder: &str, extension: &str) -> Vec<Completion> {
    let own = document.file().path(document.db);
    let entries = std::fs::read_dir(files::beside(own, folder)).into_iter().flatten().flatten();
    let candidates = entries.filter_map(|entry| {
        let (path, name) = (entry.path(), entry.file_name().into_string().ok()?);
        let quoted = quote(&name);
        let spelling = &quoted[1..quoted.len() - 1];
        match path.extension() {
            _ if name.starts_with('.') || path == own => None,
            _ if path.is_dir() => Some(Completion::new(format!("{spelling}/"), Category::Group)),
            Some(found) if found.eq_ignore_ascii_case(extension) => {
                Some(Completion::new(spelling, Category::File))
            }
            _ => None,
        }
    });
    let mut candidates: Vec<_> = candidates.collect();
    candidates.sort_by_key(|found| (found.category != Category::File, found.label.clone()));
    candidates
}

/// Whether the text up to `start` ends in a number, as with `0.`, `1e` and `0..`.
fn is_in_number(typing: &Typing<'_>, start: usize) -> bool {
    let is_number = |token| matches!(token, Token::Integer | Token::Float);
    let is_unit = || typing.word.is_some() && typing.open_call().is_some_and(|c| c.is_annotation);
    match &typing.before[..] {
        [.., last] if last.span.end < start => false,
        [.., last] if is_number(last.token) => !is_unit(),
        [.., number, last] if is_number(number.token) => {
            last.token == Token::Dot || last.token == Token::DotDot && typing.word.is_none()
        }
        _ => false,
    }
}

fn plain<S: Into<String>>(
    labels: impl IntoIterator<Item = S>,
    category: Category,
) -> Vec<Completion> {
    labels.into_iter().map(|label| Completion::new(label, category)).collect()
}

fn is_between_items(typing: &Typing<'_>) -> bool {
    let count = |token| typing.before.iter().filter(|lexeme| lexeme.token == token).count();
    let has_ended = count(Token::CloseBrace) + count(Token::Semicolon) > 0;
    let has_begun = typing.before.first().is_some_and(|first| first.token.starts_item());
    !has_begun || has_ended && count(Token::OpenBrace) == count(Token::CloseBrace)
}

fn path_parts(document: Document<'_>, typing: &Typing<'_>) -> Vec<Completion> {
    let fields = || plain(["shape", "element"], Category::Attribute);
    let Some((file, key)) = typing.weights_path() else { return fields() };
    let Ok(weights) = file.contents(document.db) else { return Vec::new() };
    let parts = weights.children(&key).into_iter().map(|part| {
        let full = if key.is_empty() { part.to_owned() } else { format!("{key}.{part}") };
        let (category, detail) = match weights.entries.get(&full) {
            Some(Entry::Tensor(ty, _)) => (Category::Constant, Some(ty.to_string())),
            Some(_) => (Category::Value, Some("scale and zero point".to_owned())),
            None => (Category::Group, None),
        };
        let is_bare = is_name(part) || part.parse::<u64>().is_ok();
        Completion {
            detail,
            text: (!is_bare).then(|| quote(part)),
            ..Completion::new(part, category)
        }
    });
    let parts: Vec<_> = parts.collect();
    if parts.is_empty() && weights.entries.contains_key(&key) { fields() } else { parts }
}

fn arguments(document: Document<'_>, typing: &Typing<'_>, call: &OpenCall<'_>) -> Vec<Completion> {
    let label = |name: &str| Completion {
        text: Some(format!("{name}: ")),
        ..Completion::new(name, Category::Attribute)
    };
    let starts_argument =
        matches!(typing.last(), Some(Token::OpenParen | Token::Comma)) && call.label.is_none();
    if call.is_annotation {
        return match call.callee {
            "require" => plain(["npu"], Category::Value),
            "allow" => plain(["cpu"], Category::Value),
            "budget" if starts_argument => ["sram", "flash", "latency"].map(label).into(),
            "budget" if call.label == Some("latency") => plain(["ms", "us"], Category::Value),
            "budget" => plain(["KiB", "MiB"], Category::Value),
            _ => Vec::new(),
        };
    }
    let is_own = scope(document.db, document.file()).items.contains_key(call.callee);
    let Some(signature) = signature_named(call.callee).filter(|_| !is_own) else {
        return values(document, typing);
    };
    match call.label.and_then(|name| signature.attribute(name)).map(|spec| spec.kind) {
        Some(Kind::Bool) => plain(["true", "false"], Category::Value),
        Some(kind @ (Kind::Word(_) | Kind::Padding | Kind::Activation)) => {
            let clip = (kind == Kind::Activation).then_some("clip");
            plain(words_of(kind).into_iter().chain(clip), Category::Value)
        }
        Some(Kind::Element) => {
            let named = values(document, typing).into_iter();
            named
                .filter(|c| {
                    matches!(c.category, Category::Type | Category::Constant | Category::Variable)
                })
                .collect()
        }
        None if starts_argument => {
            let left = signature.attributes.iter().filter(|spec| !call.labels.contains(&spec.name));
            let labels = left.map(|spec| label(spec.name).documented(spec.doc));
            let trained =
                (signature.takes_trained() && !call.labels.contains(&TRAINED)).then(|| {
                    label(TRAINED).documented(
                        "The part of a weights file with the other operands and the zero points.",
                    )
                });
            let labels: Vec<_> = labels.chain(trained).collect();
            if signature.operand(call.position).is_none() {
                return labels;
            }
            // Editors rank a whole match first, so `pad` would always stand above `padding:`.
            let hides =
                |c: &Completion| labels.iter().any(|label| label.label.starts_with(&c.label));
            let (calls, names): (Vec<_>, Vec<_>) = values(document, typing)
                .into_iter()
                .filter(|c| call.position == 0 || c.category != Category::Function || !hides(c))
                .partition(|c| c.category == Category::Function);
            names.into_iter().chain(labels).chain(calls).collect()
        }
        _ => values(document, typing),
    }
}

/// Everything that can start an expression.
fn values(document: Document<'_>, typing: &Typing<'_>) -> Vec<Completion> {
    let db = document.db;
    let locals = typing.locals().into_iter().map(|(name, site)| {
        let detail = match document.local(site) {
            Some((model, Local::Tensor(id))) => Some(model.expansion(db).graph[*id].ty.to_string()),
            _ => None,
        };
        Completion { detail, ..Completion::new(name, Category::Variable) }
    });
    let items =
        scope(db, document.file()).items.iter().filter_map(|(name, (_, role))| match role {
            Role::Fn(parameters) => {
                let detail = parameters.as_ref().map(|names| format!("({})", names.join(", ")));
                Some(Completion { detail, ..Completion::new(name, Category::Function) })
            }
            Role::Const => Some(Completion::new(name, Category::Constant)),
            Role::Weights => Some(Completion::new(name, Category::Group)),
            _ => None,
        });
    let operators = SIGNATURES.iter().map(|signature| Completion {
        detail: Some(manual::summary(signature).to_owned()),
        ..Completion::new(signature.name, Category::Function).documented(manual::page(signature))
    });
    let builtins = Builtin::all().map(|builtin| {
        let is_type = DType::from_name(builtin.name()).is_some();
        let category = if is_type { Category::Type } else { Category::Function };
        Completion::new(builtin.name(), category).documented(builtin.doc())
    });
    let keywords = plain(["let", "for", "if"], Category::Keyword);
    let mut seen = std::collections::HashSet::new();
    let all = locals.chain(items).chain(operators).chain(builtins).chain(keywords);
    all.filter(|c| seen.insert((c.label.clone(), c.category == Category::Function))).collect()
}
