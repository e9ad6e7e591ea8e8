//! What a limit on SRAM promises, for random networks on every generation.

use super::*;

/// Each seed takes the next of these.
fn targets() -> [Target; 6] {
    let (u65, u85) = (Npu::U65_256, crate::ethosu::target::parse_npu("ethos-u85-256").unwrap());
    let quick = Optimise::Performance;
    [
        shared(quick, None),
        target(Npu::U55_64, "Sram_Only", quick, None),
        target(Npu::U65_512, "Shared_Sram", quick, None),
        target(u65, "Dedicated_Sram", quick, None),
        target(u85, "Shared_Sram", quick, None),
        target(u85, "Dedicated_Sram", quick, None),
    ]
}

struct Case {
    seed: u64,
    program: Program,
    target: Target,
    cache: Cache,
}

fn cases(seeds: Range<u64>, count: usize) -> impl Iterator<Item = Case> {
    let programs =
        seeds.map(|seed| (seed, Network::random(seed))).filter(|(_, each)| is_portable(each));
    let case = |((seed, program), target)| Case { seed, program, target, cache: Cache::default() };
    programs.zip(targets().into_iter().cycle()).take(count).map(case)
}

impl Case {
    fn host(&self) -> Host<'_> {
        Host { cache: Some(&self.cache), ..Host::default() }
    }

    /// The build's figures, or the least size that its error names.
    fn build(&self, optimise: Optimise, arena_cache_size: Option<u64>) -> Result<CurvePoint, u64> {
        let sram_is_limited = arena_cache_size.is_some();
        let target = Target { optimise, arena_cache_size, sram_is_limited, ..self.target.clone() };
        match generate(&self.program, &target, &self.host()) {
            Ok(binary) => Ok(CurvePoint::of(&binary, &target)),
            Err(BackendError::DoesNotFit(overflow)) => Err(overflow.needed),
            Err(other) => panic!("seed {}: {other}", self.seed),
        }
    }

    fn within(&self, limit: u64) -> Result<CurvePoint, u64> {
        self.build(Optimise::Performance, Some(limit))
    }
}

#[test]
fn more_sram_is_never_slower_and_a_size_that_was_reached_holds() {
    for case in cases(400..500, 12) {
        let (seed, usual) = (case.seed, case.build(Optimise::Performance, None).unwrap());
        let (least, mut random) = (case.within(0).err().unwrap_or(0), Random(seed));
        let span = (2 * usual.sram_bytes - least) as u32 + 1;
        let mut limits = Vec::from_iter((0..5).map(|_| least + u64::from(random.below(span))));
        limits.extend([least, usual.sram_bytes]);
        limits.sort_unstable();
        let points = Vec::from_iter(limits.iter().map(|&limit| case.within(limit).unwrap()));
        assert!(points.is_sorted_by(|a, b| a.cycles >= b.cycles), "seed {seed}: {points:?}");
        for (limit, point) in limits.into_iter().zip(points) {
            assert!(point.sram_bytes <= limit, "seed {seed}");
            assert!(limit < usual.sram_bytes || point.cycles <= usual.cycles, "seed {seed}");
            assert_eq!(case.within(point.sram_bytes), Ok(point), "seed {seed}");
        }
    }
}

#[test]
fn the_default_fits_a_dedicated_sram_and_lies_between_no_sram_and_the_same_limit() {
    for case in cases(700..800, 18).filter(|case| case.target.has_dedicated_sram()) {
        let (seed, without) = (case.seed, case.within(0).unwrap());
        let ample = case.build(Optimise::Performance, None).unwrap().sram_bytes;
        for size in [0, ample / 3, ample * 3 / 4, ample] {
            let target = Target { arena_cache_size: Some(size), ..case.target.clone() };
            let binary = generate(&case.program, &target, &case.host()).unwrap();
            let default = CurvePoint::of(&binary, &target);
            assert!(default.sram_bytes <= size && default.cycles <= without.cycles, "seed {seed}");
            let limited = case.within(default.sram_bytes).unwrap();
            assert!(limited.cycles <= default.cycles, "seed {seed}");
        }
    }
}

#[test]
fn size_takes_no_more_arena_than_the_default_beside_a_dedicated_sram() {
    for case in cases(800..900, 30).filter(|case| case.target.has_dedicated_sram()) {
        let [usual, small] = [Optimise::Performance, Optimise::Size].map(|optimise| {
            let target = Target { optimise, ..case.target.clone() };
            generate(&case.program, &target, &case.host()).unwrap().arena_bytes
        });
        assert!(small <= usual, "seed {}", case.seed);
    }
}

#[test]
fn size_reaches_the_least_that_is_named_and_never_beats_the_default_twice() {
    for case in cases(500..600, 30).filter(|case| !case.target.has_dedicated_sram()) {
        let [usual, small] =
            [Optimise::Performance, Optimise::Size].map(|goal| case.build(goal, None).unwrap());
        let (seed, least) = (case.seed, small.sram_bytes);
        assert_eq!(case.within(least - 1), Err(least), "seed {seed}");
        assert_eq!(case.build(Optimise::Size, Some(least - 1)), Err(least), "seed {seed}");
        assert_eq!(case.build(Optimise::Size, Some(least)), Ok(small), "seed {seed}");
        assert!(
            usual.sram_bytes == least || usual.cycles <= small.cycles,
            "seed {seed}: {usual:?}, {small:?}"
        );
    }
}

#[test]
fn each_point_of_the_curve_is_what_a_limit_of_its_size_builds() {
    for case in cases(600..700, 6) {
        let curve = sram_curve(&case.program, &case.target, u64::MAX, &case.host()).unwrap();
        assert!(curve.is_sorted_by(|a, b| a.sram_bytes < b.sram_bytes && a.cycles > b.cycles));
        assert_eq!(case.within(1 << 30).ok().as_ref(), curve.last(), "seed {}", case.seed);
        for point in curve {
            assert_eq!(case.within(point.sram_bytes), Ok(point), "seed {}", case.seed);
        }
    }
}

#[test]
fn weights_that_every_step_reads_are_fetched_once_where_there_is_room() {
    let (mut network, mut x) = Network::new(1, Shape::new(1, 1, 64));
    for _ in 0..8 {
        x = network.convolve(x, Some(64), [1, 1], 1, 1);
    }
    let mut program = network.finish(x);
    let Step::Npu(operations) = &mut program.steps[0] else { unreachable!() };
    let first = operations[0].kernel.convolution().unwrap().filter.clone();
    for (index, operation) in operations.iter_mut().enumerate() {
        let filter = &mut operation.kernel.convolution_mut().unwrap().filter;
        filter.weights = first.weights.clone();
        // Every other step keeps biases of its own.
        if index % 2 == 0 {
            filter.channels = first.channels.clone();
        }
    }
    for target in targets().into_iter().filter(|target| target.constants_port != target.cache_port)
    {
        let binary = generate(&program, &target, &Host::default()).unwrap();
        let stream = avior_sim::Program::decode(&binary.runs[0].payload).unwrap();
        let traffic = avior_sim::estimate(&stream, &target.memory_system()).traffic;
        assert_eq!(traffic[target.constants_port].weight_bytes, binary.constants.len() as u64);
        assert_exact(
            &program,
            &[Target { arena_cache_size: Some(3000), ..target.clone() }, target],
            0,
        );
    }
}
