//! After any edits the server says what it would say of the same text at a fresh start.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::json;

use super::SKETCH;
use super::client::{Buffer, Editor};

const SNIPPETS: [&str; 22] = [
    "",
    ";",
    ",",
    "(",
    ")",
    "}",
    "{",
    "\n",
    "\"",
    "// ",
    "é😀",
    "9",
    "0",
    ".",
    "f32",
    "stem",
    "#[cpu]",
    "\nconst Q = f32;\n",
    "\nuse \"lib.avior\";\n",
    "\nlet image = softmax(image);\n",
    "\nfn softmax(x) { pool(x) }\n",
    "\n#[budget(sram: 2 KiB)]\n",
];
const REQUESTS: [&str; 6] =
    ["hover", "completion", "signatureHelp", "definition", "documentHighlight", "prepareRename"];
const LIBRARY: &str = "fn pool(x) { max_pool2d(x, size: 7) }";

/// Everything that the server says about the whole buffer, once it is scheduled.
fn verdict(editor: &mut Editor, buffer: &Buffer) -> String {
    editor.ask("codeLens", buffer.whole());
    let methods = [
        "diagnostic",
        "inlayHint",
        "codeLens",
        "codeAction",
        "semanticTokens/full",
        "documentSymbol",
        "foldingRange",
    ];
    let answers = json!(methods.map(|method| editor.ask(method, buffer.whole()))).to_string();
    let folder = editor.folder.path().file_name().unwrap().to_str().unwrap();
    answers.replace(folder.rsplit(' ').next().unwrap(), "")
}

#[test]
fn equal_a_fresh_start() {
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
    let mut below = |bound: usize| random.next_u32() as usize % bound;
    let mut editor = Editor::start();
    editor.save("lib.avior", LIBRARY);
    let mut buffer = editor.open("a.avior", SKETCH);
    let mut verdicts = std::collections::HashSet::new();
    for step in 0..240 {
        if step % 4 == 0 {
            let whole = 0..buffer.text.len();
            editor.splice(&mut buffer, whole, SKETCH);
        }
        let (text, snippet) = (&buffer.text, SNIPPETS[below(SNIPPETS.len())]);
        let mut start = text.floor_char_boundary(below(text.len()));
        let mut end = text.floor_char_boundary(start + below(3));
        if snippet.ends_with('\n') {
            start = text[..start].rfind('\n').unwrap_or(0);
            end = start;
        }
        editor.splice(&mut buffer, start..end, snippet);
        let at = json!({"textDocument": {"uri": buffer.uri}, "position": buffer.position(start + snippet.len())});
        editor.ask(REQUESTS[below(REQUESTS.len())], at);
        if below(3) == 0 {
            let mut fresh = Editor::start();
            fresh.save("lib.avior", LIBRARY);
            let reopened = fresh.open("a.avior", &buffer.text);
            let expected = verdict(&mut fresh, &reopened);
            assert_eq!(verdict(&mut editor, &buffer), expected, "{}", buffer.text);
            verdicts.insert(expected);
        }
    }
    assert!(verdicts.len() > 40, "the edits should lead to many different states");
}
