//! Says what a file is when it is not a TFLite model.

use super::error::{Error, Result};

pub const IDENTIFIER: &str = "TFL3";

const COMPILED: &str =
    "it is already compiled; `avior inspect` and `avior run` take it as a `.npz` or `.pte` file";
const CONVERT_KERAS: &str = "convert it with `tf.lite.TFLiteConverter`, quantized to int8";
const CONVERT_TORCH: &str = "convert it to a quantized `.tflite` file, with ai-edge-torch for one";

pub fn is_tflite(bytes: &[u8]) -> bool {
    bytes.get(4..8) == Some(IDENTIFIER.as_bytes())
}

pub fn require_tflite(bytes: &[u8]) -> Result<()> {
    if is_tflite(bytes) {
        return Ok(());
    }
    let head = &bytes[..bytes.len().min(512)];
    let head = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head);
    let mentions = |word: &[u8]| head.windows(word.len()).any(|own| own.eq_ignore_ascii_case(word));
    let (found, help) = match head {
        [] => ("an empty file", "copy or convert the model again"),
        [0x89, b'H', b'D', b'F', ..] => ("a Keras HDF5 file", CONVERT_KERAS),
        [b'P', b'K', 3, 4, ..] if mentions(b"cmd_data") => ("a raw command stream", COMPILED),
        [_, _, _, _, b'E', b'T', b'1', b'2', ..] => ("an ExecuTorch program", COMPILED),
        [b'P', b'K', 3, 4, ..] if mentions(b"data.pkl") => ("a PyTorch archive", CONVERT_TORCH),
        [b'P', b'K', 3, 4, ..] if mentions(b"keras") => ("a Keras archive", CONVERT_KERAS),
        [b'P', b'K', 3, 4, ..] => ("a zip archive", "unpack it and pass the `.tflite` file inside"),
        [0x1f, 0x8b, ..] => ("a gzip archive", "unpack it and pass the `.tflite` file inside"),
        [0x80, 2..=5, ..] => ("a Python pickle, as PyTorch saves", CONVERT_TORCH),
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => ("a NumPy array", "pass the model instead"),
        [_, _, _, _, b'T', b'O', b'S', b'A', ..] => ("a TOSA graph", "name it `.tosa`"),
        [_, _, _, _, 0, 0, 0, 0, b'{', b'"', ..] => {
            ("a safetensors file", "pass the `.avior` file that names these weights")
        }
        // Protocol buffers: field 1 is the version, and a producer, domain or graph follows.
        [0x08, 1, 0x12, ..] if mentions(b"serve") || mentions(b"VariableOp") => {
            ("a TensorFlow SavedModel", CONVERT_KERAS)
        }
        [0x08, 1..=20, 0x12 | 0x1a | 0x22 | 0x28 | 0x3a, ..] => {
            ("an ONNX model", "use `avior import` or `avior quantize`, or the feature `float`")
        }
        _ if mentions(b"<!doctype html") || mentions(b"<html") => {
            ("a web page", "download the raw file, not the page that shows it")
        }
        _ if !head.contains(&0) && (mentions(b"model ") || mentions(b"weights ")) => {
            ("text", "Avior's own text needs the extension `.avior`, and no import")
        }
        _ => {
            let message =
                format!("this is not a TFLite model: bytes 4 to 7 are not `{IDENTIFIER}`");
            return Err(
                Error::new(message).help("pass the `.tflite` file that the converter wrote")
            );
        }
    };
    Err(Error::new(format!("this is {found}, not a TFLite model")).help(help))
}
