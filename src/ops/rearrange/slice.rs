//! A regular part of a tensor.

use super::{ANY_TENSOR, Rearrange, Selection};
use crate::diagnostics::Place;
use crate::ops::relation::{Checked, bad_attribute, one_per_axis, shape_mismatch};
use crate::ops::{Attribute, AttributeSpec, Attributes, Kind, Op, Signature};
use crate::tensor::Shape;

const ANY_NUMBERS: Kind = Kind::Ints { min: i32::MIN };

pub static SLICE: Signature = Signature {
    name: "slice",
    doc: "Takes `size` positions along each axis, from `begin`, `step` apart.\n\n\
          On the NPU, the next layer usually reads them where they lie. A step other than 1 along \
          the last axis costs a copy.",
    stem: "part",
    operands: ANY_TENSOR,
    attributes: &[
        AttributeSpec::required("begin", ANY_NUMBERS, "The first position; -1 is the last."),
        AttributeSpec::required("size", Kind::Ints { min: -1 }, "How many; -1 for all that fit."),
        AttributeSpec::optional("step", ANY_NUMBERS, "1 if left out; negative goes backwards."),
        AttributeSpec::optional(
            "shape",
            Kind::Ints { min: 1 },
            "The result's shape, if axes of extent 1 are to be dropped or added.",
        ),
    ],
    build: |attributes| {
        Op::Rearrange(Rearrange::Slice(Slice {
            begin: attributes.ints("begin"),
            size: attributes.ints("size"),
            step: attributes.some_ints("step"),
            shape: attributes.get("shape").map(|_| attributes.sizes("shape")),
        }))
    },
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Slice {
    pub begin: Vec<i64>,
    pub size: Vec<i64>,
    pub step: Option<Vec<i64>>,
    pub shape: Option<Vec<usize>>,
}

impl Slice {
    pub(super) fn attributes(&self) -> Attributes {
        Attributes::default()
            .with("begin", Attribute::Ints(self.begin.clone()))
            .with("size", Attribute::Ints(self.size.clone()))
            .with_some("step", self.step.clone().map(Attribute::Ints))
            .with_some("shape", self.shape.as_deref().map(Attribute::sizes))
    }

    pub(super) fn select(&self, input: &Shape) -> Checked<Selection> {
        let steps = self.step.clone().unwrap_or_else(|| vec![1; input.rank()]);
        for (name, list) in [("begin", &self.begin), ("size", &self.size), ("step", &steps)] {
            one_per_axis(name, list.len(), input)?;
        }
        let mut selection = Selection::all(input);
        for (axis, &step) in steps.iter().enumerate() {
            let (start, count) = self.along(axis, input[axis] as i64, step)?;
            selection = selection.narrowed(axis, start as usize, count as usize, step);
        }
        let Some(shape) = &self.shape else { return Ok(selection) };
        let longer_than_one = |extent: &&usize| **extent != 1;
        if !selection.shape.iter().filter(longer_than_one).eq(shape.iter().filter(longer_than_one))
        {
            return Err(shape_mismatch(
                Place::Attribute("shape"),
                format!("a slice of {} cannot have the shape {shape:?}", selection.shape),
                "only axes of extent 1 may be dropped or added".to_owned(),
                "`reshape` the result instead",
            ));
        }
        Ok(selection.shaped(shape.clone()))
    }

    /// The first position and the count.
    fn along(&self, axis: usize, extent: i64, step: i64) -> Checked<(i64, i64)> {
        let (begin, size) = (self.begin[axis], self.size[axis]);
        if step == 0 {
            let message = format!("the step along axis {axis} is 0");
            return Err(bad_attribute("step", message, "use 1 to take every position"));
        }
        let start = if begin < 0 { begin + extent } else { begin };
        if !(0..extent).contains(&start) {
            let message = format!("position {begin} is outside axis {axis}, of extent {extent}");
            let help = format!("begin between 0 and {}", extent - 1);
            return Err(bad_attribute("begin", message, help));
        }
        let most = 1 + if step > 0 { extent - 1 - start } else { start } / step.saturating_abs();
        let count = if size == -1 { most } else { size };
        if !(1..=most).contains(&count) {
            let message = format!(
                "cannot take {size} from position {start} of axis {axis}, of extent {extent}"
            );
            return Err(bad_attribute("size", message, format!("take 1 to {most}, or -1 for all")));
        }
        Ok((start, count))
    }
}
