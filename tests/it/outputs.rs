//! An output is replaced whole or not at all, and never takes the place of what the user made.

use std::fs;

use crate::folder::{DIGITS, Folder, POOL, npy};

/// Each command that writes a file of several kilobytes, up to the name of that file.
const WRITERS: [&str; 4] = ["build -o", "build --output-format c -o", "export -o", "report -o"];

#[test]
fn a_full_disk_or_a_kill_leaves_the_old_file() {
    let folder = Folder::new();
    folder.write("out", "kept");
    for writer in WRITERS {
        let full = format!("trap '' XFSZ; ulimit -f 1; avior {writer} out digits.tflite");
        assert!(folder.shell(1, &full).contains("cannot write `out`"));
        assert_eq!(folder.text("out"), "kept");
    }
    assert_eq!(folder.shell(0, "ls -A"), "digits.tflite\nout\n");
    // Unless it is ignored, the signal kills the program in the middle of its write.
    let killed = "ulimit -c 0; ulimit -f 1; avior build digits.tflite -o out; kill -l $?";
    assert!(folder.shell(0, killed).starts_with("XFSZ"));
    assert_eq!(folder.text("out"), "kept");
}

#[test]
fn an_import_that_cannot_write_both_files_writes_neither() {
    let folder = Folder::new();
    folder.write("digits.safetensors", "kept");
    folder.write("digits.avior/in-the-way", "");
    assert!(folder.run(1, "import digits.tflite --force").contains("it is a folder"));
    assert_eq!(folder.text("digits.safetensors"), "kept");
}

#[test]
fn no_output_replaces_a_source_by_any_path() {
    let folder = Folder::new();
    folder.run(0, "import digits.tflite");
    folder.write("avior.toml", "");
    folder.write("other.avior", POOL);
    folder.write("x.npy", npy("|i1", "(8, 8, 1)", &[0; 64]));
    folder.shell(0, "ln -s digits.tflite link");
    let weights = folder.read("digits.safetensors");
    for writer in WRITERS.into_iter().chain(["run -i x.npy -o"]) {
        for (model, output) in [
            ("digits.tflite", "./digits.tflite"),
            ("digits.tflite", "link"),
            ("link", "digits.tflite"),
            ("digits.avior", "digits.safetensors"),
            ("digits.avior", "avior.toml"),
            ("digits.avior", "other.avior"),
        ] {
            let printed = folder.run(2, &format!("{writer} {output} -- {model}"));
            assert!(printed.contains(&format!("the output `{output}`")), "{printed}");
        }
    }
    assert!(folder.read("digits.tflite") == DIGITS && folder.read("digits.safetensors") == weights);
    assert!(folder.run(2, "run digits.avior -i x.npy -o ./x.npy").contains("this command reads"));
    folder.write("two.avior", "model m(x: i8[8, 8, 1]) { (x, x) }");
    assert!(folder.run(2, "run two.avior -i x.npy -o y.npy ./y.npy").contains("given twice"));
    folder.run(0, "run two.avior -i x.npy -o /dev/null /dev/null");
}

#[test]
fn a_link_stays_a_link_and_a_file_keeps_its_mode() {
    let folder = Folder::new();
    folder.run(0, "build digits.tflite -o plain");
    folder.shell(0, "mkdir links && ln -s ../real links/out");
    folder.run(0, "build digits.tflite -o links/out");
    folder.shell(0, "chmod 640 real && avior build digits.tflite -o links/out");
    assert!(folder.0.path().join("links/out").is_symlink());
    assert_eq!(folder.read("real"), folder.read("plain"));
    assert!(folder.shell(0, "ls -l real").starts_with("-rw-r-----"));
}

#[test]
fn a_folder_and_a_read_only_file_are_refused() {
    let folder = Folder::new();
    let untidy = POOL.replace(", ", ",");
    folder.write("a.avior", &untidy);
    folder.write("out", "kept");
    folder.shell(0, "chmod a-w a.avior out");
    assert!(folder.run(1, "fmt a.avior").contains("`a.avior`: it is read-only"));
    assert!(folder.run(1, "build a.avior -o out").contains("`out`: it is read-only"));
    assert_eq!([folder.text("a.avior"), folder.text("out")], [untidy, "kept".to_owned()]);
    for name in [".", "new/"] {
        assert!(folder.run(1, &format!("build a.avior -o {name}")).contains("a folder"));
    }
    assert!(!fs::exists(folder.0.path().join("new")).unwrap());
}

#[test]
fn standard_output_gets_the_file_and_nothing_else() {
    let folder = Folder::new();
    folder.run(0, "build digits.tflite -o plain");
    let build = "avior build digits.tflite -o /dev/stdout";
    folder.shell(0, &format!("{build} | cat > both; {build} >> both"));
    assert!(folder.read("both") == folder.read("plain").repeat(2));
}

#[test]
fn a_closed_pipe_is_no_error_but_a_lost_result_is() {
    let folder = Folder::new();
    folder.run(0, "build digits.tflite -o plain");
    for arguments in [
        "check digits.tflite --format sarif",
        "build digits.tflite -o /dev/stdout",
        "inspect plain --disassemble",
        "completions bash",
        "explain",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = std::process::Command::new(crate::folder::AVIOR);
        let printed = folder.execute(0, command.args(arguments.split(' ')).stdout(writer));
        assert!(!printed.contains("pipe"), "{printed}");
        let printed = folder.shell(1, &format!("avior {arguments} > /dev/full"));
        assert!(printed.contains("cannot write the result"), "{printed}");
    }
}
