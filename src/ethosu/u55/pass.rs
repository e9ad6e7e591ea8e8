//! What the emitter makes one kernel command of.

use super::Block;
use crate::ethosu::command::{Extent, FeatureMap};
use crate::ethosu::program::{Operation, Padding};

/// Some rows and channels of an operation.
pub struct Pass<'a> {
    /// For everything but the shapes, places and padding.
    pub operation: &'a Operation,
    pub input: FeatureMap,
    pub second: Option<FeatureMap>,
    pub output: FeatureMap,
    /// Exactly what is used.
    pub padding: Padding,
    pub block: Block,
    /// For each core, its scales and its weights.
    pub streams: Vec<[Extent; 2]>,
    pub table: Option<Extent>,
}
