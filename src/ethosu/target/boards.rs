//! Presets for boards that people buy. Each comment names the repository that is its source.

use avior_rt::npu::Npu::{self, U55_64, U55_128, U55_256, U65_256};

use super::{Setting, TargetError};

#[derive(Clone, Copy, Debug)]
pub struct Board {
    pub name: &'static str,
    pub npu: Npu,
    pub system_config: &'static str,
    pub memory_mode: &'static str,
}

const BOARDS: [Board; 9] = [
    // alifsemi/alif_ml-embedded-evaluation-kit
    Board::new("alif-ensemble-he", U55_128, "RTSS_HE_SRAM_MRAM", "Shared_Sram"),
    Board::new("alif-ensemble-hp", U55_256, "RTSS_HP_SRAM_MRAM", "Shared_Sram"),
    // HimaxWiseEyePlus/YOLOv8_on_WE2
    Board::new("himax-we2", U55_64, "Himax_WE2", "Shared_Sram"),
    // Infineon/mtb-example-psoc-edge-ml-profiler, which gives neither timing nor MAC count
    Board::new("infineon-psoc-edge", U55_128, "Ethos_U55_High_End_Embedded_400MHz", "Sram_Only"),
    // OpenNuvoton/NuEdgeWise, which itself uses Arm's timing
    Board::new("nuvoton-m55m1", U55_256, "Ethos_U55_High_End_Embedded_200MHz", "Shared_Sram"),
    // nxp-imx/ethos-u-vela; the timing is Arm's
    Board::new("nxp-imx93", U65_256, "Ethos_U65_High_End", "Dedicated_Sram_384KB"),
    // openmv/openmv
    Board::new("openmv-ae3-he", U55_128, "RTSS_HE_SRAM_MRAM", "Shared_Sram"),
    Board::new("openmv-ae3-hp", U55_256, "RTSS_HP_SRAM_OSPI", "Shared_Sram"),
    // renesas/ruhmi-model-zoo, which gives no timing
    Board::new("renesas-ra8p1", U55_256, "Ethos_U55_High_End_Embedded", "Sram_Only"),
];

pub fn board_names() -> Vec<&'static str> {
    BOARDS.iter().map(|board| board.name).collect()
}

impl Board {
    const fn new(
        name: &'static str,
        npu: Npu,
        system_config: &'static str,
        memory_mode: &'static str,
    ) -> Self {
        Self { name, npu, system_config, memory_mode }
    }

    /// The board called `name`, in any letter case.
    pub fn find(name: &str) -> Result<Self, TargetError> {
        let found = BOARDS.into_iter().find(|board| board.name.eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| TargetError::unknown(Setting::Board, name, &BOARDS.map(|b| b.name)))
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Target, TargetOptions};
    use super::*;

    fn on(board: &str) -> TargetOptions {
        TargetOptions { board: Some(board.to_owned()), ..TargetOptions::default() }
    }

    #[test]
    fn each_board_has_its_vendors_npu_and_clock() {
        let figures = |target: Target| (target.npu.macs(), target.clock_hz / 1_000_000);
        let found = BOARDS.map(|board| figures(on(board.name).resolve().unwrap()));
        #[rustfmt::skip]
        let expected = [
            (128, 160), (256, 400), (64, 400), (128, 400), (256, 200), (256, 1000), (128, 160),
            (256, 400), (256, 500),
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn other_options_refine_a_board_but_cannot_change_its_npu() {
        let memory_mode = Some("Shared_Sram".to_owned());
        let shared = TargetOptions { memory_mode, ..on("Renesas-RA8P1") }.resolve().unwrap();
        assert_eq!((shared.npu, shared.constants_port), (U55_256, 1));
        let accelerator_config = Some("ethos-u55-128".to_owned());
        let error = TargetOptions { accelerator_config, ..on("himax-we2") }.resolve().unwrap_err();
        assert_eq!(error.message, "the board `himax-we2` has ethos-u55-64, not ethos-u55-128");
    }

    #[test]
    fn a_chip_name_leads_to_its_board() {
        let error = on("i.MX93").resolve().unwrap_err().to_string();
        assert!(error.contains("did you mean `nxp-imx93`"), "{error}");
    }
}
