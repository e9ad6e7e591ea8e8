//! The register file. Reading a register that the stream has not set is a fault.

use std::marker::PhantomData;

use avior_rt::npu::{FeatureMapRegisters, Payload, RegisterSet};

use super::{Element, FeatureMap, Shape};
use crate::memory::Span;
use crate::violation::{Checked, fault, require};

pub(crate) struct Registers<R> {
    address_bits: u32,
    /// By register index: the parameter and the payload.
    values: Vec<Option<(u16, u32)>>,
    set: PhantomData<R>,
}

impl<R: RegisterSet> Registers<R> {
    pub fn new(address_bits: u32) -> Self {
        Self { address_bits, values: vec![None; R::COUNT], set: PhantomData }
    }

    /// Keeps the value even if its parameter is too wide, so that one fault is reported once.
    pub fn set(&mut self, register: R, parameter: u16, payload: u32) -> Checked {
        let mask = register.parameter_mask();
        self.values[register.index()] = Some((parameter & mask, payload));
        let parameter_fits = match register.payload() {
            // Compilers sign-extend a negative stride into the parameter even on Ethos-U55.
            Payload::Stride if payload.cast_signed() < 0 && parameter & mask == mask => true,
            Payload::Address | Payload::Stride if self.address_bits == 32 => parameter == 0,
            _ => parameter & !mask == 0,
        };
        let name = register.name();
        require!(parameter_fits, FieldOverflow, "{name} cannot hold the parameter {parameter:#x}");
        Ok(())
    }

    /// Fails if the payload that was set has more bits than the register.
    pub fn check_width(&self, register: R) -> Checked {
        if let Payload::Bits(bits) = register.payload() {
            let (name, payload) = (register.name(), self.get(register)?.1);
            let fits = u64::from(payload) >> bits == 0;
            require!(fits, FieldOverflow, "{name} has {bits} bits, too few for {payload}");
        }
        Ok(())
    }

    /// The parameter and the payload.
    pub fn get(&self, register: R) -> Checked<(u16, u32)> {
        self.values[register.index()]
            .ok_or_else(|| fault!(UnsetRegister, "{} is used but was never set", register.name()))
    }

    pub fn parameter(&self, register: R) -> Checked<u16> {
        Ok(self.get(register)?.0)
    }

    pub fn number(&self, register: R) -> Checked<u32> {
        self.parameter(register).map(u32::from)
    }

    /// The size that a register ending in `_M1` stands for.
    pub fn size(&self, register: R) -> Checked<u32> {
        Ok(self.number(register)? + 1)
    }

    /// A 16-bit value that is signed when its tensor is.
    pub fn value(&self, register: R, signed: bool) -> Checked<i32> {
        let parameter = self.parameter(register)?;
        Ok(if signed { parameter.cast_signed().into() } else { parameter.into() })
    }

    /// An address, length or stride.
    pub fn wide(&self, register: R) -> Checked<i64> {
        let (high, low) = self.get(register)?;
        let value = i64::from(high) << 32 | i64::from(low);
        let unused = 64 - self.address_bits;
        Ok(if register.payload() == Payload::Stride { value << unused >> unused } else { value })
    }

    pub fn span(&self, region: R, base: R, length: R) -> Checked<Span> {
        let length = self.wide(length)?;
        // A core with no channels to compute has a length of 0, and its base does not matter.
        let offset = if length == 0 { 0 } else { self.wide(base)? };
        Ok(Span { region: self.parameter(region)? as u8, offset, length })
    }

    /// Reads only the registers that a feature map of this shape and layout depends on.
    pub fn feature_map(
        &self,
        names: &FeatureMapRegisters<R>,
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
}
