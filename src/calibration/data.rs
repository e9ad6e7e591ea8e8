//! Samples for all inputs of a model, read from their files one at a time.

use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::preparation::Preparation;
use super::shapes::spelled;
use super::source::{Item, Source, unusable};
use crate::diagnostics::counted;
use crate::formats::npy::{self, Array};
use crate::graph::Graph;
use crate::quantize::{Samples, float_bytes, reals, takes_reals};
use crate::tensor::{DType, Element};

/// An input's name and its extents, of which `None` is open.
pub type Input = (String, Vec<Option<usize>>);

pub struct Data {
    sources: Vec<Source>,
    preparation: Preparation,
    /// Of each input. An array in the type of a quantized one holds stored values.
    elements: Vec<Element>,
    /// One class for each sample, or none.
    pub labels: Vec<usize>,
}

pub fn inputs_of(graph: &Graph) -> Vec<Input> {
    let tensors = graph.inputs.iter().map(|&id| &graph[id]);
    tensors
        .map(|own| (own.name.clone(), own.ty.shape.iter().copied().map(Some).collect()))
        .collect()
}

impl Data {
    /// With one of `paths` for each of the `inputs` of `model`, all taken to be floats.
    pub fn open(
        model: &Path,
        inputs: &[Input],
        paths: &[PathBuf],
        preparation: &Preparation,
    ) -> Result<Self, String> {
        if paths.len() != inputs.len() || paths.is_empty() {
            let listed =
                inputs.iter().map(|(name, shape)| format!("\n`{name}`: {}", spelled(shape)));
            return Err(format!(
                "`{}` needs data for {}, and got it for {}{}",
                model.display(),
                counted(inputs.len(), "input"),
                paths.len(),
                listed.collect::<String>()
            ));
        }
        let sources = paths
            .iter()
            .zip(inputs)
            .map(|(path, (name, wanted))| Source::open(path, name, wanted, preparation));
        let sources = sources.collect::<Result<Vec<_>, _>>()?;
        if let Some(other) = sources.iter().find(|source| source.count() != sources[0].count()) {
            let [other, first] = [other, &sources[0]].map(|own| {
                format!("`{}` holds {}", own.path().display(), counted(own.count(), "sample"))
            });
            return Err(format!("{other}, but {first}"));
        }
        if (preparation.resize.is_some() || preparation.is_bgr)
            && !sources.iter().any(Source::holds_images)
        {
            return Err(unusable(&paths[0])(
                "`resize` and `bgr` are for images, and it holds arrays".to_owned(),
            ));
        }
        preparation.channel_stride(&sources[0].shape).map_err(unusable(&paths[0]))?;
        let elements = vec![Element::plain(DType::F32); inputs.len()];
        Ok(Self { sources, preparation: preparation.clone(), elements, labels: Vec::new() })
    }

    /// The inputs' shapes, with nothing left open.
    pub fn shapes(&self) -> Vec<Vec<usize>> {
        self.sources.iter().map(|source| source.shape.clone()).collect()
    }

    /// Takes the elements of the inputs of `graph`.
    pub fn suit(&mut self, graph: &Graph) {
        self.elements = graph.inputs.iter().map(|&id| graph[id].ty.element.clone()).collect();
    }

    fn read_input(&self, input: usize, sample: usize) -> Result<Bytes, String> {
        let (source, element) = (&self.sources[input], &self.elements[input]);
        let (mut values, mut stored) = (Vec::new(), Vec::new());
        for item in source.items(sample) {
            let read = source.read(item, &self.preparation).and_then(|item| match item {
                Item::Array(array) if takes_reals(element) => {
                    real_values(&array, element).map(|own| values.extend(own))
                }
                Item::Array(array) => whole_values(&array, element.dtype, &mut stored),
                Item::Levels(levels) if takes_reals(element) => {
                    values.extend(levels);
                    Ok(())
                }
                Item::Levels(levels) if element.dtype == DType::U8 => {
                    stored.extend(levels.iter().map(|level| level.round() as u8));
                    Ok(())
                }
                Item::Levels(_) => Err(format!("it is an image, but the input takes `{element}`")),
            });
            read.map_err(|cause| format!("cannot use {}: {cause}", source.name(item)))?;
        }
        if !takes_reals(element) {
            return Ok(stored.into());
        }
        if input == 0 || source.holds_images() {
            self.preparation
                .normalise(&mut values, self.preparation.channel_stride(&source.shape)?);
        }
        Ok(float_bytes(values))
    }
}

fn real_values(array: &Array, element: &Element) -> Result<Vec<f32>, String> {
    let values: Vec<f32> = match array.dtype() {
        Some(dtype) if dtype == element.dtype => reals(element, &array.data).into(),
        Some(dtype) => reals(&Element::plain(dtype), &array.data).into(),
        None => match array.reals() {
            Some(values) => values.into_iter().map(|value| value as f32).collect(),
            None => return Err(format!("it holds {}\nsave it as float32", array.type_name)),
        },
    };
    match values.iter().find(|value| !value.is_finite()) {
        Some(value) if value.is_nan() => Err("it holds NaN".to_owned()),
        Some(_) => Err("it holds infinity, or a value beyond float32".to_owned()),
        None => Ok(values),
    }
}

fn whole_values(array: &Array, dtype: DType, stored: &mut Vec<u8>) -> Result<(), String> {
    let wrong =
        || format!("it holds {}, but the input takes {}", array.type_name, npy::type_name(dtype));
    for value in
        array.dtype().filter(|own| !own.is_float()).ok_or_else(wrong)?.integers(&array.data)
    {
        if !dtype.range().contains(&value) {
            return Err(format!("{}, which cannot hold {value}", wrong()));
        }
        dtype.push_integer(value, stored);
    }
    Ok(())
}

impl Samples for Data {
    fn count(&self) -> usize {
        self.sources[0].count()
    }

    fn read(&self, index: usize) -> Result<Vec<Bytes>, String> {
        (0..self.sources.len()).map(|input| self.read_input(input, index)).collect()
    }

    fn name(&self, index: usize) -> String {
        self.sources[0].name(self.sources[0].items(index).start)
    }

    fn label(&self, index: usize) -> Option<usize> {
        self.labels.get(index).copied()
    }
}
