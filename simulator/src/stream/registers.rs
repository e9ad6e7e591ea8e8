//! The register file. Reading a register that the stream has not set is a fault.

use avior_rt::npu::u55::field::dma_region;
use avior_rt::npu::u55::{FeatureMapRegisters, Register};
use avior_rt::npu::{Npu, Payload};

use super::feature_map::{Element, FeatureMap, Shape};
use super::operation::{Dma, DmaTarget, Scale};
use crate::memory::Span;
use crate::violation::{Checked, fault, require};

pub(super) struct Registers {
    pub npu: Npu,
    values: [Option<(u16, u32)>; Register::COUNT],
}

impl Registers {
    pub fn new(npu: Npu) -> Self {
        Self { npu, values: [None; Register::COUNT] }
    }

    pub fn set(&mut self, register: Register, parameter: u16, payload: u32) -> Checked {
        let mask = register.parameter_mask();
        self.values[register as usize] = Some((parameter & mask, payload));
        let parameter_fits = match register.payload() {
            // Compilers sign-extend a negative stride into the parameter even on Ethos-U55.
            Payload::Stride if payload.cast_signed() < 0 && parameter & mask == mask => true,
            Payload::Address | Payload::Stride if !self.npu.is_u65() => parameter == 0,
            _ => parameter & !mask == 0,
        };
        let name = register.name();
        require!(parameter_fits, FieldOverflow, "{name} cannot hold the parameter {parameter:#x}");
        // OPB_SCALE is often unused and then holds anything; `operand_b_scale` checks it.
        if let Payload::Bits(bits) = register.payload()
            && register != Register::OpbScale
        {
            let fits = u64::from(payload) >> bits == 0;
            require!(fits, FieldOverflow, "{name} has {bits} bits, too few for {payload}");
        }
        Ok(())
    }

    fn get(&self, register: Register) -> Checked<(u16, u32)> {
        self.values[register as usize]
            .ok_or_else(|| fault!(UnsetRegister, "{} is used but was never set", register.name()))
    }

    pub fn parameter(&self, register: Register) -> Checked<u16> {
        Ok(self.get(register)?.0)
    }

    pub fn number(&self, register: Register) -> Checked<u32> {
        self.parameter(register).map(u32::from)
    }

    /// The size that a register ending in `_M1` stands for.
    pub fn size(&self, register: Register) -> Checked<u32> {
        Ok(self.number(register)? + 1)
    }

    /// A 16-bit value that is signed when its tensor is.
    pub fn value(&self, register: Register, signed: bool) -> Checked<i32> {
        let parameter = self.parameter(register)?;
        Ok(if signed { parameter.cast_signed().into() } else { parameter.into() })
    }

    pub fn scale(&self, register: Register) -> Checked<Scale> {
        let (shift, multiplier) = self.get(register)?;
        Ok(Scale { multiplier, shift: shift.into() })
    }

    pub fn operand_b_scale(&self) -> Checked<u16> {
        let (_, value) = self.get(Register::OpbScale)?;
        u16::try_from(value)
            .map_err(|_| fault!(FieldOverflow, "OPB_SCALE has 16 bits, too few for {value}"))
    }

    /// An address, length or stride.
    fn wide(&self, register: Register) -> Checked<i64> {
        let (high, low) = self.get(register)?;
        let value = i64::from(high) << 32 | i64::from(low);
        let unused = 64 - self.npu.address_bits();
        Ok(if register.payload() == Payload::Stride { value << unused >> unused } else { value })
    }

    pub fn span(&self, region: Register, base: Register, length: Register) -> Checked<Span> {
        let length = self.wide(length)?;
        // A core with no channels to compute has a length of 0, and its base does not matter.
        let offset = if length == 0 { 0 } else { self.wide(base)? };
        Ok(Span { region: self.parameter(region)? as u8, offset, length })
    }

    /// Reads only the registers that a feature map of this shape and layout depends on.
    pub fn feature_map(
        &self,
        names: &FeatureMapRegisters,
        shape: Shape,
        element: Element,
        layout: u16,
    ) -> Checked<FeatureMap> {
        require!(layout <= 1, Unmodelled, "{} has unknown layout {layout}", names.precision.name());
        let bricks = layout == 1;
        let width0 = self.size(names.width0_m1)?;
        let height0 = self.size(names.height0_m1)?;
        let has_right = shape.width > width0;
        let height1 = if has_right { self.size(names.height1_m1)? } else { shape.height };
        let used = [true, has_right, shape.height > height0, shape.height > height1];
        let mut bases = [0; 4];
        for tile in (0..4).filter(|&tile| used[tile]) {
            bases[tile] = self.wide(names.bases[tile])?;
        }
        let brick_bytes = i64::from(16 * element.bytes);
        let (stride_x, stride_brick) = if bricks {
            (brick_bytes, self.wide(names.stride_c)?)
        } else {
            (self.wide(names.stride_x)?, brick_bytes)
        };
        Ok(FeatureMap {
            region: self.parameter(names.region)? as u8,
            shape,
            element,
            zero_point: self.value(names.zero_point, element.signed)?,
            bricks,
            bases,
            width0,
            heights: [height0, height1],
            stride_y: self.wide(names.stride_y)?,
            stride_x,
            stride_brick,
        })
    }

    pub fn dma(&self) -> Checked<Dma> {
        let from = self.parameter(Register::Dma0SrcRegion)?;
        let to = self.parameter(Register::Dma0DstRegion)?;
        let is_plain = |region| region <= dma_region::REGION.max();
        require!(
            is_plain(from) && (is_plain(to) || to == dma_region::SHRAM),
            Unmodelled,
            "DMA from region {from:#x} to region {to:#x} is not a plain transfer"
        );
        let source = self.span(Register::Dma0SrcRegion, Register::Dma0Src, Register::Dma0Len)?;
        require!(source.length > 0, Unmodelled, "a DMA of no bytes is not modelled");
        let offset = self.wide(Register::Dma0Dst)?;
        let target = if to == dma_region::SHRAM {
            DmaTarget::Shram(offset)
        } else {
            DmaTarget::Memory(Span { region: to as u8, offset, length: source.length })
        };
        Ok(Dma { source, target })
    }
}
