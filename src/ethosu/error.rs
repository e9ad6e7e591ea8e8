//! Why the back end gives no binary.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BackendError {
    /// No schedule fits the arena's limit.
    DoesNotFit(Overflow),
    /// An operation of `node` is beyond the hardware. Legality should have kept it on the CPU.
    Unsupported { node: usize, reason: String },
    /// Something would reach its limit, such as what the container and the NPU can address.
    TooLarge { what: &'static str, bytes: u64, limit: u64 },
    /// Scheduling so many would exhaust time or memory.
    TooMany { what: &'static str, limit: usize },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Overflow {
    pub limit: u64,
    /// The least limit with which the model compiles.
    pub needed: u64,
    /// The source node that runs at the peak.
    pub node: usize,
    /// Names and sizes of the buffers alive at the peak, largest first.
    pub alive: Vec<(String, u64)>,
}

/// The size of a memory region, if a tensor of the container can have it.
pub fn check_size(what: &'static str, bytes: u64) -> Result<u32, BackendError> {
    check_below(1 << 31, what, bytes).map(|()| bytes as u32)
}

pub fn check_below(limit: u64, what: &'static str, bytes: u64) -> Result<(), BackendError> {
    if bytes < limit { Ok(()) } else { Err(BackendError::TooLarge { what, bytes, limit }) }
}

pub fn check_count(limit: usize, what: &'static str, count: usize) -> Result<(), BackendError> {
    if count <= limit { Ok(()) } else { Err(BackendError::TooMany { what, limit }) }
}

impl fmt::Display for BackendError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DoesNotFit(overflow) => overflow.fmt(f),
            Self::Unsupported { reason, .. } => write!(f, "the NPU cannot run this: {reason}"),
            Self::TooMany { what, limit } => write!(f, "the model has more than {limit} {what}"),
            Self::TooLarge { what, bytes, limit } => {
                write!(
                    f,
                    "{what} would take {bytes} bytes, but must stay below {} MiB",
                    limit >> 20
                )
            }
        }
    }
}

impl fmt::Display for Overflow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LISTED: usize = 6;
        let Self { limit, needed, alive, .. } = self;
        write!(f, "the model needs an arena of {needed} bytes, but the limit is {limit}")?;
        for (index, (name, bytes)) in alive.iter().take(LISTED).enumerate() {
            let lead = if index == 0 { "; alive at the peak:" } else { "," };
            write!(f, "{lead} `{}` ({bytes} bytes)", name.escape_debug())?;
        }
        if alive.len() > LISTED {
            write!(f, " and {} more", alive.len() - LISTED)?;
        }
        Ok(())
    }
}

impl std::error::Error for BackendError {}
