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
    folder.run(0, "build digits.tflite --target ethos-u55-32 --memory-mode Sram_Only -o clean");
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
