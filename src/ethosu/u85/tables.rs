//! Lookup tables. Unlike on Ethos-U55, tanh and the logistic function need one too.

use std::sync::Arc;

use avior_rt::kernels::sigmoid::SAMPLES;
use avior_rt::npu::u85::field::activation;

use crate::ethosu::program::{Element, Function, Table};

pub fn bytes(function: &Function) -> Vec<u8> {
    match function {
        Function::Table(table) => table.to_bytes(),
        Function::Tanh => sigmoid_table(false).to_bytes(),
        Function::Sigmoid => sigmoid_table(true).to_bytes(),
    }
}

/// The function field of ACTIVATION, for a result of type `output`.
pub fn kind(function: &Function, output: Element) -> u16 {
    match function {
        Function::Tanh => activation::TANH,
        Function::Sigmoid => activation::SIGMOID,
        Function::Table(Table::Bytes(_)) if output == Element::U8 => activation::UINT8_TO_UINT8,
        Function::Table(Table::Bytes(_)) => activation::INT8_TO_INT8,
        Function::Table(Table::Words(_)) => activation::INT8_TO_INT32,
        Function::Table(Table::Interpolated(_)) => activation::INT16_TO_INT16,
    }
}

/// The reference kernel's samples, less one half and mirrored about 0. They end at ±255, so the
/// outermost entries are flat, but for the first of the logistic function's.
fn sigmoid_table(is_logistic: bool) -> Table {
    let sample = |at: i32| at.signum() * (i32::from(SAMPLES[at.abs().min(255) as usize]) - 0x8000);
    let entry = |index: usize| {
        let at = index as i32 - 256;
        let next = if index == 0 && is_logistic { at + 2 } else { at + 1 };
        ((sample(next) - sample(at)) as u32) << 16 | u32::from(sample(at) as u16)
    };
    Table::Interpolated(Arc::new(std::array::from_fn(entry)))
}
