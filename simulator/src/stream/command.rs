//! Splits a stream into commands, and lists them.

use std::fmt::{self, Write};

use avior_rt::npu::{PAYLOAD_FLAG, Payload, RegisterSet};

use crate::violation::{Checked, Violation, fault};

/// The code of STOP, in every generation.
const STOP: u16 = 0;

/// One generation's commands.
pub(crate) trait CommandSet {
    type Register: RegisterSet;
    type Opcode: Copy;

    fn opcode(code: u16) -> Option<Self::Opcode>;

    /// An operation, as a line of a listing.
    fn show_operation(opcode: Self::Opcode, parameter: u16) -> String;

    /// A register's value, if it reads better than as a plain number.
    fn show_value(register: Self::Register, parameter: u16, payload: u32) -> Option<String>;
}

pub(crate) enum Command<C: CommandSet> {
    Start { opcode: C::Opcode, parameter: u16 },
    Set { register: C::Register, parameter: u16, payload: u32 },
}

enum Unreadable {
    Unknown(u32),
    /// The stream ends before this register's payload.
    Truncated(&'static str),
}

type Parsed<C> = Result<Command<C>, Unreadable>;

/// Each command, after its position in words and its code.
fn commands<C: CommandSet>(stream: &[u8]) -> impl Iterator<Item = (usize, u16, Parsed<C>)> {
    let mut words = stream.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes)).enumerate();
    std::iter::from_fn(move || {
        let (position, word) = words.next()?;
        let (code, parameter) = (word as u16, (word >> 16) as u16);
        let payload =
            if code & PAYLOAD_FLAG == 0 { Some(0) } else { words.next().map(|(_, word)| word) };
        let command = match (C::opcode(code), C::Register::from_code(code), payload) {
            (Some(opcode), ..) => Ok(Command::Start { opcode, parameter }),
            (_, Some(register), Some(payload)) => Ok(Command::Set { register, parameter, payload }),
            (_, Some(register), None) => Err(Unreadable::Truncated(register.name())),
            (None, None, _) => Err(Unreadable::Unknown(word)),
        };
        Some((position, code, command))
    })
}

/// Calls `obey` with each command before the STOP and its position, and returns all faults.
pub(crate) fn interpret<C: CommandSet>(
    stream: &[u8],
    mut obey: impl FnMut(usize, Command<C>) -> Checked,
) -> Vec<Violation> {
    let (words, mut faults) = (stream.len() / 4, Vec::new());
    for (word, code, command) in commands(stream) {
        if code == STOP {
            if word + 1 != words {
                faults.push(fault!(Malformed, "commands follow the STOP").at(word));
            }
            return faults;
        }
        let result = match command {
            Ok(command) => obey(word, command),
            Err(Unreadable::Unknown(word)) => {
                Err(fault!(Malformed, "{word:#010x} is not a command"))
            }
            Err(Unreadable::Truncated(name)) => {
                Err(fault!(Malformed, "the stream ends before the value of {name}"))
            }
        };
        faults.extend(result.err().map(|fault| fault.at(word)));
    }
    faults.push(fault!(Malformed, "the stream ends without a STOP").at(words));
    faults
}

/// The commands, one a line, each after its position in words.
pub(crate) fn list<C: CommandSet>(stream: &[u8]) -> String {
    let mut listing = String::new();
    for (position, _, command) in commands::<C>(stream) {
        write_line(&mut listing, position, command).expect("a String accepts any text");
    }
    listing
}

/// Register writes are indented, so that the operations stand out.
fn write_line<C: CommandSet>(
    text: &mut String,
    position: usize,
    command: Parsed<C>,
) -> fmt::Result {
    write!(text, "{position:6}  ")?;
    match command {
        Ok(Command::Start { opcode, parameter }) => {
            writeln!(text, "{}", C::show_operation(opcode, parameter))
        }
        Ok(Command::Set { register, parameter, payload }) => {
            let value = C::show_value(register, parameter, payload)
                .unwrap_or_else(|| plain_value(register.payload(), parameter, payload));
            writeln!(text, "  {:<18} {value}", register.name())
        }
        Err(Unreadable::Unknown(word)) => writeln!(text, "unknown command {word:#010x}"),
        Err(Unreadable::Truncated(name)) => writeln!(text, "  {name:<18} (missing)"),
    }
}

fn plain_value(kind: Payload, parameter: u16, payload: u32) -> String {
    match kind {
        Payload::None => parameter.to_string(),
        Payload::Bits(_) => payload.to_string(),
        Payload::Address => format!("{:#x}", u64::from(parameter) << 32 | u64::from(payload)),
        Payload::Stride => payload.cast_signed().to_string(),
    }
}
