//! The timing that a compiled file remembers, as a `vela.ini` file among its metadata.

use super::sections::Section;
use super::{ConfigFile, TargetOptions};

/// The name of the metadata entry.
pub const TIMING_RECORD: &str = "AviorTiming";

const SYSTEM: &str = "[System_Config.";
const MODE: &str = "[Memory_Mode.";

/// Both sections with all that they inherit, so that the text stands alone.
pub(super) fn write(system: &Section<'_>, mode: &Section<'_>) -> String {
    let section = |opening, section: &Section<'_>| {
        let lines = section.values().into_iter().map(|(key, value)| format!("{key}={value}\n"));
        format!("{opening}{}]\n{}", section.name(), String::from_iter(lines))
    };
    section(SYSTEM, system) + &section(MODE, mode)
}

pub fn is_timing_record(text: &str) -> bool {
    text.starts_with(SYSTEM)
}

impl TargetOptions {
    /// Takes from `record` the system configuration and the memory mode that are still open.
    pub fn recall(&mut self, record: &ConfigFile) {
        if self.board.is_some() {
            return;
        }
        let (system, mode) = record.text.split_at(record.text.find(MODE).unwrap_or(0));
        let parts =
            [(SYSTEM, system, &mut self.system_config), (MODE, mode, &mut self.memory_mode)];
        for (opening, text, setting) in parts.into_iter().filter(|part| part.2.is_none()) {
            let heading = text.lines().next().and_then(|line| line.strip_prefix(opening));
            *setting = heading.and_then(|rest| rest.strip_suffix(']')).map(str::to_owned);
            // First, so that a `--config` file with the same section changes it.
            self.configs.insert(0, ConfigFile { name: record.name.clone(), text: text.to_owned() });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record_of(options: &TargetOptions) -> ConfigFile {
        ConfigFile { name: "record".to_owned(), text: options.resolve().unwrap().timing_record }
    }

    #[test]
    fn a_users_own_configuration_comes_back_without_its_file() {
        let text = "[System_Config.Mine]\ninherit=System_Config.RA8P1\nSram_read_latency=7".into();
        let built = TargetOptions {
            configs: vec![ConfigFile { name: "mine.ini".to_owned(), text }],
            system_config: Some("mine".to_owned()),
            memory_mode: Some("Sram_Only".to_owned()),
            ..TargetOptions::default()
        };
        let mut recalled = TargetOptions::default();
        recalled.recall(&record_of(&built));
        assert_eq!(recalled.resolve(), built.resolve());
    }

    #[test]
    fn flags_replace_what_they_name() {
        let board = |name: &str| TargetOptions { board: Some(name.into()), ..Default::default() };
        let record = record_of(&board("renesas-ra8p1"));
        let mut mode =
            TargetOptions { memory_mode: Some("Shared_Sram".into()), ..Default::default() };
        let mut other = board("himax-we2");
        let names = [&mut mode, &mut other].map(|options| {
            options.recall(&record);
            options
                .resolve()
                .map(|target| target.system_config + " " + &target.memory_mode)
                .unwrap()
        });
        assert_eq!(names, ["RA8P1 Shared_Sram", "Himax_WE2 Shared_Sram"]);
    }
}
