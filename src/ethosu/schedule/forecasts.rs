//! Caches the best block of each kind of kernel command. Models repeat their layers, a matrix
//! product is thousands of equal commands, and the scheduler asks about each several times.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use crate::ethosu::command::{Block, StreamOrder, WeightFormat};
use crate::ethosu::entry::Entry;
use crate::ethosu::generation::Work;
use crate::ethosu::memo::Memo;
use crate::ethosu::program::Shape;
use crate::ethosu::target::Target;

/// A command, and the order in which its block must read the weights.
type Question = (Work, Option<StreamOrder>);

pub struct Forecasts<'a> {
    target: &'a Target,
    known: RefCell<FxHashMap<Question, Option<(Block, f64)>>>,
    /// Keeps the blocks for later builds.
    memo: Option<&'a Memo>,
}

impl<'a> Forecasts<'a> {
    pub fn new(target: &'a Target, memo: Option<&'a Memo>) -> Self {
        Self { target, known: RefCell::default(), memo }
    }

    /// As [`Generation::best_block`](crate::ethosu::generation::Generation::best_block). The
    /// memo's key is the NPU and the arguments of that call, so it cannot leave an input out.
    pub fn best_block(&self, work: &Work, order: Option<StreamOrder>) -> Option<(Block, f64)> {
        let (generation, ports) = (self.target.generation(), &self.target.ports);
        let search = || generation.best_block(work, ports, order);
        *self.known.borrow_mut().entry((*work, order)).or_insert_with(|| {
            let Some(memo) = self.memo else { return search() };
            let question = (self.target.npu, work, ports, order);
            let block = memo.answer(question, || search().map(|(block, _)| block))?;
            Some((block, generation.cycles(work, ports, &block)))
        })
    }
}

impl Entry for Block {
    fn write(&self, bytes: &mut Vec<u8>) {
        let Self { shape, micro_block, part_kernel, one_row, format } = *self;
        for Shape { h, w, c } in [shape, micro_block] {
            [h, w, c].iter().for_each(|side| side.write(bytes));
        }
        bytes.extend([part_kernel.into(), one_row.into(), format as u8]);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        let mut shape =
            || Some(Shape::new(u32::read(bytes)?, u32::read(bytes)?, u32::read(bytes)?));
        let (shape, micro_block) = (shape()?, shape()?);
        let &[part_kernel, one_row, format] = bytes.split_off(..3)?.as_array()?;
        let formats = [WeightFormat::Standard, WeightFormat::Sparse, WeightFormat::Fast];
        let format = formats.into_iter().find(|&each| each as u8 == format)?;
        Some(Self {
            shape,
            micro_block,
            part_kernel: part_kernel != 0,
            one_row: one_row != 0,
            format,
        })
    }
}
