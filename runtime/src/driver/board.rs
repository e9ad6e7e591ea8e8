//! Where each board has its NPU, as its vendor's software states it.

use super::{Config, Route};

/// A board's NPU: `Driver::new(unsafe { Mmio::new(board.base) }, platform, board.config())`.
///
/// The firmware must still turn on the NPU's power and clock, and map tightly coupled memory in
/// [`Platform::bus_address`](super::Platform::bus_address).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Board {
    /// The address of the NPU's registers, for secure code.
    pub base: usize,
    /// `None` for Arm's default.
    flash_route: Option<Route>,
    burst_split: u8,
    memory_type: u8,
}

impl Board {
    /// Either core of an Alif Ensemble, which finds its own NPU at this address.
    ///
    /// Port 1 of some parts cannot reach MRAM or OSPI flash, so commands and constants take port 0.
    /// Bursts are 128 bytes of normal, uncached memory.
    // alifsemi/alif_ml-embedded-evaluation-kit
    pub const ALIF_ENSEMBLE: Self = Self {
        base: 0x400e_1000,
        flash_route: Some(Route::Axi0First),
        burst_split: 1,
        memory_type: 2,
    };
    /// The Ethos-U85 that the cores of an Alif Ensemble E4, E6 or E8 share.
    ///
    /// Bursts are 256 bytes of normal, uncached memory.
    // alifsemi/alif_ml-embedded-evaluation-kit
    pub const ALIF_ENSEMBLE_U85: Self =
        Self { burst_split: 2, memory_type: 2, ..Self::at(0x4904_2000) };
    /// Non-secure code finds the NPU at `0x4302_0000`.
    // HimaxWiseEyePlus/Seeed_Grove_Vision_AI_Module_V2
    pub const HIMAX_WE2: Self = Self::at(0x5302_0000);
    // The device tree that Nuvoton wrote for Zephyr.
    pub const NUVOTON_M55M1: Self = Self::at(0x4000_3000);
    /// For the Cortex-M33.
    // The `ethosu_apps` of NXP's SDK.
    pub const NXP_IMX93: Self = Self::at(0x4a90_0000);
    /// It is an Alif Ensemble E3.
    pub const OPENMV_AE3: Self = Self::ALIF_ENSEMBLE;
    // The device tree that Renesas wrote for Zephyr.
    pub const RENESAS_RA8P1: Self = Self::at(0x4014_0000);

    const fn at(base: usize) -> Self {
        Self { base, flash_route: None, burst_split: 0, memory_type: 0 }
    }

    /// `Config::default()`, with the vendor's routes and bursts.
    pub fn config(self) -> Config {
        let mut config = Config::default();
        if let Some(route) = self.flash_route {
            (config.payload_route, config.constants_route) = (route, route);
        }
        for limit in &mut config.limits {
            (limit.burst_split, limit.memory_type) = (self.burst_split, self.memory_type);
        }
        for limit in &mut config.port_limits {
            limit.memory_type = self.memory_type;
        }
        config
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::npu::{AnyNpu, Product};

    #[test]
    fn alif_keeps_off_port_1_and_the_others_are_arms() {
        let alif = Board::ALIF_ENSEMBLE.config();
        let port_1_bits = 0b10_10_10;
        assert_eq!(alif.route_words(AnyNpu::U55_256, [true; 3])[1] & port_1_bits, 0);
        assert_eq!(alif.payload_route, Route::Axi0First);
        assert_eq!(alif.limits.map(|limit| limit.word(Product::U55)), [0x0f1f_0021; 4]);
        assert_eq!(Board::HIMAX_WE2.config(), Config::default());
    }
}
