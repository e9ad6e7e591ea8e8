//! Presets for boards that people buy. Each comment names the repository that is its source.

use avior_rt::npu::AnyNpu::{self, U55_64, U55_128, U55_256, U65_256, U85_256};

use super::{Setting, StateForm, TargetError};

/// In KiB.
const MIB: u64 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Board {
    pub name: &'static str,
    pub npu: AnyNpu,
    pub system_config: &'static str,
    pub memory_mode: &'static str,
    /// The largest block of SRAM that the NPU reaches. The firmware needs some of it too.
    pub sram_bytes: Option<u64>,
    /// Where the vendor's examples keep a model.
    pub flash_bytes: Option<u64>,
    /// `None` if the vendor's runtime keeps state in place.
    pub state_form: Option<StateForm>,
}

const BOARDS: [Board; 10] = [
    // alifsemi/alif_ml-embedded-evaluation-kit
    Board::new("alif-ensemble-he", U55_128, "RTSS_HE_SRAM_MRAM", "Shared_Sram").kib(4 * MIB, 5632),
    Board::new("alif-ensemble-hp", U55_256, "RTSS_HP_SRAM_MRAM", "Shared_Sram").kib(4 * MIB, 5632),
    Board::new("alif-ensemble-u85", U85_256, "Ethos_U85_SRAM_MRAM", "Shared_Sram")
        .kib(4 * MIB, 5632),
    // HimaxWiseEyePlus/YOLOv8_on_WE2 and Seeed_Grove_Vision_AI_Module_V2, whose keyword spotter
    // has a TensorFlow Lite Micro that ignores the arena plan for variable tensors
    Board::new("himax-we2", U55_64, "Himax_WE2", "Shared_Sram")
        .kib(1924, 16 * MIB)
        .with_variables(),
    // Infineon/mtb-example-psoc-edge-ml-profiler, which gives no timing
    Board::new("infineon-psoc-edge", U55_128, "Ethos_U55_High_End_Embedded_400MHz", "Sram_Only")
        .kib(5 * MIB, 16 * MIB),
    // OpenNuvoton/ML_M55M1_SampleCode
    Board::new("nuvoton-m55m1", U55_256, "M55M1", "Shared_Sram").kib(MIB, 2 * MIB),
    // nxp-imx/ethos-u-vela; the timing is Arm's. NXP's delegate copies out only an operator's outputs
    Board::new("nxp-imx93", U65_256, "Ethos_U65_High_End", "Dedicated_Sram_384KB")
        .sram_kib(384)
        .with_variables(),
    // openmv/openmv
    Board::new("openmv-ae3-he", U55_128, "RTSS_HE_SRAM_MRAM", "Shared_Sram").kib(2 * MIB, MIB),
    Board::new("openmv-ae3-hp", U55_256, "RTSS_HP_SRAM_OSPI", "Shared_Sram").kib(4 * MIB, 24 * MIB),
    // renesas/ruhmi-model-zoo
    Board::new("renesas-ra8p1", U55_256, "RA8P1", "Sram_Only").kib(1664, MIB),
];

pub fn board_names() -> Vec<&'static str> {
    BOARDS.iter().map(|board| board.name).collect()
}

/// The proper names of the board called `name` and of its NPU.
pub fn find_board(name: &str) -> Option<(&'static str, &'static str)> {
    Board::find(name).ok().map(|board| (board.name, board.npu.name()))
}

impl Board {
    const fn new(
        name: &'static str,
        npu: AnyNpu,
        system_config: &'static str,
        memory_mode: &'static str,
    ) -> Self {
        let (sram_bytes, flash_bytes, state_form) = (None, None, None);
        Self { name, npu, system_config, memory_mode, sram_bytes, flash_bytes, state_form }
    }

    const fn kib(self, sram: u64, flash: u64) -> Self {
        Self { flash_bytes: Some(flash << 10), ..self.sram_kib(sram) }
    }

    const fn sram_kib(self, sram: u64) -> Self {
        Self { sram_bytes: Some(sram << 10), ..self }
    }

    const fn with_variables(self) -> Self {
        Self { state_form: Some(StateForm::Variables), ..self }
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
            (128, 160), (256, 400), (256, 400), (64, 400), (128, 400), (256, 220), (256, 1000),
            (128, 160), (256, 400), (256, 500),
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
    fn a_boards_sram_holds_in_every_memory_mode() {
        let sram = |mode: &str| {
            let options = TargetOptions { memory_mode: Some(mode.to_owned()), ..on("nxp-imx93") };
            let target = options.resolve().unwrap();
            target.sram_of(target.board_sram(), target.arena_cache_size)
        };
        let modes = ["Dedicated_Sram", "Dedicated_Sram_512KB", "Shared_Sram"];
        assert_eq!(modes.map(sram), [Some(384 << 10); 3]);
    }

    #[test]
    fn a_chip_name_leads_to_its_board() {
        let error = on("i.MX93").resolve().unwrap_err().to_string();
        assert!(error.contains("did you mean `nxp-imx93`"), "{error}");
    }
}
