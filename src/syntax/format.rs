//! The formatter. It settles spaces, indentation and the lines of statements, and keeps comments
//! and the author's line breaks inside expressions, so a layer stays on the line it was given.

use super::lexer::{Lexeme, Token, lex};

const INDENT: &str = "    ";

/// `text` formatted; `None` if it has a syntax error.
pub fn format(text: &str) -> Option<String> {
    if !super::parse(text).errors.is_empty() {
        return None;
    }
    let text = &*super::with_line_feeds(text);
    let lexemes = lex(text);
    let mut writer = Writer { spread: spread_blocks(text, &lexemes), ..Writer::default() };
    for (index, lexeme) in lexemes.iter().enumerate() {
        let gap = &text[lexemes[..index].last().map_or(0, |last| last.span.end)..lexeme.span.start];
        writer.write(index, lexeme.token, text[lexeme.span.clone()].trim_end(), gap);
    }
    let formatted = if writer.out.is_empty() { writer.out } else { writer.out + "\n" };
    Some(if text.contains("\r\n") { formatted.replace('\n', "\r\n") } else { formatted })
}

/// For each token, whether it is a brace of a block that gets lines of its own: any but an inner
/// block that is written on one line and has no statement.
fn spread_blocks(text: &str, lexemes: &[Lexeme]) -> Vec<bool> {
    let mut spread = vec![false; lexemes.len()];
    let mut open = Vec::new();
    for (index, lexeme) in lexemes.iter().enumerate() {
        match lexeme.token {
            Token::OpenBrace => open.push(index),
            Token::CloseBrace => {
                let start = open.pop().unwrap_or(index);
                let inside = &text[lexemes[start].span.start..lexeme.span.start];
                let head = lexemes[..start].iter().rfind(|earlier| earlier.token.starts_item());
                let is_body =
                    open.is_empty() && head.is_some_and(|head| head.token != Token::Const);
                spread[index] = is_body || inside.contains(['\n', ';']);
                spread[start] = spread[index];
            }
            _ => {}
        }
    }
    spread
}

#[derive(Default)]
struct Writer {
    out: String,
    spread: Vec<bool>,
    /// For each open bracket, the indentation of the line that opened it.
    open: Vec<usize>,
    indentation: usize,
    /// The last token that is no comment.
    last: Option<Token>,
    after_comment: bool,
    after_unary: bool,
    /// How many line breaks the last token asks for.
    owed: usize,
    /// The depth at which an annotation started.
    annotation: Option<usize>,
    in_const: bool,
    in_statement: bool,
}

impl Writer {
    fn write(&mut self, index: usize, token: Token, spelling: &str, gap: &str) {
        let closes = matches!(token, Token::CloseParen | Token::CloseBracket | Token::CloseBrace);
        let breaks = self.breaks_before(index, token, gap.matches('\n').count());
        if breaks > 0 {
            let goes_on = self.in_statement && self.last != Some(Token::Comma) && self.owed == 0;
            let goes_on =
                goes_on && !matches!(self.last, Some(Token::OpenParen | Token::OpenBracket));
            let inner = self.open.last().map_or(0, |opened| opened + usize::from(!closes));
            self.indentation = inner
                + usize::from(
                    goes_on
                        && !closes
                        && !matches!(token, Token::Comment | Token::OpenBrace | Token::Else),
                );
            self.out += &"\n".repeat(breaks);
            self.out += &INDENT.repeat(self.indentation);
        } else if !self.out.is_empty() && self.wants_space(token) {
            self.out.push(' ');
        }
        self.out += spelling;
        self.after_comment = token == Token::Comment;
        if token != Token::Comment {
            self.advance(index, token);
        } else if breaks > 0 {
            self.owed = self.owed.min(1);
        }
    }

    fn breaks_before(&self, index: usize, token: Token, written: usize) -> usize {
        let joins =
            matches!(token, Token::OpenBrace | Token::Else | Token::Comma | Token::Semicolon);
        match token {
            _ if self.out.is_empty() => 0,
            Token::Comment if written == 0 => 0,
            Token::CloseBrace if self.spread[index] => 1,
            _ if self.after_comment => written.clamp(1, 2).max(self.owed),
            _ if self.last == Some(Token::OpenBrace) => self.owed,
            _ if joins => 0,
            _ => written.min(2).max(self.owed),
        }
    }

    fn wants_space(&self, token: Token) -> bool {
        use Token::*;
        let Some(last) = self.last else { return true };
        match (last, token) {
            (_, Comment) | (Integer, Position) => true,
            (OpenParen | OpenBracket | Dot | DotDot | Hash, _) => false,
            (
                _,
                CloseParen | CloseBracket | Comma | Semicolon | Colon | Dot | DotDot | Position,
            ) => false,
            (_, OpenParen | OpenBracket) if last.ends_value() => false,
            _ => !self.after_unary,
        }
    }

    fn advance(&mut self, index: usize, token: Token) {
        let follows_value = self.in_statement && self.last.is_some_and(Token::ends_value);
        self.after_unary = token == Token::Bang || token == Token::Minus && !follows_value;
        self.in_const = if token.starts_item() { token == Token::Const } else { self.in_const };
        (self.last, self.owed, self.in_statement) = (Some(token), 0, true);
        match token {
            Token::Hash => self.annotation = Some(self.open.len()),
            Token::OpenParen | Token::OpenBracket | Token::OpenBrace => {
                self.open.push(self.indentation)
            }
            Token::CloseParen | Token::CloseBracket | Token::CloseBrace => {
                self.indentation = self.indentation.min(self.open.pop().unwrap_or(0));
            }
            _ => {}
        }
        let ends_annotation = token == Token::CloseBracket
            && self.annotation.take_if(|depth| *depth == self.open.len()).is_some();
        if token == Token::CloseBrace && self.open.is_empty() && !self.in_const {
            (self.owed, self.in_statement) = (2, false);
        } else if token == Token::Semicolon
            || ends_annotation
            || token == Token::OpenBrace && self.spread[index]
        {
            (self.owed, self.in_statement) = (1, false);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIDY: &str = "weights w = \"a.safetensors\"; // trained
const STAGES = [
    (1, -2), // first
    (3, 4 - 1),
];

/// A block.
fn block(x, n) {
    let y = if !(n < 2) { x } else { add(x, w.a.0.1, out: i8(0.5, -1)) };

    // The rest.
    conv2d(y, w[\"f\" + n],
        stride: 2)
}

#[budget(sram: 1 KiB)]
model m(x: i8[1, 2]) {
    #[cpu]
    let (a, b) = for i in 0..3 from y = x {
        block(y, i)
    };
    (a, b)
}
";

    #[test]
    fn tidy_text_is_left_alone_with_its_line_endings() {
        assert_eq!(format(TIDY).unwrap(), TIDY);
        let windows = TIDY.replace('\n', "\r\n");
        assert_eq!(format(&windows).unwrap(), windows);
    }

    #[test]
    fn untidy_text_becomes_tidy() {
        let untidy = TIDY
            .replace("    ", "\t")
            .replace(", ", "  ,")
            .replace(" = ", "=")
            .replace("]\nmodel", "] model")
            .replace("}\n\n#", "} #")
            .replace("2]) {\n", "2])\n{\n\n\n")
            .replace(";\n\n", ";\n\n\n\n")
            .replace("(a  ,b)\n}\n", "( a,b ) }");
        assert_eq!(format(&untidy).unwrap(), TIDY);
    }

    #[test]
    fn text_with_an_error_is_not_touched() {
        assert_eq!(format("model m( {"), None);
    }
}
