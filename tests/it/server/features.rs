use serde_json::{Value, json};

use super::SKETCH;
use super::client::{Buffer, Editor};

fn sketch() -> (Editor, Buffer) {
    let mut editor = Editor::start();
    let buffer = editor.open("a.avior", SKETCH);
    (editor, buffer)
}

fn texts<'a>(list: &'a Value, pointer: &str) -> Vec<&'a str> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item.pointer(pointer).unwrap().as_str().unwrap())
        .collect()
}

fn with(mut params: Value, key: &str, value: Value) -> Value {
    params[key] = value;
    params
}

#[test]
fn hints_give_shape_placement_and_shares_that_add_up() {
    let (mut editor, mut buffer) = sketch();
    let hints = editor.ask("inlayHint", buffer.whole());
    let labels = texts(&hints, "/label");
    let (heads, shares): (Vec<_>, Vec<_>) =
        labels.iter().map(|l| l.rsplit_once(" · ").unwrap()).unzip();
    let expected = ["2 layers", "[1, 16, 16, 16]", "[1, 8, 8, 16]", "[1, 8, 8, 8]", "[1, 8, 8, 8]"];
    assert_eq!(heads, expected.map(|head| format!("{head} · NPU")));
    let total: f64 =
        shares[1..].iter().map(|share| share.trim_end_matches('%').parse::<f64>().unwrap()).sum();
    assert!((total - 100.0).abs() < 1.0, "{labels:?}");

    editor.replace(&mut buffer, "let pooled", "#[cpu] let pooled");
    let hints = editor.ask("inlayHint", buffer.whole());
    let label = hints[2]["label"].as_str().unwrap();
    assert!(label.starts_with("[1, 8, 8, 16] · CPU · roughly "), "{label}");
}

#[test]
fn the_lens_holds_the_model_against_its_budget() {
    let (mut editor, mut buffer) = sketch();
    editor.replace(&mut buffer, "model net", "#[budget(sram: 64 KiB, flash: 100 B)] model net");
    editor.replace(&mut buffer, "let pooled", "#[cpu] let pooled");
    let lenses = editor.ask("codeLens", buffer.whole());
    let title = texts(&lenses, "/command/title")[0];
    for part in [
        "3 of 4 operators on ethos-u55-128",
        "of 64.0 KiB",
        "of 100 B: over budget (estimate)",
        " on the CPU",
    ] {
        assert!(title.contains(part), "{title}");
    }
}

#[test]
fn hover_tells_of_layers_operators_and_functions() {
    let (mut editor, buffer) = sketch();
    let mut hover =
        |marked| editor.ask("hover", buffer.at(marked))["contents"]["value"].to_string();
    // 16 * 16 positions, 16 filters of 3 * 3 * 4; the range is 0.05 * (-128..=127).
    for fact in [
        "[1, 16, 16, 16]",
        "-6.4 to 6.35",
        "Fused: `relu6`",
        "MACs: 147,456",
        "Layout: ",
        "Encoded weights",
    ] {
        assert!(hover("(st|em").contains(fact), "{fact} in {}", hover("(st|em"));
    }
    assert!(hover("max_|pool2d").contains("Takes the largest value"));
    assert!(hover("stri|de").contains("The window's step"));
    assert!(hover("= bl|ock").contains(r"\\<b>block"));
}

#[test]
fn hover_follows_the_npu_to_ethos_u85() {
    let mut editor = Editor::start();
    let model = "model m(x: i8(0.5, 0)[9, 4], at: i32[3]) { let rows = gather(x, at); rows }";
    let [older, newer] = ["ethos-u55-128", "ethos-u85-256"].map(|npu| {
        let buffer = editor.open(&format!("{npu}.avior"), &format!("target \"{npu}\";\n{model}"));
        let problems = Value::from(editor.diagnostics(&buffer)).to_string();
        (problems, editor.ask("hover", buffer.at("let ro|ws"))["contents"]["value"].to_string())
    });
    assert!(older.0.contains("Ethos-U85 would run this layer"), "{}", older.0);
    assert!(older.1.contains("CPU"), "{}", older.1);
    assert!(newer.0 == "[]" && newer.1.contains("NPU") && !newer.1.contains("CPU"), "{newer:?}");
}

#[test]
fn completion_works_in_half_written_lines() {
    let mut editor = Editor::start();
    let header = r#"{"fc.filter":{"dtype":"I8","shape":[1],"data_offsets":[0,1]},"fc.a/b":{"dtype":"I8","shape":[1],"data_offsets":[1,2]}}"#;
    editor.save(
        "w.safetensors",
        [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &[0, 0]].concat(),
    );
    let mut complete = |marked: &str| {
        let text = format!("weights w = \"w.safetensors\";\n{marked}");
        let buffer = editor.open("a.avior", &text.replace('|', ""));
        texts(&editor.ask("completion", buffer.at(&text)), "/textEdit/newText").join(" ")
    };
    let model = |line: &str| format!("model m(x: i8[1, 4, 4, 1]) {{\nlet first = x;\n{line}\n}}");
    assert!(complete(&model("let y = max|")).starts_with("first x w "));
    assert_eq!(
        complete(&model("let y = max_pool2d(x, size: [2, 2], |, out: i8);")),
        "stride:  padding:  activation: "
    );
    assert_eq!(complete(&model("let y = max_pool2d(x, padding: s|")), "valid same");
    assert_eq!(complete(&model("let y = dense(x, w.|")), "fc");
    assert_eq!(complete(&model("let y = dense(x, w.fc.f|")), "\"a/b\" filter");
    assert_eq!(complete(&format!("fn f(p) {{ p.| }}\n{}", model("f(w.fc)"))), "\"a/b\" filter");
    assert!(complete("target \"ethos-|").contains("ethos-u65-512"));
    assert_eq!(complete("// a comment|"), "");
}

#[test]
fn signature_help_follows_the_argument() {
    let (mut editor, mut buffer) = sketch();
    editor.replace(&mut buffer, "stride: 2);", "stride: [2, ");
    let mut active = |marked| {
        let help = editor.ask("signatureHelp", buffer.at(marked));
        let signature = &help["signatures"][0];
        let span =
            &signature["parameters"][help["activeParameter"].as_u64().unwrap() as usize]["label"];
        let [start, end] = [0, 1].map(|side| span[side].as_u64().unwrap() as usize);
        signature["label"].as_str().unwrap()[start..end].to_owned()
    };
    assert_eq!(
        [active("[2, |"), active("(|stem"), active("(pooled, |")],
        ["stride: 1", "input", "channels"]
    );
}

#[test]
fn navigation_and_renaming_reach_files_that_are_not_open() {
    let mut editor = Editor::start();
    editor.save("user.avior", "use \"a.avior\";\nfn twice(x) { block(block(x, 4), channels: 4) }");
    let mut buffer = editor.open("a.avior", SKETCH);
    let definition = editor.ask("definition", buffer.at("(poo|led, 8"));
    assert_eq!(definition["range"]["start"], buffer.at("let |pooled")["position"]);
    let uses = with(buffer.at("fn bl|ock"), "context", json!({"includeDeclaration": false}));
    assert_eq!(editor.ask("references", uses).as_array().unwrap().len(), 4);

    let rename = |buffer: &Buffer, name| with(buffer.at("x, chan|nels"), "newName", json!(name));
    for refused in ["filter", "i8", "two words", "Q"] {
        assert!(editor.reply("textDocument/rename", rename(&buffer, refused))["error"].is_object());
    }
    let changes = editor.ask("rename", rename(&buffer, "width"))["changes"].take();
    assert_eq!(changes[editor.uri("user.avior")].as_array().unwrap().len(), 1);
    let own = changes[&buffer.uri].clone();
    editor.apply(&mut buffer, &own);
    assert_eq!(buffer.text, SKETCH.replace("channels", "width"));
    assert_eq!(
        texts(&editor.request("workspace/symbol", json!({"query": "TWc"})), "/name"),
        ["twice"]
    );
}

#[test]
fn structure_colours_and_formatting() {
    let (mut editor, mut buffer) = sketch();
    let symbols = editor.ask("documentSymbol", buffer.whole());
    assert_eq!(texts(&symbols, "/name"), ["Q", "block", "net"]);
    assert_eq!(texts(&symbols[2]["children"], "/name"), ["stem", "pooled", "deep"]);
    let folds = json!([{"startLine": 4, "endLine": 6}, {"startLine": 9, "endLine": 13}]);
    assert_eq!(editor.ask("foldingRange", buffer.whole()), folds);

    let data = editor.ask("semanticTokens/full", buffer.whole())["data"].take();
    let legend = &editor.capabilities["semanticTokensProvider"]["legend"]["tokenTypes"];
    let tokens = data.as_array().unwrap().chunks(5).take(4);
    let tokens: Vec<_> = tokens
        .map(|t| json!([t[0], t[1], t[2], legend[t[3].as_u64().unwrap() as usize]]))
        .collect();
    assert_eq!(
        json!(tokens),
        json!([
            [0, 0, 8, "comment"],
            [1, 0, 5, "keyword"],
            [0, 6, 1, "variable"],
            [0, 4, 2, "type"]
        ])
    );

    editor.replace(&mut buffer, "    let deep = block(pooled, 8);", "let deep=block( pooled,8 ) ;");
    let edits = editor.ask(
        "formatting",
        with(buffer.whole(), "options", json!({"tabSize": 4, "insertSpaces": true})),
    );
    editor.apply(&mut buffer, &edits);
    assert_eq!(buffer.text, SKETCH);
}

#[test]
fn a_quick_fix_removes_its_diagnostic() {
    let (mut editor, mut buffer) = sketch();
    editor.replace(&mut buffer, "max_pool2d(stem", "max_pool2d(stme");
    assert_eq!(editor.rules(&buffer), ["unknown-name"]);
    let action = editor.ask("codeAction", buffer.whole())[0].take();
    assert!(action["title"].as_str().unwrap().contains("`stem`"));
    let edits = action["edit"]["changes"][&buffer.uri].clone();
    editor.apply(&mut buffer, &edits);
    assert!(editor.rules(&buffer).is_empty());
}
