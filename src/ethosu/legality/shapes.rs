//! The extents that cutting a layer up does not help with.

use super::Check;
use crate::diagnostics::{Place, Problem, rule};
use crate::ethosu::limits::{CHANNELS, EXTENT};
use crate::ops::Window;
use crate::tensor::Shape;

rule!(pub(super) EXTENT_RULE, "npu-extent", Warning);

impl Check<'_> {
    pub(super) fn not_empty(&mut self) {
        let operands = self.layer.operands.iter().enumerate();
        let operands = operands.map(|(index, operand)| (Place::Operand(index), &operand.ty));
        let results = self.layer.results.iter().map(|result| (Place::Operator, result));
        if let Some((place, ty)) = operands.chain(results).find(|(_, ty)| ty.shape.contains(&0)) {
            let message = format!("a tensor of shape {} has no elements", ty.shape);
            let problem = Problem::new(&EXTENT_RULE, place, message)
                .label(format!("{} hardware needs at least 1 along each axis", self.npu))
                .help("remove this layer");
            self.problems.push(problem);
        }
    }

    /// For an operand whose last axis one operation must see whole.
    pub(super) fn depth(&mut self, operand: usize) {
        let depth = self.layer.operands[operand].ty.shape.depth();
        if depth > EXTENT {
            let name = self.layer.op.name();
            let message = format!("`{name}` over {depth} values runs on the CPU");
            let problem = Problem::new(&EXTENT_RULE, Place::Operand(operand), message)
                .label(format!("{} hardware takes at most {EXTENT} along an axis", self.npu))
                .help("make the last axis shorter");
            self.problems.push(problem);
        }
    }

    /// For a layer with weights. Returns whether it passes.
    pub(super) fn output_channels(&mut self) -> bool {
        let channels = self.layer.output().shape.depth();
        if channels > CHANNELS {
            let message = format!("a layer with {channels} output channels runs on the CPU");
            let problem = Problem::new(&EXTENT_RULE, Place::Operand(1), message)
                .label(format!("Avior compiles at most {CHANNELS}"))
                .help("split the layer along its output channels");
            self.problems.push(problem);
        }
        channels <= CHANNELS
    }

    /// Padding beyond the hardware's is written out, and the result must be a tensor.
    pub(super) fn padded_size(&mut self, window: &Window) {
        let sides = window.sides();
        let mut padded = self.layer.input().shape.clone();
        for axis in 0..2 {
            let added = sides[axis].saturating_add(sides[axis + 2]);
            padded.0[axis + 1] = padded[axis + 1].saturating_add(added);
        }
        if padded.elements() > Shape::MAX_ELEMENTS {
            let message = format!("padding of {sides:?} makes the input {padded}");
            let problem = Problem::new(&EXTENT_RULE, Place::Attribute("padding"), message)
                .label(format!("Avior pads to at most {} elements", Shape::MAX_ELEMENTS))
                .help("pad less");
            self.problems.push(problem);
        }
    }
}
