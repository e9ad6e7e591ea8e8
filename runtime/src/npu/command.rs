//! What the commands of all generations have in common.
//!
//! A command word is `code | parameter << 16`, little-endian.

/// Set in a command's code when one more word follows it.
pub const PAYLOAD_FLAG: u16 = 0x4000;

/// The parameter of the STOP that ends a stream.
pub const STOP_MASK: u16 = 0xffff;

/// Declares an enum with its hardware codes and the names that Arm gives them.
macro_rules! coded {
    ($(#[$doc:meta])* $type:ident { $($variant:ident = $code:literal $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u16)]
        pub enum $type {
            $($variant = $code,)*
        }

        impl $type {
            pub const fn code(self) -> u16 {
                self as u16
            }

            pub const fn from_code(code: u16) -> Option<Self> {
                match code {
                    $($code => Some(Self::$variant),)*
                    _ => None,
                }
            }

            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

pub(super) use coded;
