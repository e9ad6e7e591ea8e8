//! What a model says of its inputs.

use std::collections::HashSet;

use super::emit::signed;
use super::schema::{Body, Declared};
use super::{order, tensors};
use crate::formats::error::{Error, Result};
use crate::tensor::{DType, Element, TensorType};

pub struct Input<'a> {
    pub name: &'a str,
    /// `None` where the model leaves one open.
    pub extents: Vec<Option<usize>>,
    dtype: DType,
}

/// The inputs of `body`: all, or only those that `outputs` depend on. Early exporters list the
/// weights as well.
pub fn declared<'a>(body: &'a Body, outputs: &[&str], all: bool) -> Result<Vec<Input<'a>>> {
    let mut seen: HashSet<_> = body.initializers.iter().map(|stored| &*stored.name).collect();
    let read: HashSet<_> =
        order::needed(&body.nodes, outputs)?.into_iter().flat_map(order::reads).collect();
    let is_input =
        |own: &&'a Declared| seen.insert(&own.name) && (all || read.contains(&*own.name));
    let input =
        |own: &'a Declared| Input::of(own).map_err(|e| e.at(format!("input {:?}", own.name)));
    body.inputs.iter().filter(is_input).map(input).collect()
}

/// The name, ONNX's type and ours, of each input that is one whole number without axes.
pub fn settings(body: &Body) -> impl Iterator<Item = (&str, i32, DType)> {
    let stored: HashSet<_> = body.initializers.iter().map(|stored| &*stored.name).collect();
    body.inputs.iter().filter(move |own| !stored.contains(&*own.name)).filter_map(|own| {
        let (input, code) = (Input::of(own).ok()?, own.ty.as_ref()?.tensor.as_ref()?.code);
        (input.extents.is_empty() && input.dtype.is_integer()).then_some((
            input.name,
            code,
            input.dtype,
        ))
    })
}

impl<'a> Input<'a> {
    fn of(declared: &'a Declared) -> Result<Self> {
        let tensor = declared.ty.as_ref().and_then(|ty| ty.tensor.as_ref());
        let tensor = tensor.ok_or_else(|| Error::new("Avior takes only tensors"))?;
        let shape = tensor.shape.as_ref().ok_or_else(|| {
            Error::new("the model does not say how many axes it has")
                .help("export the model again, with an example of each input")
        })?;
        let extent = |value: i64| usize::try_from(value).ok().filter(|&extent| extent > 0);
        let extents = shape.extents.iter().map(|own| extent(own.value)).collect();
        Ok(Self { name: &declared.name, extents, dtype: tensors::dtype(tensor.code.into())? })
    }

    pub fn ty(&self, shape: &[usize]) -> Result<TensorType> {
        let shape = tensors::shape(&signed(shape));
        let shape = shape.map_err(|error| error.at(format!("input {:?}", self.name)))?;
        Ok(TensorType::new(Element::plain(self.dtype), shape))
    }
}
