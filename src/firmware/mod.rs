//! A compiled model in the forms that firmware includes.

#[cfg(feature = "cli")]
pub mod c_header;
#[cfg(feature = "cli")]
pub mod raw;
pub mod rust;
