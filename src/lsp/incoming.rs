//! Mends the messages that the library would treat against the specification.

use serde_json::{Value, json};
use tower_lsp_server::jsonrpc::Request;

pub fn mend(request: Request) -> Request {
    match (request.method(), request.id().cloned()) {
        ("initialize", Some(id)) => {
            let params = greeting(request.params().unwrap_or(&Value::Null));
            Request::build("initialize").id(id).params(params).finish()
        }
        // It would never answer these. Under another name they get the error that is due.
        (method, Some(id)) if method.starts_with("$/") => {
            Request::build(format!("request {method}")).id(id).finish()
        }
        _ => request,
    }
}

/// Only what we read, since the library refuses the whole for one value that it does not know.
/// The capabilities travel as `experimental`, which it leaves unread.
fn greeting(params: &Value) -> Value {
    json!({
        "capabilities": { "experimental": params["capabilities"] },
        "rootUri": params["rootUri"],
        "workspaceFolders": params["workspaceFolders"],
    })
}
