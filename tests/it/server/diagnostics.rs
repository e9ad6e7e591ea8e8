use serde_json::json;

use super::SKETCH;
use super::client::Editor;

const POOL: &str =
    "model m(x: i8(0.5, 0)[1, 8, 8, 4]) {\r\n    /* */\r\n    max_pool2d(x, size: 2)\r\n}";

fn pool() -> String {
    POOL.replace("/* */", "// é😀")
}

#[test]
fn follow_each_edit_and_link_to_their_page() {
    let mut editor = Editor::start();
    let mut buffer = editor.open("untitled:Untitled-1", &pool());
    assert!(editor.rules(&buffer).is_empty());
    editor.replace(&mut buffer, "i8(0.5, 0)", "f32");
    let warning = editor.diagnostics(&buffer).remove(0);
    assert_eq!((&warning["severity"], &warning["range"]["start"]["line"]), (&json!(2), &json!(2)));
    let page = format!(".cache/avior/{}/npu-element-type.md", env!("CARGO_PKG_VERSION"));
    assert!(warning["codeDescription"]["href"].as_str().unwrap().ends_with(&page));
    assert!(editor.folder.path().join(page).exists());
    editor.replace(&mut buffer, "f32", "i8(0.5, 0)");
    assert!(editor.rules(&buffer).is_empty());
}

#[test]
fn count_columns_in_the_agreed_encoding() {
    let text = "const A = [\"é😀\", nope];";
    for (offered, column) in [("utf-16", 18), ("utf-8", 21)] {
        let mut editor = Editor::with(json!({"general": {"positionEncodings": [offered]}}));
        assert_eq!(editor.capabilities["positionEncoding"], offered);
        let buffer = editor.open("a.avior", text);
        assert_eq!(editor.diagnostics(&buffer)[0]["range"]["start"]["character"], column);
    }
}

#[test]
fn an_unsaved_edit_of_a_used_file_shows_at_the_call() {
    let mut editor = Editor::start();
    let library = "fn pool(x) { max_pool2d(x, size: 2) }";
    editor.save("lib.avior", library);
    let main =
        editor.open("main.avior", "use \"lib.avior\";\nmodel m(x: i8[1, 8, 8, 4]) { pool(x) }");
    assert!(editor.rules(&main).is_empty());
    let mut used = editor.open("lib.avior", library);
    editor.replace(&mut used, "size: 2", "size: 20");
    let error = editor.diagnostics(&main).remove(0);
    assert_eq!(main.text_in(&error["range"]), "pool");
    assert_eq!(used.text_in(&error["relatedInformation"][0]["location"]["range"]), "20");
    editor.notify("textDocument/didClose", json!({"textDocument": {"uri": used.uri}}));
    assert!(editor.rules(&main).is_empty());
}

#[test]
fn changes_on_disk_are_noticed_without_a_watcher() {
    let mut editor = Editor::start();
    let buffer = editor.open("a.avior", "target \"ethos-u55-64\";\nweights w = \"w.safetensors\";");
    assert_eq!(editor.rules(&buffer), ["unreadable-file"]);
    editor.save("w.safetensors", b"\x02\0\0\0\0\0\0\0{}");
    while !editor.rules(&buffer).is_empty() {}
    editor.save("avior.toml", "target = \"ethos-u65-256\"\n");
    assert!(editor.diagnostics(&buffer)[0]["message"].as_str().unwrap().contains("ethos-u65-256"));
}

#[test]
fn a_model_that_the_build_quantizes_is_no_fault() {
    let mut editor = Editor::start();
    editor.save("avior.toml", "calibration = \"samples.npy\"\n");
    let model = "#[require(npu)]\nmodel m(x: f32[1, 8]) { dense(x, placeholder(f32[4, 8])) }";
    let buffer = editor.open("a.avior", model);
    let found = editor.diagnostics(&buffer).remove(0);
    assert!(found["message"].as_str().unwrap().contains("the float model's"), "{found}");
    assert!(found["severity"].as_u64().unwrap() > 2, "{found}");
}

#[test]
fn a_blown_budget_follows_at_the_peak() {
    let mut editor = Editor::start();
    let buffer =
        editor.open("a.avior", &SKETCH.replace("model net", "#[budget(sram: 1 KiB)]\nmodel net"));
    assert!(editor.rules(&buffer).is_empty(), "the first answer does not wait for the scheduler");
    let error = editor.diagnostics(&buffer).remove(0);
    assert_eq!(error["code"], "over-budget");
    assert!(error["message"].as_str().unwrap().contains("alive at the peak: `"), "{error}");
}

#[test]
fn a_client_that_pulls_is_told_when_to_ask_again() {
    let refreshes = json!({"diagnostics": {"refreshSupport": true}});
    let mut editor =
        Editor::with(json!({"textDocument": {"diagnostic": {}}, "workspace": refreshes}));
    assert!(editor.capabilities["diagnosticProvider"].is_object());
    let buffer = editor.open("a.avior", &format!("#[budget(sram: 16 B)]\n{}", pool()));
    editor.wait(|message| message["method"] == "workspace/diagnostic/refresh");
    assert_eq!(editor.ask("diagnostic", buffer.whole())["items"][0]["code"], "over-budget");
}

#[test]
fn bad_and_cancelled_requests_are_answered_and_the_server_lives() {
    let mut editor = Editor::start();
    let buffer = editor.open("a.avior", SKETCH);
    let id = editor.begin("textDocument/codeLens", buffer.whole());
    editor.notify("$/cancelRequest", json!({"id": id}));
    let reply = editor.finish(id);
    assert!(reply["error"]["code"] == -32800 || reply["result"].is_array(), "{reply}");
    assert_eq!(editor.reply("textDocument/hover", json!({"position": 7}))["error"]["code"], -32602);
    let far =
        json!({"textDocument": {"uri": buffer.uri}, "position": {"line": 999, "character": 999}});
    assert!(editor.ask("hover", far).is_null());
    editor.request("shutdown", serde_json::Value::Null);
    assert_eq!(editor.exit_status(), Some(0));
    assert_eq!(Editor::start().exit_status(), Some(1));
}

#[test]
fn a_crates_settings_are_read_without_running_cargo_or_its_build_script() {
    let mut editor = Editor::start();
    let package = "[package]\nname = 'a'\n[package.metadata.avior]\ntarget = 'ethos-u55-32'";
    editor.save("Cargo.toml", package);
    editor.save("build.rs", r#"fn main() { std::fs::write("ran", "").unwrap() }"#);
    std::fs::create_dir(editor.folder.path().join("src")).unwrap();
    editor.save("src/lib.rs", "");
    let buffer = editor.open("a.avior", &format!("target \"ethos-u55-64\";\n{}", pool()));
    assert_eq!(editor.rules(&buffer), ["target"]);
    for trace in ["ran", "Cargo.lock", "target"] {
        assert!(!editor.folder.path().join(trace).exists(), "{trace}");
    }
}
