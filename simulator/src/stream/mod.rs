//! The parts of a command stream that all generations share: commands, registers, feature maps,
//! windows and blocks.

mod blocks;
mod command;
mod dma;
mod feature_map;
mod operation;
mod orientation;
mod output_stage;
mod registers;
mod window;

pub(crate) use blocks::*;
pub(crate) use command::{Command, CommandSet, interpret, list};
pub(crate) use dma::*;
pub(crate) use feature_map::{Area, Element, FeatureMap, Shape};
pub(crate) use operation::*;
pub(crate) use orientation::Orientation;
pub(crate) use output_stage::*;
pub(crate) use registers::Registers;
pub(crate) use window::*;
