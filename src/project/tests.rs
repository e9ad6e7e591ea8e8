use std::fs;

use tempfile::TempDir;

use super::*;
use crate::ethosu::target::TargetOptions;

fn tree(files: &[(&str, &str)]) -> TempDir {
    let root = tempfile::Builder::new().prefix("a [b] ü").tempdir().unwrap();
    for (name, text) in files {
        files::write(&root.path().join(name), text.as_bytes()).unwrap();
    }
    root
}

/// The error of the settings `text`, as `line:column: message / help`.
fn error_of(text: &str) -> String {
    let root = tree(&[("avior.toml", text), ("models/kws.avior", ""), ("kws.tflite", "")]);
    let project = Search::default().upwards_from(root.path());
    let models = project.and_then(|project| project.models());
    let error = settings_for(&root.path().join("kws.avior")).and(models).unwrap_err().to_string();
    error.split_once("avior.toml:").unwrap().1.replace('\n', " / ")
}

const WORKSPACE: &str = r#"
[workspace]
members = ["app", "bare"]
exclude = ["apart"]
[workspace.metadata.avior]
target = "ethos-u55-64"
optimise = "Size"
budget = { sram = "1.5 KiB", latency = "5 ms" }
"#;

const PACKAGE: &str = r#"
[package]
name = "app"
[package.metadata.avior]
target = "ethos-u55-256"
budget.flash = 0x1000
[package.metadata.avior.overrides.kws]
target = "ethos-u65-512"
"#;

#[test]
fn a_model_overrides_its_package_and_that_its_workspace() {
    let root = tree(&[
        ("Cargo.toml", WORKSPACE),
        ("app/Cargo.toml", PACKAGE),
        ("bare/Cargo.toml", "[package]"),
        ("apart/Cargo.toml", PACKAGE),
        ("sketches/avior.toml", "target = 'ethos-u55-32'"),
    ]);
    let of = |path| settings_for(&root.path().join(path)).unwrap();
    let brief = |path| {
        let options = of(path).options;
        (options.accelerator_config.unwrap(), options.optimise.is_some())
    };
    assert_eq!(brief("app/models/kws.avior"), ("ethos-u65-512".into(), true));
    assert_eq!(brief("app/models/other.avior"), ("ethos-u55-256".into(), true));
    assert_eq!(brief("bare/m.avior"), ("ethos-u55-64".into(), true));
    assert_eq!(brief("apart/m.avior"), ("ethos-u55-256".into(), false));
    assert_eq!(brief("sketches/m.avior"), ("ethos-u55-32".into(), false));
    let Settings { budget, npu_from, .. } = of("app/kws.avior");
    assert_eq!([budget.sram, budget.flash, budget.latency], [1536, 4096, 5_000_000].map(Some));
    assert!(npu_from.unwrap().ends_with("app/Cargo.toml"));
}

#[test]
fn a_flag_overrides_the_project() {
    let root = tree(&[("avior.toml", "target = 'nonsense'\noptimise = 'Size'")]);
    let accelerator_config = Some("ethos-u55-32".to_owned());
    let flags = Options::from_flags(TargetOptions { accelerator_config, ..Default::default() });
    let project = Search::default().options_for(&root.path().join("m.avior")).unwrap();
    let settings = project.under(&flags).settings().unwrap();
    assert_eq!((settings.npu_from, settings.options.optimise), (None, Some("Size".into())));
}

#[test]
fn a_board_and_an_npu_each_override_the_other() {
    let text = "board = 'himax-we2'\n[overrides.npu]\ntarget = 'ethos-u65-256'\n\
                [overrides.same]\ntarget = 'ethos-u55-64'";
    let root = tree(&[("avior.toml", text)]);
    let project = |name| Search::default().options_for(&root.path().join(name)).unwrap();
    let megahertz = |options: Options| {
        options.settings().unwrap().options.resolve().unwrap().clock_hz / 1_000_000
    };
    assert_eq!(
        ["m.avior", "npu.avior", "same.avior"].map(project).map(megahertz),
        [400, 1000, 400]
    );
    let board = Some("alif-ensemble-he".to_owned());
    let flags = Options::from_flags(TargetOptions { board, ..Default::default() });
    assert_eq!(megahertz(project("npu.avior").under(&flags)), 160);
}

#[test]
fn a_file_saved_on_windows_means_the_same() {
    let text = "\u{feff}Memory_Mode = 'mine'\r\nCONFIG = 'boards\\my.ini'\r\nmodels = ['M\\*']\r\n";
    let ini = "[Memory_Mode.Mine]\ninherit=Memory_Mode.Shared_Sram\n";
    let root = tree(&[
        ("avior.toml", text),
        ("boards/my.ini", ini),
        ("M/b.TFLITE", ""),
        ("M/a.avior", ""),
        ("M/a.safetensors", ""),
        ("M/._a.avior", ""),
    ]);
    let model = root.path().join("M/a.avior");
    assert_eq!(settings_for(&model).unwrap().options.resolve().unwrap().memory_mode, "Mine");
    assert!(files_for(&model).iter().any(|path| path.ends_with("boards/my.ini")));
    let project = Search::default().upwards_from(root.path()).unwrap();
    assert_eq!(project.models().unwrap(), [model, root.path().join("M/b.TFLITE")]);
    assert_eq!(project.patterns[0].watched_folder().unwrap(), root.path().join("M"));
}

#[test]
fn each_mistake_has_its_place_and_a_way_out() {
    let cases = [
        ("\n  memory-mod = 'x'", "2:3: unknown key `memory-mod` / did you mean `memory-mode`?"),
        ("budget.flsh = 1", "1:8: unknown key `flsh` / did you mean `flash`?"),
        ("budget.sram = -1", "1:15: expected a number of bytes"),
        ("budget.sram = '1 kB'", "1:15: expected a number of bytes"),
        ("budget.latency = 5", "1:18: expected a time such as \"5 ms\", found `5`"),
        ("target = 55", "1:10: expected text in quotes, found `55`"),
        ("target = 'u55-128'", "1:10: unknown NPU `u55-128` / did you mean `ethos-u55-128`?"),
        ("target = ", "1:10: "),
        ("config = ['no.ini']", "1:11: cannot read "),
        ("link-section = '\"]'", "1:16: `\"]` is not the name of a link section"),
        ("models = ['a.avior']", "1:11: `a.avior` is not a file"),
        ("models = ['x/*']", "1:11: `x/*` matches no .avior"),
        ("models = ['models/*', '*.tflite']", "1:23: `"),
        ("models = 'kws.tflite'\n[overrides.kwss]", "2:12: unknown model `kwss` / did you mean"),
        ("[overrides.kws]\nmodels = []", "2:1: unknown key `models`"),
    ];
    for (text, expected) in cases {
        assert!(error_of(text).starts_with(expected), "{text}: {}", error_of(text));
    }
}

#[test]
fn settings_in_two_files_of_one_folder_are_refused() {
    let root = tree(&[("Cargo.toml", PACKAGE), ("avior.toml", "")]);
    let model = root.path().join("m.avior");
    assert!(settings_for(&model).unwrap_err().message.contains("has settings too"));
    fs::remove_file(root.path().join("avior.toml")).unwrap();
    assert!(settings_for(&model).is_ok());
}
