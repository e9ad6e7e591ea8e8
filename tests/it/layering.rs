//! Imports run one way: down the rows that `docs/architecture.md` lists.

use std::collections::BTreeMap;
use std::fs;
use std::iter::Peekable;
use std::path::Path;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const PAGE: &str = include_str!("../../docs/architecture.md");

type ModulePath<'a> = Vec<&'a str>;

/// The listed modules of one folder, each with its row and the word that it stands in.
struct Order<'a>(BTreeMap<&'a str, (usize, &'a str)>);

impl<'a> Order<'a> {
    /// From the block of `page` that starts with the name of `folder`.
    fn of(page: &'a str, folder: &str) -> Self {
        let heading = format!("{folder}/");
        let rows = page.lines().skip_while(|line| *line != heading).skip(1);
        let rows = rows.take_while(|line| line.starts_with(' ')).enumerate();
        let words = rows.flat_map(|(row, line)| line.split_whitespace().map(move |w| (row, w)));
        Self(words.flat_map(|place| place.1.split('+').map(move |name| (name, place))).collect())
    }

    /// A module that is not listed lies below all rows.
    fn allows(&self, from: &str, to: &str) -> bool {
        match (self.0.get(from), self.0.get(to)) {
            (Some(from), Some(to)) => from == to || from.0 < to.0,
            (Some(_), None) => true,
            (None, _) => from == to,
        }
    }
}

/// The words and signs of a file, but for its comments, its `::` and its closing module of tests.
fn tokens(source: &str) -> impl Iterator<Item = &str> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let lines = source.lines().take_while(|line| *line != "mod tests {");
    lines.flat_map(move |line| {
        let mut rest = line.split("//").next().unwrap_or_default();
        std::iter::from_fn(move || {
            rest = rest.trim_start_matches([' ', ':']);
            let word = rest.len() - rest.trim_start_matches(is_word).len();
            let token;
            (token, rest) = rest.split_at(word.max(rest.chars().next()?.len_utf8()));
            Some(token)
        })
    })
}

/// Reads the rest of a path, or of a tree of them, that has got as far as `path`.
fn follow<'a>(
    tokens: &mut Peekable<impl Iterator<Item = &'a str>>,
    mut path: ModulePath<'a>,
    found: &mut Vec<ModulePath<'a>>,
) {
    while let Some(name) = tokens.next_if(|token| token.starts_with(char::is_alphabetic)) {
        match name {
            "crate" => path.clear(),
            "super" => _ = path.pop(),
            _ => path.push(name),
        }
    }
    // After a type, a brace opens its fields or a block.
    let is_module = !path.iter().any(|name| name.starts_with(char::is_uppercase));
    if is_module && tokens.next_if_eq(&"{").is_some() {
        follow(tokens, path.clone(), found);
        while tokens.next().is_some_and(|token| token != "}") {
            follow(tokens, path.clone(), found);
        }
    } else {
        found.push(path);
    }
}

/// What the source of `module` names by way of `crate::` or `super::`, from the crate's root.
fn imports<'a>(source: &'a str, module: &[&'a str]) -> Vec<ModulePath<'a>> {
    let (mut tokens, mut found) = (tokens(source).peekable(), Vec::new());
    while let Some(&token) = tokens.peek() {
        match token {
            "crate" | "super" => follow(&mut tokens, module.to_vec(), &mut found),
            _ => _ = tokens.next(),
        }
    }
    found
}

fn assert_follows_the_page(folder: &str) {
    let (order, root) = (Order::of(PAGE, folder), Path::new(ROOT).join(folder));
    let is_module =
        |name: &str| root.join(name).is_dir() || root.join(format!("{name}.rs")).exists();
    order.0.keys().for_each(|name| assert!(is_module(name), "`{name}` is gone from {folder}"));
    let parent = Vec::from_iter(folder.split('/').skip(1));
    let mut faults = Vec::new();
    for file in walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path()) {
        let stem = file.strip_prefix(&root).unwrap().with_extension("");
        let names = stem.iter().map(|name| name.to_str().unwrap());
        let names = Vec::from_iter(names.filter(|name| !matches!(*name, "mod" | "lib")));
        let is_code = file.extension().is_some_and(|ending| ending == "rs");
        let Some(from) = names.first().filter(|_| is_code && !names.contains(&"tests")) else {
            continue;
        };
        let source = fs::read_to_string(&file).unwrap();
        for path in imports(&source, &[&parent[..], &names].concat()) {
            let to = path.strip_prefix(&parent[..]).and_then(<[_]>::first);
            if to.is_some_and(|to| is_module(to) && !order.allows(from, to)) {
                faults.push(format!("{} imports {}", file.display(), path.join("::")));
            }
        }
    }
    assert!(faults.is_empty(), "against the order in docs/architecture.md: {faults:#?}");
}

#[test]
fn the_crate_imports_one_way() {
    assert_follows_the_page("src");
}

#[test]
fn the_back_end_imports_one_way() {
    assert_follows_the_page("src/ethosu");
}

/// The words of `source` that name a generation's module, its type, or a test for one.
fn generation_names(source: &str) -> Vec<&str> {
    let names = ["u55", "U55", "u85", "U85", "is_u65", "Architecture"];
    // Every second piece is a string, where messages may name the hardware.
    let code = source.split("\nmod tests {").take(1).flat_map(|code| code.split('"').step_by(2));
    code.flat_map(tokens).filter(|token| names.contains(token)).collect()
}

#[test]
fn only_the_registry_knows_the_generations() {
    let root = Path::new(ROOT).join("src/ethosu");
    let mut faults = Vec::new();
    for file in walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path()) {
        let stem = file.strip_prefix(&root).unwrap().with_extension("");
        let is_exempt = ["u55", "u85", "registry", "mod"].iter().any(|name| stem.starts_with(name))
            || stem.iter().any(|name| name == "tests");
        if file.extension().is_some_and(|ending| ending == "rs") && !is_exempt {
            let source = fs::read_to_string(&file).unwrap();
            let names = generation_names(&source).into_iter();
            faults.extend(names.map(|name| format!("{} names {name}", file.display())));
        }
    }
    assert!(faults.is_empty(), "ask the `Generation` instead: {faults:#?}");
}

#[test]
fn a_generation_is_seen_in_code_but_not_in_text() {
    let source = "use avior_rt::npu::u55::Register; // u85\nif npu.is_u65() { f(\"Ethos-U85\") }";
    assert_eq!(generation_names(source), ["u55", "is_u65"]);
}

#[test]
fn every_form_of_path_is_seen() {
    let source = "use crate::{a::{self, B}, c as d};\n// crate::no\nuse super::super::e::*;\n\
                  fn f() { crate::g::H { i: super::j() } }\nmod tests {\nuse crate::no;";
    let found = Vec::from_iter(imports(source, &["x", "y"]).iter().map(|path| path.join(" ")));
    assert_eq!(found, ["a self", "a B", "c as d", "e", "g H", "x j"]);
}

#[test]
fn only_lower_rows_and_partners_may_be_imported() {
    let order = Order::of("src/\n  top beside\n  left+right\n", "src");
    for (from, to) in [("top", "left"), ("left", "right"), ("right", "unlisted")] {
        assert!(order.allows(from, to), "{from} {to}");
    }
    for (from, to) in [("left", "top"), ("top", "beside"), ("unlisted", "left")] {
        assert!(!order.allows(from, to), "{from} {to}");
    }
}

#[test]
fn the_places_on_the_page_exist() {
    let quoted = PAGE.split("```").step_by(2).flat_map(|prose| prose.split('`').skip(1).step_by(2));
    for place in quoted.filter(|text| text.contains('/')) {
        assert!(Path::new(ROOT).join(place).exists(), "{place}");
    }
}
