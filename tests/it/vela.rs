//! `avior vela`, and the raw files that it writes. `tests/oracle/test_vela_scripts.py` holds it to
//! Vela itself.

use std::process::Command;

use serde_json::Value;

use crate::folder::{AVIOR, DIGITS, Folder, npy};

const SUMMARY: &str = "output/digits_summary_Ethos_U55_High_End_Embedded.csv";

fn json(folder: &Folder, arguments: &str) -> Value {
    let printed = folder.run(0, &format!("{arguments} --format json"));
    serde_json::Deserializer::from_str(&printed).into_iter().next().unwrap().unwrap()
}

fn cell(table: &str, column: &str) -> String {
    let mut lines = table.lines().map(|line| line.split(','));
    let (columns, values) = (lines.next().unwrap(), lines.next().unwrap());
    columns.zip(values).find(|(name, _)| *name == column).unwrap().1.to_owned()
}

#[test]
fn has_velas_defaults_whatever_the_project_says() {
    let folder = Folder::new();
    folder.write("avior.toml", "target = \"ethos-u55-32\"\n");
    assert!(folder.run(0, "vela digits.tflite").contains("ethos-u55-256"));
    let (found, summary) =
        (json(&folder, "inspect output/digits_vela.tflite"), folder.text(SUMMARY));
    assert_eq!(found["accelerator_config"], "ethos-u55-256");
    assert_eq!(summary.matches("\r\n").count(), 2);
    assert_eq!(cell(&summary, "accelerator_configuration"), "Ethos_U55_256");
    assert_eq!(cell(&summary, "cycles_total"), found["cycles"].to_string());
    let kib = |column| cell(&summary, column).parse::<f64>().unwrap();
    assert_eq!(Some(kib("sram_memory_used") * 1024.0), found["arena_bytes"].as_f64());
    assert_eq!(Some(kib("off_chip_flash_memory_used") * 1024.0), found["flash_bytes"].as_f64());
}

#[test]
fn a_copy_called_vela_is_that_command() {
    let folder = Folder::new();
    let vela = folder.0.path().join(format!("vela{}", std::env::consts::EXE_SUFFIX));
    #[cfg(unix)]
    std::os::unix::fs::symlink(AVIOR, &vela).unwrap();
    #[cfg(not(unix))]
    std::fs::copy(AVIOR, &vela).unwrap();
    assert!(folder.execute(0, Command::new(&vela).arg("--version")).starts_with("5.2.0\n"));
    // Abbreviated and repeated flags, as Python's parser takes them.
    let flags =
        "--accel ethos-u55-32 digits.tflite --accelerator-config=ethos-u65-256 --output-d o";
    folder.execute(0, Command::new(&vela).args(flags.split(' ')));
    assert_eq!(
        json(&folder, "inspect o/digits_vela.tflite")["accelerator_config"],
        "ethos-u65-256"
    );
    folder.execute(2, &mut Command::new(&vela));
}

#[test]
fn notes_what_it_ignores_and_refuses_what_it_cannot_honour() {
    let folder = Folder::new();
    for flags in [
        "--cop-format COP2",
        "--separate-io-regions",
        "--experimental-softmax-int16-neg-exp-range 20",
        "--force-symmetric-int-weights --debug-force-legacy-core",
    ] {
        assert!(folder.run(2, &format!("vela digits.tflite {flags}")).contains("cannot honour"));
        assert!(!folder.0.path().join("output").exists());
    }
    folder.run(0, "vela digits.tflite --output-dir plain");
    let printed = folder.run(0, "vela digits.tflite --tensor-allocator Greedy --disable-fwd");
    assert!(printed.contains("`--disable-fwd`, `--tensor-allocator`"), "{printed}");
    assert_eq!(folder.read("output/digits_vela.tflite"), folder.read("plain/digits_vela.tflite"));
}

#[test]
fn ignored_operators_stay_on_the_cpu() {
    let folder = Folder::new();
    assert!(folder.run(2, "vela digits.tflite --ignore-ops SOFTMAXX").contains("no such builtin"));
    let printed =
        folder.run(0, "vela digits.tflite --ignore-ops fully_connected,LOG --show-cpu-operations");
    let listed = Vec::from_iter(printed.lines().filter(|line| line.starts_with("CPU: ")));
    assert!(!listed.is_empty() && listed.iter().all(|line| line.starts_with("CPU: dense = ")));
    assert_eq!(json(&folder, "inspect output/digits_vela.tflite")["cpu_operators"], listed.len());
}

#[test]
fn a_name_stays_text_in_the_summary() {
    let folder = Folder::new();
    folder.write("=a,b.tflite", DIGITS);
    folder.run(0, "vela =a,b.tflite");
    let summary = folder.text(&SUMMARY.replace("digits", "=a,b"));
    assert!(summary.contains("\ndefault,\"'=a,b\",Ethos_U55_256,"), "{summary}");
}

#[test]
fn a_raw_file_runs_and_measures_like_the_container() {
    let folder = Folder::new();
    let pixels = Vec::from_iter((0..128u8).map(|index| index.wrapping_mul(37)));
    folder.write("x.npy", npy("|i1", "(2, 8, 8, 1)", &pixels));
    for npu in ["ethos-u55-64", "ethos-u65-256"] {
        let results = ["tflite", "npz"].map(|extension| {
            let format = extension.replace("npz", "raw");
            folder.run(0, &format!("vela digits.tflite --target {npu} --output-format {format}"));
            let file = format!("output/digits_vela.{extension}");
            folder.run(0, &format!("run {file} --input x.npy --output-dir y"));
            let found = json(&folder, &format!("inspect {file}"));
            let figures = ["cycles", "arena_bytes", "fast_scratch_bytes", "violations"];
            (figures.map(|field| found[field].clone()), folder.read("y/output_0.npy"))
        });
        assert_eq!(results[0], results[1]);
    }
    assert!(folder.run(1, "build output/digits_vela.npz").contains("already compiled"));
    let mut whole = folder.read("output/digits_vela.npz");
    folder.write("short.npz", &whole[..whole.len() / 2]);
    assert!(folder.run(1, "inspect short.npz").contains("cut short or damaged"));
    whole[400] ^= 1;
    folder.write("flipped.npz", whole);
    assert!(folder.run(1, "inspect flipped.npz").contains("`cmd_data` fails its checksum"));
}

#[test]
fn a_raw_file_gives_a_constant_output() {
    let folder = Folder::new();
    folder.write("x.npy", npy("|i1", "(2,)", &[1, 2]));
    for first in ["clamp(x, low: 0, high: 1)", "x"] {
        let text = format!("model m(x: i8[2]) {{ ({first}, tensor(i8[3], [7, 8, 9])) }}");
        folder.write("m.avior", text);
        for command in ["build m.avior -o m_vela.npz", "vela m.avior --output-dir ."] {
            folder.run(0, &format!("{command} --output-format raw"));
            folder.run(0, "run m_vela.npz --input x.npy --output-dir y");
            assert!(folder.read("y/output_1.npy").ends_with(&[7, 8, 9]));
        }
    }
}

#[test]
fn a_builds_layers_add_up_to_the_whole() {
    let folder = Folder::new();
    let built = json(&folder, "build digits.tflite -o m.tflite");
    let found = json(&folder, "inspect m.tflite");
    assert_eq!((&built["output"], &built["cycles"]), (&"m.tflite".into(), &found["cycles"]));
    for field in ["cycles", "macs"] {
        let layers = built["layers"].as_array().unwrap().iter();
        assert_eq!(layers.map(|layer| layer[field].as_u64().unwrap()).sum::<u64>(), found[field]);
    }
}
