//! A compiled model in the forms that firmware includes.

#[cfg(feature = "cli")]
pub mod board_check;
#[cfg(feature = "cli")]
pub mod c;
mod known_answers;
#[cfg(feature = "cli")]
pub mod raw;
pub mod rust;
mod template;
