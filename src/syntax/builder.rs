//! Collects one item's nodes, their spans and its errors while the generated parser runs.

use super::Span;
use super::errors::{self, ParseError, SYNTAX};
use super::items::ItemTokens;
use super::tree::{ItemKind, Node, NodeId, Statement};
use crate::diagnostics::{LIMIT_EXCEEDED, Problem, is_unprintable};

/// Later stages walk the tree recursively, so its height is bounded here.
const MAX_NESTING: u8 = 100;

pub struct Builder<'text> {
    text: &'text str,
    tokens: &'text ItemTokens,
    nodes: Vec<Node>,
    spans: Vec<Span>,
    heights: Vec<u8>,
    errors: Vec<Problem<Span>>,
}

impl<'text> Builder<'text> {
    pub fn new(text: &'text str, tokens: &'text ItemTokens) -> Self {
        Self { text, tokens, nodes: vec![], spans: vec![], heights: vec![], errors: vec![] }
    }

    pub fn add(&mut self, start: usize, mut node: Node, end: usize) -> NodeId {
        let below = node.operands().iter().map(|id| self.heights[id.index()]).max().unwrap_or(0);
        if below == MAX_NESTING {
            let message = format!("expressions are nested more than {MAX_NESTING} deep");
            let problem = Problem::new(&LIMIT_EXCEEDED, start..start, message);
            self.errors.push(problem.help("name the inner parts with `let`"));
        }
        if below >= MAX_NESTING && !matches!(node, Node::Block { .. }) {
            node = Node::Error;
        }
        self.nodes.push(node);
        self.spans.push(start..end.max(start));
        self.heights.push(below.saturating_add(1));
        NodeId(self.nodes.len() as u32 - 1)
    }

    pub fn name(&self, start: usize, end: usize) -> Node {
        Node::Name(self.text[start..end].to_owned())
    }

    pub fn integer(&mut self, start: usize, end: usize) -> Node {
        self.text[start..end].replace('_', "").parse().map(Node::Integer).unwrap_or_else(|_| {
            let problem = Problem::new(&SYNTAX, start..end, "this number is too large");
            self.errors.push(problem.label(format!("whole numbers end at {}", i64::MAX)));
            Node::Error
        })
    }

    pub fn float(&mut self, start: usize, end: usize) -> Node {
        let value = self.text[start..end].replace('_', "").parse::<f32>();
        value.map_or(Node::Error, |value| Node::Float(value.to_bits()))
    }

    pub fn text(&mut self, start: usize, end: usize) -> NodeId {
        let node = unescape(&self.text[start + 1..end]).map(Node::Text).unwrap_or_else(|| {
            let problem = Problem::new(&SYNTAX, start..end, "this text has no closing `\"`");
            self.errors.push(problem.help("close it on the same line"));
            Node::Error
        });
        self.add(start, node, end)
    }

    /// A file of a newer version never reaches the parser.
    pub fn version(&mut self, number: NodeId) -> ItemKind {
        if !matches!(self.nodes[number.index()], Node::Integer(1..)) {
            let span = self.spans[number.index()].clone();
            let problem = Problem::new(&SYNTAX, span, "versions are whole numbers, from 1");
            self.errors.push(problem.help("write `version 1;`"));
        }
        ItemKind::Version { number }
    }

    pub fn block(&mut self, mut statements: Vec<Statement>, mut result: Option<NodeId>) -> Node {
        if let (None, Some(&Statement::Discarded { value, semicolon })) =
            (result, statements.last())
        {
            let message = "this `;` throws the result away";
            let span = semicolon..(semicolon + 1).min(self.text.len());
            let problem = Problem::new(&SYNTAX, span, message)
                .label("a body's last expression is its result")
                .help("remove the `;`");
            self.errors.push(problem.replacement(""));
            statements.pop();
            result = Some(value);
        }
        let lets = statements.into_iter().filter_map(|statement| match statement {
            Statement::Let(binding) => Some(binding),
            Statement::Discarded { value, .. } => {
                let span = self.spans[value.index()].clone();
                let problem = Problem::new(&SYNTAX, span, "this value has no name");
                self.errors.push(problem.help("write `let name =` before it"));
                None
            }
            Statement::Skipped => None,
        });
        Node::Block { lets: lets.collect(), result }
    }

    pub fn skipped(&mut self, start: usize, error: ParseError, end: usize) -> NodeId {
        self.report(error);
        self.add(start, Node::Error, end)
    }

    pub fn report(&mut self, error: ParseError) {
        self.errors.push(errors::describe(self.text, &self.tokens.lexemes, error));
    }

    /// The nodes, their spans, and the first error of each statement: the rest follow from it.
    pub fn finish(mut self) -> (Vec<Node>, Vec<Span>, Vec<Problem<Span>>) {
        self.errors.extend_from_slice(&self.tokens.repairs);
        self.errors.sort_by_key(|error| error.place.start);
        self.errors.dedup_by_key(|error| self.tokens.statement_at(error.place.start));
        (self.nodes, self.spans, self.errors)
    }
}

/// The value of a text after its opening quote; `None` if it is not closed.
///
/// Only `\"`, `\\` and `\u{…}` are escapes, so that a Windows path means what it says.
fn unescape(mut rest: &str) -> Option<String> {
    let mut value = String::new();
    loop {
        let (plain, special) = rest.split_at(rest.find(['"', '\\'])?);
        value.push_str(plain);
        let Some(escaped) = special.strip_prefix('\\') else { return Some(value) };
        let code = escaped.strip_prefix("u{").and_then(|code| code.split_once('}'));
        let coded = code.and_then(|(digits, after)| {
            Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, after))
        });
        let (character, after) = match escaped.chars().next()? {
            character @ ('"' | '\\') => (character, &escaped[1..]),
            _ => coded.unwrap_or(('\\', escaped)),
        };
        value.push(character);
        rest = after;
    }
}

/// `text` as a literal that reads back as `text`.
pub fn quote(text: &str) -> String {
    let escape = |character: char| match character {
        '"' | '\\' => format!("\\{character}"),
        _ if is_unprintable(character) => character.escape_unicode().to_string(),
        _ => character.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
