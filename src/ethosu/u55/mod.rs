//! Ethos-U55 and U65, which share one command set.

mod block;
mod check;
mod cost;
mod emit;
mod limits;
mod quicken;
mod streams;
mod weight_order;

use avior_rt::npu::Npu;

use self::cost::Estimator;
use self::weight_order::WeightOrder;
use super::command::{Block, StreamOrder};
use super::generation::{
    Chain, Emitter, FilterTraits, Generation, Kind, Limits, Native, Outline, WeightEncoder, Work,
    WrittenWeights,
};
use super::memory::{Memory, Ports};
use super::program::{Function, Operation, Padding, Weights};

pub struct U55(Npu);

impl U55 {
    pub fn of(npu: Npu) -> &'static Self {
        match npu {
            Npu::U55_32 => &Self(Npu::U55_32),
            Npu::U55_64 => &Self(Npu::U55_64),
            Npu::U55_128 => &Self(Npu::U55_128),
            Npu::U55_256 => &Self(Npu::U55_256),
            Npu::U65_256 => &Self(Npu::U65_256),
            Npu::U65_512 => &Self(Npu::U65_512),
        }
    }
}

impl Generation for U55 {
    fn limits(&self) -> &'static Limits {
        &limits::LIMITS
    }

    fn native(&self) -> &'static Native {
        &limits::NATIVE
    }

    fn check(&self, operation: &Operation, padding: Padding) -> Result<(), String> {
        check::check(operation, padding)
    }

    fn quicken(&self, operation: &mut Operation) {
        quicken::avoid_pooling(operation);
    }

    fn can_chain(&self, _: &Chain, _: &Operation) -> bool {
        false
    }

    fn filter_traits(&self, _: &Weights, _: bool) -> FilterTraits {
        FilterTraits::default()
    }

    fn default_system(&self) -> (&'static str, &'static str) {
        match self.0.is_u65() {
            true => ("Ethos_U65_Client_Server", "Dedicated_Sram_384KB"),
            false => ("Ethos_U55_High_End_Embedded", "Shared_Sram"),
        }
    }

    fn bytes_per_cycle(&self, memory: &Memory) -> f64 {
        cost::bytes_per_cycle(self.0, memory)
    }

    fn transfer_rate(&self, source: &Memory) -> f64 {
        self.bytes_per_cycle(source)
    }

    fn stripe_unit(&self) -> u32 {
        self.0.micro_block().height
    }

    fn best_block(
        &self,
        work: &Work,
        ports: &Ports,
        order: Option<StreamOrder>,
    ) -> Option<(Block, f64)> {
        let estimator = Estimator::new(self.0, work, ports);
        match order {
            Some(order) => estimator.best_of(std::iter::once(order.block_depth)),
            // Its weights were written for a single block.
            None if work.outline.kind == Kind::Product => {
                let whole = work.shape.c.next_multiple_of(self.0.micro_block().depth);
                estimator.best_of(std::iter::once(whole))
            }
            None => estimator.best_of(block::depths(self.0, work.shape.c)),
        }
    }

    fn cycles(&self, work: &Work, ports: &Ports, block: &Block) -> f64 {
        Estimator::new(self.0, work, ports).cycles(block)
    }

    fn weight_encoder(&self, outline: &Outline, order: StreamOrder) -> Box<dyn WeightEncoder> {
        Box::new(WeightOrder::new(self.0, outline, order.part_kernel, order.block_depth))
    }

    fn written_weights(&self) -> Option<WrittenWeights> {
        Some(streams::written_weights(self.0))
    }

    fn table(&self, function: &Function) -> Option<Vec<u8>> {
        match function {
            Function::Table(table) => Some(table.to_bytes()),
            Function::Tanh | Function::Sigmoid => None,
        }
    }

    fn emitter(&self, conservative: bool) -> Box<dyn Emitter> {
        Box::new(emit::RunEmitter::new(self.0, conservative))
    }
}
