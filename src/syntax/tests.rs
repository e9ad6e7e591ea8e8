use std::path::Path;

use super::*;
use crate::generated_page::require_file;

const SOURCE: &str = r#"target "ethos-u55-128";
weights w = "kws.safetensors";
const WIDTH = 2 * 8;

/// One block.
fn separable(x, p) {
    let d = depthwise_conv2d(x, p.dw.0.1, p."a/b", padding: same, out: i8(p.dw.out));
    conv2d(d, p.pw.filter, activation: clip(-1.0, 6e0), out: i8(p.pw.out))
}

#[budget(sram: 256 KiB)]
model kws(mfcc: i8(w.mfcc)[1, 49, 10, 1]) {
    #[cpu]
    let stem = conv2d(mfcc, w.stem.weights, stride: [2, 2]);
    let (a, b) = (separable(stem, w.block1), stem);
    let pooled = reshape(a, shape: [1, 1_000]);
    softmax(pooled)
}
"#;

fn errors(text: &str) -> Vec<(usize, String)> {
    let line = |offset: usize| text[..offset].matches('\n').count() + 1;
    parse(text).errors.into_iter().map(|error| (line(error.place.start), error.message)).collect()
}

#[test]
fn parses_every_item() {
    assert_eq!(errors(SOURCE), []);
    assert_eq!(parse(SOURCE).items.len(), 5);
}

#[test]
fn items_are_equal_however_the_file_is_saved() {
    let items = |text: &str| parse(text).items.into_iter().map(|i| i.item).collect::<Vec<_>>();
    let saved =
        format!("\u{feff}// 模型\n{}", SOURCE.replace("    ", "\t\u{a0}")).replace('\n', "\r\n");
    assert_eq!(items(saved.trim_end()), items(SOURCE));
}

#[test]
fn deleting_any_token_gives_at_most_one_error_and_spares_other_items() {
    for lexeme in lexer::lex(SOURCE) {
        let text = format!("{} {}", &SOURCE[..lexeme.span.start], &SOURCE[lexeme.span.end..]);
        assert!(errors(&text).len() <= 1, "{:?} in\n{text}", errors(&text));
        assert!(parse(&text).items.len() >= 4, "{text}");
    }
}

#[test]
fn inserting_any_token_into_a_body_gives_at_most_one_error() {
    let body = SOURCE.find("let stem").unwrap()..SOURCE.rfind('}').unwrap();
    for lexeme in lexer::lex(SOURCE).iter().filter(|lexeme| body.contains(&lexeme.span.start)) {
        for stray in ["/* a; b */", "oops", "(", ")", "]", "@", ",", "=", "7"] {
            let (before, after) = SOURCE.split_at(lexeme.span.start);
            let text = format!("{before} {stray} {after}");
            assert!(errors(&text).len() <= 1, "{:?} in\n{text}", errors(&text));
        }
    }
}

#[test]
fn what_is_missing_is_reported_on_its_own_line() {
    let error = |body: &str| errors(&format!("model m(x: i8[1]) {{\n{body}\n}}"));
    assert_eq!(error("let a = f(x)\nlet b = a;\nb"), [(2, "expected `;`".into())]);
    assert_eq!(error("let a = f(x\nlet b = a;\nb"), [(2, "expected `,` or `)`".into())]);
    assert_eq!(error("let a =\nlet b = a;\nb"), [(2, "expected a value".into())]);
    assert_eq!(error("f(x);"), [(2, "this `;` throws the result away".into())]);
}

#[test]
fn numbers_and_lists_mean_the_same_however_they_are_spelt() {
    let item = |value: &str| {
        let parse = parse(&format!("const A = {value};"));
        assert_eq!(parse.errors, [], "{value}");
        parse.items[0].item.clone()
    };
    assert_eq!(
        item("f([1_000, 1e-3, 2E+2,], a: (x, y,),)"),
        item("f([1000, 0.001, 200.0], a: (x, y))")
    );
}

#[test]
fn pythons_habits_get_their_way_out() {
    for (text, help) in [("const A = [1., 2.0];", "`1.0`"), ("# Note\nconst A = 1;", "`//`")] {
        let errors = parse(text).errors;
        assert!(errors[0].help.as_ref().is_some_and(|own| own.contains(help)), "{errors:?}");
    }
}

#[test]
fn deep_nesting_is_one_error() {
    for (open, close) in [("[", ""), ("[", "]"), ("-", ""), ("1+", "")] {
        let text = format!("const A = {}1{};", open.repeat(50_000), close.repeat(50_000));
        assert_eq!(errors(&text).len(), 1, "{open}");
    }
}

#[test]
fn quoted_text_reads_back() {
    for text in ["plain", "a \"b\" \\ c\n\u{1b}", r"models\new\u{41}", "größe"] {
        let parse = parse(&format!("use {};", quote(text)));
        let item = &parse.items[0].item;
        assert_eq!(item.text(item.head()), text);
    }
}

#[test]
fn the_generated_parser_matches_the_grammar() {
    let grammar = Path::new(env!("CARGO_MANIFEST_DIR")).join("grammar");
    let scratch = tempfile::tempdir().unwrap();
    let mut lalrpop = lalrpop::Configuration::new();
    lalrpop.set_out_dir(scratch.path()).process_file(grammar.join("avior.lalrpop")).unwrap();
    let parser = std::fs::read_to_string(scratch.path().join("avior.rs")).unwrap();
    require_file(&grammar.join("generated/avior.rs"), &parser);
}
