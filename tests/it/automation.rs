//! What CI jobs and shells use: SARIF, `--deny`, colours, completions, help and versions.

use std::process::Command;

use serde_json::{Value, json};

use crate::folder::{AVIOR, DIGITS, Folder, POOL, npy};

const ON_THE_CPU: &str = "model m(é: f32[1, 2, 2, 1]) {\n  let ü = max_pool2d(é, size: 2); ü }";

fn parsed(printed: &str) -> Value {
    serde_json::from_str(printed).unwrap()
}

#[test]
fn sarif_places_a_result_and_describes_its_rule() {
    let folder = Folder::new();
    folder.write("nets/é#1.avior", ON_THE_CPU);
    let log = parsed(&folder.run(0, "check ./nets/é#1.avior --format SARIF"));
    let (run, result) = (&log["runs"][0], &log["runs"][0]["results"][0]);
    assert_eq!([&log["version"], &result["level"]], ["2.1.0", "warning"]);
    assert_eq!(
        [&result["ruleId"], &run["tool"]["driver"]["rules"][0]["id"]],
        ["npu-element-type"; 2]
    );
    let expected = json!({
        "artifactLocation": { "uri": "nets/%C3%A9%231.avior", "uriBaseId": "%SRCROOT%" },
        "region": { "startLine": 2, "startColumn": 22, "endLine": 2, "endColumn": 23 },
    });
    assert_eq!(result["locations"][0]["physicalLocation"], expected);

    folder.write("bad.avior", "model {");
    let log = parsed(&folder.run(1, "check bad.avior --format sarif"));
    assert_eq!(log["runs"][0]["results"][0]["level"], "error");
}

/// The first run of the log, which standard error may follow.
fn sarif_run(printed: &str) -> Value {
    let mut values = serde_json::Deserializer::from_str(printed).into_iter::<Value>();
    values.next().unwrap().unwrap()["runs"][0].take()
}

#[test]
fn sarif_has_what_code_scanning_requires_even_without_a_text() {
    let folder = Folder::new();
    folder.write("a.avior", ON_THE_CPU);
    folder.run(0, "export a.avior -o a.tflite");
    for (status, file) in [(0, "a.avior"), (0, "a.tflite"), (1, "missing.avior")] {
        let run = sarif_run(&folder.run(status, &format!("check {file} --format sarif")));
        let (rule, result) = (&run["tool"]["driver"]["rules"][0], &run["results"][0]);
        for text in [&rule["shortDescription"], &rule["fullDescription"], &result["message"]] {
            assert!((1..=1024).contains(&text["text"].as_str().unwrap().len()), "{run:#}");
        }
        assert!(rule["help"]["text"].is_string() && rule["id"] == result["ruleId"]);
        let place = &result["locations"][0]["physicalLocation"];
        assert_eq!(place["artifactLocation"]["uri"], file);
        for field in ["startLine", "startColumn", "endLine", "endColumn"] {
            assert!(place["region"][field].as_u64() >= Some(1), "{place}");
        }
    }
}

#[test]
fn sarif_starts_paths_at_the_repository_and_doubles_braces() {
    let folder = Folder::new();
    folder.write("parts/lib.avior", "// 😀\r\n\rconst A = [\"😀\", w{0}];");
    folder.write("nets/a.avior", "use \"../parts/lib.avior\";");
    let check = || {
        let mut command = Command::new(AVIOR);
        command.args(["check", "a.avior", "--format", "sarif"]);
        let output = command.current_dir(folder.0.path().join("nets")).output().unwrap();
        sarif_run(std::str::from_utf8(&output.stdout).unwrap())
    };
    let place = |run: &Value| run["results"][0]["locations"][0]["physicalLocation"].clone();
    folder.write("nets/.git/HEAD", "");
    let outside = place(&check())["artifactLocation"].take();

    std::fs::rename(folder.0.path().join("nets/.git"), folder.0.path().join(".git")).unwrap();
    let run = check();
    let (root, place) =
        (run["originalUriBaseIds"]["%SRCROOT%"]["uri"].as_str().unwrap(), place(&run));
    assert!(root.starts_with("file:///"));
    assert_eq!(outside, json!({ "uri": format!("{root}parts/lib.avior") }));
    assert_eq!(place["artifactLocation"]["uri"], "parts/lib.avior");
    assert_eq!([&place["region"]["startLine"], &place["region"]["startColumn"]], [3, 18]);
    assert!(run["results"][0]["message"]["text"].as_str().unwrap().contains("`{{`"), "{run:#}");
}

#[test]
fn a_lone_carriage_return_ends_a_line() {
    let folder = Folder::new();
    let text = "// A.\nmodel m(x: i8[1]) {\n    // B.\n\n    sofmax(x)\n}\n";
    let [unix, classic] = ["\n", "\r"].map(|line_end| {
        folder.write("a.avior", text.replace('\n', line_end));
        folder.run(1, "check a.avior")
    });
    assert!(unix.contains("a.avior:5:5") && classic == unix, "{classic}");
    folder.run(0, "fmt a.avior");
    assert_eq!(folder.text("a.avior"), text);
}

#[test]
fn denied_warnings_fail_and_leave_the_old_output() {
    let folder = Folder::new();
    folder.write("a.avior", ON_THE_CPU);
    folder.write("allowed.avior", format!("#[allow(cpu)]\n{ON_THE_CPU}"));
    folder.write("out.tflite", "kept");
    for command in ["check", "check --format json", "build -o out.tflite"] {
        let printed = folder.run(1, &format!("{command} a.avior --deny warnings"));
        assert!(printed.contains("npu-element-type") && printed.contains("has 1 warning"));
        assert_eq!(folder.text("out.tflite"), "kept");
    }
    folder.run(0, "build allowed.avior --deny warnings");
}

#[test]
fn no_color_wins_over_a_wish_for_colour() {
    let folder = Folder::new();
    folder.write("a.avior", "model {");
    for (status, arguments) in [(1, ["check", "a.avior"]), (0, ["check", "--help"])] {
        let mut command = Command::new(AVIOR);
        command.args(arguments).env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE");
        assert!(!folder.execute(status, &mut command).contains('\x1b'));
        assert!(folder.execute(status, command.env("CLICOLOR_FORCE", "1")).contains('\x1b'));
        assert!(!folder.execute(status, command.env("NO_COLOR", "1")).contains('\x1b'));
    }
}

#[test]
fn every_command_has_an_example_that_works_and_completes_in_every_shell() {
    let folder = Folder::new();
    let help = folder.run(0, "--help");
    let rows = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands: Vec<_> = rows
        .map_while(|row| row.split_whitespace().next())
        .filter(|&name| name != "help")
        .collect();
    assert!(commands.contains(&"build"), "{help}");
    folder.write("kws.tflite", DIGITS);
    folder.write("models/pool.avior", POOL);
    folder.write("mfcc.npy", npy("|i1", "(8, 8, 1)", &[0; 64]));
    folder.write("float.tflite", include_bytes!("../../examples/float/digits.tflite"));
    folder.write("samples.npy", npy("|u1", "(2, 8, 8, 1)", &[0, 1, 1, 0].repeat(32)));
    folder.run(0, "build kws.tflite -o kws_vela.tflite");
    for command in &commands {
        let help = folder.run(0, &format!("{command} --help"));
        let example = help.split_once("\nExample").map_or("", |halves| halves.1);
        let start = example.find(&format!("avior {command}")).expect(&help);
        // The server's example needs an editor, and the tests of the server play one.
        if *command != "lsp" {
            folder.run(0, example[start + "avior ".len()..].trim_end_matches(['\n', ')']));
        }
    }
    for shell in ["bash", "zsh", "fish", "elvish", "PowerShell"] {
        let script = folder.run(0, &format!("completions {shell}"));
        assert!(
            commands.iter().chain(&["memory-mode"]).all(|word| script.contains(word)),
            "{shell}"
        );
    }
}

#[test]
fn a_newer_language_is_one_error_even_through_use() {
    let folder = Folder::new();
    folder.write("new.avior", "// Soon.\nversion 2;\nfn pool<T>(x) -> T { x |> 'new' }\nmodel m @");
    folder.write("user.avior", "version 1;\nuse \"new.avior\";\nmodel m(x: i8[1]) { pool(x) }");
    for file in ["new", "user"] {
        let report = parsed(&folder.run(1, &format!("check {file}.avior --format json")));
        let [only] = &report["diagnostics"].as_array().unwrap()[..] else { panic!("{report:#}") };
        assert_eq!([&only["rule"], &only["file"]], ["newer-version", "new.avior"]);
    }
    assert!(folder.run(1, "fmt new.avior").contains("needs version 2"));
    for number in ["0", "1.0"] {
        folder.write("odd.avior", format!("version {number};\n{POOL}"));
        assert!(folder.run(1, "check odd.avior").contains("write `version 1;`"));
    }
    folder.write("tidy.avior", format!("version   1 ;\n\n{POOL}"));
    folder.run(0, "fmt tidy.avior");
    assert_eq!(folder.text("tidy.avior"), format!("version 1;\n\n{POOL}"));
}
