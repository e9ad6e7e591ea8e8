//! The keys that have a float model quantized before it is compiled.

use std::path::PathBuf;
use std::str::FromStr;

use super::document::Value;
use super::error::ProjectError;
use crate::calibration::{Calibration, Preparation, number};
use crate::quantize::Activations;

#[derive(Clone, Debug, Default)]
pub struct Quantizing {
    pub data: Option<Vec<PathBuf>>,
    pub activations: Option<Activations>,
    pub preparation: Option<Preparation>,
}

impl Quantizing {
    pub(super) fn set(&mut self, key: &str, value: Value<'_>) -> Result<(), ProjectError> {
        match key {
            "activations" => self.activations = Some(word(value)?),
            "preparation" => self.preparation = Some(preparation(value)?),
            _ => {
                self.data =
                    Some(value.items().into_iter().map(Value::path).collect::<Result<_, _>>()?)
            }
        }
        Ok(())
    }

    /// These keys, changed by those that `upper` gives.
    pub fn under(self, upper: Self) -> Self {
        Self {
            data: upper.data.or(self.data),
            activations: upper.activations.or(self.activations),
            preparation: upper.preparation.or(self.preparation),
        }
    }

    /// `None` without data.
    pub fn calibration(self) -> Option<Calibration> {
        Some(Calibration {
            data: self.data.filter(|data| !data.is_empty())?,
            activations: self.activations.unwrap_or_default(),
            preparation: self.preparation.unwrap_or_default(),
        })
    }
}

fn word<T: FromStr<Err = &'static str>>(value: Value<'_>) -> Result<T, ProjectError> {
    value.text()?.parse().map_err(|expected| value.place().error(expected))
}

fn numbers(value: Value<'_>) -> Result<Vec<f32>, ProjectError> {
    let read = |item: Value<'_>| {
        number(item.text().unwrap_or(item.written()))
            .map_err(|expected| item.place().error(expected))
    };
    value.items().into_iter().map(read).collect()
}

fn preparation(table: Value<'_>) -> Result<Preparation, ProjectError> {
    let mut preparation = Preparation::default();
    for entry in table.entries()? {
        match entry.one_of(&["scale", "mean", "std", "resize", "bgr"])? {
            "scale" => preparation.scale = numbers(entry.value)?,
            "mean" => preparation.mean = numbers(entry.value)?,
            "std" => preparation.std = numbers(entry.value)?,
            "resize" => preparation.resize = Some(word(entry.value)?),
            _ => preparation.is_bgr = entry.value.flag()?,
        }
    }
    Ok(preparation)
}
