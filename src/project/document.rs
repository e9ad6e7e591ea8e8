//! A TOML file whose values remember their places.

use std::ops::Range;
use std::path::{Path, PathBuf};

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::error::{Place, ProjectError};
use crate::files;

pub struct Document {
    pub path: PathBuf,
    text: String,
    /// If not, its lines are not those of `path`.
    is_on_disk: bool,
}

impl Document {
    pub fn in_memory(path: &Path, text: &str) -> Self {
        Self { path: path.to_owned(), text: text.to_owned(), is_on_disk: false }
    }

    pub fn read(path: &Path) -> Result<Self, ProjectError> {
        let unreadable = |cause| Place::new(path, "", 0..0).error(format!("cannot read: {cause}"));
        let text = files::read_text(path).map_err(unreadable)?;
        Ok(Self { path: path.to_owned(), text, is_on_disk: true })
    }

    /// Lends the whole file's table to `read`.
    pub fn parse<T>(
        &self,
        read: impl FnOnce(Value<'_>) -> Result<T, ProjectError>,
    ) -> Result<T, ProjectError> {
        let table = DeTable::parse(&self.text)
            .map_err(|error| self.place(error.span().unwrap_or(0..0)).error(error.message()))?;
        let root = Spanned::new(0..0, DeValue::Table(table.into_inner()));
        read(Value { document: self, value: &root })
    }

    fn place(&self, span: Range<usize>) -> Place {
        let place = Place::new(&self.path, &self.text, span);
        if self.is_on_disk { place } else { Place { line: 0, ..place } }
    }
}

#[derive(Clone, Copy)]
pub struct Value<'a> {
    document: &'a Document,
    value: &'a Spanned<DeValue<'a>>,
}

/// A key of a table, with its value.
pub struct Entry<'a> {
    pub key: &'a str,
    pub place: Place,
    pub value: Value<'a>,
}

impl Entry<'_> {
    /// The one of `known` that the key spells, in any letter case and with `_` for `-`.
    pub fn one_of(&self, known: &[&'static str]) -> Result<&'static str, ProjectError> {
        let key = self.key.to_lowercase().replace('_', "-");
        let found = known.iter().copied().find(|&name| name == key);
        found.ok_or_else(|| self.place.unknown("key", self.key, known))
    }
}

impl<'a> Value<'a> {
    pub fn place(self) -> Place {
        self.document.place(self.value.span())
    }

    /// The value under a path of keys in any letter case.
    pub fn get(self, keys: &[&str]) -> Option<Self> {
        keys.iter().try_fold(self, |table, key| {
            let mut entries = table.value.get_ref().as_table()?.iter();
            let (_, value) = entries.find(|(name, _)| name.get_ref().eq_ignore_ascii_case(key))?;
            Some(Self { value, ..self })
        })
    }

    /// In the order of the file.
    pub fn entries(self) -> Result<Vec<Entry<'a>>, ProjectError> {
        let table = self.value.get_ref().as_table().ok_or_else(|| self.expected("a table"))?;
        let entries = table.iter().map(|(key, value)| Entry {
            key: key.get_ref(),
            place: self.document.place(key.span()),
            value: Self { value, ..self },
        });
        let mut entries: Vec<_> = entries.collect();
        entries.sort_by_key(|entry| entry.place.span.start);
        Ok(entries)
    }

    /// The items of an array; any other value stands for an array of itself.
    pub fn items(self) -> Vec<Self> {
        match self.value.get_ref().as_array() {
            Some(items) => items.iter().map(|value| Self { value, ..self }).collect(),
            None => vec![self],
        }
    }

    pub fn text(self) -> Result<&'a str, ProjectError> {
        self.value.get_ref().as_str().ok_or_else(|| self.expected("text in quotes"))
    }

    /// A path, which starts from the file's own folder.
    pub fn path(self) -> Result<PathBuf, ProjectError> {
        Ok(files::beside(&self.document.path, self.text()?))
    }

    pub fn flag(self) -> Result<bool, ProjectError> {
        self.value.get_ref().as_bool().ok_or_else(|| self.expected("`true` or `false`"))
    }

    pub fn bytes(self) -> Result<u64, ProjectError> {
        let bytes = match self.value.get_ref().as_integer() {
            Some(integer) => u64::from_str_radix(integer.as_str(), integer.radix()).ok(),
            None => self.text().ok().and_then(bytes_in),
        };
        bytes.ok_or_else(|| self.expected("a number of bytes, or a size such as \"256 KiB\""))
    }

    pub fn nanoseconds(self) -> Result<u64, ProjectError> {
        let units = [("us", 1e3), ("µs", 1e3), ("ms", 1e6), ("s", 1e9)];
        let time = self.text().ok().and_then(|text| quantity(text, &units));
        time.ok_or_else(|| self.expected("a time such as \"5 ms\""))
    }

    /// As it stands in the file.
    pub fn written(self) -> &'a str {
        self.document.text.get(self.value.span()).unwrap_or_default()
    }

    fn expected(self, what: &str) -> ProjectError {
        let written = self.written();
        let found = match written.contains('\n') || written.len() > 40 {
            true => self.value.get_ref().type_str().to_owned(),
            false => format!("`{written}`"),
        };
        self.place().error(format!("expected {what}, found {found}"))
    }
}

/// A size such as `256 KiB`.
pub fn bytes_in(text: &str) -> Option<u64> {
    quantity(text, &[("b", 1.0), ("bytes", 1.0), ("", 1.0), ("kib", 1024.0), ("mib", 1048576.0)])
}

fn quantity(text: &str, units: &[(&str, f64)]) -> Option<u64> {
    let text = text.trim().to_lowercase();
    let number = text.trim_end_matches(char::is_alphabetic);
    let (_, factor) = units.iter().find(|(unit, _)| *unit == &text[number.len()..])?;
    let amount = number.trim().replace('_', "").parse::<f64>().ok()? * factor;
    (0.0..1e18).contains(&amount).then(|| amount.round() as u64)
}
