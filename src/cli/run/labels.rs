//! `avior run --labels`: how often the first output names the right class.

use std::path::Path;

use crate::diagnostics::counted;
use crate::files;
use crate::formats::npy;
use crate::graph::Graph;
use crate::tensor::{DType, TensorType};

pub struct Labels {
    /// One for each sample.
    classes: Vec<i64>,
    output: TensorType,
}

impl Labels {
    pub fn read(path: &Path, graph: &Graph, samples: usize) -> Result<Self, String> {
        let read = || {
            let output = &graph[*graph.outputs.first().ok_or("the model has no output")?].ty;
            let bytes = files::read(path)?;
            let values = match files::decode(&bytes) {
                Ok(text) => from_text(&text)?,
                Err(_) => from_array(&npy::read(&bytes)?, samples)?,
            };
            Self::new(&values, output, samples)
        };
        read().map_err(|cause| format!("cannot use `{}`: {cause}", path.display()))
    }

    fn new(values: &[f64], output: &TensorType, samples: usize) -> Result<Self, String> {
        if values.len() != samples {
            let (labels, samples) = (counted(values.len(), "label"), counted(samples, "sample"));
            return Err(format!("it holds {labels}, for {samples}\ngive one class for each"));
        }
        let count = match output.shape.elements() {
            1 if output.dtype().is_float() || output.element.is_quantized() => {
                return Err(format!("the first output, `{output}`, is one score and no class"));
            }
            1 => f64::INFINITY,
            scores => scores as f64,
        };
        let is_class = |value: &f64| value.fract() == 0.0 && (0.0..count).contains(value);
        if let Some(stray) = values.iter().find(|value| !is_class(value)) {
            return Err(format!("{stray} is no class of `{output}`\nclasses count from 0"));
        }
        Ok(Self { classes: values.iter().map(|&v| v as i64).collect(), output: output.clone() })
    }

    pub fn classes(&self) -> Vec<usize> {
        self.classes.iter().map(|&class| class as usize).collect()
    }

    /// `results` are the first output's stored values for all samples.
    pub fn accuracy(&self, results: &[u8]) -> String {
        let total = self.classes.len();
        let answers = results.chunks(results.len() / total).map(|result| self.answer(result));
        let right = answers.zip(&self.classes).filter(|(answer, class)| answer == *class).count();
        format!("accuracy: {:.2}% ({right} of {total})", 100.0 * right as f64 / total as f64)
    }

    /// The first highest score's index, as `numpy.argmax` gives it, or else the one value itself.
    fn answer(&self, result: &[u8]) -> i64 {
        let scores: Vec<_> = self.output.dtype().floats(result).collect();
        if let [class] = scores[..] {
            return class as i64;
        }
        (0..scores.len()).fold(0, |best, at| if scores[at] > scores[best] { at } else { best })
            as i64
    }
}

/// Classes as they are, or one-hot rows.
fn from_array(array: &npy::Array, samples: usize) -> Result<Vec<f64>, String> {
    let whole = |dtype: DType| dtype.floats(&array.data).collect::<Vec<_>>();
    let values = array.reals().or(array.dtype().map(whole));
    let values = values.ok_or_else(|| format!("it holds {}, not classes", array.type_name))?;
    let width = match array.shape[..] {
        [rows, width] if rows == samples && width > 1 => width,
        _ => return Ok(values),
    };
    let class = |(row, values): (usize, &[f64])| {
        let is_one_hot = values.iter().filter(|&&value| value != 0.0).eq([&1.0]);
        let class = values.iter().position(|&value| value == 1.0).filter(|_| is_one_hot);
        class.map(|class| class as f64).ok_or_else(|| format!("its row {row} is not one-hot"))
    };
    values.chunks(width).enumerate().map(class).collect()
}

/// One number on each line, as `numpy.savetxt` writes them.
fn from_text(text: &str) -> Result<Vec<f64>, String> {
    let lines = text.lines().zip(1..).flat_map(|(line, at)| line.split('\r').map(move |l| (l, at)));
    let filled = lines.map(|(line, at)| (line.trim(), at)).filter(|(line, _)| !line.is_empty());
    let class = |(line, at): (&str, usize)| {
        line.parse().map_err(|_| {
            format!("line {at} is `{line:.40}`, not a number\ngive each sample's class on a line")
        })
    };
    filled.map(class).collect()
}
