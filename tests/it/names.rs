//! Names from a model stay text wherever they are shown, and errors use those of the source.

use serde_json::Value;

use crate::folder::{Folder, POOL, npy};

/// Escape codes in 7 and in 8 bits, marks that turn the text round, and the ends of comments.
const HOSTILE: &str = "\x1b]0;t\x07\u{9b}2J\u{202e}\u{200f}\u{2028}<script>*/[a](b)";

fn assert_inert(what: &str, shown: &str) {
    let active = ['\x1b', '\x07', '\u{9b}', '\u{202e}', '\u{200f}', '\u{2028}'];
    assert!(!shown.contains(active), "{what}: {shown:?}");
}

#[test]
fn no_command_passes_on_what_would_command_a_terminal() {
    let folder = Folder::new();
    let text = format!(
        r#"#[interface(inputs: ["{HOSTILE}"], outputs: ["{HOSTILE}."], signature: "{HOSTILE}")]
        model m(x: i8(0.5, 0)[4]) {{ // {HOSTILE}
            relu(foreign(relu(x), name: "{HOSTILE}", custom: true, results: [x.element[4]]))
        }}"#
    );
    folder.write("a.avior", text);
    folder.write(
        "echo.avior",
        format!("#[interface(outputs: [\"{HOSTILE}\"])] model m(x: i8[4]) {{ x }}"),
    );
    folder.write("lost.avior", format!("weights w = \"{HOSTILE}\";"));
    folder.write("x.npy", npy("|i1", "(4,)", &[0; 4]));
    folder.write("y.npy", npy("|i1", "(3,)", &[0; 3]));
    for (status, arguments) in [
        (0, "check a.avior"),
        (0, "check a.avior --format json"),
        (0, "check a.avior --format sarif"),
        (1, "check lost.avior"),
        (0, "export a.avior -o plain.tflite"),
        (0, "import plain.tflite"),
        (0, "build plain.tflite -o b.tflite"),
        (0, "build plain.tflite --output-format c -o b.h"),
        (0, "report a.avior"),
        (0, "inspect b.tflite --disassemble --layouts"),
        (0, "inspect b.tflite --format json"),
        (1, "run b.tflite -i x.npy"),
        (1, "run echo.avior -i y.npy"),
        (2, "run b.tflite"),
        (0, "run echo.avior -i x.npy"),
    ] {
        assert_inert(arguments, &folder.run(status, arguments));
    }
    ["plain.avior", "b.h", "a.html"].iter().for_each(|file| assert_inert(file, &folder.text(file)));
    assert!(!folder.text("a.html").contains("<script"));

    // The escapes lose nothing.
    folder.run(0, "export plain.avior -o again.tflite");
    assert!(String::from_utf8_lossy(&folder.read("again.tflite")).contains(HOSTILE));
    let printed = folder.run(1, "check lost.avior --format json");
    let report: Value = serde_json::from_str(&printed).unwrap();
    assert!(report["diagnostics"][0]["message"].as_str().unwrap().contains(HOSTILE));

    let printed = folder.run(1, "check lost.avior --format sarif");
    let log: Value = serde_json::from_str(&printed).unwrap();
    let message = log["runs"][0]["results"][0]["message"]["text"].as_str().unwrap();
    assert_inert("SARIF", message);
    assert!(message.contains("[a]") && !message.contains("]("), "{message}");
}

#[test]
fn a_budget_error_has_the_names_of_the_text_and_the_binary_those_of_the_interface() {
    let folder = Folder::new();
    let interface = r#"#[interface(inputs: ["serving_default:0"], outputs: ["Identity:0"])]"#;
    let pool = POOL.replace("max_pool2d(x, size: 2)", "let y = max_pool2d(x, size: 2); y");
    folder.write("a.avior", format!("{interface}\n{pool}"));
    let printed = folder.run(1, "build a.avior --arena-cache-size 1");
    assert!(printed.contains("alive at the peak: `x` (16 bytes), `y` (16 bytes)"), "{printed}");
    folder.run(0, "build a.avior --output-format c -o a.h");
    let header = folder.text("a.h");
    assert!(
        header.contains("Input 0: \"serving_default:0\"")
            && header.contains("Output 0: \"Identity:0\"")
    );
}
