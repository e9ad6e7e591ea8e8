//! The keys of `[package.metadata.avior]`, as methods.

use std::path::Path;
use std::time::Duration;

use toml::{Table, Value};

/// How to compile a model. Each method is the key of that name in `Cargo.toml`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    keys: Table,
    configs: Vec<String>,
    budget: Table,
}

impl Options {
    /// Options that change nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// The NPU, such as `ethos-u55-128`.
    pub fn target(self, npu: &str) -> Self {
        self.set("target", npu)
    }

    /// A preset for the NPU, its clock and its memories, such as `alif-ensemble-hp`.
    pub fn board(self, name: &str) -> Self {
        self.set("board", name)
    }

    /// Adds a `vela.ini` file with further system configurations and memory modes.
    pub fn config(mut self, path: impl AsRef<Path>) -> Self {
        self.configs.push(path.as_ref().to_string_lossy().into_owned());
        self
    }

    /// The clock and the memories, such as `Ethos_U55_High_End_Embedded`.
    pub fn system_config(self, name: &str) -> Self {
        self.set("system-config", name)
    }

    /// What lies in which memory, such as `Shared_Sram`.
    pub fn memory_mode(self, name: &str) -> Self {
        self.set("memory-mode", name)
    }

    /// `Performance`, or `Size` for the smallest arena.
    pub fn optimise(self, goal: &str) -> Self {
        self.set("optimise", goal)
    }

    /// The size of the dedicated SRAM if there is one, else the limit of the arena.
    pub fn arena_cache_size(self, bytes: u32) -> Self {
        self.set("arena-cache-size", bytes)
    }

    /// Quantizes a float model with these samples: a `.npy` stack or a folder for each input. It
    /// needs the feature `float`.
    pub fn calibration(self, data: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let paths = data.into_iter().map(|path| path.as_ref().to_string_lossy().into_owned());
        self.set("calibration", paths.collect::<Vec<_>>())
    }

    /// With `calibration`: `i8`, `i16` or `mixed`.
    pub fn activations(self, width: &str) -> Self {
        self.set("activations", width)
    }

    /// Fails the build if a model needs more SRAM.
    pub fn sram_budget(self, bytes: u32) -> Self {
        self.limit("sram", bytes)
    }

    /// Fails the build if a model needs more flash.
    pub fn flash_budget(self, bytes: u32) -> Self {
        self.limit("flash", bytes)
    }

    /// Fails the build if the NPU is estimated to take longer.
    pub fn latency_budget(self, time: Duration) -> Self {
        self.limit("latency", format!("{} s", time.as_secs_f64()))
    }

    /// Whether to use nothing of the NPU that no stream of Vela's or of a vendor's shows.
    pub fn conservative(self, wanted: bool) -> Self {
        self.set("conservative", wanted)
    }

    /// The link section of the command streams and weights.
    pub fn link_section(self, name: &str) -> Self {
        self.set("link-section", name)
    }

    /// Whether the generated `Model` has a `self_test` method.
    pub fn self_test(self, wanted: bool) -> Self {
        self.set("self-test", wanted)
    }

    fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.keys.insert(key.to_owned(), value.into());
        self
    }

    fn limit(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.budget.insert(key.to_owned(), value.into());
        self
    }

    pub(crate) fn into_table(self) -> Table {
        let Self { mut keys, configs, budget } = self;
        keys.extend((!configs.is_empty()).then(|| ("config".to_owned(), configs.into())));
        keys.insert("budget".to_owned(), budget.into());
        keys
    }
}
