//! One use of an operator: its attributes, and the tensors that it is given.

use super::emit::Emitter;
use super::schema::{Attribute, Node};
use crate::formats::error::{Error, Result};
use crate::graph::TensorId;

pub struct Call<'a> {
    pub node: &'a Node,
    /// The version of the standard operators.
    pub opset: i64,
    /// By name, with those that refer to a function's caller resolved.
    pub attributes: Vec<(&'a str, &'a Attribute)>,
    pub inputs: Vec<Option<TensorId>>,
}

impl<'a> Call<'a> {
    pub fn op(&self) -> &'a str {
        &self.node.op
    }

    pub fn optional(&self, index: usize) -> Option<TensorId> {
        *self.inputs.get(index)?
    }

    pub fn input(&self, index: usize) -> Result<TensorId> {
        self.optional(index).ok_or_else(|| Error::damaged(format!("input {index} is missing")))
    }

    /// At least one.
    pub fn all_inputs(&self) -> Result<Vec<TensorId>> {
        (0..self.inputs.len().max(1)).map(|index| self.input(index)).collect()
    }

    pub fn attribute(&self, name: &str) -> Option<&'a Attribute> {
        self.attributes.iter().find(|(own, _)| *own == name).map(|(_, attribute)| *attribute)
    }

    pub fn required(&self, name: &str) -> Result<&'a Attribute> {
        self.attribute(name).ok_or_else(|| Error::damaged(format!("`{name}` is missing")))
    }

    pub fn int(&self, name: &str, default: i64) -> i64 {
        self.attribute(name).map_or(default, |attribute| attribute.int)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.int(name, 0) != 0
    }

    pub fn float(&self, name: &str, default: f32) -> f32 {
        self.attribute(name).map_or(default, |attribute| attribute.float)
    }

    pub fn ints(&self, name: &str) -> Option<Vec<i64>> {
        self.attribute(name).map(|attribute| attribute.ints.clone())
    }

    pub fn text(&self, name: &str, default: &'a str) -> &'a str {
        self.attribute(name).map_or(default, |own| str::from_utf8(&own.text).unwrap_or("?"))
    }

    /// A list that was the attribute `name` in early opsets, and is input `index` in later ones.
    pub fn list(&self, out: &Emitter, name: &str, index: usize) -> Result<Option<Vec<i64>>> {
        match self.optional(index) {
            Some(id) => out.integers(id).map(Some).map_err(|error| error.at(format!("`{name}`"))),
            None => Ok(self.ints(name)),
        }
    }

    /// As [`Self::list`], for one float.
    pub fn number(&self, out: &Emitter, name: &str, index: usize) -> Result<Option<f32>> {
        match self.optional(index) {
            Some(id) => out.number(id).map(Some).map_err(|error| error.at(format!("`{name}`"))),
            None => Ok(self.attribute(name).map(|attribute| attribute.float)),
        }
    }

    /// The attribute `name`: `count` numbers of at least `least`, which is also their default.
    pub fn sizes(&self, name: &str, count: usize, least: i64) -> Result<Vec<usize>> {
        let values = self.ints(name).filter(|all| !all.is_empty()).unwrap_or(vec![least; count]);
        if values.len() == count && values.iter().all(|n| (least..=MAX_SIZE).contains(n)) {
            return Ok(values.into_iter().map(|n| n as usize).collect());
        }
        Err(Error::new(format!("`{name}` must be {count} numbers from {least} to {MAX_SIZE}")))
    }

    /// The attribute `axis`, in a tensor of `rank`.
    pub fn axis(&self, default: i64, rank: usize) -> Result<usize> {
        axis(self.int("axis", default), rank)
    }

    /// The error for a value of the attribute `name` that the language cannot express.
    pub fn lacks(&self, name: &str) -> Error {
        let value = match self.attribute(name) {
            Some(own) if !own.text.is_empty() => format!("{:?}", self.text(name, "")),
            Some(own) if !own.ints.is_empty() => format!("{:?}", own.ints),
            _ => self.int(name, 0).to_string(),
        };
        Error::new(format!("Avior does not take `{name}` = {value} here"))
    }
}

/// The largest stride, window or padding: products of a few cannot overflow.
pub const MAX_SIZE: i64 = 1 << 24;

/// `written`, counted from the end if negative.
pub fn axis(written: i64, rank: usize) -> Result<usize> {
    let counted = if written < 0 { written + rank as i64 } else { written };
    usize::try_from(counted).ok().filter(|&axis| axis < rank).ok_or_else(|| {
        Error::new(format!("axis {written} does not exist in a tensor of rank {rank}"))
    })
}

pub fn axes(written: &[i64], rank: usize) -> Result<Vec<usize>> {
    let mut resolved = Vec::new();
    for &each in written {
        let axis = axis(each, rank)?;
        if resolved.contains(&axis) {
            return Err(Error::new(format!("axis {axis} is listed twice")));
        }
        resolved.push(axis);
    }
    Ok(resolved)
}
