//! Why a file cannot be read, or a graph cannot be written.

use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

/// The caller adds the file's name. Text taken from the file is quoted and escaped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// The place and the cause.
    pub message: String,
    /// The next step.
    pub help: Option<&'static str>,
}

impl Error {
    pub(super) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), help: None }
    }

    pub(super) fn damaged(message: impl Into<String>) -> Self {
        Self::new(message).help("the file is cut short or damaged; copy or convert it again")
    }

    pub(super) fn no_outputs() -> Self {
        Self::new("the model has no outputs").help("convert it again with at least one")
    }

    pub(super) fn nested_too_deep(limit: usize) -> Self {
        Self::new(format!("loops and branches are nested more than {limit} deep"))
    }

    pub(super) fn control_too_large() -> Self {
        Self::new("the loops and branches are too large")
    }

    pub(super) fn help(self, help: &'static str) -> Self {
        Self { help: Some(help), ..self }
    }

    pub(super) fn at(self, place: impl fmt::Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.help.map_or(Ok(()), |help| write!(f, "; {help}"))
    }
}

impl std::error::Error for Error {}
