use std::fs;

use tempfile::TempDir;

use super::*;

const MANIFEST: &str = "[package]\n[package.metadata.avior]\nmodels = ['models/*.avior']\n";

/// Three dense layers, whose weights start with the given numbers.
fn network(firsts: [i8; 3]) -> String {
    let layers = firsts.map(|first| {
        let filter = format!("tensor(i8(0.01, 0)[2, 2], [{first}, 50, -60, 70])");
        format!("    let x = dense(x, {filter}, out: i8(0.5, 0));\n")
    });
    format!("model net(x: i8(0.5, 0)[1, 2]) {{\n{}    x\n}}\n", layers.concat())
}

struct Package(TempDir);

impl Package {
    fn new(model: &str) -> Self {
        let package = Self(tempfile::Builder::new().prefix("modèles à ").tempdir().unwrap());
        package.write("Cargo.toml", MANIFEST);
        package.write("models/net.avior", model);
        package
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        files::write(&self.path(name), text.as_bytes()).unwrap();
    }

    fn build_with(&self, settings: &str) -> Report {
        let (package, out_dir) = (&self.path(""), &self.path("target/out"));
        build(Request { package, workspace: None, settings, out_dir })
    }

    /// How many layers were encoded, and how many files written.
    fn work(&self) -> (usize, usize) {
        let report = self.build_with("");
        assert_eq!(report.errors, [""; 0]);
        (report.layers_encoded, report.files_written)
    }

    fn error(&self, settings: &str) -> String {
        self.build_with(settings).errors.concat()
    }

    fn contents(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let entries = fs::read_dir(self.path(folder)).unwrap().map(Result::unwrap);
        entries
            .map(|e| (e.file_name().into_string().unwrap(), fs::read(e.path()).unwrap()))
            .collect()
    }

    fn generated(&self) -> BTreeMap<String, Vec<u8>> {
        self.contents("target/out/avior")
    }
}

fn clean_build(model: &str) -> BTreeMap<String, Vec<u8>> {
    let package = Package::new(model);
    package.work();
    package.generated()
}

#[test]
fn only_what_changed_is_done_again() {
    let package = Package::new(&network([1, 2, 3]));
    assert_eq!(package.work(), (3, 3));
    assert_eq!(package.work(), (0, 0));
    package.write("models/net.avior", &format!("// A comment.\n{}", network([1, 2, 3])));
    assert_eq!(package.work(), (0, 0));
    package.write("models/net.avior", &network([1, 9, 3]));
    assert_eq!(package.work().0, 1);
    assert_eq!(package.generated(), clean_build(&network([1, 9, 3])));
    assert_eq!(package.contents("target/out/avior-cache").len(), 3 + 1, "and the memo");
}

#[test]
fn a_rebuild_notices_channels_that_fall_idle_or_come_alive() {
    let network = |weight: i8| {
        format!(
            "model net(x: i8(0.5, 0)[1, 2]) {{
                let x = dense(x, tensor(i8(0.01, 0)[32, 2], {weight}), out: i8(0.5, 0));
                dense(x, tensor(i8(0.01, 0)[2, 32], 9), out: i8(0.5, 0))
            }}"
        )
    };
    let package = Package::new(&network(50));
    for weight in [50, 0, 50] {
        package.write("models/net.avior", &network(weight));
        assert_eq!(package.work().0, 2, "the second layer's inputs change too");
        assert_eq!(package.generated(), clean_build(&network(weight)));
    }
}

#[test]
fn a_damaged_cache_or_output_is_made_again() {
    let package = Package::new(&network([1, 2, 3]));
    package.work();
    let expected = package.generated();
    let entries: Vec<_> = package.contents("target/out/avior-cache").into_iter().collect();
    let flipped = [0, 3].map(|index| {
        let mut bytes = entries[index].1.clone();
        bytes[26] ^= 1;
        bytes
    });
    let damaged = [&flipped[0], &entries[2].1[..], &entries[2].1[..20], &flipped[1]];
    for ((name, _), bytes) in entries.iter().zip(damaged) {
        fs::write(package.path("target/out/avior-cache").join(name), bytes).unwrap();
    }
    package.write("target/out/avior/net.rs", "pub mod ne");
    assert_eq!(package.work(), (3, 1));
    assert_eq!(package.generated(), expected);

    fs::remove_dir_all(package.path("target/out/avior-cache")).unwrap();
    package.write("target/out/avior-cache", "not a folder");
    assert_eq!(package.work(), (3, 0));
}

#[test]
fn builds_at_once_give_what_one_does() {
    let package = Package::new(&network([1, 2, 3]));
    std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(|| package.work())));
    assert_eq!(package.generated(), clean_build(&network([1, 2, 3])));
    assert_eq!(package.work(), (0, 0));
}

#[test]
fn cargo_watches_exactly_what_was_read() {
    let package = Package::new(&format!("use \"../parts/a.avior\";\n{}", network([1, 2, 3])));
    package.write("parts/a.avior", "");
    package.write("parts/unused.avior", "");
    package.write("my.ini", "");
    let report = package.build_with("config = 'my.ini'");
    let read = ["Cargo.toml", "models", "models/net.avior", "my.ini", "parts/a.avior"];
    assert_eq!((report.errors, report.inputs), (vec![], read.map(|n| package.path(n)).into()));
}

#[test]
fn a_glob_over_the_target_folder_is_not_watched() {
    let package = Package::new("");
    package.write("top.avior", &network([1, 2, 3]));
    let report = package.build_with("models = ['*.avior']");
    assert_eq!(report.inputs, ["Cargo.toml", "top.avior"].map(|name| package.path(name)));
    assert!(report.warnings[0].contains("build.rs: Cargo cannot notice new files"));
}

#[test]
#[cfg(unix)]
fn a_linked_folder_is_watched_since_it_may_be_pointed_elsewhere() {
    let package = Package::new(&network([1, 2, 3]));
    std::os::unix::fs::symlink("models", package.path("current")).unwrap();
    let report = package.build_with("models = ['current/net.avior']");
    let watched = ["Cargo.toml", "current", "models/net.avior"];
    assert_eq!(report.inputs, watched.map(|name| package.path(name)));
}

#[test]
fn a_glob_skips_the_copies_that_cargo_package_leaves() {
    let package = Package::new(&network([1, 2, 3]));
    package.write("target/CACHEDIR.TAG", "");
    package.write("target/package/app-0.1.0/models/net.avior", &network([4, 5, 6]));
    assert_eq!(package.error("models = ['**/*.avior']"), "");
    assert_eq!(package.generated(), clean_build(&network([1, 2, 3])));
}

/// The errors of a package in `inner`, whose `Builder` names its model, below `outer` settings.
fn error_inside(outer: &str, mark: (&str, &str), is_own_workspace: bool) -> String {
    let package = Package::new("");
    package.write("Cargo.toml", outer);
    package.write("inner/Cargo.toml", "[package]");
    package.write("inner/net.avior", &network([1, 2, 3]));
    package.write(&format!("inner/{}", mark.0), mark.1);
    let (package, out_dir) = (&package.path("inner"), &package.path("out"));
    let workspace = is_own_workspace.then_some(package.as_path());
    build(Request { package, workspace, settings: "models = 'net.avior'", out_dir }).errors.concat()
}

#[test]
fn a_dependency_takes_nothing_from_the_project_around_it() {
    let packaged = "# THIS FILE IS AUTOMATICALLY GENERATED BY CARGO\n[package]";
    for table in ["package", "workspace"] {
        let outer = format!("[{table}.metadata.avior]\nbudget.flash = 16");
        for is_own_workspace in [false, true] {
            for mark in [(".cargo-ok", ""), (".cargo-checksum.json", ""), ("Cargo.toml", packaged)]
            {
                assert_eq!(error_inside(&outer, mark, is_own_workspace), "", "{mark:?}");
            }
            let ordinary = error_inside(&outer, ("Cargo.toml.orig", ""), is_own_workspace);
            assert!(ordinary.contains("over-budget"), "{ordinary}");
        }
    }
}

#[test]
fn the_workspace_counts_even_if_cargo_cannot_name_it() {
    let own = ("Cargo.toml", "[package.metadata.avior]\noptimise = 'Size'");
    let error = error_inside("[workspace.metadata.avior]\nbudget.flash = 16", own, false);
    assert!(error.contains("over-budget"), "{error}");
}

#[test]
fn a_model_that_is_no_longer_listed_leaves_no_code() {
    let package = Package::new(&network([1, 2, 3]));
    package.write("models/old.avior", &network([4, 5, 6]));
    package.work();
    fs::remove_file(package.path("models/old.avior")).unwrap();
    package.work();
    assert_eq!(package.generated(), clean_build(&network([1, 2, 3])));
}

#[test]
fn a_failed_build_says_where_and_keeps_the_last_output() {
    let package = Package::new(&network([1, 2, 3]));
    package.work();
    let kept = package.generated();
    let expect = |settings, parts: &[&str]| {
        let error = package.error(settings);
        assert!(parts.iter().all(|part| error.contains(part)), "{error}");
        assert_eq!(package.generated(), kept);
    };
    expect("budget.flash = 16", &["over-budget", "its budget is 16", "the project's"]);
    expect("overrides.net.budget.sram = 16", &["over-budget", "the limit is 16"]);
    expect("target = 'ethos-u55-12'", &["build.rs: unknown NPU", "did you mean `ethos-u55-128`"]);
    package.write("models/avior.toml", "");
    expect("", &["models/avior.toml:1:1: ", "the editor"]);
    fs::remove_file(package.path("models/avior.toml")).unwrap();

    let foreign =
        "model m(x: f32[4]) {\n    foreign(x, name: \"Magic\", custom: true, results: [f32[4]])\n}";
    package.write("models/net.avior", foreign);
    expect("", &["no-kernel", "no kernel for the custom operator \"Magic\"", "net.avior:2:5"]);
    package.write("models/net.avior", "model m(x: i8[4]) {\n    sofmax(x)\n}");
    expect("", &["net.avior:2:5", "did you mean `softmax`"]);
    package.write("Cargo.toml", &format!("{MANIFEST}overrides.nett.optimise = 'Size'"));
    expect("", &["Cargo.toml:4:11: unknown model `nett`"]);
}

#[cfg(feature = "float")]
#[test]
fn a_float_model_is_quantized_once_with_its_calibration() {
    let package = Package::new(
        "model tiny(x: f32[1, 2]) { dense(x, tensor(f32[2, 2], [0.5, -1.0, 0.25, 2.0])) }",
    );
    let values: Vec<_> = (0..40).flat_map(|step| (step as f32 / 20.0).to_le_bytes()).collect();
    let stack = crate::formats::npy::write(crate::tensor::DType::F32, &[20, 2], &values);
    files::write(&package.path("samples.npy"), &stack).unwrap();
    package.write("Cargo.toml", &format!("{MANIFEST}calibration = 'samples.npy'\n"));
    let report = package.build_with("");
    assert_eq!([report.errors, report.warnings].concat(), [""; 0]);
    assert!(report.inputs.contains(&package.path("samples.npy")));
    assert_eq!(report.layers_encoded, 1);
    assert!(String::from_utf8_lossy(&package.generated()["net.rs"]).contains("mod tiny"));
    assert_eq!(package.work(), (0, 0));
}
