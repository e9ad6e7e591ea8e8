//! A scratch folder in which to run the program.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

pub const AVIOR: &str = env!("CARGO_BIN_EXE_avior");
pub const DIGITS: &[u8] = include_bytes!("../../examples/digits/models/digits.tflite");
pub const POOL: &str = "model m(x: i8(0.5, 0)[1, 2, 2, 1]) {\n    max_pool2d(x, size: 2)\n}\n";

pub struct Folder(pub TempDir);

impl Folder {
    pub fn new() -> Self {
        let folder = Self(tempfile::Builder::new().prefix("modèles à ").tempdir().unwrap());
        folder.write("digits.tflite", DIGITS);
        folder
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// Requires the exit status, and gives standard output followed by standard error.
    pub fn run(&self, status: i32, arguments: &str) -> String {
        self.execute(status, Command::new(AVIOR).args(arguments.split(' ')))
    }

    /// As [`Self::run`], for a line of `sh` in which `avior` is the program.
    #[cfg(target_os = "linux")]
    pub fn shell(&self, status: i32, line: &str) -> String {
        let script = format!("avior() {{ \"$0\" \"$@\"; }}; {line}");
        self.execute(status, Command::new("sh").args(["-c", &script, AVIOR]))
    }

    pub fn execute(&self, status: i32, command: &mut Command) -> String {
        let output = command.current_dir(self.0.path()).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(status), "{command:?}\n{printed:.4000}");
        printed
    }
}

/// A `.npy` file, with `element` and `shape` as NumPy spells them.
pub fn npy(element: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{element}', 'fortran_order': False, 'shape': {shape}}}\n");
    [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes(), data].concat()
}
