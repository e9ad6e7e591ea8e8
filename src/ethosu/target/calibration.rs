//! What a system configuration may say beyond Vela's keys, to bring the estimate near a board.

use avior_sim::Stalls;

use super::TargetError;
use super::sections::Section;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Calibration {
    /// [`Stalls::share`] in millionths.
    stall_ppm: u32,
    dma_start_cycles: u32,
    /// The port that the board reads constants through, whatever the memory mode plans for.
    pub constants_port: Option<usize>,
    pub cpu_clock_hz: u64,
    /// The median and the worst error of the estimate on the board, in percent, if it was measured.
    pub error_percent: Option<[u32; 2]>,
}

impl Calibration {
    /// `clock_hz` is the NPU's, which the CPU shares unless `system` says otherwise.
    pub(super) fn read(system: &Section<'_>, clock_hz: u64) -> Result<Self, TargetError> {
        let stall_share = system.real("stall_share", 0.0..=10.0)?.unwrap_or(0.0);
        let cpu_clock = system.real("cpu_clock", 1.0..=1e12)?;
        let errors = system.count("median_error")?.zip(system.count("worst_error")?);
        Ok(Self {
            stall_ppm: (stall_share * 1e6).round() as u32,
            dma_start_cycles: system.count("dma_start_cycles")?.unwrap_or(0),
            constants_port: system.choice("constants_port", &[("Axi0", 0), ("Axi1", 1)])?,
            cpu_clock_hz: cpu_clock.map_or(clock_hz, |hertz| hertz.round() as u64),
            error_percent: errors.map(Into::into),
        })
    }

    pub fn stalls(&self) -> Stalls {
        Stalls { share: f64::from(self.stall_ppm) / 1e6, dma_start_cycles: self.dma_start_cycles }
    }
}
