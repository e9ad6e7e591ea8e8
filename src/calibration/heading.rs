//! What a float model's text says of the whole model, for the quantized model's text to say too.

use crate::analysis::Model;
use crate::db::Db;
use crate::sema::expand::filled::TRAINED;
use crate::sema::scope::reachable_files;
use crate::sema::source::{Role, outline};
use crate::syntax::lexer::{Token, lex};
use crate::syntax::tree::{Annotation, Item, ItemKind, Node};
use crate::syntax::{self, ParsedItem, quote};

/// The graph holds what these say, so its text has them already.
const IN_GRAPH: [&str; 3] = ["interface", "metadata", TRAINED];

/// The parts of a text that are kept. Each is whole lines.
pub struct Heading {
    /// The first comments of the file, and its `target` line.
    of_file: String,
    /// The comments and annotations above `model`.
    of_model: String,
    /// Whether the text has comments, annotations or functions besides.
    pub is_partial: bool,
}

impl Heading {
    pub fn of(db: &dyn Db, model: Model) -> Self {
        let file = model.id.file;
        let text = file.contents(db).as_ref().map_or("", |text| text);
        let items = syntax::parse(text).items;
        let own = &items[model.id.index];
        let of_model = comments_above(text, own) + &annotations(db, model, text, own);

        let start = items[0].span.start;
        let introduction = match model.id.index {
            0 => comments(&text[..start]).replacen(&comments_above(text, own), "", 1),
            _ => comments(&text[..start]),
        };
        let files = reachable_files(db, file).iter();
        let mut targets = files.flat_map(|&file| outline(db, file).with_role(Role::Target));
        let target = targets.next().map(|line| format!("target {};\n", quote(&line.name)));
        let of_file = introduction + &target.unwrap_or_default();

        let remarks = |text: &str| {
            let is_remark = |own: &Token| matches!(own, Token::Comment | Token::Fn | Token::Hash);
            lex(text).into_iter().map(|lexeme| lexeme.token).filter(is_remark).count()
        };
        let in_graph = own.item.annotations.iter();
        let in_graph = in_graph.filter(|each| IN_GRAPH.contains(&own.item.text(each.name))).count();
        let is_partial = remarks(text) > remarks(&of_file) + remarks(&of_model) + in_graph;
        Self { of_file, of_model, is_partial }
    }

    /// `text`, which an import wrote, with this heading.
    pub fn above(&self, text: &str) -> String {
        let items = syntax::parse(text).items;
        let model = items.iter().find(|own| matches!(own.item.kind, ItemKind::Model(_)));
        let (before, model) = text.split_at(model.map_or(0, |own| own.span.start));
        let gap = if self.of_file.is_empty() { "" } else { "\n" };
        format!("{}{gap}{before}{}{model}", self.of_file, self.of_model)
    }
}

fn comments(text: &str) -> String {
    let lexemes = lex(text).into_iter().filter(|lexeme| lexeme.token == Token::Comment);
    lexemes.map(|lexeme| format!("{}\n", text[lexeme.span].trim_end())).collect()
}

fn comments_above(text: &str, item: &ParsedItem) -> String {
    let before = text[..item.span.start].trim_end_matches([' ', '\t']);
    let lines = before.split_inclusive('\n').rev();
    let above = lines.take_while(|line| line.trim_start().starts_with("//"));
    comments(&before[before.len() - above.map(str::len).sum::<usize>()..])
}

/// As they are written, but for a budget that needs the file's constants: that is in numbers.
fn annotations(db: &dyn Db, model: Model, text: &str, parsed: &ParsedItem) -> String {
    let (item, budget) = (&*parsed.item, model.expansion(db).budget);
    let kept = item.annotations.iter().filter(|own| !IN_GRAPH.contains(&item.text(own.name)));
    let line = |annotation: &Annotation| {
        let arguments = annotation.arguments.iter().map(|argument| {
            let written = &text[parsed.span_of(argument.value)];
            let Some(name) = argument.name.map(|name| item.text(name)) else {
                return written.to_owned();
            };
            match (name, budget.sram, budget.flash, budget.latency) {
                _ if is_literal(item, &item[argument.value]) => format!("{name}: {written}"),
                ("sram", Some(limit), ..) | ("flash", _, Some(limit), _) => {
                    format!("{name}: {} B", limit.amount)
                }
                (.., limit) => {
                    format!("{name}: {} us", limit.map_or(0, |own| own.amount) as f64 / 1e3)
                }
            }
        });
        match Vec::from_iter(arguments).join(", ") {
            none if none.is_empty() => format!("#[{}]\n", item.text(annotation.name)),
            listed => format!("#[{}({listed})]\n", item.text(annotation.name)),
        }
    };
    kept.map(line).collect()
}

fn is_literal(item: &Item, node: &Node) -> bool {
    match node {
        Node::Quantity { number, .. } => is_literal(item, &item[*number]),
        _ => matches!(node, Node::Integer(_) | Node::Float(_)),
    }
}
