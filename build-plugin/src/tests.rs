//! Build scripts as real processes: killed, racing, and given one job.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use tempfile::TempDir;

use super::*;

const DIGITS: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/digits/models/digits.tflite");
const OLD: &str = "ethos-u55-32";
const NEW: &str = "ethos-u65-256";

#[test]
#[ignore = "the other tests start this as their build script"]
fn script() {
    if env::var_os("OUT_DIR").is_some() {
        println!();
        build();
        println!("threads: {}", rayon_core::current_num_threads());
    }
}

struct Package(TempDir);

impl Package {
    fn new(npu: &str) -> Self {
        let package = Self(tempfile::Builder::new().prefix("modèles à ").tempdir().unwrap());
        fs::copy(DIGITS, package.path("digits.tflite")).unwrap();
        package.aim_at(npu);
        package
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn aim_at(&self, npu: &str) {
        let manifest = format!(
            "[package]\nname = 'app'\n[lib]\npath = 'lib.rs'\n[workspace]\n\
             [package.metadata.avior]\nmodels = 'digits.tflite'\ntarget = '{npu}'"
        );
        fs::write(self.path("Cargo.toml"), manifest).unwrap();
    }

    fn start(&self) -> Child {
        let mut script = Command::new(env::current_exe().unwrap());
        script.args(["--exact", "tests::script", "--ignored", "--nocapture"]);
        script.env("CARGO_MANIFEST_DIR", self.0.path()).env("OUT_DIR", self.path("out"));
        script.env("NUM_JOBS", "1").stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
    }

    /// Gives the time that it took.
    fn build(&self) -> Duration {
        let started = Instant::now();
        finish(self.start());
        started.elapsed()
    }

    fn names_in(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.map(|e| e.file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn generated(&self) -> BTreeMap<String, Vec<u8>> {
        let read =
            |name: String| (name.clone(), fs::read(self.path("out/avior").join(name)).unwrap());
        self.names_in("out/avior").into_iter().map(read).collect()
    }
}

/// Gives what the script told Cargo.
fn finish(script: Child) -> String {
    let output = script.wait_with_output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success() && !printed.contains("cargo::error"), "{printed}");
    printed
}

/// The files of a clean build, and its time.
fn clean_build(npu: &str) -> (BTreeMap<String, Vec<u8>>, Duration) {
    let package = Package::new(npu);
    let time = package.build();
    assert!(package.generated().contains_key("digits.rs"));
    (package.generated(), time)
}

#[test]
fn a_build_killed_at_any_moment_is_made_good_by_the_next() {
    const MOMENTS: u32 = 8;
    let clean = [OLD, NEW].map(|npu| (npu, clean_build(npu)));
    assert_ne!(clean[0].1.0, clean[1].1.0);
    let (package, mut killed) = (Package::new(OLD), 0);
    for (moment, (npu, (expected, time))) in (0..MOMENTS).zip(clean.iter().cycle()) {
        package.aim_at(npu);
        let mut script = package.start();
        std::thread::sleep(*time * moment / MOMENTS);
        script.kill().unwrap();
        killed += u32::from(!script.wait().unwrap().success());
        package.build();
        assert!(package.generated() == *expected, "killed at {moment}/{MOMENTS}");
    }
    assert!(killed > 0);
}

#[test]
fn a_build_killed_as_it_writes_leaves_nothing_behind() {
    let (expected, _) = clean_build(NEW);
    for folder in ["out/avior-cache", "out/avior"] {
        let package = Package::new(NEW);
        let mut script = package.start();
        while package.names_in(folder).is_empty() && script.try_wait().unwrap().is_none() {}
        script.kill().unwrap();
        script.wait().unwrap();
        package.build();
        assert!(package.generated() == expected, "{:?}", package.names_in("out/avior"));
    }
}

#[test]
fn builds_at_once_take_turns_and_each_reads_the_files_of_its_turn() {
    let (expected, time) = clean_build(NEW);
    let package = Package::new(OLD);
    fs::create_dir(package.path("out")).unwrap();
    let earlier_build = File::create(package.path("out/avior.lock")).unwrap();
    earlier_build.lock().unwrap();
    let scripts = [(); 3].map(|()| package.start());
    std::thread::sleep(time);
    package.aim_at(NEW);
    earlier_build.unlock().unwrap();
    scripts.into_iter().for_each(|script| _ = finish(script));
    assert!(package.generated() == expected);
}

#[test]
fn a_build_keeps_to_its_jobs_and_to_its_own_folder() {
    let package = Package::new(OLD);
    assert!(finish(package.start()).contains("\nthreads: 1\n"));
    assert_eq!(package.names_in(""), ["Cargo.toml", "digits.tflite", "out"]);
}
