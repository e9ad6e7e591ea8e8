//! The cycle model, on operations that one resource clearly limits.

use avior_rt::npu::Npu;
use avior_rt::npu::u55::{Opcode, Register as R};

use super::assembler::*;
use crate::{MemorySystem, Port, Stalls, Timing, Traffic, estimate, estimate_with};

/// Constants in slow flash, everything else in SRAM.
pub const MEMORY: MemorySystem = MemorySystem {
    ports: [
        Port { bytes_per_cycle: 8.0, read_latency: 32, write_latency: 32, burst_bytes: 32 },
        Port { bytes_per_cycle: 1.0, read_latency: 64, write_latency: 0, burst_bytes: 128 },
    ],
    region_ports: [1, 0, 0, 0, 0, 0, 0, 0],
};

fn timing(stream: &Assembler) -> Timing {
    estimate(&stream.program(), &MEMORY)
}

/// A 1x1 convolution over 32x32x256 in blocks of 8x8x16, with its weights in SRAM.
fn conv(npu: Npu) -> Assembler {
    let mut stream = Assembler::new(npu);
    stream
        .kernel(0, 0, [32, 32, 256])
        .filters(&[0], &[0])
        .set_all(&[(R::WeightRegion, 1), (R::ScaleRegion, 1)]);
    stream.set_all(&[(R::OfmBlkHeightM1, 7), (R::OfmBlkWidthM1, 7), (R::OfmBlkDepthM1, 31)]).clone()
}

#[test]
fn a_dma_goes_at_the_pace_of_its_slower_port() {
    let timing = timing(Assembler::new(Npu::U55_128).dma((0, 0), (1, 0), 1024));
    assert_eq!(timing.cycles, 1024 + 64);
    let (written, read) = (
        Traffic { written_bytes: 1024, staged_bytes: 1024, busy_cycles: 128, ..Traffic::default() },
        Traffic { read_bytes: 1024, weight_bytes: 1024, busy_cycles: 1024, ..Traffic::default() },
    );
    assert_eq!(timing.traffic, [written, read]);
}

#[test]
fn a_large_convolution_comes_close_to_the_mac_floor() {
    for npu in [Npu::U55_32, Npu::U55_64, Npu::U55_128] {
        let timing = timing(conv(npu).op(Opcode::Conv, 0));
        assert_eq!(timing.mac_floor, 32 * 32 * 256 * 256 / u64::from(npu.macs()));
        assert!((timing.mac_floor..timing.mac_floor * 102 / 100).contains(&timing.cycles), "{npu}");
    }
}

#[test]
fn small_blocks_wait_for_the_weight_decoder() {
    let one_micro_block = [(R::OfmBlkHeightM1, 0), (R::OfmBlkWidthM1, 1)];
    let timing = timing(conv(Npu::U55_128).set_all(&one_micro_block).op(Opcode::Conv, 0));
    assert!(timing.cycles >= 8 * timing.mac_floor);
}

#[test]
fn a_dma_hides_behind_a_kernel_unless_it_is_waited_for() {
    let alone = timing(conv(Npu::U55_128).op(Opcode::Conv, 0)).cycles;
    let with_dma = |left| {
        let mut stream = conv(Npu::U55_128);
        let timing =
            timing(stream.dma((0, 0), (1, 0), 4096).op(Opcode::DmaWait, left).op(Opcode::Conv, 0));
        Vec::from_iter(timing.operations.iter().map(|operation| (operation.name, operation.cycles)))
    };
    assert_eq!(with_dma(1), [("dma", 0), ("conv", alone)]);
    assert_eq!(with_dma(0), [("dma", 4096 + 64), ("conv", alone)]);
}

#[test]
fn a_shared_port_cannot_exceed_its_bandwidth() {
    let mut stream = conv(Npu::U55_128);
    stream.set_all(&[(R::WeightRegion, 0), (R::WeightLength, 1 << 16)]);
    let timing = timing(stream.dma((0, 0), (1, 0), 1 << 20).op(Opcode::Conv, 0));
    assert_eq!(timing.traffic[1].read_bytes, 2 << 20);
    assert!(timing.cycles >= 2 << 20);
}

#[test]
fn a_boards_stalls_add_a_start_and_a_share_of_the_quicker_port() {
    let program = Assembler::new(Npu::U55_128).dma((0, 0), (1, 0), 1024).program();
    let timing = estimate_with(&program, &MEMORY, Stalls { share: 0.25, dma_start_cycles: 500 });
    assert_eq!(timing.cycles, 1024 + 64 + 500 + 1024 / 8 / 4);
}
