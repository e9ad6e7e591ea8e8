//! Fits the arrays that people save to a model's inputs.

use std::path::{Path, PathBuf};

use super::image;
use crate::analysis::render::printable;
use crate::cli::output;
use crate::files;
use crate::formats::npy::{self, Array};
use crate::graph::{Graph, Tensor};
use crate::tensor::{DType, Shape};

pub struct Samples {
    /// For each input, the stored values of all samples.
    inputs: Vec<Vec<u8>>,
    /// How many samples, if the files were stacks.
    stack: Option<usize>,
}

impl Samples {
    pub fn read(paths: &[PathBuf], graph: &Graph) -> Result<Self, String> {
        let mut samples = Self { inputs: Vec::new(), stack: None };
        for (path, &id) in paths.iter().zip(&graph.inputs) {
            let (stack, data) = read_input(path, &graph[id])
                .map_err(|cause| format!("cannot use `{}`: {cause}", path.display()))?;
            let (found, expected) = (stack.unwrap_or(1), samples.count());
            if !samples.inputs.is_empty() && found != expected {
                let (path, first) = (path.display(), paths[0].display());
                return Err(format!(
                    "`{path}` holds {found} samples, but `{first}` holds {expected}"
                ));
            }
            samples.stack = samples.stack.or(stack);
            samples.inputs.push(data);
        }
        Ok(samples)
    }

    pub fn count(&self) -> usize {
        self.stack.unwrap_or(1)
    }

    /// The inputs of each inference.
    pub fn iter(&self) -> impl Iterator<Item = Vec<&[u8]>> {
        let count = self.count();
        (0..count).map(move |index| {
            let sample = self.inputs.iter().map(|all| (all, all.len() / count));
            sample.map(|(all, length)| &all[index * length..][..length]).collect()
        })
    }

    /// The shape of `output` over all samples.
    pub fn shape_of(&self, output: &Tensor) -> Shape {
        Shape(self.stack.iter().chain(&output.ty.shape.0).copied().collect())
    }

    pub fn preview(&self, output: &Tensor, data: &[u8]) -> String {
        const SHOWN: usize = 32;
        let values = output.ty.dtype().floats(data);
        let rest = if values.len() > SHOWN { " …" } else { "" };
        let shown: Vec<_> = values.take(SHOWN).map(|value| value.to_string()).collect();
        let (name, element, shape) =
            (printable(&output.name), &output.ty.element, self.shape_of(output));
        format!("{name}: {element}{shape} = {}{rest}", shown.join(" "))
    }
}

fn read_input(path: &Path, input: &Tensor) -> Result<(Option<usize>, Vec<u8>), String> {
    let bytes = files::read(path)?;
    if let Some(values) = image::read(&bytes, &input.ty)? {
        return Ok((None, values));
    }
    let array = npy::read(&bytes)?;
    // Grey images are usually saved without their one channel.
    let shapes = [
        Some(&input.ty.shape[..]),
        input.ty.shape.strip_suffix(&[1]).filter(|_| input.ty.shape.rank() > 2),
    ];
    let stack = shapes.into_iter().flatten().find_map(|wanted| stack_size(&array.shape, wanted));
    let stack =
        stack.or_else(|| padded_stack_size(&array.shape, &input.ty.shape)).ok_or_else(|| {
            format!(
                "its shape is {}, but the input `{}` takes {}",
                array.shape, input.name, input.ty.shape
            )
        })?;
    Ok((stack, stored_values(array, path, input)?))
}

/// `Some(None)` for one sample, `Some(Some(n))` for a stack. The batch axis may be left out.
fn stack_size(found: &[usize], wanted: &[usize]) -> Option<Option<usize>> {
    let is_sample = |shape: &[usize]| shape == wanted || wanted.strip_prefix(&[1]) == Some(shape);
    match found.split_first() {
        _ if is_sample(found) => Some(None),
        Some((&count @ 1.., each)) if is_sample(each) => Some(Some(count)),
        _ => None,
    }
}

/// As [`stack_size`], for any number of leading ones: a raw file pads its shapes with them.
fn padded_stack_size(found: &[usize], wanted: &[usize]) -> Option<Option<usize>> {
    let trimmed = |shape: &[usize]| Vec::from_iter(shape.iter().copied().skip_while(|&e| e == 1));
    match found.split_first() {
        _ if trimmed(found) == trimmed(wanted) => Some(None),
        Some((&count @ 1.., each)) if trimmed(each) == trimmed(wanted) => Some(Some(count)),
        _ => None,
    }
}

fn stored_values(array: Array, path: &Path, input: &Tensor) -> Result<Vec<u8>, String> {
    let (element, dtype) = (&input.ty.element, input.ty.dtype());
    let wrong_type = || {
        format!(
            "it holds {}, but the input `{}` takes {}",
            array.type_name,
            input.name,
            npy::type_name(dtype)
        )
    };
    let mut stored = Vec::new();
    let reals: Vec<f64> = match array.dtype() {
        Some(same) if same == dtype => return Ok(array.data),
        // NumPy's default integers. A narrower type is more likely another model's stored values.
        Some(wide @ (DType::I32 | DType::I64)) if dtype.is_integer() => {
            if let Some(value) = wide.integers(&array.data).find(|v| !dtype.range().contains(v)) {
                return Err(format!("{}, which cannot hold {value}", wrong_type()));
            }
            wide.integers(&array.data).for_each(|value| dtype.push_integer(value, &mut stored));
            return Ok(stored);
        }
        _ => array.reals().ok_or_else(wrong_type)?,
    };
    if dtype.is_float() {
        reals.into_iter().for_each(|real| dtype.push_float(real, &mut stored));
    } else if element.is_quantized() && !element.is_per_axis() {
        if reals.iter().any(|real| real.is_nan()) {
            return Err("it holds NaN, which cannot be quantized".to_owned());
        }
        output::note(&format!("quantized the real values in `{}` to `{element}`", path.display()));
        let steps =
            reals.into_iter().map(|real| f64::from((real as f32 / element.scale() as f32).round()));
        steps.for_each(|steps| dtype.push_float(steps + element.zero_point() as f64, &mut stored));
    } else {
        return Err(wrong_type());
    }
    Ok(stored)
}
