//! Command words. A register is written only when it changes, and no value is ever cut to fit.

use avior_rt::npu::u55::{Opcode, Register};
use avior_rt::npu::{Npu, Payload};

use crate::ethosu::program::{Element, Scale};

pub struct Stream {
    npu: Npu,
    words: Vec<u32>,
    /// The parameter and payload of each register that this stream has set.
    registers: [Option<(u16, u32)>; Register::COUNT],
    /// The first value that did not fit.
    fault: Option<String>,
}

impl Stream {
    pub fn new(npu: Npu) -> Self {
        Self { npu, words: Vec::new(), registers: [None; Register::COUNT], fault: None }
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

    pub fn operation(&mut self, opcode: Opcode, parameter: u16) {
        self.words.push(opcode.word(parameter));
    }

    /// A register without a payload.
    pub fn set(&mut self, register: Register, value: impl Into<i64>) {
        let value = value.into();
        match u16::try_from(value) {
            Ok(parameter) => self.write(register, parameter, 0),
            Err(_) => self.refuse(register, value.into()),
        }
    }

    /// A register that holds a size minus one.
    pub fn set_size(&mut self, register: Register, size: u32) {
        self.set(register, i64::from(size) - 1);
    }

    /// A register that holds a value of type `element` in 16 bits.
    pub fn set_value(&mut self, register: Register, value: i32, element: Element) {
        let (least, greatest) =
            if element == Element::I32 { Element::I16 } else { element }.range();
        match (least..=greatest).contains(&value) {
            true => self.write(register, value as u16, 0),
            false => self.refuse(register, value.into()),
        }
    }

    pub fn set_scale(&mut self, register: Register, scale: Scale) {
        self.write(register, scale.shift.into(), scale.multiplier);
    }

    /// An address, a stride or another number that is a register's payload.
    pub fn set_wide(&mut self, register: Register, value: impl Into<i128>) {
        let (value, address_bits) = (value.into(), self.npu.address_bits());
        let range = match register.payload() {
            Payload::Bits(bits) => 0..1 << bits,
            // What the upper 8 bits of an Ethos-U65 address do has not been seen in any stream.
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
    pub fn set_unused(&mut self, register: Register) {
        if self.registers[register as usize].is_none() {
            self.write(register, 0, 0);
        }
    }

    fn write(&mut self, register: Register, parameter: u16, payload: u32) {
        if parameter & !register.parameter_mask() != 0 {
            return self.refuse(register, parameter.into());
        }
        if self.registers[register as usize].replace((parameter, payload))
            != Some((parameter, payload))
        {
            self.words.push(register.word(parameter));
            self.words.extend((register.payload() != Payload::None).then_some(payload));
        }
    }

    fn refuse(&mut self, register: Register, value: i128) {
        let name = register.name();
        self.fault.get_or_insert_with(|| format!("{value} does not fit the register {name}"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_changes_are_written() {
        let mut stream = Stream::new(Npu::U55_128);
        [3, 3, 4].into_iter().for_each(|padding| stream.set(Register::IfmPadTop, padding));
        assert_eq!(stream.into_words(), [0x0003_0100, 0x0004_0100]);
    }

    #[test]
    fn a_left_padding_of_128_is_an_error_not_zero() {
        let mut stream = Stream::new(Npu::U55_128);
        stream.set(Register::IfmPadLeft, 127);
        assert_eq!(stream.check(), Ok(()));
        stream.set(Register::IfmPadLeft, 128);
        assert_eq!(stream.check().unwrap_err(), "128 does not fit the register IFM_PAD_LEFT");
    }

    #[test]
    fn a_negative_stride_fills_the_width_of_an_address() {
        for (npu, command) in [(Npu::U55_128, 0x0000_4005), (Npu::U65_256, 0x00ff_4005)] {
            let mut stream = Stream::new(npu);
            stream.set_wide(Register::IfmStrideY, -16);
            assert_eq!(stream.into_words(), [command, 0xffff_fff0]);
        }
    }
}
