//! The back end alone: programs in, and the simulator's verdict on what comes out.

mod budgets;
pub mod network;

use std::ops::Range;

use avior_rt::npu::{AnyNpu, Npu};
use avior_sim::{Environment, Executor, Region as Memory};
use network::{Network, Random, evaluate};

use super::*;
use crate::ethosu::binary::Layout;
use crate::ethosu::program::{BufferId, CpuStep, Kernel, Shape, Step, Storage, Upscale};
use crate::ethosu::target::TargetOptions;

const MEMORY_MODES: [&str; 3] = ["Sram_Only", "Shared_Sram", "Dedicated_Sram"];

impl Programs for Program {
    fn program(&self, _: Style) -> Result<&Program, BackendError> {
        Ok(self)
    }
}

pub fn generate(
    program: &Program,
    target: &Target,
    host: &Host<'_>,
) -> Result<Binary, BackendError> {
    super::generate(program, target, host).map(|(_, binary)| binary)
}

/// Lowering leaves upscaling and backward views to the generations that have them.
fn is_portable(program: &Program) -> bool {
    let Step::Npu(operations) = &program.steps[0] else { unreachable!() };
    operations.iter().all(|operation| {
        operation.kernel.window().upscale == Upscale::None && !operation.output.is_backwards()
    })
}

fn target(
    npu: impl Into<AnyNpu>,
    memory_mode: &str,
    optimise: Optimise,
    size: Option<u64>,
) -> Target {
    let options = TargetOptions {
        accelerator_config: Some(npu.into().name().to_owned()),
        system_config: (memory_mode == "Dedicated_Sram").then(|| "Ethos_U65_High_End".to_owned()),
        memory_mode: Some(memory_mode.to_owned()),
        arena_cache_size: size,
        ..TargetOptions::default()
    };
    Target { optimise, ..options.resolve().unwrap() }
}

fn shared(optimise: Optimise, size: Option<u64>) -> Target {
    target(Npu::U55_128, "Shared_Sram", optimise, size)
}

fn bytes_of(program: &Program, binary: &Binary, id: BufferId) -> Range<usize> {
    let start = binary.placements[id.0].unwrap().offset as usize;
    start..start + program.buffer(id).bytes() as usize
}

/// Verifies and executes the only run of `binary`.
pub fn run(program: &Program, binary: &Binary, input: &[u8]) -> Result<Vec<u8>, String> {
    let (arena, cache) = (binary.arena_bytes as usize, binary.fast_scratch_bytes as usize);
    let regions = [
        Memory::Constant(&binary.constants),
        Memory::Ram { start: 0, size: arena },
        Memory::Ram { start: arena, size: cache },
    ];
    let [inputs, outputs] =
        [program.inputs[0], program.outputs[0]].map(|id| [bytes_of(program, binary, id)]);
    let stream = avior_sim::Program::decode(&binary.runs[0].payload).unwrap();
    let environment = Environment {
        regions: &regions,
        inputs: &inputs,
        outputs: &outputs,
        preserved: &[],
        decode_weights: true,
    };
    if let Some(violation) = avior_sim::verify(&stream, &environment).violations.first() {
        return Err(format!("{violation:?}"));
    }
    let mut ram = vec![0x55; arena + cache];
    ram[inputs[0].clone()].copy_from_slice(input);
    Executor::new(stream).unwrap().run(&regions, &mut ram).unwrap();
    Ok(ram[outputs[0].clone()].to_vec())
}

fn assert_exact(program: &Program, targets: &[Target], seed: u64) {
    let input = Random(seed).bytes(program.buffer(program.inputs[0]).bytes());
    let expected = Ok(evaluate(program, &input));
    for target in targets {
        let binary = generate(program, target, &Default::default()).unwrap();
        let found = run(program, &binary, &input);
        assert!(found == expected, "seed {seed}: {:?} for {target:?}", found.err());
        assert!(target.arena_limit().is_none_or(|limit| u64::from(binary.arena_bytes) <= limit));
        assert!(
            target.arena_cache_size.is_none_or(|size| u64::from(binary.fast_scratch_bytes) <= size)
        );
    }
}

/// An inverted residual block, whose middle is four times as large as its ends.
fn bottleneck() -> Program {
    let (mut network, x) = Network::new(1, Shape::new(24, 8, 16));
    let wide = network.convolve(x, Some(64), [1, 1], 1, 1);
    let filtered = network.convolve(wide, None, [3, 3], 1, 1);
    let narrow = network.convolve(filtered, Some(16), [1, 1], 1, 1);
    let sum = network.add(narrow, x);
    network.finish(sum)
}

#[test]
fn random_programs_are_safe_and_exact_on_every_target() {
    for seed in 0..54 {
        let (npu, mode) = (Npu::ALL[seed as usize % 6], MEMORY_MODES[seed as usize / 6 % 3]);
        let cache = (mode == "Dedicated_Sram").then_some(3000 + 200 * seed);
        let targets = [Optimise::Performance, Optimise::Size]
            .map(|optimise| target(npu, mode, optimise, cache));
        assert_exact(&Network::random(seed), &targets, seed);
    }
}

#[test]
fn random_programs_are_safe_and_exact_with_chains() {
    let npus = &AnyNpu::ALL[Npu::ALL.len()..];
    let programs = (300..).map(|seed| (seed, Network::random(seed)));
    for (turn, (seed, program)) in programs.filter(|(_, p)| is_portable(p)).take(45).enumerate() {
        let (npu, mode) = (npus[turn % npus.len()], MEMORY_MODES[turn / npus.len() % 3]);
        let cache = (mode == "Dedicated_Sram").then_some(3000 + 200 * turn as u64);
        let targets = [Optimise::Performance, Optimise::Size]
            .map(|optimise| target(npu, mode, optimise, cache));
        assert_exact(&program, &targets, seed);
    }
}

#[test]
fn size_keeps_only_a_few_rows_between_operations() {
    let program = bottleneck();
    let arena = |optimise| {
        generate(&program, &shared(optimise, None), &Default::default()).unwrap().arena_bytes
    };
    let (end, wide_row) = (24 * 8 * 16, 8 * 64);
    assert!(arena(Optimise::Performance) >= end + 2 * 24 * wide_row);
    assert!(arena(Optimise::Size) <= 2 * end + 5 * wide_row);
}

#[test]
fn a_cascade_goes_through_upscaling_phases_and_concatenation() {
    let widenings = [Network::upscale_evenly, Network::interleave, Network::concatenate];
    for (seed, widen) in (0..).zip(widenings) {
        let (mut network, x) = Network::new(seed, Shape::new(32, 8, 16));
        let wide = widen(&mut network, x);
        let narrow = network.convolve(wide, Some(1), [3, 3], 2, 1);
        let (program, target) = (network.finish(narrow), shared(Optimise::Size, None));
        let binary = generate(&program, &target, &Default::default()).unwrap();
        assert!(
            u64::from(binary.arena_bytes) < wide.shape.elements(),
            "{seed}: {}",
            binary.arena_bytes
        );
        assert_exact(&program, &[target], seed);
    }
}

#[test]
fn a_limit_is_met_or_answered_with_the_least_that_would_do() {
    let program = bottleneck();
    let limited = |size| shared(Optimise::Performance, Some(size));
    let Err(BackendError::DoesNotFit(overflow)) =
        generate(&program, &limited(1000), &Default::default())
    else {
        panic!("the input alone is larger");
    };
    assert_eq!(overflow.alive[0], ("map0".to_owned(), 24 * 8 * 16));
    assert!(generate(&program, &limited(overflow.needed - 1), &Default::default()).is_err());
    assert_exact(&program, &[overflow.needed, 12_345, 20_000, 100_000].map(limited), 0);
}

#[test]
fn equal_layers_share_their_constants() {
    let (mut network, x) = Network::new(1, Shape::new(4, 4, 32));
    let y = network.convolve(x, Some(32), [3, 3], 1, 1);
    let once =
        generate(&network.program, &shared(Optimise::Size, None), &Default::default()).unwrap();
    let z = network.convolve(y, Some(32), [3, 3], 1, 1);
    let mut program = network.finish(z);
    let Step::Npu(operations) = &mut program.steps[0] else { unreachable!() };
    operations[1].kernel = operations[0].kernel.clone();
    let twice = generate(&program, &shared(Optimise::Size, None), &Default::default()).unwrap();
    assert_eq!(twice.constants.len(), once.constants.len());
    assert_exact(&program, &[shared(Optimise::Performance, Some(50_000))], 0);
}

#[test]
fn state_and_what_the_cpu_sees_are_dense_and_apart() {
    let mut program = bottleneck();
    program.buffers[1].storage = Storage::State;
    program.steps.push(Step::Cpu(CpuStep {
        node: 9,
        reads: vec![BufferId(2)],
        writes: Vec::new(),
    }));
    let binary = generate(&program, &shared(Optimise::Size, None), &Default::default()).unwrap();
    let [state, read, output] = [1, 2, 4].map(|id| bytes_of(&program, &binary, BufferId(id)));
    for (a, b) in [(&state, &read), (&state, &output), (&read, &output)] {
        assert!(a.end <= b.start || b.end <= a.start);
    }
    assert!([1, 2].iter().all(|&id| binary.placements[id].unwrap().layout == Layout::Nhwc));
}

#[test]
fn a_view_outside_its_buffer_is_an_error_of_its_node() {
    let mut program = bottleneck();
    let Step::Npu(operations) = &mut program.steps[0] else { unreachable!() };
    operations[2].input.offset = 1;
    let reason = "a view that is misaligned or outside `map2`".to_owned();
    assert_eq!(
        generate(&program, &Target::default(), &Default::default()),
        Err(BackendError::Unsupported { node: 3, reason })
    );
}

#[test]
fn placeholders_are_estimated_near_the_real_size() {
    let mut program = bottleneck();
    let real = generate(&program, &Target::default(), &Default::default()).unwrap();
    let Step::Npu(operations) = &mut program.steps[0] else { unreachable!() };
    for operation in operations {
        if let Kernel::Convolution(convolution) = &mut operation.kernel {
            convolution.filter.weights.data = None;
        }
    }
    let sketch = generate(&program, &Target::default(), &Default::default()).unwrap();
    assert!(sketch.estimated && !real.estimated);
    // These weights are uniformly random, which compresses worse than trained ones.
    assert!((real.constants.len() * 4 / 5..real.constants.len()).contains(&sketch.constants.len()));
}

#[test]
fn a_cache_saves_work_and_changes_no_byte() {
    let (program, target, cache) = (bottleneck(), Target::default(), Cache::default());
    let plain = generate(&program, &target, &Host::default());
    for layers_compressed in [3, 0] {
        let host = Host { cache: Some(&cache), ..Host::default() };
        assert!(generate(&program, &target, &host) == plain);
        assert_eq!(cache.sweep(), layers_compressed);
    }
}

#[test]
fn the_count_of_threads_changes_no_byte() {
    let (mut network, mut x) = Network::new(1, Shape::new(4, 4, 48));
    for _ in 0..3 {
        x = network.convolve(x, Some(48), [3, 3], 1, 1);
    }
    let program = network.finish(x);
    let [one, four] = [1, 4].map(|threads| {
        let pool = rayon_core::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| generate(&program, &Target::default(), &Default::default()).unwrap())
    });
    assert!(one == four);
}

#[test]
fn results_grow_into_their_inputs_in_both_directions() {
    let (mut network, mut x) = Network::new(1, Shape::new(32, 8, 16));
    for size in [[3, 3], [1, 1], [4, 1], [2, 3]] {
        x = network.convolve(x, Some(16), size, 1, 1);
    }
    let (program, map) = (network.finish(x), 32 * 8 * 16);
    let targets = [map * 5 / 4, map * 3 / 2, map * 7 / 4]
        .map(|limit| target(Npu::U55_128, "Sram_Only", Optimise::Performance, Some(limit)));
    assert_exact(&program, &targets, 0);
}

#[test]
fn random_programs_are_exact_under_any_limit_that_can_be_met() {
    for seed in 200..240 {
        let (program, npu) = (Network::random(seed), Npu::ALL[seed as usize % 6]);
        let limited = |size| target(npu, "Shared_Sram", Optimise::Performance, Some(size));
        let Err(BackendError::DoesNotFit(overflow)) =
            generate(&program, &limited(0), &Default::default())
        else {
            panic!("nothing fits in no bytes");
        };
        assert_exact(&program, &[4, 5, 7].map(|parts| limited(overflow.needed * parts / 4)), seed);
    }
}
