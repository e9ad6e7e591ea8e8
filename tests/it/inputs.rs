//! What `avior run` takes. Pillow wrote the images, each one pixel high and two wide, and its
//! reading of them gave the expected values.

use crate::folder::{Folder, POOL, npy};

/// Pure red, then (0, 128, 255).
const COLOUR: &[u8] = include_bytes!("images/colour.png");
const PALETTE: &[u8] = include_bytes!("images/palette.png");
/// Twice (200, 100, 50).
const FLAT: &[u8] = include_bytes!("images/flat.jpg");
/// Twice 77, and progressive.
const GREY: &[u8] = include_bytes!("images/grey.jpg");

fn echo(status: i32, input: &str, image: &[u8]) -> String {
    let folder = Folder::new();
    folder.write("echo.avior", format!("model m(x: {input}) {{ x }}"));
    folder.write("image", image);
    folder.run(status, "run echo.avior --engine reference --input image")
}

#[test]
fn an_image_fills_the_range_and_the_channels_of_its_input() {
    for (input, image, values) in [
        ("i8(0.1, 3)[1, 1, 2, 3]", COLOUR, "127 -128 -128 -128 0 127"),
        ("u8[1, 1, 2, 4]", PALETTE, "255 0 0 255 0 128 255 255"),
        ("u8[1, 3, 1, 2]", COLOUR, "255 0 0 128 0 255"),
        ("u8[1, 1, 2, 1]", COLOUR, "76 104"),
        ("f16[1, 2, 3]", COLOUR, "1 0 0 0 0.501953125 1"),
        ("u8[1, 1, 2, 3]", FLAT, "200 100 50 200 100 50"),
        ("u8[1, 1, 2, 3]", GREY, "77 77 77 77 77 77"),
    ] {
        let printed = echo(0, input, image);
        assert!(printed.contains(&format!("= {values}\n")), "{input}: {printed}");
    }
}

#[test]
fn an_image_that_does_not_fit_or_is_cut_is_refused() {
    assert!(echo(1, "u8[1, 8, 8, 3]", FLAT).contains("1 pixels high and 2 wide"));
    assert!(echo(1, "i16(0.5, 0)[1, 1, 2, 3]", COLOUR).contains("no usual form as i16"));
    assert!(echo(1, "u8[1, 1, 2, 3]", &COLOUR[..45]).contains("damaged PNG"));
    assert!(echo(1, "u8[1, 1, 2, 3]", &FLAT[..FLAT.len() / 2]).contains("damaged JPEG"));
}

#[test]
fn labels_give_the_accuracy_of_scores_and_of_classes() {
    let folder = Folder::new();
    folder.write("scores.avior", "model m(x: i8(0.5, 0)[1, 3]) { x }");
    folder.write("class.avior", "model m(x: i8(0.5, 0)[1, 3]) { arg_max(x) }");
    folder.write("x.npy", npy("|i1", "(4, 3)", &[9, 1, 2, 0, 5, 5, 255, 0, 1, 3, 2, 1]));
    let run = |status, model: &str, labels: &[u8]| {
        folder.write("y.npy", npy("|u1", &format!("({},)", labels.len()), labels));
        folder.run(status, &format!("run {model}.avior --input x.npy --labels y.npy"))
    };
    for model in ["scores", "class"] {
        assert!(run(0, model, &[0, 1, 2, 2]).starts_with("accuracy: 75.00% (3 of 4)\n"));
    }
    assert!(run(1, "scores", &[0, 1, 2]).contains("for 4 samples"));
    assert!(run(1, "scores", &[1, 2, 3, 3]).contains("3 is no class"));
}

#[test]
fn labels_may_be_one_hot_or_text() {
    let folder = Folder::new();
    folder.write("scores.avior", "model m(x: i8[1, 3]) { x }");
    folder.write("x.npy", npy("|i1", "(2, 3)", &[9, 1, 2, 0, 5, 6]));
    let run = |status, labels: &[u8]| {
        folder.write("y", labels);
        folder.run(status, "run scores.avior --input x.npy --labels y")
    };
    let one_hot = npy("|u1", "(2, 3)", &[1, 0, 0, 0, 1, 0]);
    for labels in [&one_hot[..], b"0\n1\n", "\u{feff}0\r\n\r\n 1".as_bytes(), b"0.0e+00\r1.0e+00"] {
        assert_eq!(run(0, labels), "accuracy: 50.00% (1 of 2)\n");
    }
    assert!(run(1, &npy("|u1", "(2, 3)", &[1, 0, 0, 0, 1, 1])).contains("row 1 is not one-hot"));
    assert!(run(1, b"0\ncat").contains("line 2 is `cat`"));
}

#[test]
fn an_array_may_lack_its_batch_and_its_one_channel_and_be_in_any_order() {
    let rows = [1_i16, 2, 3, 4, 5, 6].map(i16::to_le_bytes).concat();
    let columns = npy(">i2", "(2, 3)", &[1_i16, 4, 2, 5, 3, 6].map(i16::to_be_bytes).concat());
    let at = columns.windows(5).position(|word| word == b"False").unwrap();
    let columns = [&columns[..at], b"True ", &columns[at + 5..]].concat();
    for array in [npy("<i2", "(2, 3, 1)", &rows), npy("<i2", "(2, 3)", &rows), columns] {
        assert!(echo(0, "i16[1, 2, 3, 1]", &array).contains("[1, 2, 3, 1] = 1 2 3 4 5 6\n"));
    }
    assert!(
        echo(1, "i16[1, 2, 3, 1]", &npy("<i2", "(3, 2)", &rows)).contains("takes [1, 2, 3, 1]")
    );
}

#[test]
fn a_git_lfs_pointer_is_named_in_the_place_of_any_file() {
    let folder = Folder::new();
    folder.write("pool.avior", POOL);
    folder.write("trained.avior", "weights w = \"lfs\";");
    for name in ["lfs", "lfs.avior", "lfs.tflite", "lfs.tosa"] {
        folder.write(name, "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n");
    }
    for rest in [
        "lfs.avior",
        "lfs.tflite",
        "lfs.tosa",
        "trained.avior",
        "pool.avior --config lfs",
        "pool.avior -i lfs",
    ] {
        assert!(folder.run(1, &format!("run {rest}")).contains("git lfs pull"), "{rest}");
    }
}

#[test]
fn a_size_may_be_spelt_as_in_a_settings_file() {
    let folder = Folder::new();
    for size in ["1024", "1_024", "0x400", "1KiB", "1kib"] {
        let printed = folder.run(1, &format!("build digits.tflite --arena-cache-size {size}"));
        assert!(printed.contains("the limit is 1024\n"), "{printed}");
    }
    folder.run(2, "build digits.tflite --arena-cache-size 1K");
}

#[test]
fn a_mistake_in_a_config_file_is_bad_input_and_no_wrong_usage() {
    let folder = Folder::new();
    for body in ["core_clock", "core_clock=fast"] {
        folder.write("a.ini", format!("[System_Config.Mine]\n{body}"));
        folder.run(1, "check digits.tflite --config a.ini --system-config Mine");
    }
    folder.run(2, "check digits.tflite --system-config Mine");
}

#[test]
fn a_compiled_file_refuses_another_target() {
    let folder = Folder::new();
    folder.write("pool.avior", POOL);
    folder.write("x.npy", npy("|i1", "(2, 2, 1)", &[1, 4, 3, 2]));
    folder.run(0, "build pool.avior --target ethos-u55-64 -o p.tflite");
    assert!(folder.run(0, "run p.tflite --target Ethos-U55-64 --input x.npy").contains("= 4\n"));
    for other in ["--target ethos-u55-128", "--board nxp-imx93"] {
        let printed = folder.run(2, &format!("run p.tflite {other} --input x.npy"));
        assert!(printed.contains("is compiled for ethos-u55-64"), "{printed}");
    }
}

#[test]
fn settings_give_the_same_binary_however_they_are_saved() {
    let folder = Folder::new();
    let toml = "# Größe 数字\ntarget = 'ETHOS-u55-32'\nconfig = ['my boards\\é.ini',]\n\
                \tmemory-mode\t= 'MINE'\narena-cache-size = 100_000";
    let ini = "; 数字\n[Memory_Mode.Mine]\ninherit\t=\tMemory_Mode.Sram_Only";
    folder.write("a.ini", "[Memory_Mode.Mine]\ninherit=Memory_Mode.Sram_Only");
    let flags = "--target ethos-u55-32 --config a.ini --memory-mode Mine";
    folder.run(0, &format!("build digits.tflite {flags} -o clean"));
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let narrow = |text: &str| windows(text).into_bytes();
    let wide = |text: &str| windows(text).encode_utf16().flat_map(u16::to_le_bytes).collect();
    for save in [&narrow as &dyn Fn(&str) -> Vec<u8>, &wide] {
        folder.write("avior.toml", save(toml));
        folder.write("my boards/é.ini", save(ini));
        let printed = folder.run(0, "build digits.tflite -o saved");
        assert!(printed.contains("with Mine") && folder.read("saved") == folder.read("clean"));
    }
}

#[test]
fn a_backslash_is_a_separator_unless_it_is_in_a_name() {
    let folder = Folder::new();
    folder.run(0, "import digits.tflite -o a\\é.avior");
    folder.run(0, "check a\\é.avior");
    folder.write("parts/pool.avior", "fn pool(x) { max_pool2d(x, size: 2) }");
    let text = POOL.replace("max_pool2d(x, size: 2)", "pool(x)");
    folder.write("b.avior", format!("use \"parts\\pool.avior\";\n{text}"));
    folder.run(0, "check b.avior");
}
