//! What the NPU reads.

use avior_sim::{Environment, Executor, Program, Region, decode_weights, estimate, verify};

use crate::ethosu::codec;
use crate::ethosu::target::Target;

const RAM_BYTES: usize = 4096;

/// The bytes are the driver payload, and serve as the constants too.
pub fn command_stream(bytes: &[u8]) {
    _ = avior_sim::disassemble(bytes);
    let Ok(program) = Program::decode(bytes) else { return };
    estimate(&program, &Target::standard(program.npu()).memory_system());
    let ram = Region::Ram { start: 0, size: RAM_BYTES };
    let regions = [Region::Constant(bytes), ram, ram];
    let inputs = std::slice::from_ref(&(0..RAM_BYTES / 2));
    let environment = Environment {
        regions: &regions,
        inputs,
        outputs: &[],
        preserved: &[],
        decode_weights: true,
    };
    verify(&program, &environment);
    if let Ok(mut executor) = Executor::new(program) {
        _ = executor.run(&regions, &mut [0; RAM_BYTES]);
    }
}

/// The bytes are decoded as a stream, and are weights that must survive our encoder.
pub fn weight_stream(bytes: &[u8]) {
    const LIMIT: usize = 4096;
    let decoded = decode_weights(bytes, LIMIT).unwrap_or_default();
    assert!(decoded.len() <= LIMIT);
    let weights: Vec<_> = bytes.iter().map(|&byte| i16::from(byte as i8)).collect();
    let codes: Vec<_> = weights.iter().map(|&weight| codec::code(weight)).collect();
    assert_eq!(decode_weights(&codec::compress(&codes), weights.len()), Ok(weights));
}
