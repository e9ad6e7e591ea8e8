//! Whatever happens to a stream, the result is an answer or an error: never a panic.

use avior_rt::npu::Npu;
use avior_rt::npu::u55::{ElementwiseMode, Opcode, PoolMode, Register as R};

use super::assembler::*;
use super::timing::MEMORY;
use crate::{Executor, Program, Region, Rule, disassemble, estimate};

fn sample(npu: Npu) -> Assembler {
    let shape = [2, 3, 8];
    let mut stream = Assembler::new(npu);
    stream.load_table(&[3; 256]).op(Opcode::DmaWait, 0);
    stream.kernel(0, 0x1000, shape).map(IFM2, 0x100, shape, 1).set(R::Activation, 16);
    stream
        .elementwise(ElementwiseMode::Add)
        .set_all(&[(R::IfmBase0, 0x1000), (R::OfmBase0, 0x2000)]);
    stream.pool(PoolMode::Average).filters(&[0; 256], &[0; 8]).op(Opcode::Conv, 0).clone()
}

pub(super) fn flip_each_bit(intact: &[u8], regions: &[Region]) {
    for bit in 0..intact.len() * 8 {
        let mut payload = intact.to_vec();
        payload[bit / 8] ^= 1 << (bit % 8);
        let Ok(program) = Program::decode(&payload) else { continue };
        disassemble(&payload).unwrap();
        estimate(&program, &MEMORY);
        let rules = broken_rules(&program, regions, 0);
        let run = Executor::new(program)
            .and_then(|mut executor| executor.run(regions, &mut [0; RAM_BYTES]));
        // Whatever stops execution for a reason other than its data, the verifier has seen.
        if let Err(violation) = run {
            assert!(
                !rules.is_empty() || violation.rule == Rule::Overflow,
                "bit {bit}: {violation}"
            );
        }
    }
}

#[test]
fn every_flipped_bit_is_survived() {
    for npu in [Npu::U55_64, Npu::U65_256] {
        let stream = sample(npu);
        assert_eq!(stream.broken_rules(), []);
        flip_each_bit(&stream.payload(), &stream.regions());
    }
}

#[test]
fn the_listing_names_each_command() {
    let mut stream = Assembler::new(Npu::U55_128);
    stream
        .set_all(&[(R::IfmStrideX, -16), (R::OfmScale, 31 << 32 | 5)])
        .pool(PoolMode::Max)
        .words
        .push(0x77);
    let expected = [
        "     0    IFM_STRIDE_X       -16",
        "     2    OFM_SCALE          5 >> 31",
        "     4  POOL max",
        "     5  unknown command 0x00000077",
        "     6  STOP 0xffff",
    ];
    assert_eq!(Vec::from_iter(disassemble(&stream.payload()).unwrap().lines()), expected);
}
