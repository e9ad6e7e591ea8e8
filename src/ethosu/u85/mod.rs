//! Ethos-U85, in its five sizes.

mod block;
mod chain;
mod check;
mod cost;
mod emit;
mod kept;
mod limits;
mod quicken;
mod rates;
mod tables;
mod weights;

use avior_rt::npu::u85::Size;

use self::cost::Estimator;
use super::command::{Block, StreamOrder};
use super::generation::{
    Chain, Emitter, FilterTraits, Generation, Kind, Limits, Native, Outline, WeightEncoder, Work,
};
use super::memory::{Memory, Ports};
use super::program::{Function, Operation, Padding, Weights};

pub struct U85(Size);

impl U85 {
    pub fn of(size: Size) -> &'static Self {
        match size {
            Size::Macs128 => &Self(Size::Macs128),
            Size::Macs256 => &Self(Size::Macs256),
            Size::Macs512 => &Self(Size::Macs512),
            Size::Macs1024 => &Self(Size::Macs1024),
            Size::Macs2048 => &Self(Size::Macs2048),
        }
    }
}

impl Generation for U85 {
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

    fn can_chain(&self, chain: &Chain, next: &Operation) -> bool {
        chain::can_chain(chain, next)
    }

    fn filter_traits(&self, weights: &Weights, spares_flash: bool) -> FilterTraits {
        weights::survey(weights, spares_flash)
    }

    fn default_system(&self) -> (&'static str, &'static str) {
        ("Ethos_U85_SYS_DRAM_Mid", "Dedicated_Sram_384KB")
    }

    fn bytes_per_cycle(&self, memory: &Memory) -> f64 {
        rates::bytes_per_cycle(memory)
    }

    fn transfer_rate(&self, source: &Memory) -> f64 {
        rates::transfer_rate(self.0, source)
    }

    fn stripe_unit(&self) -> u32 {
        self.0.micro_blocks()[0].height
    }

    fn best_block(
        &self,
        work: &Work,
        ports: &Ports,
        order: Option<StreamOrder>,
    ) -> Option<(Block, f64)> {
        match work.outline.kind {
            Kind::Indexed => Some((block::whole(work), cost::transfer_cycles(self.0, work, ports))),
            _ => block::best(self.0, work, ports, order),
        }
    }

    fn cycles(&self, work: &Work, ports: &Ports, block: &Block) -> f64 {
        match work.outline.kind {
            Kind::Indexed => cost::transfer_cycles(self.0, work, ports),
            _ => Estimator::new(self.0, work, ports, block).cycles(block.shape),
        }
    }

    fn weight_encoder(&self, outline: &Outline, order: StreamOrder) -> Box<dyn WeightEncoder> {
        Box::new(weights::Encoder::new(self.0, outline, order))
    }

    fn table(&self, function: &Function) -> Option<Vec<u8>> {
        Some(tables::bytes(function))
    }

    fn emitter(&self, conservative: bool) -> Box<dyn Emitter> {
        Box::new(emit::RunEmitter::new(self.0, conservative))
    }
}
