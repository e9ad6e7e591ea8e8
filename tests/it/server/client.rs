//! A minimal editor: it speaks the protocol to a real `avior lsp` in a temporary folder.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

/// Only to end a test that would hang.
const TIMEOUT: Duration = Duration::from_secs(120);

pub struct Editor {
    pub folder: TempDir,
    pub capabilities: Value,
    server: Child,
    incoming: Receiver<Value>,
    unread: VecDeque<Value>,
    last_id: i64,
}

/// An open file, and the editor's own copy of its text.
pub struct Buffer {
    pub uri: String,
    pub text: String,
    pub version: i64,
}

impl Buffer {
    /// In UTF-16 units.
    pub fn position(&self, offset: usize) -> Value {
        let before = &self.text[..offset];
        let line = before.rsplit('\n').next().unwrap();
        json!({"line": before.matches('\n').count(), "character": line.encode_utf16().count()})
    }

    pub fn offset(&self, position: &Value) -> usize {
        (0..=self.text.len())
            .find(|&at| self.text.is_char_boundary(at) && self.position(at) == *position)
            .unwrap()
    }

    pub fn text_in(&self, range: &Value) -> &str {
        &self.text[self.offset(&range["start"])..self.offset(&range["end"])]
    }

    pub fn whole(&self) -> Value {
        let range = json!({"start": self.position(0), "end": self.position(self.text.len())});
        json!({"textDocument": {"uri": self.uri}, "range": range, "context": {"diagnostics": []}})
    }

    /// The parameters of a request at the `|` of `marked`, which is otherwise part of the text.
    pub fn at(&self, marked: &str) -> Value {
        let offset = self.text.find(&marked.replace('|', "")).unwrap() + marked.find('|').unwrap();
        json!({"textDocument": {"uri": self.uri}, "position": self.position(offset)})
    }
}

impl Editor {
    pub fn start() -> Self {
        Self::with(json!({}))
    }

    pub fn with(capabilities: Value) -> Self {
        let mut editor = Self::uninitialized();
        editor.initialize(json!({"capabilities": capabilities, "rootUri": editor.uri("")}));
        editor
    }

    pub fn uninitialized() -> Self {
        let folder = tempfile::Builder::new().prefix("avior modèles ").tempdir().unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_avior"));
        command
            .args(["lsp", "--stdio", "--clientProcessId=1"])
            .env("XDG_CACHE_HOME", folder.path().join(".cache"));
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (sender, incoming) = channel();
        let mut output = BufReader::new(server.stdout.take().unwrap());
        std::thread::spawn(move || {
            std::iter::from_fn(|| read_message(&mut output)).try_for_each(|m| sender.send(m))
        });
        Self {
            folder,
            capabilities: Value::Null,
            server,
            incoming,
            unread: VecDeque::new(),
            last_id: 0,
        }
    }

    pub fn initialize(&mut self, greeting: Value) {
        self.capabilities = self.request("initialize", greeting)["capabilities"].take();
        self.notify("initialized", json!({}));
    }

    pub fn uri(&self, name: &str) -> String {
        let path = self.folder.path().canonicalize().unwrap().join(name);
        let path =
            path.to_str().unwrap().replace('\\', "/").replace(' ', "%20").replace('è', "%C3%A8");
        // VS Code escapes a drive's colon.
        format!("file:///{}", path.trim_start_matches(['/', '?']).replace(':', "%3A"))
    }

    pub fn save(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.folder.path().join(name), contents).unwrap();
    }

    pub fn open(&mut self, name: &str, text: &str) -> Buffer {
        let uri = if name.contains(':') { name.to_owned() } else { self.uri(name) };
        let item = json!({"uri": uri, "languageId": "avior", "version": 1, "text": text});
        self.notify("textDocument/didOpen", json!({"textDocument": item}));
        Buffer { uri, text: text.to_owned(), version: 1 }
    }

    pub fn splice(&mut self, buffer: &mut Buffer, span: std::ops::Range<usize>, text: &str) {
        let range = json!({"start": buffer.position(span.start), "end": buffer.position(span.end)});
        buffer.text.replace_range(span, text);
        buffer.version += 1;
        let document = json!({"uri": buffer.uri, "version": buffer.version});
        let changes = json!([{"range": range, "text": text}]);
        self.notify(
            "textDocument/didChange",
            json!({"textDocument": document, "contentChanges": changes}),
        );
    }

    pub fn replace(&mut self, buffer: &mut Buffer, old: &str, new: &str) {
        let start = buffer.text.find(old).unwrap();
        self.splice(buffer, start..start + old.len(), new);
    }

    pub fn apply(&mut self, buffer: &mut Buffer, edits: &Value) {
        let span = |range: &Value| buffer.offset(&range["start"])..buffer.offset(&range["end"]);
        let mut edits: Vec<_> =
            edits.as_array().unwrap().iter().map(|e| (span(&e["range"]), &e["newText"])).collect();
        edits.sort_by_key(|(span, _)| span.start);
        for (span, text) in edits.into_iter().rev() {
            self.splice(buffer, span, text.as_str().unwrap());
        }
    }

    /// The next diagnostics that are pushed for the buffer's present version.
    pub fn diagnostics(&mut self, buffer: &Buffer) -> Vec<Value> {
        let is_ours = |m: &Value| {
            m["params"]["uri"] == buffer.uri && m["params"]["version"] == buffer.version
        };
        self.wait(is_ours)["params"]["diagnostics"].as_array().unwrap().clone()
    }

    pub fn rules(&mut self, buffer: &Buffer) -> Vec<String> {
        self.diagnostics(buffer)
            .iter()
            .map(|found| found["code"].as_str().unwrap().to_owned())
            .collect()
    }

    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        self.request(&format!("textDocument/{method}"), params)
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let mut reply = self.reply(method, params);
        assert_eq!(reply["error"], Value::Null, "{method}");
        reply["result"].take()
    }

    pub fn reply(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.finish(id)
    }

    pub fn begin(&mut self, method: &str, params: Value) -> i64 {
        self.last_id += 1;
        self.send(
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}),
        );
        self.last_id
    }

    pub fn finish(&mut self, id: i64) -> Value {
        self.wait(|message| message["id"] == id && message["method"].is_null())
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    pub fn wait(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(at) = self.unread.iter().position(&is_wanted) {
                return self.unread.remove(at).unwrap();
            }
            let message = self.incoming.recv_timeout(TIMEOUT).expect("the server fell silent");
            if !message["id"].is_null() && !message["method"].is_null() {
                self.send(json!({"jsonrpc": "2.0", "id": message["id"], "result": null}));
            }
            self.unread.push_back(message);
        }
    }

    /// Sends `exit` with standard input left open, as Neovim does.
    pub fn exit_status(mut self) -> Option<i32> {
        let input = self.server.stdin.take();
        write_message(input.as_ref().unwrap(), &json!({"jsonrpc": "2.0", "method": "exit"}));
        self.server.wait().unwrap().code()
    }

    pub fn send_raw(&mut self, frame: &str) {
        self.server.stdin.as_ref().unwrap().write_all(frame.as_bytes()).unwrap();
    }

    /// The server's resident memory.
    #[cfg(target_os = "linux")]
    pub fn resident_bytes(&self) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.server.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
        line.trim_end_matches("kB").trim().parse::<usize>().unwrap() << 10
    }

    fn send(&mut self, message: Value) {
        write_message(self.server.stdin.as_ref().unwrap(), &message);
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        _ = self.server.kill();
        _ = self.server.wait();
    }
}

fn write_message(mut input: impl Write, message: &Value) {
    let body = message.to_string();
    input.write_all(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes()).unwrap();
}

fn read_message(output: &mut BufReader<impl Read>) -> Option<Value> {
    let headers = output.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let length =
        headers.filter_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok()).last()?;
    let mut body = vec![0; length];
    output.read_exact(&mut body).ok()?;
    serde_json::from_slice(&body).ok()
}
