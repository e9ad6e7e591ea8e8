//! Bad input is refused quickly. The kernel ends a run that passes its caps, and it counts
//! processor time, so a busy machine makes no difference.

use std::process::Command;

use crate::folder::{AVIOR, DIGITS, Folder, POOL, npy};

const CAPS: &str = "ulimit -t 30 && ulimit -d 500000";

fn capped(folder: &Folder, status: i32, arguments: &str) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{CAPS} && exec \"$0\" {arguments}"), AVIOR]);
    // Each thread's stack counts as memory.
    folder.execute(status, shell.env("RAYON_NUM_THREADS", "2"))
}

fn assert_refused(arguments: &str, text: &str, cause: &str) {
    let folder = Folder::new();
    folder.write("a.avior", text);
    let printed = capped(&folder, 1, &format!("{arguments} a.avior"));
    assert!(printed.contains(cause), "{text:.200}\n{printed:.2000}");
    assert!(printed.len() < 100_000, "{text:.200} gives {} bytes of errors", printed.len());
}

fn model(body: &str) -> String {
    format!("model m(x: i8(0.5, 0)[1, 2, 2, 1]) {{\n{body}\n}}\n")
}

fn numbered(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(line).collect()
}

#[test]
fn two_hundred_thousand_open_brackets() {
    for open in ["(", "[", "{", "#[", "-", "if "] {
        assert_refused("check", &model(&open.repeat(200_000)), "error[syntax]");
    }
    let closed = model(&("[".repeat(200_000) + &"]".repeat(200_000)));
    assert_refused("check", &closed, "error[limit-exceeded]");
    assert_refused("fmt", &closed, "error[limit-exceeded]");
}

#[test]
fn endless_expansion() {
    assert_refused("check", &(model("f(x)") + "fn f(x) { f(f(x)) }"), "error[");
    let forever = model("for i in 0..9_000_000_000_000 from y = x { y }");
    assert_refused("check", &forever, "error[limit-exceeded]");
}

#[test]
fn thousands_of_errors() {
    let lets = numbered(5000, |n| format!("let a{n} = nope{n}(x);\n"));
    assert_refused("check", &model(&(lets + "x")), "4900 more not shown");
    assert_refused("check", &numbered(10_000, |n| format!("const A{n} = B{n};\n")), "10000 errors");
    assert_refused("check", &model(&"let ".repeat(50_000)), "more not shown");
}

#[test]
fn long_chains_and_cycles_of_use() {
    let folder = Folder::new();
    for n in 0..1000 {
        folder.write(&format!("chain{n}.avior"), format!("use \"chain{}.avior\";", n + 1));
    }
    for n in 0..250 {
        folder.write(&format!("ring{n}.avior"), format!("use \"ring{}.avior\";", (n + 1) % 250));
    }
    assert!(capped(&folder, 1, "check chain0.avior").contains("more than 256 files"));
    let printed = capped(&folder, 1, "check ring0.avior");
    assert!(printed.contains("error[cycle]") && printed.contains("has 1 error"), "{printed}");
}

#[test]
fn tens_of_thousands_of_layers() {
    let pools =
        |count| model(&format!("for i in 0..{count} from y = x {{ max_pool2d(y, size: 1) }}"));
    assert_refused("check", &pools(60_000), "error[limit-exceeded]");
    let folder = Folder::new();
    folder.write("a.avior", pools(20_000));
    capped(&folder, 0, "build a.avior");
}

#[test]
fn tensors_at_and_past_the_limit() {
    assert_refused("check", "model m(x: i8[65536, 65536, 65536]) { x }", "error[limit-exceeded]");
    assert_refused("check", &model("tensor(i8[2_000_000_000], 1)"), "error[limit-exceeded]");
    let sum = "model m(x: i8(0.5, 0)[1, 32000, 32000, 2]) { add(x, x, out: x.element) }";
    let dense = "model m(x: i8(0.5, 0)[1, 40000]) {
        dense(x, placeholder(x.element[40000, 40000]), out: x.element)
    }";
    for text in [sum, dense] {
        assert_refused("build --allow-placeholders", text, "error[limit-exceeded]");
        assert_refused("check --format json", text, "limit-exceeded");
    }
    for engine in ["run --engine npu", "run --engine reference"] {
        assert_refused(engine, "model m() { state(i8[2_000_000_000]) }", "the limit is 1 GiB");
    }
}

#[test]
fn headers_that_claim_terabytes() {
    let folder = Folder::new();
    let safetensors =
        |length: u64, header: &str| [&length.to_le_bytes(), header.as_bytes()].concat();
    let entry = r#"{"a":{"dtype":"I8","shape":[4000000000000],"data_offsets":[0,4000000000000]}}"#;
    folder.write("w.avior", format!("weights w = \"w\";\n{POOL}"));
    for weights in [safetensors(1 << 42, "{}"), safetensors(entry.len() as u64, entry)] {
        folder.write("w", weights);
        assert!(capped(&folder, 1, "check w.avior").contains("error[unreadable-file]"));
    }

    let mut jpeg = include_bytes!("images/flat.jpg").to_vec();
    let frame = jpeg.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
    jpeg[frame + 5..frame + 9].fill(0xff);
    let mut png = Vec::new();
    png::Encoder::new(&mut png, 2_000_000, 2_000_000).write_header().unwrap();
    folder.write("pool.avior", POOL);
    for input in [npy("|i1", "(1000000000000, 2, 2, 1)", &[0; 4]), jpeg, png] {
        folder.write("x", input);
        assert!(capped(&folder, 1, "run pool.avior --input x").contains("cannot use `x`"));
    }

    // The length of the input's shape, then each of its extents.
    let shape = [4_u32, 1, 8, 8, 1].map(u32::to_le_bytes).concat();
    let at = DIGITS.windows(shape.len()).position(|own| own == shape).unwrap();
    for damaged in [at..at + 4, at + 4..at + shape.len()] {
        let mut tflite = DIGITS.to_vec();
        tflite[damaged].fill(0x7f);
        folder.write("huge.tflite", tflite);
        assert!(capped(&folder, 1, "build huge.tflite").contains("huge.tflite"));
    }
}
