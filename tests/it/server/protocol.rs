//! What version 3.17 of the specification demands of any server.

use serde_json::{Value, json};

use super::SKETCH;
use super::client::Editor;

const LIBRARY: &str = "fn pool(x) { max_pool2d(x, size: 20) }";
const USER: &str = "use \"lib.avior\";\nmodel m(x: i8[1, 8, 8, 4]) { pool(x) }";

/// A client that names each feature, and claims nothing beyond its first version.
fn plainest_editor() -> Editor {
    let features = [
        "hover",
        "completion",
        "signatureHelp",
        "documentSymbol",
        "codeAction",
        "rename",
        "publishDiagnostics",
    ];
    let features: Value = features.into_iter().map(|name| (name, json!({}))).collect();
    Editor::with(json!({"textDocument": features}))
}

#[test]
fn requests_out_of_turn_or_unknown_get_their_errors() {
    let mut editor = Editor::uninitialized();
    let error =
        |editor: &mut Editor, method| editor.reply(method, json!({}))["error"]["code"].take();
    assert_eq!(error(&mut editor, "avior/targets"), -32002);
    editor.initialize(json!({"capabilities": {}}));
    assert_eq!(error(&mut editor, "initialize"), -32600);
    assert_eq!(error(&mut editor, "$/unknown"), -32601);
    assert_eq!(error(&mut editor, "unknown"), -32601);
    editor.request("shutdown", Value::Null);
    assert_eq!(error(&mut editor, "avior/targets"), -32600);
    assert_eq!(editor.exit_status(), Some(0));
}

#[test]
fn values_of_a_later_protocol_do_not_stop_the_start() {
    let mut editor = Editor::uninitialized();
    let features = json!({
        "hover": {"contentFormat": ["asciidoc", "markdown"]},
        "foldingRange": {"foldingRangeKind": {"valueSet": ["comment", "custom"]}},
        "rename": {"prepareSupport": true},
    });
    editor.initialize(json!({"capabilities": {"textDocument": features}, "trace": "compact"}));
    assert_eq!(editor.capabilities["renameProvider"]["prepareProvider"], true);
    let buffer = editor.open("a.avior", SKETCH);
    assert_eq!(editor.ask("hover", buffer.at("soft|max"))["contents"]["kind"], "markdown");
}

#[test]
fn a_plain_client_gets_plain_answers() {
    let mut editor = plainest_editor();
    assert_eq!(editor.capabilities["renameProvider"], true);
    assert_eq!(editor.capabilities["codeActionProvider"], false);
    let buffer = editor.open("a.avior", SKETCH);
    assert_eq!(editor.ask("hover", buffer.at("soft|max"))["contents"]["kind"], "plaintext");

    let items = editor.ask("completion", buffer.at("soft|max"));
    for item in items.as_array().unwrap() {
        assert!(
            item["kind"].as_u64().unwrap() <= 18 && !item["documentation"].is_object(),
            "{item}"
        );
    }
    assert!(items.as_array().unwrap().iter().any(|item| item["label"] == "Q"));

    let signature = editor.ask("signatureHelp", buffer.at("(pooled, |"))["signatures"][0].take();
    assert_eq!(signature["parameters"][1]["label"], "channels");
    assert!(signature["documentation"].is_string());

    let stem = editor.ask("documentSymbol", buffer.whole())[4].take();
    assert_eq!([&stem["name"], &stem["containerName"]], ["stem", "net"]);
    assert_eq!(buffer.text_in(&stem["location"]["range"]), "stem");
}

#[test]
fn a_plain_client_finds_related_places_in_the_message() {
    let mut editor = plainest_editor();
    editor.save("lib.avior", LIBRARY);
    let buffer = editor.open("a.avior", USER);
    let error = editor.diagnostics(&buffer).remove(0);
    assert!(
        error["message"].as_str().unwrap().contains("lib.avior:1:34: the cause is here"),
        "{error}"
    );
    assert!(error["relatedInformation"].is_null() && error["codeDescription"].is_null());
}

#[test]
fn no_parameter_is_marked_past_the_last() {
    let mut editor = Editor::start();
    let buffer = editor.open("a.avior", &SKETCH.replace("pooled, 8", "pooled, 8, 9"));
    let help = editor.ask("signatureHelp", buffer.at("8, |9"));
    assert_eq!(help["signatures"][0]["label"], "block(x, channels)");
    assert!(help["signatures"][0]["parameters"].is_null() && help["activeParameter"].is_null());
}

#[test]
fn the_empty_kind_of_action_covers_quick_fixes() {
    let mut editor = Editor::start();
    let buffer = editor.open("a.avior", &SKETCH.replace("(stem", "(stme"));
    for (kind, is_offered) in [("", true), ("quickfix", true), ("refactor", false)] {
        let mut params = buffer.whole();
        params["context"]["only"] = json!([kind]);
        assert_eq!(editor.ask("codeAction", params)[0].is_object(), is_offered, "{kind}");
    }
}

#[test]
fn every_line_end_gives_the_same_answers() {
    let mut editor = Editor::start();
    let [unix, others @ ..] = ["\n", "\r\n", "\r"].map(|line_end| {
        let name = format!("untitled:{}", line_end.escape_debug()).replace('\\', "");
        let mut buffer = editor.open(&name, &SKETCH.replace('\n', line_end));
        let place = |line, character| json!({"line": line, "character": character});
        // The second edit counts on the first, and ends past its line.
        let changes = json!([
            {"range": {"start": place(12, 0), "end": place(12, 0)}, "text": line_end},
            {"range": {"start": place(14, 4), "end": place(14, 999)}, "text": "relu(dep)"},
        ]);
        buffer.version += 1;
        let document = json!({"uri": buffer.uri, "version": buffer.version});
        editor.notify(
            "textDocument/didChange",
            json!({"textDocument": document, "contentChanges": changes}),
        );
        let params = json!({
            "textDocument": document,
            "position": place(4, 4),
            "range": {"start": place(0, 0), "end": place(99, 0)},
            "options": {"tabSize": 4, "insertSpaces": true},
        });
        let methods = [
            "hover",
            "inlayHint",
            "foldingRange",
            "semanticTokens/full",
            "documentSymbol",
            "formatting",
        ];
        json!([
            editor.diagnostics(&buffer),
            methods.map(|method| editor.ask(method, params.clone()))
        ])
    });
    assert_eq!(unix[0][0]["range"]["start"], json!({"line": 14, "character": 9}));
    assert_eq!(others, [unix.clone(), unix]);
}

#[test]
fn a_closed_document_is_left_without_diagnostics() {
    let mut editor = Editor::start();
    let buffers: Vec<_> = (0..20).map(|n| editor.open(&format!("{n}.avior"), "model {")).collect();
    let last = buffers.iter().max_by_key(|buffer| &buffer.uri).unwrap();
    editor.notify("textDocument/didClose", json!({"textDocument": {"uri": last.uri}}));
    let end = editor.open("z.avior", "");
    let is_wanted =
        |message: &Value| [&last.uri, &end.uri].iter().any(|&uri| message["params"]["uri"] == *uri);
    let published = std::iter::repeat_with(|| editor.wait(is_wanted)["params"].take());
    let last_word = published.take_while(|params| params["uri"] == last.uri).last();
    assert_eq!(last_word.unwrap()["diagnostics"], json!([]));
}

#[test]
fn figures_and_colours_are_refreshed_when_a_used_file_changes() {
    let features = ["inlayHint", "codeLens", "semanticTokens"];
    let workspace: Value =
        features.into_iter().map(|name| (name, json!({"refreshSupport": true}))).collect();
    let mut editor = Editor::with(json!({"workspace": workspace}));
    let await_refreshes = |editor: &mut Editor| {
        features.map(|name| {
            editor.wait(|message| message["method"] == format!("workspace/{name}/refresh"))
        })
    };
    // The model has an error throughout, so no refresh comes from scheduling.
    editor.save("lib.avior", LIBRARY);
    let buffer = editor.open("a.avior", USER);
    editor.diagnostics(&buffer);
    editor.save("lib.avior", "");
    await_refreshes(&mut editor);
    let mut library = editor.open("lib.avior", "");
    await_refreshes(&mut editor);
    editor.splice(&mut library, 0..0, LIBRARY);
    await_refreshes(&mut editor);
}

#[test]
#[cfg(unix)]
fn files_are_named_below_the_folder_that_the_client_opened() {
    let mut editor = Editor::uninitialized();
    std::fs::create_dir(editor.folder.path().join("real")).unwrap();
    std::os::unix::fs::symlink("real", editor.folder.path().join("link")).unwrap();
    editor.save("real/lib.avior", LIBRARY);
    editor.initialize(json!({"capabilities": {}, "rootUri": editor.uri("link")}));
    let buffer = editor.open("link/a.avior", USER);
    assert_eq!(editor.ask("definition", buffer.at("po|ol(x"))["uri"], editor.uri("link/lib.avior"));
}
