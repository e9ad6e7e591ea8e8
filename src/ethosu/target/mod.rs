//! What a model is compiled for: an NPU, the memories around it, and what to optimise.
//!
//! Options have Vela's names, meanings and defaults. Nothing here reads a file.

mod boards;
mod calibration;
mod error;
mod record;
mod sections;
#[cfg(test)]
mod tests;

use avior_rt::npu::AnyNpu;
use avior_sim::{MemorySystem, Port};
pub use boards::{Board, board_names, find_board};
use calibration::Calibration;
pub use error::{Setting, TargetError};
pub use record::{TIMING_RECORD, is_timing_record};
use sections::{Section, Sections};

use super::generation::Generation;
pub use super::memory::MemoryKind;
use super::memory::{Memory, Ports};
use super::registry;

/// The user's choices, as typed. Names may be in any letter case.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct TargetOptions {
    /// A preset: it gives the NPU, and the default system configuration and memory mode.
    pub board: Option<String>,
    /// Default `ethos-u55-128`.
    pub accelerator_config: Option<String>,
    /// Their sections add to the standard ones, or replace those of the same name.
    pub configs: Vec<ConfigFile>,
    /// Default `Ethos_U55_High_End_Embedded`, `Ethos_U65_Client_Server` or `Ethos_U85_SYS_DRAM_Mid`.
    pub system_config: Option<String>,
    /// Default `Shared_Sram` on Ethos-U55, `Dedicated_Sram_384KB` on the others.
    pub memory_mode: Option<String>,
    /// `Performance`, the default, or `Size`.
    pub optimise: Option<String>,
    /// In bytes. Overrides the memory mode's.
    pub arena_cache_size: Option<u64>,
    /// Default `false`.
    pub conservative: Option<bool>,
    /// `in-place` or `variables`. Default the board's, else `in-place`.
    pub state_form: Option<String>,
}

/// A `vela.ini` file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ConfigFile {
    /// For errors.
    pub name: String,
    pub text: String,
}

impl ConfigFile {
    /// Vela's name for the file that ships with it. Its sections are built in, so a host that
    /// finds no such file should just leave it out.
    pub const STANDARD: &str = "Arm/vela.ini";

    /// The names of the sections in `file`, or of those that are built in.
    pub fn section_names(file: Option<Self>) -> Result<Vec<String>, TargetError> {
        Ok(Sections::read(file.as_slice())?.names(file.is_none()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub npu: AnyNpu,
    pub system_config: String,
    pub memory_mode: String,
    pub optimise: Optimise,
    pub clock_hz: u64,
    pub ports: Ports,
    /// Indices into `ports`.
    pub constants_port: usize,
    pub arena_port: usize,
    pub cache_port: usize,
    /// The size of the dedicated SRAM if there is one, else the limit of the arena.
    pub arena_cache_size: Option<u64>,
    /// That size is the user's wish, and not the memory mode's or the board's.
    pub sram_is_limited: bool,
    /// A further limit of the arena in any memory mode, such as a model's own budget.
    pub arena_budget: Option<u64>,
    /// Each buffer starts at a multiple of this many bytes.
    pub tensor_alignment: u64,
    /// The runtime looks for every output in the arena, so the NPU copies constant ones there.
    pub outputs_in_arena: bool,
    /// Use nothing of the hardware that no stream of Vela's or of a vendor's shows.
    pub conservative: bool,
    /// `None` if neither the user nor the board says: state then stays in place.
    pub state_form: Option<StateForm>,
    pub board: Option<Board>,
    pub calibration: Calibration,
    /// The system configuration and the memory mode, as the text of a `vela.ini` file.
    pub timing_record: String,
}

/// Where a model's state lies between two inferences.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StateForm {
    /// In the arena, which the runtime must leave as it is.
    InPlace,
    /// In the runtime's resource variables.
    Variables,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Optimise {
    Performance,
    Size,
}

impl Target {
    /// `npu` with every other option at its default.
    pub fn standard(npu: impl Into<AnyNpu>) -> Self {
        let accelerator_config = Some(npu.into().name().to_owned());
        let options = TargetOptions { accelerator_config, ..TargetOptions::default() };
        options.resolve().expect("the standard configurations are valid")
    }

    pub fn generation(&self) -> &'static dyn Generation {
        registry::generation(self.npu)
    }

    /// How quickly the NPU can read the memory on `port`.
    pub fn bytes_per_cycle(&self, port: usize) -> f64 {
        self.generation().bytes_per_cycle(&self.ports[port])
    }

    /// The bytes of constants that DMA brings to the cache in a cycle.
    pub fn transfer_rate(&self) -> f64 {
        let reading = self.generation().transfer_rate(&self.ports[self.constants_port]);
        reading.min(self.bytes_per_cycle(self.cache_port))
    }

    /// The cycles that DMA takes to bring `bytes` of constants to the cache.
    pub fn transfer_cycles(&self, bytes: u64) -> f64 {
        bytes as f64 / self.transfer_rate()
            + f64::from(self.ports[self.constants_port].read_latency)
    }

    /// Whether the NPU has an SRAM of its own, apart from the arena.
    pub fn has_dedicated_sram(&self) -> bool {
        self.cache_port != self.arena_port
    }

    /// Whether only its size limits the use of the dedicated SRAM, and no wish of the user's.
    pub fn may_take_all_sram(&self) -> bool {
        self.has_dedicated_sram() && !self.sram_is_limited
    }

    /// Of a model's two sizes, the one that `--arena-cache-size` and an SRAM budget limit.
    pub fn sram_of<T>(&self, arena: T, fast_scratch: T) -> T {
        if self.has_dedicated_sram() { fast_scratch } else { arena }
    }

    /// The memories as the cycle model takes them.
    pub fn memory_system(&self) -> MemorySystem {
        let ports = self.ports.map(|memory| Port {
            bytes_per_cycle: self.generation().bytes_per_cycle(&memory),
            read_latency: memory.read_latency,
            write_latency: memory.write_latency,
            burst_bytes: memory.burst_length,
        });
        let mut region_ports = [self.arena_port; 8];
        region_ports[0] = self.calibration.constants_port.unwrap_or(self.constants_port);
        region_ports[2] = self.cache_port;
        MemorySystem { ports, region_ports }
    }

    /// The board's SRAM for the arena, unless the user has set a limit of their own.
    pub fn board_sram(&self) -> Option<u64> {
        self.board?
            .sram_bytes
            .filter(|_| !self.has_dedicated_sram() && self.arena_limit().is_none())
    }

    /// This target with `limit` as its [`Self::arena_limit`].
    pub fn with_arena_limit(&self, limit: Option<u64>) -> Self {
        let arena_cache_size = self.arena_cache_size.filter(|_| self.has_dedicated_sram());
        Self { arena_cache_size, arena_budget: limit, ..self.clone() }
    }

    /// The most bytes that the arena may take.
    pub fn arena_limit(&self) -> Option<u64> {
        let shared = self.arena_cache_size.filter(|_| !self.has_dedicated_sram());
        shared.into_iter().chain(self.arena_budget).min()
    }
}

impl Default for Target {
    fn default() -> Self {
        Self::standard(AnyNpu::U55_128)
    }
}

impl TargetOptions {
    /// The NPU that is asked for, by name or through the board.
    pub fn named_npu(&self) -> Option<AnyNpu> {
        match &self.accelerator_config {
            Some(name) => parse_npu(name).ok(),
            None => Some(Board::find(self.board.as_ref()?).ok()?.npu),
        }
    }

    /// Whether neither an NPU nor a board is given, rightly or wrongly.
    pub fn leaves_npu_open(&self) -> bool {
        self.accelerator_config.is_none() && self.board.is_none()
    }

    pub fn resolve(&self) -> Result<Target, TargetError> {
        let board = self.board.as_deref().map(Board::find).transpose()?;
        let npu = self.accelerator_config.as_deref().map(parse_npu).transpose()?;
        let npu = npu.or(board.map(|board| board.npu)).unwrap_or(AnyNpu::U55_128);
        let (default_system, default_mode) = match board {
            Some(board) if board.npu != npu => return Err(TargetError::not_on_board(board, npu)),
            Some(board) => (board.system_config, board.memory_mode),
            None => registry::generation(npu).default_system(),
        };
        let sections = Sections::read(&self.configs)?;
        let system = self.system_config.as_deref().unwrap_or(default_system);
        let system = sections.find(Setting::SystemConfig, system)?;
        let mode = self.memory_mode.as_deref().unwrap_or(default_mode);
        let mode = sections.find(Setting::MemoryMode, mode)?;
        let port = |key| Ok(mode.choice(key, &[("Axi0", 0), ("Axi1", 1)])?.unwrap_or(0));
        let clock_hz = system.real("core_clock", 1.0..=1e12)?.unwrap_or(1.0).round() as u64;
        let state_form = self.state_form.as_deref().map(parse_state_form).transpose()?;
        let (arena_port, cache_port) = (port("arena_mem_area")?, port("cache_mem_area")?);
        let board_cache =
            board.and_then(|board| board.sram_bytes).filter(|_| cache_port != arena_port);
        let own_size = mode.count("arena_cache_size")?.into_iter().chain(board_cache).min();
        let target = Target {
            npu,
            system_config: system.name().to_owned(),
            memory_mode: mode.name().to_owned(),
            optimise: self.optimise.as_deref().map_or(Ok(Optimise::Performance), parse_optimise)?,
            clock_hz,
            ports: [read_memory(&system, "axi0_port")?, read_memory(&system, "axi1_port")?],
            constants_port: port("const_mem_area")?,
            arena_port,
            cache_port,
            arena_cache_size: self.arena_cache_size.or(own_size),
            sram_is_limited: self.arena_cache_size.is_some(),
            arena_budget: None,
            tensor_alignment: avior_rt::npu::payload::ALIGNMENT as u64,
            outputs_in_arena: false,
            conservative: self.conservative.unwrap_or(false),
            state_form: state_form.or(board.and_then(|board| board.state_form)),
            board,
            calibration: Calibration::read(&system, clock_hz)?,
            timing_record: record::write(&system, &mode),
        };
        check_memories(&target)?;
        Ok(target)
    }
}

pub fn npu_names() -> Vec<&'static str> {
    AnyNpu::ALL.iter().map(|npu| npu.name()).collect()
}

/// The NPU called `name`, in any letter case.
pub fn parse_npu(name: &str) -> Result<AnyNpu, TargetError> {
    let lower = name.trim().to_ascii_lowercase();
    AnyNpu::from_name(&lower)
        .ok_or_else(|| TargetError::unknown(Setting::Accelerator, name, &npu_names()))
}

fn parse_optimise(name: &str) -> Result<Optimise, TargetError> {
    match name.trim().to_ascii_lowercase().as_str() {
        "performance" => Ok(Optimise::Performance),
        "size" => Ok(Optimise::Size),
        _ => Err(TargetError::unknown(Setting::Optimise, name, &["Performance", "Size"])),
    }
}

fn parse_state_form(name: &str) -> Result<StateForm, TargetError> {
    match name.trim().to_ascii_lowercase().as_str() {
        "in-place" => Ok(StateForm::InPlace),
        "variables" => Ok(StateForm::Variables),
        _ => Err(TargetError::unknown(Setting::StateForm, name, &["in-place", "variables"])),
    }
}

fn read_memory(system: &Section<'_>, port: &str) -> Result<Memory, TargetError> {
    let kinds = [
        ("Sram", MemoryKind::Sram),
        ("Dram", MemoryKind::Dram),
        ("OnChipFlash", MemoryKind::OnChipFlash),
        ("OffChipFlash", MemoryKind::OffChipFlash),
    ];
    let kind = system.choice(port, &kinds)?.unwrap_or(MemoryKind::Sram);
    let count = |key: &str| system.count::<u32>(&format!("{kind:?}_{key}"));
    let clock_scale = system.real(&format!("{kind:?}_clock_scale"), 1e-6..=1e3)?.unwrap_or(1.0);
    Ok(Memory {
        kind,
        clock_scale_ppm: (clock_scale * 1e6).round() as u32,
        ports_used: count("ports_used")?.unwrap_or(1).max(1),
        burst_length: count("burst_length")?.unwrap_or(1).max(1),
        read_latency: count("read_latency")?.unwrap_or(0),
        write_latency: count("write_latency")?.unwrap_or(0),
        max_reads: count("max_reads")?.filter(|&bursts| bursts > 0),
        max_writes: count("max_writes")?.filter(|&bursts| bursts > 0),
    })
}

fn check_memories(target: &Target) -> Result<(), TargetError> {
    let arena = target.ports[target.arena_port].kind;
    if !matches!(arena, MemoryKind::Sram | MemoryKind::Dram) {
        return Err(TargetError::misplaced(target, "arena", arena, "Sram or Dram"));
    }
    let cache = target.ports[target.cache_port].kind;
    if cache != MemoryKind::Sram {
        return Err(TargetError::misplaced(target, "cache", cache, "Sram"));
    }
    Ok(())
}
