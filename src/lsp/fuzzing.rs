//! The fuzz target for edits. It stands below the guard that keeps a panic from ending the server.

use serde_json::{Value, from_value, json};
use tower_lsp_server::ls_types::{TextDocumentItem, Uri};

use super::positions::Encoding;
use super::workspace::Workspace;

/// Never part of UTF-8.
const SEPARATOR: u8 = 0xff;
const MAX_EDITS: usize = 8;

/// A document, and then its edits: each a separator, two lines and columns, and the new text.
pub fn edits(bytes: &[u8]) {
    // The same bytes are also read as the client's raw stream.
    let mut stream = bytes;
    while super::transport::next_message(&mut stream).is_some() {}
    let uri: Uri = "untitled:fuzz".parse().expect("this is a URI");
    let mut parts = bytes.split(|&byte| byte == SEPARATOR);
    let text = String::from_utf8_lossy(parts.next().unwrap_or_default()).into_owned();
    let mut workspace = Workspace::default();
    workspace.abilities.encoding = [Encoding::Utf8, Encoding::Utf16][text.len() % 2];
    workspace.open(TextDocumentItem::new(uri.clone(), "avior".into(), 0, text));
    for (corners, new) in parts.filter_map(<[u8]>::split_first_chunk::<4>).take(MAX_EDITS) {
        let position =
            |at: usize| json!({ "line": corners[at] % 32, "character": corners[at + 1] });
        let range = json!({ "start": position(0), "end": position(2) });
        // Every request finds its fields in this one object.
        let request = json!({
            "textDocument": { "uri": uri, "version": 1 },
            "contentChanges": [{ "range": range, "text": String::from_utf8_lossy(new) }],
            "position": position(0),
            "range": range,
            "newName": "renamed",
            "context": { "diagnostics": [], "includeDeclaration": true },
        });
        workspace.edit(params(&request));
        ask_everything(&workspace, &uri, &request);
    }
    assert_matches_a_fresh_start(&workspace, &uri);
}

fn params<T: serde::de::DeserializeOwned>(request: &Value) -> T {
    from_value(request.clone()).expect("the request has every field")
}

fn ask_everything(workspace: &Workspace, uri: &Uri, request: &Value) {
    let at = &params(request);
    workspace.diagnostics(uri);
    workspace.completions(at);
    workspace.signature_help(at);
    workspace.hover(at);
    workspace.definition(at);
    workspace.highlights(at);
    workspace.references(&params(request));
    workspace.rename(&params(request));
    workspace.code_actions(&params(request));
    workspace.inlay_hints(&params(request));
    workspace.code_lenses(uri);
    workspace.formatting(uri);
    workspace.document_symbols(uri);
    workspace.folding_ranges(uri);
    workspace.semantic_tokens(uri);
}

fn assert_matches_a_fresh_start(edited: &Workspace, uri: &Uri) {
    let text = edited.document(uri).expect("it is open").text().to_owned();
    let mut fresh = Workspace { abilities: edited.abilities, ..Workspace::default() };
    fresh.open(TextDocumentItem::new(uri.clone(), "avior".into(), 0, text));
    assert_eq!(edited.diagnostics(uri), fresh.diagnostics(uri));
}
