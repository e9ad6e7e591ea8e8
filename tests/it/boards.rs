//! What a board's preset, the CPU's time and `--conservative` change on the command line.

use serde_json::Value;

use crate::folder::Folder;

/// Its input and its output take 3 MiB each, and one can grow into the other.
const HUGE: &str = "model m(x: i8(0.5, 0)[1, 512, 512, 12]) { max_pool2d(x, size: 2) }";
/// Whole, its hidden maps take 2 MiB each.
const WIDE: &str = "model m(x: i8(0.5, 0)[1, 256, 256, 1]) {
    let wide = conv2d(x, tensor(i8(0.5, 0)[32, 1, 1, 1], 1), out: i8(0.5, 0));
    conv2d(max_pool2d(wide, size: 2), tensor(i8(0.5, 0)[1, 1, 1, 32], 1), out: i8(9.0, 0))
}";
/// About 339,000 cycles, or 0.68 ms, on the CPU.
const SLOW: &str = "model m(x: i8(0.5, 0)[1, 32, 32, 2]) {
    #[cpu]
    let average = mean(x, axes: [1, 2], out: i8(0.5, 0));
    average
}";

fn json(printed: &str) -> Value {
    serde_json::Deserializer::from_str(printed).into_iter().next().unwrap().unwrap()
}

#[test]
fn a_model_beyond_the_boards_sram_is_a_warning_until_the_user_sets_a_budget() {
    let folder = Folder::new();
    folder.write("m.avior", HUGE);
    let warning = "warning[board-memory]: the model needs";
    for command in ["build", "check"] {
        let printed = folder.run(0, &format!("{command} m.avior --board himax-we2"));
        assert!(printed.contains(warning) && printed.contains("has 1924.0 KiB"), "{printed}");
    }
    folder.run(1, "build m.avior --board himax-we2 --deny warnings");
    assert!(!folder.run(0, "build m.avior").contains(warning));
    assert!(
        !folder.run(0, "build m.avior --board himax-we2 --arena-cache-size 8MiB").contains(warning)
    );
    folder.write("m.avior", format!("#[budget(sram: 8 MiB)] {HUGE}"));
    assert!(!folder.run(0, "build m.avior --board himax-we2").contains(warning));
}

#[test]
fn a_model_beyond_the_boards_flash_is_a_warning() {
    let folder = Folder::new();
    let model = "model m(x: i8(0.5, 0)[1, 1200]) {
        dense(x, placeholder(i8(0.5, 0)[1200, 1200]), out: i8(9.0, 0))
    }";
    folder.write("m.avior", model);
    let check = "check m.avior --board renesas-ra8p1";
    assert!(folder.run(0, check).contains("of flash, and `renesas-ra8p1` has 1024.0 KiB"));
    folder.write("avior.toml", "budget.flash = \"8 MiB\"");
    assert!(!folder.run(0, check).contains("board-memory"));
}

#[test]
fn a_model_is_scheduled_to_fit_its_board() {
    let folder = Folder::new();
    folder.write("m.avior", WIDE);
    let arena = |target: &str| {
        let printed = folder.run(0, &format!("build m.avior --format json {target}"));
        assert!(!printed.contains("board-memory"), "{printed}");
        json(&printed)["arena_bytes"].as_u64().unwrap()
    };
    assert!(arena("--target ethos-u55-256") > 1 << 20);
    assert!(arena("--board nuvoton-m55m1") <= 1 << 20);
}

#[test]
fn the_cpus_time_is_shown_and_counts_against_a_latency_budget() {
    let folder = Folder::new();
    let build = |status, budget: &str| {
        folder.write("m.avior", format!("#[budget(latency: {budget})] {SLOW}"));
        folder.run(status, "build m.avior")
    };
    let printed = build(0, "1 ms");
    assert!(printed.contains("(roughly, on a Cortex-M55), 0.678 ms"), "{printed}");
    assert!(!printed.contains("0.000 ms") && !printed.contains("warning"), "{printed}");
    assert!(build(0, "0.5 ms").contains("warning[tight-latency]"));
    assert!(build(1, "0.3 ms").contains("error[over-budget]"));
}

#[test]
fn conservative_is_a_flag_and_a_setting() {
    let folder = Folder::new();
    let turned = "max_pool2d(transpose(x, order: [0, 2, 1, 3]), size: 2)";
    folder.write("m.avior", format!("model m(x: i8(0.5, 0)[1, 6, 7, 16]) {{ {turned} }}"));
    folder.run(0, "build m.avior -o default");
    folder.run(0, "build m.avior -o flag --conservative --verify");
    folder.write("avior.toml", "conservative = true");
    folder.run(0, "build m.avior -o setting");
    assert_eq!(folder.read("flag"), folder.read("setting"));
    assert_ne!(folder.read("flag"), folder.read("default"));
}

#[test]
fn the_board_check_is_for_the_projects_target() {
    let folder = Folder::new();
    folder.write("avior.toml", "board = \"nxp-imx93\"");
    assert!(folder.run(0, "board-check -o src").contains("probes for ethos-u65-256"));
    assert!(folder.text("src/board_check.rs").contains("two_transfers"));
    assert!(folder.text("src/board_check.h").contains("build with --conservative"));
}

#[test]
fn a_compiled_file_remembers_its_timing() {
    let folder = Folder::new();
    folder.write("m.avior", WIDE);
    folder.write("own.ini", "[System_Config.Own]\ninherit=System_Config.RA8P1\ncore_clock=1e8");
    for flags in ["--board nuvoton-m55m1", "--config own.ini --system-config Own"] {
        for (file, format) in [("m.tflite", "tflite"), ("m.npz", "raw")] {
            folder.run(0, &format!("build m.avior -o {file} --output-format {format} {flags}"));
            let inspect = format!("inspect {file} --format json");
            let told = folder.run(0, &format!("{inspect} {flags}"));
            assert_eq!(json(&folder.run(0, &inspect)), json(&told));
        }
    }
    let other = folder.run(0, "inspect m.tflite --system-config Ethos_U55_Deep_Embedded");
    assert!(other.contains("Ethos_U55_Deep_Embedded"), "{other}");
}
