//! The driver payload: the first input of an `ethos-u` operator, a header and then the commands.

use core::fmt;

use super::AnyNpu;

/// The payload's first word, "COP1".
pub const MAGIC: u32 = u32::from_le_bytes(*b"COP1");
/// The hardware takes a stream of under 16 MiB, though the header could count four times as much.
pub const MAX_STREAM_WORDS: usize = (1 << 22) - 1;
/// The payload, the read-only data and every region start at a multiple of this.
pub const ALIGNMENT: usize = 16;

// A driver action is a word with one of these in its low byte.
const ACTION_CONFIG: u8 = 1;
const ACTION_STREAM: u8 = 2;
const ACTION_NOP: u8 = 5;
const CONFIG_VERSION: u32 = 0x0010_0000;
/// In the second byte of a NOP, which Arm's driver ignores: the third byte is a [`RegionPorts`].
const NOP_NAMES_PORTS: u8 = b'P';
/// Where [`header`] has its first NOP, in bytes.
const FIRST_NOP: usize = 16;

/// For the constants, the arena and fast memory: whether a model was built to reach it on port 1.
pub type RegionPorts = [bool; 3];

/// Notes `ports` in a payload that starts with a [`header`], for [`Driver`](crate::driver::Driver).
pub fn name_ports(payload: &mut [u8], ports: RegionPorts) {
    if let Some([ACTION_NOP, tag, bits, ..]) = payload.get_mut(FIRST_NOP..) {
        *tag = NOP_NAMES_PORTS;
        *bits = ports.iter().rev().fold(0, |bits, &port| bits << 1 | u8::from(port));
    }
}

/// The words that come before `stream_words` commands, or `None` if there are too many.
pub fn header(npu: impl Into<AnyNpu>, stream_words: usize) -> Option<[u32; 8]> {
    if stream_words > MAX_STREAM_WORDS {
        return None;
    }
    let (npu, count) = (npu.into(), stream_words as u32);
    let config = ACTION_CONFIG as u32 | CONFIG_VERSION;
    let stream = ACTION_STREAM as u32 | (count >> 16) << 8 | (count & 0xffff) << 16;
    let nop = ACTION_NOP as u32;
    Some([MAGIC, config, npu.config_word(), npu.id_word(), nop, nop, nop, stream])
}

/// A parsed driver payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DriverPayload<'a> {
    pub npu: AnyNpu,
    pub id_word: u32,
    /// Only the payloads of generated Rust modules name them.
    pub ports: Option<RegionPorts>,
    /// Where the commands start, in bytes from the start of the payload.
    pub stream_offset: usize,
    /// The command words, little-endian.
    pub stream: &'a [u8],
}

/// Why some bytes are not a driver payload for a known NPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PayloadError {
    BadMagic,
    Truncated,
    UnknownAction(u8),
    UnknownConfig(u32),
    MissingConfig,
    TrailingBytes,
}

/// Finds the NPU configuration and the command stream in a payload.
pub fn parse(bytes: &[u8]) -> Result<DriverPayload<'_>, PayloadError> {
    let word = |offset: usize| {
        let chunk = bytes.get(offset..).and_then(<[u8]>::first_chunk);
        chunk.map(|&chunk| u32::from_le_bytes(chunk)).ok_or(PayloadError::Truncated)
    };
    if word(0)? != MAGIC {
        return Err(PayloadError::BadMagic);
    }
    let (mut config, mut ports) = (None, None);
    let mut offset = 4;
    loop {
        let action = word(offset)?;
        offset += 4;
        match action as u8 {
            ACTION_NOP => {
                if let [_, NOP_NAMES_PORTS, bits, _] = action.to_le_bytes() {
                    ports = Some([0, 1, 2].map(|region| bits >> region & 1 == 1));
                }
            }
            ACTION_CONFIG => {
                let config_word = word(offset)?;
                let npu = AnyNpu::from_config_word(config_word)
                    .ok_or(PayloadError::UnknownConfig(config_word))?;
                config = Some((npu, word(offset + 4)?));
                offset += 8;
            }
            ACTION_STREAM => {
                let (npu, id_word) = config.ok_or(PayloadError::MissingConfig)?;
                let words = (action >> 16 | (action >> 8 & 0xff) << 16) as usize;
                let (stream, rest) =
                    bytes[offset..].split_at_checked(words * 4).ok_or(PayloadError::Truncated)?;
                if !rest.is_empty() {
                    return Err(PayloadError::TrailingBytes);
                }
                return Ok(DriverPayload { npu, id_word, ports, stream_offset: offset, stream });
            }
            other => return Err(PayloadError::UnknownAction(other)),
        }
    }
}

impl fmt::Display for PayloadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BadMagic => f.write_str("the driver payload does not start with \"COP1\""),
            Self::Truncated => {
                f.write_str("the driver payload ends before its command stream does")
            }
            Self::UnknownAction(action) => {
                write!(f, "the driver payload has unknown action {action}")
            }
            Self::UnknownConfig(word) => {
                write!(
                    f,
                    "the driver payload is for NPU configuration {word:#x}, which is not an Ethos-U55, U65 or U85"
                )
            }
            Self::MissingConfig => {
                f.write_str("the driver payload does not say which NPU it is for")
            }
            Self::TrailingBytes => {
                f.write_str("the driver payload continues after its command stream")
            }
        }
    }
}

impl core::error::Error for PayloadError {}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::npu::Npu;

    fn one_command() -> [u8; 36] {
        let mut bytes = [0xff; 36];
        for (chunk, word) in bytes.chunks_mut(4).zip(header(Npu::U55_128, 1).unwrap()) {
            chunk.copy_from_slice(&word.to_le_bytes());
        }
        bytes
    }

    #[test]
    fn the_header_is_the_one_that_vela_writes() {
        let expected = [0x3150_4f43, 0x0010_0001, 0x1807, 0x1006_6001, 5, 5, 5, 0x2345_0102];
        assert_eq!(header(Npu::U55_128, 0x1_2345), Some(expected));
    }

    #[test]
    fn a_stream_stays_under_16_mib() {
        let fits = |bytes: usize| header(Npu::U55_128, bytes / 4).is_some();
        assert_eq!([(16 << 20) - 4, 16 << 20].map(fits), [true, false]);
    }

    #[test]
    fn parsing_finds_the_stream() {
        let bytes = one_command();
        let payload = parse(&bytes).unwrap();
        assert_eq!(
            (payload.npu, payload.stream_offset, payload.stream),
            (AnyNpu::U55_128, 32, &[0xff; 4][..])
        );
    }

    #[test]
    fn every_truncation_is_refused() {
        let bytes = one_command();
        for length in 0..bytes.len() {
            assert_eq!(parse(&bytes[..length]), Err(PayloadError::Truncated));
        }
    }
}
