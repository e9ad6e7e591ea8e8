//! The keys that can be set for a workspace, a package or one model.

use std::path::{Path, PathBuf};

use avior_rt::npu::Npu;

use super::document::{Entry, Value};
use super::error::{Place, ProjectError};
use super::hardware::Key;
use crate::analysis::Settings;
use crate::analysis::target::Budget;
use crate::ethosu::target::{ConfigFile, Setting, TargetError, TargetOptions};
use crate::files;
use crate::formats::input_shapes::InputShape;

pub const KEYS: [&str; 17] = [
    "target",
    "board",
    "config",
    "system-config",
    "memory-mode",
    "optimise",
    "optimize",
    "arena-cache-size",
    "conservative",
    "state-form",
    "budget",
    "input-shape",
    "calibration",
    "activations",
    "preparation",
    "link-section",
    "self-test",
];

#[derive(Clone, Debug, Default)]
pub struct Options {
    target: TargetOptions,
    budget: Budget,
    pub input_shapes: Vec<InputShape>,
    #[cfg(feature = "float")]
    pub quantizing: super::Quantizing,
    /// Where generated code puts the model's constants.
    pub link_section: Option<String>,
    /// Whether generated code has a `self_test`.
    pub self_test: Option<bool>,
    /// Where each setting was last given; `None` for a flag.
    places: Vec<(Setting, Option<Place>)>,
    /// The `target` and `board` keys of the innermost table that has either.
    pub(super) hardware: Vec<Key>,
}

impl Options {
    pub fn from_flags(target: TargetOptions) -> Self {
        let given = [
            (Setting::Accelerator, target.accelerator_config.is_some()),
            (Setting::Board, target.board.is_some()),
            (Setting::Config, !target.configs.is_empty()),
            (Setting::SystemConfig, target.system_config.is_some()),
            (Setting::MemoryMode, target.memory_mode.is_some()),
            (Setting::Optimise, target.optimise.is_some()),
            (Setting::StateForm, target.state_form.is_some()),
        ];
        let places = given.into_iter().filter(|given| given.1).map(|given| (given.0, None));
        Self { target, places: places.collect(), ..Self::default() }
    }

    /// Takes the entry, whose key is `key` of [`KEYS`].
    pub(super) fn set(
        &mut self,
        key: &str,
        entry: &Entry<'_>,
        read: &mut Vec<PathBuf>,
    ) -> Result<(), ProjectError> {
        let value = entry.value;
        if let "target" | "board" = key {
            let (is_board, name) = (key == "board", entry.place.clone());
            self.hardware.push(Key { is_board, name, value: value.place() });
        }
        let mut name = |setting| {
            self.places.push((setting, Some(value.place())));
            value.text().map(|name| Some(name.to_owned()))
        };
        match key {
            "target" => self.target.accelerator_config = name(Setting::Accelerator)?,
            "board" => self.target.board = name(Setting::Board)?,
            "system-config" => self.target.system_config = name(Setting::SystemConfig)?,
            "memory-mode" => self.target.memory_mode = name(Setting::MemoryMode)?,
            "optimise" | "optimize" => self.target.optimise = name(Setting::Optimise)?,
            "arena-cache-size" => self.target.arena_cache_size = Some(value.bytes()?),
            "conservative" => self.target.conservative = Some(value.flag()?),
            "state-form" => self.target.state_form = name(Setting::StateForm)?,
            #[cfg(feature = "float")]
            "calibration" | "activations" | "preparation" => self.quantizing.set(key, value)?,
            #[cfg(not(feature = "float"))]
            "calibration" | "activations" | "preparation" => {
                let error = entry.place.error(format!("`{key}` needs the quantizer"));
                return Err(error.help("give `avior-build` the feature `float`"));
            }
            "budget" => self.budget = read_budget(value)?,
            "input-shape" => self.input_shapes = read_input_shapes(value)?,
            "link-section" => self.link_section = Some(read_section(value)?),
            "self-test" => self.self_test = Some(value.flag()?),
            _ => {
                self.places.push((Setting::Config, Some(value.place())));
                for item in value.items() {
                    self.target.configs.extend(read_config(item, read)?);
                }
            }
        }
        Ok(())
    }

    /// These options, changed by those that `upper` gives.
    pub fn under(self, upper: &Self) -> Self {
        let (lower, upper) = (self, upper.clone());
        let (mut below, above) = (lower.target, upper.target);
        // A board replaces the whole of the hardware below it, and another NPU leaves the board.
        if above.board.is_some() {
            (below.accelerator_config, below.system_config, below.memory_mode) = (None, None, None);
        } else if !above.leaves_npu_open() && above.named_npu() != below.named_npu() {
            below.board = None;
        }
        Self {
            target: TargetOptions {
                board: above.board.or(below.board),
                accelerator_config: above.accelerator_config.or(below.accelerator_config),
                configs: [below.configs, above.configs].concat(),
                system_config: above.system_config.or(below.system_config),
                memory_mode: above.memory_mode.or(below.memory_mode),
                optimise: above.optimise.or(below.optimise),
                arena_cache_size: above.arena_cache_size.or(below.arena_cache_size),
                conservative: above.conservative.or(below.conservative),
                state_form: above.state_form.or(below.state_form),
            },
            budget: Budget {
                sram: upper.budget.sram.or(lower.budget.sram),
                flash: upper.budget.flash.or(lower.budget.flash),
                latency: upper.budget.latency.or(lower.budget.latency),
            },
            input_shapes: if upper.input_shapes.is_empty() {
                lower.input_shapes
            } else {
                upper.input_shapes
            },
            #[cfg(feature = "float")]
            quantizing: lower.quantizing.under(upper.quantizing),
            link_section: upper.link_section.or(lower.link_section),
            self_test: upper.self_test.or(lower.self_test),
            hardware: if upper.hardware.is_empty() { lower.hardware } else { upper.hardware },
            places: [lower.places, upper.places].concat(),
        }
    }

    pub fn settings(&self) -> Result<Settings, ProjectError> {
        self.check().map_err(|error| {
            let blamed = [error.setting, Setting::SystemConfig].map(|blamed| self.place(blamed));
            let place = blamed.into_iter().flatten().next().cloned().flatten().map(Box::new);
            ProjectError { place, message: error.message, help: error.help }
        })?;
        let npu_from = self.npu_place().map(|place| place.file.clone());
        Ok(Settings {
            options: self.target.clone(),
            npu_from,
            budget: self.budget,
            input_shapes: self.input_shapes.clone(),
            ..Settings::default()
        })
    }

    /// The value in a project file that decides the NPU.
    fn npu_place(&self) -> Option<&Place> {
        let names_npu = |setting| matches!(setting, Setting::Accelerator | Setting::Board);
        let (_, place) = self.places.iter().rev().find(|given| names_npu(given.0))?;
        place.as_ref()
    }

    fn check(&self) -> Result<(), TargetError> {
        let Err(error) = self.target.resolve() else { return Ok(()) };
        // The model's own `target` line may yet name an NPU that suits the other settings.
        let accelerator_config = Some(Npu::U65_256.name().to_owned());
        let on_u65 = TargetOptions { accelerator_config, ..self.target.clone() };
        let is_open = self.target.leaves_npu_open() && on_u65.resolve().is_ok();
        if is_open { Ok(()) } else { Err(error) }
    }

    fn place(&self, setting: Setting) -> Option<&Option<Place>> {
        self.places.iter().rev().find(|given| given.0 == setting).map(|given| &given.1)
    }
}

fn read_budget(table: Value<'_>) -> Result<Budget, ProjectError> {
    let mut budget = Budget::default();
    for entry in table.entries()? {
        match entry.one_of(&["sram", "flash", "latency"])? {
            "sram" => budget.sram = Some(entry.value.bytes()?),
            "flash" => budget.flash = Some(entry.value.bytes()?),
            _ => budget.latency = Some(entry.value.nanoseconds()?),
        }
    }
    Ok(budget)
}

/// One shape, a list of them in the inputs' order, or a table of them by name.
fn read_input_shapes(value: Value<'_>) -> Result<Vec<InputShape>, ProjectError> {
    let shape = |value: Value<'_>| {
        let extents: Result<Vec<_>, _> =
            value.items().into_iter().map(|n| n.bytes().map(|n| n.to_string())).collect();
        let text = value.text().map(str::to_owned).or(extents.map(|all| all.join(",")));
        text.unwrap_or_default().parse::<InputShape>().map_err(|cause| value.place().error(cause))
    };
    if let Ok(entries) = value.entries() {
        let named = |entry: Entry<'_>| {
            Ok(InputShape { name: Some(entry.key.to_owned()), ..shape(entry.value)? })
        };
        return entries.into_iter().map(named).collect();
    }
    shape(value).map(|only| vec![only]).or_else(|_| value.items().into_iter().map(shape).collect())
}

fn read_section(value: Value<'_>) -> Result<String, ProjectError> {
    let name = value.text()?;
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-$".contains(c);
    if name.is_empty() || !name.chars().all(is_plain) {
        let error = value.place().error(format!("`{name}` is not the name of a link section"));
        return Err(
            error.help("use letters, digits, dots and underscores, as in \".rodata.model\"")
        );
    }
    Ok(name.to_owned())
}

/// `None` for the file whose sections are built in.
fn read_config(
    value: Value<'_>,
    read: &mut Vec<PathBuf>,
) -> Result<Option<ConfigFile>, ProjectError> {
    let path = value.path()?;
    if path.ends_with(Path::new(ConfigFile::STANDARD)) && !path.exists() {
        return Ok(None);
    }
    read.push(path.clone());
    let name = path.display().to_string();
    let unreadable = |cause| value.place().error(format!("cannot read `{name}`: {cause}"));
    let text = files::read_text(&path).map_err(unreadable)?;
    Ok(Some(ConfigFile { name, text }))
}
