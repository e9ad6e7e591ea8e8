//! Rewritten programs run on the simulator, and must give what the originals do.

use std::path::Path;

use super::*;
use crate::ethosu::generate::tests::network::{Network, Random, evaluate};
use crate::ethosu::generate::tests::{generate, run as simulate};
use crate::ethosu::program::tests::parse::parse;
use crate::ethosu::target::TargetOptions;
use crate::passes::tests::files;

fn sample(program: &Program) -> Vec<u8> {
    Random(7).bytes(program.buffer(program.inputs[0]).bytes())
}

fn output(program: &Program, target: &Target) -> Vec<u8> {
    let binary = generate(program, target, &Default::default()).unwrap();
    simulate(program, &binary, &sample(program)).unwrap()
}

#[test]
fn random_programs_keep_their_meaning() {
    for seed in 100..140 {
        let (mut program, target) = (Network::random(seed), Target::default());
        let expected = evaluate(&program, &sample(&program));
        run(PASSES, &mut program, &target, None);
        assert!(output(&program, &target) == expected, "seed {seed}");
    }
}

/// `docs/passes.md` describes the files.
#[test]
fn each_file_gives_the_programs_that_passes_make() {
    files::check_all("npu", rewritten);
}

fn rewritten(source: &str, path: &Path) -> String {
    let npu = source.lines().find_map(|line| line.strip_prefix("// target: "));
    let options =
        TargetOptions { accelerator_config: npu.map(str::to_owned), ..Default::default() };
    let target = options.resolve().unwrap();
    let named = |name| *PASSES.iter().find(|pass| pass.name == name).expect(name);
    let passes: Vec<_> = files::pass_names(source).map(named).collect();
    let rewrite = |text: &str| {
        let mut program = parse(text);
        let expected = output(&program, &target);
        run(&passes, &mut program, &target, None);
        assert!(
            output(&program, &target) == expected,
            "{}: {text}\nbecomes\n{program}",
            path.display()
        );
        program.to_string()
    };
    source.split("\n---\n").map(rewrite).collect::<Vec<_>>().join("---\n")
}

#[test]
#[cfg(debug_assertions)]
#[should_panic(expected = "the pass `careless` left an invalid program: a read of %")]
fn a_pass_that_breaks_the_program_is_named() {
    let careless = Pass { name: "careless", run: |program, _, _| program.inputs.clear() };
    run(&[PASSES[0], careless], &mut Network::random(1), &Target::default(), None);
}
