use avior_rt::model::{Error, Memory, NoNpu};
use avior_rt::npu::Npu;

use super::*;

#[test]
fn weights_are_found_by_every_kind_of_path() {
    let (mut arena, mut npu) = (layers::Arena::new(), Counting(avior_sim::driver(layers::NPU), 0));
    let mut model = layers::Model::new(&mut arena);
    let mut inputs = model.inputs();
    inputs.x().quantize(&[-5.0, 0.0, 0.5, 1.0]);
    let outputs = inputs.run(&mut npu).unwrap();
    // 2 * (max(q + 3, 0) + 28) + 32
    assert_eq!(*outputs.y, [88, 94]);
    assert!(outputs.y.dequantize().eq([44.0, 47.0]));
    assert_eq!(*outputs.z, [48.0, 49.0]);
    model.reset();
    assert_eq!(model.self_test(&mut npu), Ok(()));
    assert_eq!(npu.0.identity().npu(), Some(Npu::U55_64));
    assert!(npu.0.cycles().is_some() && npu.0.platform().violation().is_none());
    assert_eq!(model.self_test(&mut NoNpu), Err(Error::Driver(avior_rt::driver::Error::Absent)));
}

#[test]
fn expressions_keep_their_values() {
    let mut arena = Memory::<4096>::new();
    let mut model = numbers::Model::new(&mut arena);
    let mut inputs = model.inputs();
    *inputs.zero() = [0; 8];
    *inputs.version() = [4, 5];
    let outputs = inputs.run(&mut NoNpu).unwrap();
    assert_eq!(*outputs.sum, [1001, -3, 2, 14, 15, 2, 9, 1]);
    assert_eq!(*outputs.model, [2.0, 1.0]);
}

#[test]
fn a_model_describes_itself() {
    let input = &layers::INPUTS[0];
    assert_eq!((input.name, input.shape, input.axis), ("in", &[1, 2, 2, 1][..], None));
    assert_eq!((input.quantization[0].scale, input.quantization[0].zero_point), (0.5, 0));
    assert_eq!(layers::OUTPUTS[0].name, "\"out\" \\ é");
    assert_eq!((size_of::<layers::Arena>(), layers::FAST_BYTES), (layers::ARENA_BYTES, 0));
    let _sizes: (usize, u64) = (layers::FLASH_BYTES, layers::NPU_CYCLES);
}

#[test]
fn a_tflite_file_is_built_for_its_own_board() {
    assert_eq!(imported::NPU, Npu::U65_256);
    let (mut arena, mut fast) = (imported::Arena::new(), imported::FastMemory::new());
    let mut model = imported::Model::with_fast_memory(&mut arena, &mut fast);
    assert_eq!(model.self_test(&mut avior_sim::driver(imported::NPU)), Ok(()));
}

#[test]
fn slower_memory_takes_more_simulated_cycles() {
    let cycles = |bytes_per_cycle, latency| {
        let (mut arena, mut npu) = (layers::Arena::new(), avior_sim::driver(layers::NPU));
        let (read_latency, write_latency) = (latency, latency);
        let port =
            avior_sim::Port { bytes_per_cycle, read_latency, write_latency, burst_bytes: 32 };
        npu.platform().set_ports([port; 2]);
        layers::Model::new(&mut arena).inputs().run(&mut npu).unwrap();
        let violation: Option<avior_sim::Violation> = npu.platform().violation();
        assert_eq!(violation.map(|violation| violation.rule), None::<avior_sim::Rule>);
        npu.cycles().unwrap()
    };
    assert!(cycles(0.25, 500) > cycles(8.0, 8));
}
