//! Reads the client's messages, and hands `tower-lsp-server` only those that it can decode: its own
//! reader ends at the first that it cannot.

use std::io::{self, BufRead, Read};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, ReadBuf};
use tokio::sync::mpsc;
use tower_lsp_server::jsonrpc::{Error, Id, Request, Response};

/// Room for a source file of the greatest length, with every character escaped.
const MAX_BODY_BYTES: u64 = 128 << 20;
const MAX_HEADER_BYTES: u64 = 1 << 20;
/// Only the library can write to the client. So a refused message is replaced by a request with one
/// of these ids, and [`restore_error`] replaces the answer to that.
const NOT_JSON: &str = "avior: not JSON";
const NOT_A_MESSAGE: &str = "avior: not a message";

/// Standard input, as well-formed frames.
pub struct Input {
    frames: mpsc::Receiver<Bytes>,
    unread: Bytes,
}

impl Input {
    pub fn start() -> Self {
        let (sender, frames) = mpsc::channel(1);
        std::thread::spawn(move || {
            let mut input = io::stdin().lock();
            std::iter::from_fn(|| next_message(&mut input)).try_for_each(|body| {
                sender.blocking_send(format!("Content-Length: {}\r\n\r\n{body}", body.len()).into())
            })
        });
        Self { frames, unread: Bytes::new() }
    }
}

impl AsyncRead for Input {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.unread.is_empty() {
            self.unread = ready!(self.frames.poll_recv(context)).unwrap_or_default();
        }
        let length = self.unread.len().min(buffer.remaining());
        buffer.put_slice(&self.unread.split_to(length));
        Poll::Ready(Ok(()))
    }
}

pub fn restore_error(response: Option<Response>) -> Option<Response> {
    let error = match response.as_ref()?.id() {
        Id::String(id) if id == NOT_JSON => Error::parse_error(),
        Id::String(id) if id == NOT_A_MESSAGE => Error::invalid_request(),
        _ => return response,
    };
    Some(Response::from_error(Id::Null, error))
}

/// The body of the next message, or a stand-in for it. `None` at the end of the input.
pub(super) fn next_message(input: &mut impl BufRead) -> Option<String> {
    let stand_in = |id| json!({ "jsonrpc": "2.0", "id": id, "method": id }).to_string();
    let Some(length) = read_headers(input)? else { return Some(stand_in(NOT_JSON)) };
    if length > MAX_BODY_BYTES {
        io::copy(&mut input.take(length), &mut io::sink()).ok()?;
        return Some(stand_in(NOT_A_MESSAGE));
    }
    let mut body = Vec::new();
    input.take(length).read_to_end(&mut body).ok().filter(|&read| read as u64 == length)?;
    replace_lone_surrogates(&mut body);
    let body = String::from_utf8_lossy(&body).into_owned();
    let is_message = |value: &Value| {
        value.is_object()
            && (Request::deserialize(value).is_ok() || Response::deserialize(value).is_ok())
    };
    Some(match serde_json::from_str(&body) {
        Ok(value) if is_message(&value) => value.to_string(),
        Ok(_) => stand_in(NOT_A_MESSAGE),
        Err(_) => stand_in(NOT_JSON),
    })
}

/// Reads to the empty line after the headers, and gives the `Content-Length` among them.
fn read_headers(input: &mut impl BufRead) -> Option<Option<u64>> {
    let (mut length, mut has_header) = (None, false);
    loop {
        let mut line = Vec::new();
        input.take(MAX_HEADER_BYTES).read_until(b'\n', &mut line).ok().filter(|&read| read > 0)?;
        let line = String::from_utf8_lossy(&line).trim().to_ascii_lowercase();
        if line.is_empty() && has_header {
            return Some(length);
        }
        has_header |= !line.is_empty();
        // After a wrong length, the rest of that body stands before the next header.
        if let Some((_, value)) = line.rsplit_once("content-length:") {
            length = value.trim().parse().ok();
        }
    }
}

/// An editor's buffer can hold half of a surrogate pair, which no Rust string can. U+FFFD is one
/// UTF-16 unit too, so the positions of later edits still hold.
fn replace_lone_surrogates(json: &mut [u8]) {
    const ESCAPE: &[u8] = br"\ufffd";
    let unit_at = |json: &[u8], at: usize| {
        let digits = json.get(at..at + ESCAPE.len())?.strip_prefix(br"\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut at = 0;
    while let Some(&byte) = json.get(at) {
        if byte != b'\\' {
            at += 1;
            continue;
        }
        at += match (unit_at(json, at), unit_at(json, at + ESCAPE.len())) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => 2 * ESCAPE.len(),
            (Some(0xd800..0xe000), _) => {
                json[at..][..ESCAPE.len()].copy_from_slice(ESCAPE);
                ESCAPE.len()
            }
            _ => 2,
        };
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_halves_of_pairs_are_replaced() {
        let mut json = *br"\ud83d\ude00 \ud83d\ud83d\ude00 \ude00 \\ud83d \u00e9 \ud83";
        super::replace_lone_surrogates(&mut json);
        assert_eq!(&json, br"\ud83d\ude00 \ufffd\ud83d\ude00 \ufffd \\ud83d \u00e9 \ud83");
    }
}
