use std::pin::pin;
use std::task::{Context, Poll, Waker};

use avior_rt::driver::{self, Accelerator, Board, Config, Driver, Job, Registers};
use avior_rt::model::{Error, Memory, NoNpu};
use avior_rt::npu::{AnyNpu, Npu};
use avior_sim::Device;

use super::*;

#[test]
fn each_kernel_computes_what_the_reference_engine_did() {
    macro_rules! self_test {
        ($($model:ident),*) => {$(
            let outcome = $model::Model::new(&mut $model::Arena::new()).self_test(&mut NoNpu);
            assert_eq!(outcome, Ok(()), stringify!($model));
        )*};
    }
    self_test!(
        pointwise,
        arithmetic,
        conversions,
        weights,
        windows,
        softmaxes,
        movement,
        reductions,
        integers,
        products,
        memories
    );
}

/// As when the results stay behind a cache.
struct Idle;

impl Accelerator for Idle {
    fn run(&mut self, _: Job<'_>) -> Result<(), driver::Error> {
        Ok(())
    }
}

fn fill<'a>(model: &'a mut mixed::Model) -> mixed::Inputs<'a> {
    let mut inputs = model.inputs();
    *inputs.pixels() = [1.0, 7.4, -3.0, 2.0];
    inputs.offset().quantize(&[-2.0]);
    inputs
}

#[test]
fn cpu_and_npu_take_turns() {
    let (mut arena, mut npu) = (mixed::Arena::new(), avior_sim::driver(mixed::NPU));
    let mut model = mixed::Model::new(&mut arena);
    let outputs = fill(&mut model).run(&mut npu).unwrap();
    assert_eq!((*outputs.real, *outputs.largest), ([5.5], [15]));
    assert!(outputs.largest.dequantize().eq([7.5]));
    assert_eq!(outputs.largest.description().shape, [1, 1, 1, 1]);
    assert_eq!((size_of::<mixed::Arena>(), align_of::<mixed::Arena>()), (mixed::ARENA_BYTES, 32));
}

#[test]
fn an_async_run_gives_the_same() {
    let (mut arena, mut npu) = (mixed::Arena::new(), avior_sim::driver(mixed::NPU));
    let mut model = mixed::Model::new(&mut arena);
    let mut run = pin!(fill(&mut model).run_async(&mut npu));
    let outputs = loop {
        if let Poll::Ready(outputs) = run.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            break outputs.unwrap();
        }
    };
    assert_eq!(*outputs.real, [5.5]);
}

#[test]
fn a_self_test_finds_an_npu_that_is_absent_wrong_or_idle() {
    let mut arena = mixed::Arena::new();
    let mut model = mixed::Model::new(&mut arena);
    assert_eq!(model.self_test(&mut NoNpu), Err(Error::Driver(driver::Error::Absent)));
    assert_eq!(model.self_test(&mut Idle), Err(Error::Mismatch { output: "real", index: 0 }));
    let wrong = model.self_test(&mut avior_sim::driver(Npu::U55_32));
    assert!(matches!(wrong, Err(Error::Driver(driver::Error::WrongNpu { .. }))));
    assert_eq!(model.self_test(&mut avior_sim::driver(mixed::NPU)), Ok(()));
}

#[test]
fn a_kernel_that_fails_names_its_layer() {
    let mut arena = overflowing::Arena::new();
    let mut model = overflowing::Model::new(&mut arena);
    let mut inputs = model.inputs();
    *inputs.n() = [i32::MAX, 1];
    assert_eq!(inputs.run(&mut NoNpu).err(), Some(Error::Kernel { layer: "total" }));
}

#[test]
fn dedicated_sram_is_apart_from_the_arena() {
    assert_eq!(dedicated::NPU, Npu::U65_256);
    let (mut arena, mut fast) = (dedicated::Arena::new(), dedicated::FastMemory::new());
    assert_ne!(size_of_val(&fast), 0);
    let mut model = dedicated::Model::with_fast_memory(&mut arena, &mut fast);
    assert_eq!(model.self_test(&mut avior_sim::driver(dedicated::NPU)), Ok(()));
    assert!(model.self_test(&mut Idle).is_err(), "it passed on the last test's results");
}

#[test]
fn ethos_u85_looks_up_rows_by_its_input() {
    let (mut arena, mut fast) = (u85::Arena::new(), u85::FastMemory::new());
    let mut model = u85::Model::with_fast_memory(&mut arena, &mut fast);
    let mut npu = avior_sim::driver(u85::NPU);
    let mut inputs = model.inputs();
    inputs.tokens().fill(1);
    inputs.tokens()[5] = -2;
    // The greatest sum of a row is that of the last but one.
    assert_eq!(*inputs.run(&mut npu).unwrap().largest, [5 + 6; 16]);
    assert_eq!(model.self_test(&mut npu), Ok(()));
    let wrong = model.self_test(&mut avior_sim::driver(resident::NPU));
    assert!(matches!(wrong, Err(Error::Driver(_))));
}

#[test]
fn ethos_u85_reaches_each_memory_through_the_port_of_its_memory_mode() {
    /// For the commands, the constants and the arena: whether the port is the external one.
    fn external(
        npu: AnyNpu,
        config: Config,
        run: impl FnOnce(&mut Driver<Device, Device>),
    ) -> [bool; 3] {
        const QCONFIG: usize = 0x1c;
        const REGIONCFG: usize = 0x3c;
        const MEM_ATTR: usize = 0x40;
        let mut device = Device::new(npu);
        let mut driver = Driver::new(device.clone(), device.clone(), config).unwrap();
        run(&mut driver);
        let (commands, regions) = (device.read(QCONFIG), device.read(REGIONCFG));
        [commands, regions, regions >> 2]
            .map(|route| device.read(MEM_ATTR + 4 * (route & 3) as usize) & 4 != 0)
    }

    let dedicated = external(u85::NPU, Config::default(), |npu| {
        let (mut arena, mut fast) = (u85::Arena::new(), u85::FastMemory::new());
        u85::Model::with_fast_memory(&mut arena, &mut fast).self_test(npu).unwrap();
    });
    let shared = external(alif::NPU, Board::ALIF_ENSEMBLE_U85.config(), |npu| {
        alif::Model::new(&mut alif::Arena::new()).self_test(npu).unwrap();
    });
    let sram_only = external(resident::NPU, Config::default(), |npu| {
        resident::Model::new(&mut resident::Arena::new()).self_test(npu).unwrap();
    });
    assert_eq!([dedicated, shared, sram_only], [[true; 3], [true, true, false], [false; 3]]);
}

#[test]
fn keywords_and_collisions_gain_underscores() {
    let mut arena = match_::Arena::new();
    let mut model = match_::Model::new(&mut arena);
    let mut inputs = model.inputs();
    *inputs.type_() = [8.0];
    *inputs.run_() = [1.0];
    *inputs.a_0() = [4.0];
    *inputs.a_0_() = [2.0];
    let outputs = inputs.run(&mut NoNpu).unwrap();
    assert_eq!((outputs.self_[0], outputs.panic_RUN[0]), (7.0, 2.0));
    assert_eq!(match_::OUTPUTS[1].name, "\"]*/ } ``` panic!() ``` @RUN@");
    assert_eq!(match__::Model::new(&mut match__::Arena::new()).self_test(&mut NoNpu), Ok(()));
}

#[test]
fn made_up_names_have_short_ones_too() {
    let mut arena = exported::Arena::new();
    let mut model = exported::Model::new(&mut arena);
    let mut inputs = model.inputs();
    *inputs.input() = [4.0];
    assert_eq!(*inputs.quantized_decomposed_quantize_per_tensor_default(), [4.0]);
    let outputs = inputs.run(&mut NoNpu).unwrap();
    assert_eq!((*outputs.output(), *outputs.tosa_rescale_default_7), ([8.0], [8.0]));

    let mut arena = exported_pair::Arena::new();
    let mut model = exported_pair::Model::new(&mut arena);
    let mut inputs = model.inputs();
    *inputs.x() = [4.0];
    *inputs.input1() = [1.0];
    let outputs = inputs.run(&mut NoNpu).unwrap();
    assert_eq!((*outputs.output0(), *outputs.output1()), ([5.0], [3.0]));
}

#[test]
fn state_carries_over_until_a_reset() {
    let (mut arena, mut npu) = (streaming::Arena::new(), avior_sim::driver(streaming::NPU));
    let mut model = streaming::Model::new(&mut arena);
    for _ in 0..2 {
        for step in 1..=30 {
            let mut inputs = model.inputs();
            *inputs.x() = [1, -2];
            assert_eq!(*inputs.run(&mut npu).unwrap().sum, [10 + step, 20 - 2 * step]);
        }
        model.reset();
    }
    assert_eq!(model.self_test(&mut npu), Ok(()));
}

#[test]
fn state_outlives_another_model_in_the_same_arena() {
    let (mut arena, mut npu) = (Memory::<4096>::new(), avior_sim::driver(streaming::NPU));
    let mut state = streaming::State::new();
    let mut step = |state: &mut streaming::State, resets: bool| {
        // A self-test writes over the whole arena.
        assert_eq!(mixed::Model::new(&mut arena).self_test(&mut npu), Ok(()));
        let mut model = streaming::Model::new(&mut arena).with_state(state);
        let mut inputs = model.inputs();
        *inputs.x() = [1, -2];
        let sum = *inputs.run(&mut npu).unwrap().sum;
        if resets {
            model.reset();
        }
        sum
    };
    assert_eq!(step(&mut state, false), [11, 18]);
    assert_eq!(step(&mut streaming::State::new(), false), [11, 18], "a second stream is apart");
    assert_eq!(step(&mut state, false), [12, 16]);
    assert_eq!(step(&mut state, true), [13, 14]);
    assert_eq!(step(&mut state, false), [11, 18]);
    assert_eq!((streaming::STATE_BYTES, mixed::STATE_BYTES), (2, 0));
}
