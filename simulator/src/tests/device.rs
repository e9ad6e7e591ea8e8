//! The real driver with the simulated device behind it.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use avior_rt::driver::{
    Accelerator, Area, AsyncAccelerator, Config, Driver, Error, FaultKind, Job, Route,
};
use avior_rt::npu::Npu;
use avior_rt::npu::u55::{ElementwiseMode, Register as R};

use super::assembler::*;
use crate::{Device, Rule, driver};

#[derive(Clone)]
#[repr(align(16))]
struct Aligned([u8; 4096]);

impl Aligned {
    fn new(bytes: &[u8]) -> Self {
        let mut aligned = Self([0; _]);
        aligned.0[..bytes.len()].copy_from_slice(bytes);
        aligned
    }
}

/// A stream and aligned memory for it.
struct Model {
    payload: Aligned,
    payload_bytes: usize,
    constants: Aligned,
    arena: Aligned,
}

impl Model {
    fn new(stream: &Assembler) -> Self {
        let payload = stream.payload();
        Self {
            payload: Aligned::new(&payload),
            payload_bytes: payload.len(),
            constants: Aligned::new(&stream.constants),
            arena: Aligned::new(&[6, 5, 3, 2]),
        }
    }

    fn job(&mut self) -> Job<'_> {
        let payload = &self.payload.0[..self.payload_bytes];
        Job { payload, constants: &self.constants.0, arena: &mut self.arena.0, fast: None }
    }

    fn output(&self) -> &[u8] {
        &self.arena.0[16..18]
    }
}

/// Adds the arena's bytes 0 and 1 to its bytes 2 and 3.
fn addition(npu: Npu) -> Assembler {
    let mut stream = Assembler::new(npu);
    stream.kernel(0, 16, [1, 1, 2]).map(IFM2, 2, [1, 1, 2], 1).elementwise(ElementwiseMode::Add);
    stream
}

fn fault_kind(result: Result<(), Error>) -> FaultKind {
    match result {
        Err(Error::Fault(fault)) => fault.kind(),
        other => panic!("expected a fault, got {other:?}"),
    }
}

#[test]
fn every_npu_runs_a_job_again_and_again() {
    for npu in Npu::ALL {
        let (mut driver, mut model) = (driver(npu), Model::new(&addition(npu)));
        for first in 0..3 {
            model.arena.0[0] = first;
            driver.run(model.job()).unwrap();
            assert_eq!(model.output(), [first + 3, 7]);
            assert!(driver.cycles().is_some_and(|cycles| cycles > 0));
        }
    }
}

#[test]
fn an_async_job_yields_and_then_ends() {
    let (mut driver, mut model) = (driver(Npu::U55_64), Model::new(&addition(Npu::U55_64)));
    {
        let mut future = pin!(driver.run_async(model.job()));
        let mut poll = || future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        assert_eq!([poll(), poll()], [Poll::Pending, Poll::Ready(Ok(()))]);
    }
    assert_eq!(model.output(), [9, 7]);
}

#[test]
fn region_2_is_the_fast_memory_or_else_the_arena() {
    let mut stream = Assembler::new(Npu::U65_256);
    stream.dma((1, 0), (2, 16), 16);
    let (mut driver, mut model) = (driver(Npu::U65_256), Model::new(&stream));
    let mut fast = Aligned::new(&[]);
    driver.run(Job { fast: Some(&mut fast.0), ..model.job() }).unwrap();
    assert_eq!((&fast.0[16..18], model.output()), (&[6, 5][..], &[0, 0][..]));
    driver.run(model.job()).unwrap();
    assert_eq!(model.output(), [6, 5]);
}

#[test]
fn a_wrong_npu_is_named_on_both_sides() {
    let error = driver(Npu::U55_256).run(Model::new(&addition(Npu::U55_128)).job()).unwrap_err();
    assert_eq!(
        error.to_string(),
        "the model was compiled for ethos-u55-128 (architecture 1.0.6), \
         but this chip has ethos-u55-256 (architecture 1.0.6)"
    );
    let other_product = driver(Npu::U55_256).run(Model::new(&addition(Npu::U65_256)).job());
    assert!(matches!(other_product, Err(Error::WrongNpu { .. })));
}

#[test]
fn a_misaligned_arena_is_refused_but_empty_constants_are_not() {
    let (mut driver, mut model) = (driver(Npu::U55_32), Model::new(&addition(Npu::U55_32)));
    let job = model.job();
    let result = driver.run(Job { arena: &mut job.arena[4..], ..job });
    assert!(matches!(result, Err(Error::Misaligned { area: Area::Arena, .. })), "{result:?}");
    assert_eq!(driver.run(Job { constants: &[], ..model.job() }), Ok(()));
}

#[test]
fn the_driver_recovers_from_a_fault() {
    let npu = Npu::U55_128;
    let mut driver = driver(npu);
    let mut stray = addition(npu);
    stray.set(R::OfmBase0, 0x8000).elementwise(ElementwiseMode::Add);
    assert_eq!(fault_kind(driver.run(Model::new(&stray).job())), FaultKind::Bus { port: 0 });
    assert_eq!(driver.platform().violation().unwrap().rule, Rule::OutOfRegion);
    assert_eq!(driver.cycles(), None);
    let mut garbled = addition(npu);
    garbled.words.push(0x3ff);
    assert_eq!(fault_kind(driver.run(Model::new(&garbled).job())), FaultKind::Command);
    assert_eq!(driver.run(Model::new(&addition(npu)).job()), Ok(()));
}

#[test]
fn port_1_of_an_ethos_u55_cannot_write() {
    let device = Device::new(Npu::U55_128);
    let mut config = Config::default();
    config.arena_route = Some(Route::Axi1First);
    let mut driver = Driver::new(device.clone(), device.clone(), config).unwrap();
    assert!(driver.run(Model::new(&addition(Npu::U55_128)).job()).is_err());
    assert_eq!(device.violation().unwrap().rule, Rule::WriteToConstant);
}
