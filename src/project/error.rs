//! What is wrong with a project's settings, and where.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::diagnostics::{alternatives, near_miss};

/// A stretch of a settings file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub file: PathBuf,
    /// In bytes of the decoded text, which has no byte order mark.
    pub span: Range<usize>,
    /// Both count from 1, the column in characters. Line 0 stands for the whole file.
    pub line: usize,
    pub column: usize,
}

impl Place {
    pub fn new(file: &Path, text: &str, span: Range<usize>) -> Self {
        let before = text.get(..span.start).unwrap_or(text);
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        Self { file: file.to_owned(), span, line, column }
    }

    pub fn error(&self, message: impl Into<String>) -> ProjectError {
        ProjectError { place: Some(Box::new(self.clone())), ..ProjectError::new(message) }
    }

    /// The error for a name that is none of `known`.
    pub fn unknown(&self, what: &str, written: &str, known: &[&str]) -> ProjectError {
        let error = self.error(format!("unknown {what} `{written}`"));
        match near_miss(&written.to_lowercase(), known.iter().copied()) {
            Some(meant) => error.help(format!("did you mean `{meant}`?")),
            None if known.is_empty() => error,
            None => error.help(format!("it can be {}", alternatives(known.iter().copied()))),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProjectError {
    /// `None` if no file is at fault, but a flag.
    pub place: Option<Box<Place>>,
    pub message: String,
    pub help: Option<String>,
}

impl ProjectError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { place: None, message: message.into(), help: None }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

/// The place and the message, and the help on a line of its own.
impl fmt::Display for ProjectError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place.as_deref() {
            Some(Place { file, line: 0, .. }) => write!(f, "{}: ", file.display())?,
            Some(Place { file, line, column, .. }) => {
                write!(f, "{}:{line}:{column}: ", file.display())?
            }
            None => {}
        }
        f.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(f, "\n{help}"))
    }
}
