//! A kernel's parameters: values that are used here, and written out as firmware's constants.

use std::any::type_name;

/// A value that can be written as a Rust expression.
pub trait Literal {
    fn literal(&self) -> String;
}

/// What a kernel call owns and lends to its body.
pub trait Parameter: Send + Sync + 'static {
    type Lent<'a>;

    fn lend(&self) -> Self::Lent<'_>;

    /// A constant expression of the lent type.
    fn expression(&self) -> String;
}

/// All those of one call, as a tuple.
pub trait Parameters: Send + Sync + 'static {
    fn expressions(&self) -> Vec<String>;
}

macro_rules! tuples {
    ($(($($place:tt $type:ident),*))*) => {$(
        impl<$($type: Parameter),*> Parameters for ($($type,)*) {
            fn expressions(&self) -> Vec<String> {
                vec![$(self.$place.expression()),*]
            }
        }
    )*};
}
tuples!(() (0 A) (0 A, 1 B) (0 A, 1 B, 2 C) (0 A, 1 B, 2 C, 3 D) (0 A, 1 B, 2 C, 3 D, 4 E));

/// A list, which the body sees as a slice.
#[derive(Clone)]
pub struct List<T>(pub Vec<T>);

impl<T: Literal + Copy + Send + Sync + 'static> Parameter for T {
    type Lent<'a> = T;

    fn lend(&self) -> T {
        *self
    }

    fn expression(&self) -> String {
        self.literal()
    }
}

impl<T: Literal + Send + Sync + 'static> Parameter for List<T> {
    type Lent<'a> = &'a [T];

    fn lend(&self) -> &[T] {
        &self.0
    }

    fn expression(&self) -> String {
        format!("&{} as &[{}]", array(&self.0), type_name::<T>())
    }
}

/// A table of a fixed length, which the body sees by reference so that it stays in flash.
#[derive(Clone)]
pub struct Table<T, const N: usize>(pub Box<[T; N]>);

impl<T: Literal + Send + Sync + 'static, const N: usize> Parameter for Table<T, N> {
    type Lent<'a> = &'a [T; N];

    fn lend(&self) -> &[T; N] {
        &self.0
    }

    fn expression(&self) -> String {
        format!("&{}", self.0.literal())
    }
}

fn array<T: Literal>(values: &[T]) -> String {
    format!("[{}]", values.iter().map(Literal::literal).collect::<Vec<_>>().join(", "))
}

impl<T: Literal, const N: usize> Literal for [T; N] {
    fn literal(&self) -> String {
        array(self)
    }
}

impl<T: Literal> Literal for Option<T> {
    fn literal(&self) -> String {
        match self {
            Some(value) => format!("Some({})", value.literal()),
            None => format!("None::<{}>", type_name::<T>()),
        }
    }
}

impl Literal for bool {
    fn literal(&self) -> String {
        self.to_string()
    }
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Literal for $type {
            fn literal(&self) -> String {
                format!("{self}_{}", stringify!($type))
            }
        }
    )*};
}
integers!(i8, u8, i16, u16, i32, u32, i64, u64, isize, usize);

macro_rules! floats {
    ($($type:ty),*) => {$(
        impl Literal for $type {
            fn literal(&self) -> String {
                match self.is_finite() {
                    true => format!("{self:?}_{}", stringify!($type)),
                    false => format!("{}::from_bits({:#x})", stringify!($type), self.to_bits()),
                }
            }
        }
    )*};
}
floats!(f32, f64);

/// The path of a type, without its arguments.
pub fn path_of<T>() -> &'static str {
    type_name::<T>().split('<').next().unwrap_or_default()
}

/// Implements [`Literal`] for a struct of `avior-rt` with public fields, or for an enum whose
/// variants have no fields or unnamed ones. Leaving out a field or a variant does not compile.
macro_rules! literal {
    (struct $name:ident $(<$type:ident>)? { $($field:ident),* $(,)? }) => {
        impl$(<$type: $crate::engine::reference::Literal>)? $crate::engine::reference::Literal
            for $name$(<$type>)?
        {
            fn literal(&self) -> String {
                let Self { $($field),* } = self;
                let fields = [$(format!("{}: {}", stringify!($field), $field.literal())),*];
                let path = $crate::engine::reference::parameter::path_of::<Self>();
                format!("::{path} {{ {} }}", fields.join(", "))
            }
        }
    };
    (enum $name:ident { $($variant:ident $(($($field:ident),*))?),* $(,)? }) => {
        impl $crate::engine::reference::Literal for $name {
            fn literal(&self) -> String {
                let path = $crate::engine::reference::parameter::path_of::<Self>();
                match self {
                    $(Self::$variant $(($($field),*))? => {
                        format!("::{path}::{}", stringify!($variant))
                            $(+ &format!("({})", [$($field.literal()),*].join(", ")))?
                    })*
                }
            }
        }
    };
}
pub(super) use literal;
