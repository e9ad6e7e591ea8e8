//! The server outlasts malformed messages, many saves and many warnings.

use serde_json::{Value, json};

use super::SKETCH;
use super::client::Editor;

fn frame(header: &str, body: &str) -> String {
    format!("{header}: {}\r\n\r\n{body}", body.len())
}

#[test]
fn a_message_that_cannot_be_decoded_gets_an_error_and_the_next_an_answer() {
    let mut editor = Editor::start();
    let buffer = editor.open("a.avior", SKETCH);
    for (message, code) in [
        (frame("Content-Length", "{\"jsonrpc\": "), -32700),
        (frame("Content-Length", ""), -32700),
        (frame("Content-Length", "[1]"), -32600),
        (frame("Content-Length", "{\"jsonrpc\": \"2.0\", \"method\": 7}"), -32600),
        (frame("Length", "{}"), -32700),
    ] {
        editor.send_raw(&message);
        let reply = editor.wait(|reply| reply["error"].is_object());
        assert_eq!((&reply["id"], &reply["error"]["code"]), (&Value::Null, &json!(code)));
        assert!(editor.ask("hover", buffer.at("soft|max")).is_object(), "after {message}");
    }
}

#[test]
fn a_header_in_any_case_and_half_a_surrogate_pair_keep_the_text_in_step() {
    let mut editor = Editor::start();
    let mut buffer = editor.open("a.avior", SKETCH);
    buffer.text = SKETCH.replace("softmax(deep)", "let _t = \"¤\"; softmax(deep)");
    buffer.version += 1;
    let document = json!({"uri": buffer.uri, "version": buffer.version});
    let params = json!({"textDocument": document, "contentChanges": [{"text": buffer.text}]});
    let change = json!({"jsonrpc": "2.0", "method": "textDocument/didChange", "params": params});
    editor.send_raw(&frame("content-length", &change.to_string().replace('¤', "\\ud83d")));
    let hover = editor.ask("hover", buffer.at("soft|max"));
    assert_eq!(buffer.text_in(&hover["range"]), "softmax");
}

#[cfg(target_os = "linux")]
#[test]
fn old_weights_and_closed_models_are_freed() {
    /// Above the size from which the allocator returns memory to the system at once.
    const PADDING: usize = 40 << 20;
    let weights = |round: u8| {
        let header = json!({
            "k": {"dtype": "I32", "shape": [1], "data_offsets": [0, 4]},
            "rest": {"dtype": "U8", "shape": [PADDING], "data_offsets": [4, 4 + PADDING]},
        });
        let header = header.to_string();
        let length = (header.len() as u64).to_le_bytes();
        [&length, header.as_bytes(), &[round, 0, 0, 0], &vec![0; PADDING]].concat()
    };
    let mut editor = Editor::start();
    editor.save("w.safetensors", weights(0));
    let text = "weights w = \"w.safetensors\";\nmodel m(x: i32[4]) { add(x, w.k) }";
    let buffer = editor.open("a.avior", text);
    let document = json!({"textDocument": {"uri": buffer.uri}});
    for round in 1..=6 {
        editor.save("new", weights(round));
        let folder = editor.folder.path();
        std::fs::rename(folder.join("new"), folder.join("w.safetensors")).unwrap();
        editor.notify("textDocument/didSave", document.clone());
        while editor.ask("codeLens", buffer.whole()).to_string().contains("scheduling") {}
    }
    let open = editor.resident_bytes();
    assert!(open < 4 * PADDING, "{open} bytes");
    editor.notify("textDocument/didClose", document);
    editor.ask("codeLens", buffer.whole());
    assert!(editor.resident_bytes() < open - PADDING / 2);
}

#[test]
fn one_request_fixes_only_the_diagnostics_nearest_the_cursor() {
    let mut editor = Editor::start();
    let layers: String = (0..300).map(|_| "let x = max_pool2d(x, size: 1); ").collect();
    let buffer = editor.open("a.avior", &format!("model m(x: f32[1, 2, 2, 1]) {{ {layers}x }}"));
    let mut params = buffer.whole();
    let last = buffer.text.rfind("let").unwrap();
    params["range"] =
        json!({"start": buffer.position(last + 10), "end": buffer.position(last + 10)});
    let actions = editor.ask("codeAction", params);
    assert_eq!(actions.as_array().unwrap().len(), 64);
    assert_eq!(
        buffer.offset(&actions[0]["edit"]["changes"][&buffer.uri][0]["range"]["start"]),
        last
    );
}
