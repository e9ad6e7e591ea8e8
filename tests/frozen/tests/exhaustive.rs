//! Code that names every variant and every field of the types that version 0.1 left exhaustive.

use avior_rt::driver::{
    Accelerator, Area, AxiLimit, Config, Driver, Error, Fault, Identity, Job, PayloadError, Route,
};
use avior_rt::npu::{Granules, MicroBlock, Npu, Product};
use avior_sim::{Device, Port, Rule, Violation};

const ALL: [Npu; 6] = Npu::ALL;
const OF_THE_MODELS: [Npu; 2] = [frozen::layers::NPU, frozen::imported::NPU];
const MACS: u32 = Npu::U55_128.macs();

fn describe(npu: Npu) -> (Product, u32) {
    match npu {
        Npu::U55_32 => (Product::U55, 32),
        Npu::U55_64 => (Product::U55, 64),
        Npu::U55_128 => (Product::U55, MACS),
        Npu::U55_256 => (Product::U55, 256),
        Npu::U65_256 => (Product::U65, 256),
        Npu::U65_512 => (Product::U65, 512),
    }
}

#[test]
fn there_are_six_npus() {
    let simulate: fn(Npu) -> Driver<Device, Device> = avior_sim::driver;
    let device: fn(Npu) -> Device = Device::new;
    for npu in ALL {
        assert_eq!(describe(npu), (npu.product(), npu.macs()));
        let is_u65 = match npu.product() {
            Product::U55 => false,
            Product::U65 => true,
        };
        assert_eq!(is_u65, npu.is_u65());
        let Identity { config, id } = simulate(npu).identity();
        let found: Option<Npu> = Identity { config, id }.npu();
        assert_eq!(found, Npu::from_name(npu.name()));
        assert!(Driver::new(device(npu), device(npu), Config::default()).is_ok());
    }
    assert_eq!(OF_THE_MODELS, [Npu::U55_64, Npu::U65_256]);
    assert_eq!(Npu::U55_128.micro_block(), MicroBlock { height: 1, width: 2, depth: 8 });
    assert_eq!(Npu::U55_128.granules(), Granules { ifm: 4, acc32: 8, acc40: 12 });
}

#[test]
fn the_default_routes_and_limits_stay() {
    let port = |route| match route {
        Route::Axi0First | Route::Axi0Second => 0,
        Route::Axi1First | Route::Axi1Second => 1,
    };
    let config = Config::default();
    let routes = [config.payload_route, config.constants_route, config.fast_route];
    assert_eq!((routes.map(port), config.arena_route), ([1, 1, 0], None));
    let limits: [AxiLimit; 4] = config.limits;
    assert_eq!(limits[0], AxiLimit { burst_split: 0, memory_type: 0, reads: 64, writes: 32 });
}

#[test]
fn a_job_is_four_slices() {
    let job = Job { payload: b"none", constants: &[], arena: &mut [], fast: None };
    let Job { payload, constants, arena, fast } = job;
    let result = avior_sim::driver(Npu::U55_32).run(Job { payload, constants, arena, fast });
    let Err(Error::Payload(error)) = result else { panic!("{result:?}") };
    let is_foreign = match error {
        PayloadError::BadMagic => true,
        PayloadError::Truncated | PayloadError::MissingConfig | PayloadError::TrailingBytes => {
            false
        }
        PayloadError::UnknownAction(_) | PayloadError::UnknownConfig(_) => false,
    };
    assert!(is_foreign);
}

#[test]
fn the_other_types_keep_their_parts() {
    let is_written = |area| match area {
        Area::Payload | Area::Constants => false,
        Area::Arena | Area::Fast => true,
    };
    assert!(is_written(Area::Fast));
    assert!(Fault { status: 1 << 4, word: 7 }.to_string().contains('7'));
    let violation = Violation { rule: Rule::Malformed, word: 3, message: String::new() };
    assert!(violation.to_string().contains("malformed-stream"));
    let port = Port { bytes_per_cycle: 8.0, read_latency: 1, write_latency: 1, burst_bytes: 32 };
    Device::new(Npu::U55_32).set_ports([port; 2]);
}
