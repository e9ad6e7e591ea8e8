//! Command words. A register is written only when it changes, and no value is ever cut to fit.

use avior_rt::npu::{AnyNpu, FeatureMapRegisters, Payload, RegisterSet};

use crate::ethosu::binary::Layout;
use crate::ethosu::command::FeatureMap;
use crate::ethosu::program::Element;

pub struct Stream<R> {
    npu: AnyNpu,
    words: Vec<u32>,
    /// The parameter and payload of each register that this stream has set.
    registers: Vec<Option<(u16, u32)>>,
    /// The first value that did not fit.
    fault: Option<String>,
    set: std::marker::PhantomData<R>,
}

impl<R: RegisterSet> Stream<R> {
    pub fn new(npu: AnyNpu) -> Self {
        let registers = vec![None; R::COUNT];
        Self { npu, words: Vec::new(), registers, fault: None, set: std::marker::PhantomData }
    }

    pub fn len(&self) -> usize {
        self.words.len()
    }

    pub fn into_words(self) -> Vec<u32> {
        self.words
    }

    /// Fails if any value so far did not fit its register.
    pub fn check(&self) -> Result<(), String> {
        self.fault.clone().map_or(Ok(()), Err)
    }

    pub fn operation(&mut self, code: u16, parameter: u16) {
        self.words.push(u32::from(code) | u32::from(parameter) << 16);
    }

    /// A register without a payload.
    pub fn set(&mut self, register: R, value: impl Into<i64>) {
        let value = value.into();
        match u16::try_from(value) {
            Ok(parameter) => self.write(register, parameter, 0),
            Err(_) => self.refuse(register, value.into()),
        }
    }

    /// A register that holds a size minus one.
    pub fn set_size(&mut self, register: R, size: u32) {
        self.set(register, i64::from(size) - 1);
    }

    /// A register that holds a value of type `element` in 16 bits.
    pub fn set_value(&mut self, register: R, value: i32, element: Element) {
        let (least, greatest) =
            if element == Element::I32 { Element::I16 } else { element }.range();
        match (least..=greatest).contains(&value) {
            true => self.write(register, value as u16, 0),
            false => self.refuse(register, value.into()),
        }
    }

    /// Where `map` lies. Its type, size and zero point are left to the caller.
    pub fn set_feature_map(&mut self, registers: &FeatureMapRegisters<R>, map: &FeatureMap) {
        self.set(registers.region, map.region as u16);
        for (register, base) in registers.bases.into_iter().zip(map.tile_bases()) {
            match base {
                Some(base) => self.set_wide(register, base),
                None => self.set_unused(register),
            }
        }
        self.set_size(registers.width0_m1, map.shape.w);
        self.set_size(registers.height0_m1, map.upper_rows);
        self.set_size(registers.height1_m1, map.upper_rows);
        self.set_wide(registers.stride_y, map.row_stride);
        self.set_wide(registers.stride_x, map.column_stride);
        match map.layout {
            Layout::Nhcwb16 => self.set_wide(registers.stride_c, map.brick_stride),
            // The hardware is said to ignore it here, but this is what Vela writes.
            Layout::Nhwc => self.set_wide(registers.stride_c, map.element.bytes()),
        }
    }

    /// An address, a stride or another number that is a register's payload.
    pub fn set_wide(&mut self, register: R, value: impl Into<i128>) {
        let (value, address_bits) = (value.into(), self.npu.address_bits());
        let range = match register.payload() {
            Payload::Bits(bits) => 0..1 << bits,
            // What the upper 8 bits of a 40-bit address do has not been seen in any stream.
            Payload::Address => 0..1 << 32,
            Payload::Stride => -(1 << 31)..1 << 31,
            Payload::None => 0..0,
        };
        if !range.contains(&value) {
            return self.refuse(register, value);
        }
        let upper = (value & ((1 << address_bits) - 1)) >> 32;
        self.write(register, upper as u16, value as u32);
    }

    /// Gives a register that the operation ignores some definite value.
    pub fn set_unused(&mut self, register: R) {
        if self.registers[register.index()].is_none() {
            self.write(register, 0, 0);
        }
    }

    /// Has the next value of `register` written even if it is the same.
    pub fn forget(&mut self, register: R) {
        self.registers[register.index()] = None;
    }

    /// A register whose parameter and payload are separate numbers, such as a scale.
    pub fn write(&mut self, register: R, parameter: u16, payload: u32) {
        if parameter & !register.parameter_mask() != 0 {
            return self.refuse(register, parameter.into());
        }
        if let Payload::Bits(bits @ ..32) = register.payload()
            && payload >> bits != 0
        {
            return self.refuse(register, payload.into());
        }
        if self.registers[register.index()].replace((parameter, payload))
            != Some((parameter, payload))
        {
            self.operation(register.code(), parameter);
            self.words.extend((register.payload() != Payload::None).then_some(payload));
        }
    }

    fn refuse(&mut self, register: R, value: i128) {
        let name = register.name();
        self.fault.get_or_insert_with(|| format!("{value} does not fit the register {name}"));
    }
}

#[cfg(test)]
mod tests {
    use avior_rt::npu::u55::Register;

    use super::*;

    #[test]
    fn only_changes_are_written() {
        let mut stream = Stream::new(AnyNpu::U55_128);
        [3, 3, 4].into_iter().for_each(|padding| stream.set(Register::IfmPadTop, padding));
        assert_eq!(stream.into_words(), [0x0003_0100, 0x0004_0100]);
    }

    #[test]
    fn a_left_padding_of_128_is_an_error_not_zero() {
        let mut stream = Stream::new(AnyNpu::U55_128);
        stream.set(Register::IfmPadLeft, 127);
        assert_eq!(stream.check(), Ok(()));
        stream.set(Register::IfmPadLeft, 128);
        assert_eq!(stream.check().unwrap_err(), "128 does not fit the register IFM_PAD_LEFT");
    }

    #[test]
    fn a_negative_stride_fills_the_width_of_an_address() {
        for (npu, command) in [(AnyNpu::U55_128, 0x0000_4005), (AnyNpu::U65_256, 0x00ff_4005)] {
            let mut stream = Stream::new(npu);
            stream.set_wide(Register::IfmStrideY, -16);
            assert_eq!(stream.into_words(), [command, 0xffff_fff0]);
        }
    }
}
