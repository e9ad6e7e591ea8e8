//! Messages, completions and figures lead to the right next step.

use serde_json::{Value, json};

use super::SKETCH;
use super::client::{Buffer, Editor};

/// The labels at the `|` of `marked`, in the server's order.
fn completions(editor: &mut Editor, marked: &str) -> Vec<String> {
    let buffer = editor.open("a.avior", &marked.replace('|', ""));
    let items = editor.ask("completion", buffer.at(marked));
    items.as_array().unwrap().iter().map(|item| item["label"].as_str().unwrap().into()).collect()
}

fn lens(editor: &mut Editor, buffer: &Buffer) -> String {
    let mut title = || editor.ask("codeLens", buffer.whole())[0]["command"]["title"].to_string();
    std::iter::repeat_with(&mut title).find(|title| !title.contains("scheduling")).unwrap()
}

#[test]
fn an_attribute_stands_above_an_operator_and_a_number_has_no_list() {
    let mut editor = Editor::start();
    let labels = completions(&mut editor, "model m(x: i8[4]) { conv2d(x, x, pad|) }");
    assert!(labels.contains(&"padding".into()) && !labels.contains(&"pad".into()));
    assert!(completions(&mut editor, "model m(x: i8[4]) { conv2d(pad|) }").contains(&"pad".into()));
    for number in ["i8(0.|", "i8(1e|", "i8(12|", "for i in 0..|"] {
        assert_eq!(completions(&mut editor, &format!("const Q = {number}")), [""; 0], "{number}");
    }
}

#[test]
fn paths_complete_lead_to_their_file_and_follow_it() {
    let mut editor = Editor::start();
    std::fs::create_dir(editor.folder.path().join("parts")).unwrap();
    for name in ["lib.avior", "w.safetensors", "parts/more.avior"] {
        editor.save(name, "");
    }
    assert_eq!(completions(&mut editor, "use \"|\";"), ["lib.avior", "parts/"]);
    assert_eq!(completions(&mut editor, "use \"parts/m|"), ["more.avior"]);
    assert_eq!(completions(&mut editor, "weights w = \"|"), ["w.safetensors", "parts/"]);

    let text = "use \"parts/more.avior\";\nweights w = \"w.safetensors\";";
    let buffer = editor.open("a.avior", text);
    assert_eq!(editor.ask("definition", buffer.at("w.safe|"))["uri"], editor.uri("w.safetensors"));
    for (old, new, expected) in [
        ("w.safetensors", "parts/v.safetensors", &["parts/v.safetensors"][..]),
        ("parts", "blocks", &["blocks/more.avior"]),
        ("a.avior", "parts/a.avior", &["more.avior", "../w.safetensors"]),
    ] {
        let files = json!([{"oldUri": editor.uri(old), "newUri": editor.uri(new)}]);
        let edit = editor.request("workspace/willRenameFiles", json!({"files": files}));
        let edits = edit["changes"][&buffer.uri].as_array().unwrap().iter();
        let texts = edits.map(|edit| edit["newText"].as_str().unwrap().trim_matches('"'));
        assert_eq!(Vec::from_iter(texts), expected);
    }
}

#[test]
fn formatting_says_why_it_did_nothing() {
    let mut editor = Editor::start();
    let buffer = editor.open("a.avior", "\nmodel m( {");
    let options = json!({"tabSize": 4, "insertSpaces": true});
    editor.ask("formatting", json!({"textDocument": {"uri": buffer.uri}, "options": options}));
    let shown = editor.wait(|message| message["method"] == "window/showMessage");
    assert!(shown["params"]["message"].as_str().unwrap().contains("line 2 has a syntax error"));
}

#[test]
fn all_broken_budgets_show_together_and_their_fixes_meet_them() {
    let mut editor = Editor::start();
    let budget = "#[budget(sram: 100 bytes, flash: 100 B, latency: 1 us)]\nmodel";
    let mut buffer = editor.open("a.avior", &SKETCH.replace("model", budget));
    assert_eq!(lens(&mut editor, &buffer).matches("over budget").count(), 3);
    for _ in 0..3 {
        let at = buffer.at("#[bud|get")["position"].take();
        let mut params = buffer.whole();
        params["range"] = json!({"start": at, "end": at});
        let fix = editor.ask("codeAction", params)[0].take();
        assert!(fix["title"].as_str().unwrap().starts_with("Raise the budget to"), "{fix}");
        let edits = &fix["edit"]["changes"][&buffer.uri];
        editor.apply(&mut buffer, edits);
        lens(&mut editor, &buffer);
    }
    assert!(!lens(&mut editor, &buffer).contains("over budget"), "{}", buffer.text);
}

#[test]
fn figures_are_announced_and_a_report_follows_a_renamed_model() {
    let mut editor = Editor::with(json!({"experimental": {"figuresChanged": true}}));
    let other = "model other(x: f32[4]) { tanh(x) }\n";
    let mut buffer = editor.open("a.avior", &format!("{other}{SKETCH}"));
    editor.wait(|message| message["method"] == "avior/figuresChanged");
    editor.replace(&mut buffer, "model net", "model renamed");
    let mut subject = json!({"textDocument": {"uri": buffer.uri}, "model": "net"});
    assert_eq!(editor.request("avior/report", subject.clone()), Value::Null);
    subject["index"] = 1.into();
    let page = editor.request("avior/report", subject).to_string();
    assert!(page.contains("<h1>renamed</h1>") && !page.contains("remark warning"), "{page}");

    editor.replace(&mut buffer, "tanh(x)", "tanh(tanh(y))");
    assert_eq!(lens(&mut editor, &buffer), "\"no figures until the errors are fixed\"");
}

#[test]
fn dense_names_the_size_of_a_sample() {
    let mut editor = Editor::start();
    for (input, features, rule, said) in [
        ("1, 23, 23, 16", 9216, "shape-mismatch", "expected [units, 8464]"),
        ("1, 23, 23, 16", 16, "regrouped-rows", "8,464 values"),
        ("1, 8192", 4096, "regrouped-rows", "into 2 rows"),
    ] {
        let layer = format!("dense(x, placeholder(Q[10, {features}]), out: Q)");
        let text = format!("const Q = i8(0.5, 0);\nmodel m(x: Q[{input}]) {{ {layer} }}");
        let buffer = editor.open(&format!("{features}.avior"), &text);
        let found = editor.diagnostics(&buffer).remove(0);
        assert!(found["code"] == rule && found["message"].to_string().contains(said), "{found}");
    }
}

#[test]
fn a_used_file_shows_the_errors_hints_and_hovers_of_a_caller_that_is_not_open() {
    let mut editor = Editor::start();
    editor.save(
        "net.avior",
        "use \"lib.avior\";\nmodel net(x: i8(0.5, 0)[1, 8, 8, 4]) { pool(pool(x)) }",
    );
    let mut library = editor.open("lib.avior", "fn pool(x) {\n    max_pool2d(x, size: 2)\n}\n");
    let hint = editor.ask("inlayHint", library.whole())[0]["label"].to_string();
    assert!(hint.contains("2 layers · NPU") && hint.contains("in net"), "{hint}");
    let hover = editor.ask("hover", library.at("max_|pool2d")).to_string();
    assert!(hover.contains("[1, 7, 7, 4]") && hover.contains("[1, 6, 6, 4]"), "{hover}");

    editor.replace(&mut library, "size: 2", "size: 20");
    let error = editor.diagnostics(&library).remove(0);
    assert_eq!(library.text_in(&error["range"]), "20");
}

#[test]
fn a_hint_gives_the_share_of_the_error_that_quantizing_recorded() {
    let folder = crate::folder::Folder::new();
    let layer = "dense(x, tensor(f32[2, 2], [0.3, -0.7, 0.11, 0.9]))";
    folder.write("float.avior", format!("model m(x: f32[1, 2]) {{ {layer} }}"));
    let samples = Vec::from_iter((0..64).flat_map(|n| (n as f32).sin().to_le_bytes()));
    folder.write("x.npy", crate::folder::npy("<f4", "(32, 2)", &samples));
    folder.run(0, "quantize float.avior --calibration x.npy --activations i8 -o m.avior");
    let mut editor = Editor::start();
    editor.save("m.safetensors", folder.read("m.safetensors"));
    let buffer = editor.open("m.avior", &folder.text("m.avior"));
    let hints = editor.ask("inlayHint", buffer.whole()).to_string();
    assert!(hints.contains("% of the quantization error"), "{hints}");
}
