//! The sections of `vela.ini` files, with `inherit` followed.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::sync::LazyLock;

use ini::{Ini, ParseOption};

use super::{ConfigFile, Setting, TargetError};

const STANDARD: &str = concat!(include_str!("standard.ini"), include_str!("boards.ini"));

/// By lower-case name.
type Table = BTreeMap<String, Entry>;

pub struct Sections {
    users: Table,
    standard: &'static Table,
}

struct Entry {
    name: String,
    file: String,
    /// By lower-case key.
    values: BTreeMap<String, String>,
}

/// A section, then those that it inherits from.
pub struct Section<'a>(Vec<&'a Entry>);

impl Sections {
    pub fn read(files: &[ConfigFile]) -> Result<Self, TargetError> {
        static PARSED: LazyLock<Table> = LazyLock::new(|| {
            let mut table = Table::new();
            add_file(&mut table, ConfigFile::STANDARD, STANDARD).expect("our own files are sound");
            table
        });
        let mut sections = Self { users: Table::new(), standard: &PARSED };
        for file in files {
            add_file(&mut sections.users, &file.name, &file.text)?;
        }
        Ok(sections)
    }

    /// The system configuration or memory mode called `name`.
    pub fn find(&self, setting: Setting, name: &str) -> Result<Section<'_>, TargetError> {
        let prefix = if setting == Setting::MemoryMode { "memory_mode." } else { "system_config." };
        let Some(mut found) = self.lookup(&format!("{prefix}{}", name.trim()), false) else {
            let standard = self.standard.iter().filter(|(key, _)| !self.users.contains_key(*key));
            let all = self.users.iter().chain(standard).filter(|(key, _)| key.starts_with(prefix));
            let known: Vec<_> = all.map(|(_, entry)| entry.short_name()).collect();
            return Err(TargetError::unknown(setting, name, &known));
        };
        let mut chain = vec![found.0];
        while let Some(parent) = found.0.values.get("inherit") {
            let (child, standard) = found;
            let invalid = |wanted| child.invalid("inherit", parent, wanted);
            found =
                self.lookup(parent, standard).ok_or_else(|| invalid("the name of a section"))?;
            if chain.iter().any(|&seen| std::ptr::eq(seen, found.0)) {
                return Err(invalid("a section that does not inherit from this one"));
            }
            chain.push(found.0);
        }
        Ok(Section(chain))
    }

    /// The full names of the standard sections, or of the user's.
    pub fn names(&self, standard: bool) -> Vec<String> {
        let table = if standard { self.standard } else { &self.users };
        table.values().map(|entry| entry.name.clone()).collect()
    }

    /// Also says whether the section is standard: those inherit only from one another.
    fn lookup(&self, name: &str, standard_only: bool) -> Option<(&Entry, bool)> {
        let key = name.to_lowercase();
        let users = self.users.get(&key).filter(|_| !standard_only).map(|entry| (entry, false));
        users.or_else(|| Some((self.standard.get(&key)?, true)))
    }
}

/// As in Vela, a later file adds to the sections of an earlier one.
fn add_file(table: &mut Table, file: &str, text: &str) -> Result<(), TargetError> {
    let options = ParseOption { enabled_quote: false, enabled_escape: false, ..Default::default() };
    // The parser takes indented comments for keys, and lets a line without `=` run into the next.
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
    let lines: Vec<_> = lines.map(without_comment).collect();
    let is_known = |line: &&str| {
        line.is_empty() || line.starts_with('[') && line.ends_with(']') || line.contains(['=', ':'])
    };
    if let Some(index) = lines.iter().position(|line| !is_known(line)) {
        let place = format!("{file}:{}", index + 1);
        return Err(TargetError::in_file(&place, "expected `[section]` or `key=value`"));
    }
    let parsed = Ini::load_from_str_opt(&lines.join("\n"), options)
        .map_err(|error| TargetError::in_file(&format!("{file}:{}", error.line), error.msg))?;
    for (name, values) in &parsed {
        let Some(name) = name else { continue };
        let entry = table.entry(name.to_lowercase()).or_insert_with(|| Entry {
            name: name.to_owned(),
            file: file.to_owned(),
            values: BTreeMap::new(),
        });
        entry.values.extend(values.iter().map(|(key, value)| (key.to_lowercase(), value.into())));
    }
    Ok(())
}

/// Vela reads them with Python, which allows `1_000`.
fn number<T: FromStr>(value: &str) -> Option<T> {
    value.replace('_', "").parse().ok()
}

fn without_comment(line: &str) -> &str {
    line.split([';', '#']).next().unwrap_or_default().trim()
}

impl Entry {
    fn short_name(&self) -> &str {
        self.name.split_once('.').map_or(&self.name, |(_, short)| short)
    }

    fn invalid(&self, key: &str, value: &str, wanted: &str) -> TargetError {
        let (section, value) = (self.name.escape_debug(), value.escape_debug());
        let problem = format!("in [{section}], `{key}` is `{value}`, but must be {wanted}");
        TargetError::in_file(&self.file, problem)
    }
}

impl Section<'_> {
    pub fn name(&self) -> &str {
        self.0[0].short_name()
    }

    /// Its own values and those that it inherits.
    pub fn values(&self) -> BTreeMap<&str, &str> {
        let all = self.0.iter().rev().flat_map(|entry| &entry.values);
        all.filter(|(key, _)| *key != "inherit").map(|(key, value)| (&**key, &**value)).collect()
    }

    pub fn count<T: FromStr>(&self, key: &str) -> Result<Option<T>, TargetError> {
        self.get(key, "a whole number", number)
    }

    pub fn real(&self, key: &str, range: RangeInclusive<f64>) -> Result<Option<f64>, TargetError> {
        let wanted = format!("a number from {:e} to {:e}", range.start(), range.end());
        self.get(key, &wanted, |value| number(value).filter(|number| range.contains(number)))
    }

    pub fn choice<T: Copy>(&self, key: &str, from: &[(&str, T)]) -> Result<Option<T>, TargetError> {
        let names: Vec<_> = from.iter().map(|choice| choice.0).collect();
        self.get(key, &names.join(" or "), |value| {
            from.iter().find(|choice| choice.0.eq_ignore_ascii_case(value)).map(|choice| choice.1)
        })
    }

    fn get<T>(
        &self,
        key: &str,
        wanted: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, TargetError> {
        let lower = key.to_lowercase();
        let found = self.0.iter().find_map(|entry| Some((entry, entry.values.get(&lower)?)));
        found
            .map(|(entry, value)| parse(value).ok_or_else(|| entry.invalid(key, value, wanted)))
            .transpose()
    }
}
