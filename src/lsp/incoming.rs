//! Rewrites the requests that `tower-lsp-server` would handle against the specification.

use serde_json::{Value, json};
use tower_lsp_server::jsonrpc::Request;

pub fn mend(request: Request) -> Request {
    match (request.method(), request.id().cloned()) {
        ("initialize", Some(id)) => {
            let params = greeting(request.params().unwrap_or(&Value::Null));
            Request::build("initialize").id(id).params(params).finish()
        }
        // The library never answers a `$/` request. Renamed, it gets "method not found".
        (method, Some(id)) if method.starts_with("$/") => {
            Request::build(format!("request {method}")).id(id).finish()
        }
        _ => request,
    }
}

/// The fields of `initialize` that we read. The library refuses a request with any unknown value.
/// The capabilities travel as `experimental`, which it leaves unread.
fn greeting(params: &Value) -> Value {
    json!({
        "capabilities": { "experimental": params["capabilities"] },
        "rootUri": params["rootUri"],
        "workspaceFolders": params["workspaceFolders"],
    })
}
