//! Bad input is refused quickly. The kernel ends a run that passes its caps, and it counts
//! processor time, so a busy machine makes no difference.

use crate::folder::{DIGITS, Folder, POOL, npy};

const CAPS: &str = "ulimit -t 30 && ulimit -d 500000";

fn capped(folder: &Folder, status: i32, arguments: &str) -> String {
    // Each thread's stack counts as memory.
    folder.shell(status, &format!("{CAPS} && export RAYON_NUM_THREADS=2 && avior {arguments}"))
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
fn a_feature_map_that_only_its_padding_takes_past_the_limit() {
    let pool =
        "model m(x: i8(0.5, 0)[1, 11585, 11585, 1]) { max_pool2d(x, size: 3, padding: same) }";
    assert_refused("build", pool, "error[limit-exceeded]: an NPU operation's padded input");
}

#[test]
fn thousands_of_tensors_at_once() {
    let (inputs, names) =
        (numbered(20_000, |n| format!("x{n}: i8[1], ")), numbered(20_000, |n| format!("x{n}, ")));
    let outputs = model(&format!("({})", "relu(x), ".repeat(20_000)));
    for text in [format!("model m({inputs}) {{ concat({names} axis: 0) }}"), outputs] {
        assert_refused("build", &text, "more than 4096 tensors alive at once");
    }
    let unpacked = "model m(x: i8[16384]) { for i in 0..40000 from y = x { let all = unpack(y, axis: 0); y } }";
    assert_refused("check", unpacked, "error[limit-exceeded]");
}

#[test]
fn layers_that_are_each_cut_into_thousands_of_pieces() {
    let pools = "model m(x: i8(0.5, 0)[4000, 4, 4, 1]) {
        for i in 0..5000 from y = x { max_pool2d(y, size: 3, padding: same) }
    }";
    assert_refused("build", pools, "more than 262144 NPU operations");
}

#[test]
fn long_graphs_that_a_naive_pass_would_walk_again_and_again() {
    let folder = Folder::new();
    let pairs = "for i in 0..24000 from y = x { to_nhwc(to_nhcwb16(y), channels: 1) }";
    folder.write("pairs.avior", model(pairs));
    assert!(capped(&folder, 0, "check pairs.avior").contains("m: 0 operators"));
    folder.write("skips.avior", model("for i in 0..200 from y = x { add(y, x, out: x.element) }"));
    capped(&folder, 0, "report skips.avior");
    assert_eq!(folder.text("skips.html").matches("\"arrow\"").count(), 399);
}

#[test]
fn files_past_the_limit_of_their_size() {
    let folder = Folder::new();
    for (name, bytes, limit) in [("a.avior", 17 << 20, "16 MiB"), ("a.tflite", 3 << 30, "2048 MiB")]
    {
        std::fs::File::create(folder.0.path().join(name)).unwrap().set_len(bytes).unwrap();
        assert!(capped(&folder, 1, &format!("check {name}")).contains(limit));
    }
    assert!(capped(&folder, 1, "check /dev/zero").contains("a device"));
    assert!(capped(&folder, 1, "fmt - < /dev/zero").contains("16 MiB"));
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
