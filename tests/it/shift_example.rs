//! The example in `examples/shift` recovers the shift that its images were made with.

use std::path::Path;
use std::process::Command;

fn shift(images: [&str; 2], engine: &str) -> [i32; 2] {
    let folder = tempfile::tempdir().unwrap();
    let outputs = ["down.npy", "right.npy"].map(|name| folder.path().join(name));
    let mut command = Command::new(env!("CARGO_BIN_EXE_avior"));
    command.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/shift"));
    command.args(["run", "shift.avior", "--engine", engine]);
    for (image, output) in images.iter().zip(&outputs) {
        command.args(["--input", image, "--output"]).arg(output);
    }
    let result = command.output().unwrap();
    assert!(result.status.success(), "{}", String::from_utf8_lossy(&result.stderr));
    outputs.map(|path| i32::from_le_bytes(*std::fs::read(path).unwrap().last_chunk().unwrap()))
}

#[test]
fn both_engines_find_the_shift_either_way() {
    for engine in ["npu", "reference"] {
        assert_eq!(shift(["before.npy", "after.npy"], engine), [3, -2]);
        assert_eq!(shift(["after.npy", "before.npy"], engine), [-3, 2]);
    }
}
