//! The target picker writes where the build reads.

use serde_json::{Value, json};

use super::SKETCH;
use super::client::{Buffer, Editor};

const PACKAGE: &str = "[package]\nname = \"p\"\n";

fn targets(editor: &mut Editor, model: &Buffer) -> Value {
    editor.request("avior/targets", json!({"textDocument": {"uri": model.uri}}))
}

/// Applies the choice to the model and to the settings in `file`, and gives those.
fn choose(editor: &mut Editor, model: &mut Buffer, file: &str, name: &str) -> String {
    let all = targets(editor, model);
    let choice = all["choices"].as_array().unwrap().iter().find(|choice| choice["name"] == name);
    let changes = &choice.unwrap()["edit"]["changes"];
    let text = std::fs::read_to_string(editor.folder.path().join(file)).unwrap_or_default();
    let mut settings = Buffer { uri: editor.uri(file), text, version: 0 };
    if let Some(edits) = changes.get(&settings.uri) {
        editor.apply(&mut settings, edits);
        editor.save(file, &settings.text);
    }
    if let Some(edits) = changes.get(&model.uri) {
        editor.apply(model, edits);
    }
    assert_eq!(targets(editor, model)["current"], name, "{}", settings.text);
    settings.text
}

#[test]
fn every_form_of_settings_takes_a_board_and_then_an_npu() {
    let mut editor = Editor::start();
    let mut model = editor.open("a.avior", SKETCH);
    for settings in [
        "[package.metadata.avior]\r\nmodels = [\"a.avior\"]\r\n",
        "[package.metadata.avior]\n",
        "[package.metadata.avior.budget]\nsram = \"1 MiB\"\n",
        "[package.metadata]\navior.models = [\"a.avior\"]\n",
        "metadata = { avior = { models = [\"a.avior\"] } }\n",
        "metadata.avior = {}\n",
        "[package.metadata.avior]\ntarget = \"ethos-u55-nonsense\"\n",
        "[package.metadata.avior]\nboard = \"nxp-imx93\" # ours\ntarget = \"ethos-u65-256\"\n",
        "metadata.avior = { board = \"nxp-imx93\", target = \"ethos-u65-256\" }\n",
        "[package.metadata.avior.overrides.a]\nboard = \"nxp-imx93\"\n",
    ] {
        editor.save("Cargo.toml", format!("{PACKAGE}{settings}"));
        for name in ["nuvoton-m55m1", "ethos-u55-256"] {
            choose(&mut editor, &mut model, "Cargo.toml", name);
            assert_eq!(model.text, SKETCH);
        }
    }
}

#[test]
fn a_bare_file_takes_a_board_and_matching_declarations_change_together() {
    let mut editor = Editor::start();
    let mut model = editor.open("a.avior", SKETCH);
    choose(&mut editor, &mut model, "avior.toml", "nuvoton-m55m1");
    assert!(model.text.starts_with("target \"nuvoton-m55m1\";\n"));
    let lens = editor.ask("codeLens", model.whole()).to_string();
    assert!(lens.contains("on ethos-u55-256 (nuvoton-m55m1)"), "{lens}");

    editor.save("avior.toml", "target = \"ethos-u55-256\"\n");
    let settings = choose(&mut editor, &mut model, "avior.toml", "ethos-u55-64");
    assert_eq!(settings, "target = \"ethos-u55-64\"\n");
    assert!(model.text.starts_with("target \"ethos-u55-64\";\n"));
}

#[test]
fn broken_settings_give_no_figures() {
    let mut editor = Editor::start();
    editor.save("avior.toml", "target = \"ethos-u55-nonsense\"\n");
    let model = editor.open("a.avior", SKETCH);
    assert_eq!(targets(&mut editor, &model)["current"], Value::Null);
    let lens = &editor.ask("codeLens", model.whole())[0]["command"]["title"];
    assert_eq!(lens, "no figures until the target is fixed");
    assert!(!editor.ask("inlayHint", model.whole()).to_string().contains("NPU"));
}
