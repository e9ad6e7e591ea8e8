//! A call of an `avior-rt` kernel, written once and used twice: executed here, and copied as
//! source text into firmware. So the two cannot differ, and a new kernel needs nothing elsewhere.

use std::sync::Arc;

use super::Error;
use crate::ops::Layer;

/// Where a slice that a kernel reads or writes comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// An optional operand that is left out reads as empty.
    Operand(usize),
    Result(usize),
}

/// A name that the body has for a slice.
#[derive(Clone, Copy)]
pub struct Slice {
    pub name: &'static str,
    pub element: &'static str,
    pub slot: Slot,
}

/// The names and values of the types and the parameters that the body uses.
pub struct Bindings {
    pub types: Vec<(&'static str, &'static str)>,
    pub parameters: Vec<(&'static str, String)>,
}

/// What a body evaluates to: nothing, or a `Result` if some values have no answer.
pub trait Outcome {
    fn into_result(self) -> Result<(), Error>;
}

impl Outcome for () {
    fn into_result(self) -> Result<(), Error> {
        Ok(())
    }
}

impl<E: Into<Error>> Outcome for Result<(), E> {
    fn into_result(self) -> Result<(), Error> {
        self.map_err(Into::into)
    }
}

type Body = dyn Fn(&[&[u8]], &mut [Vec<u8>]) -> Result<(), Error> + Send + Sync;

#[derive(Clone)]
pub struct Call {
    pub reads: Vec<Slice>,
    pub writes: Vec<Slice>,
    pub body: Arc<Body>,
    pub bindings: Arc<dyn Fn() -> Bindings + Send + Sync>,
    /// The body's text.
    pub source: &'static str,
}

impl Call {
    /// From the bytes of all operands to those of all results. Firmware cannot be made of it.
    pub fn on_the_host(
        layer: &Layer,
        compute: impl Fn(&[&[u8]]) -> Result<Vec<Vec<u8>>, Error> + Send + Sync + 'static,
    ) -> Self {
        let slices = |count, slot: fn(usize) -> Slot| {
            (0..count).map(|index| Slice { name: "", element: "u8", slot: slot(index) }).collect()
        };
        let body = move |operands: &[&[u8]], results: &mut [Vec<u8>]| {
            results.iter_mut().zip(compute(operands)?).for_each(|(result, value)| *result = value);
            Ok(())
        };
        Self {
            reads: slices(layer.operands.len(), Slot::Operand),
            writes: slices(layer.results.len(), Slot::Result),
            body: Arc::new(body),
            bindings: Arc::new(|| Bindings { types: Vec::new(), parameters: Vec::new() }),
            source: "",
        }
    }
}

impl std::fmt::Debug for Call {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.source)
    }
}

/// Pairs names and element types with slots: the given one, else the one at that position.
pub fn slices<const N: usize>(
    declared: [(&'static str, &'static str, Option<Slot>); N],
    by_position: fn(usize) -> Slot,
) -> Vec<Slice> {
    let slice = |(index, (name, element, slot)): (_, (_, _, Option<Slot>))| {
        let slot = slot.unwrap_or(by_position(index));
        Slice { name, element, slot }
    };
    declared.into_iter().enumerate().map(slice).collect()
}

/// The text of every [`call!`], so that a test can show that firmware has compiled them all.
#[cfg(test)]
pub struct Site(pub &'static str);
#[cfg(test)]
inventory::collect!(Site);

/// `call!(<T> (sum, shapes) reads(a: T, b: T) writes(out: T) { sum.add(&shapes, a, b, out) })`
///
/// - `<T>`: the type names, if any, that the body itself mentions.
/// - `(sum, shapes)`: the variables that it uses: numbers, arrays, a `List`, a `Table`, or a type of
///   `avior-rt` with a `literal!` line.
/// - `reads` are the operands in order and `writes` the results, unless one ends in `= Slot::…`.
///   A layer may be several calls, as a concatenation is one for each operand.
/// - The body may name only these, `core`, and the modules of `avior_rt::kernels`. It must not
///   allocate, nor count on what a result held before. Float functions such as `f32::exp` must be
///   in the runtime's `FloatFunctions`.
macro_rules! call {
    (
        $(<$($type:ident),*>)? ($($parameter:ident),*)
        reads($($read:ident: $read_type:ty $(= $read_slot:expr)?),* $(,)?)
        writes($($write:ident: $write_type:ty $(= $write_slot:expr)?),* $(,)?)
        $body:block
    ) => {{
        use std::any::type_name;
        use std::sync::Arc;

        #[allow(unused_imports)]
        use $crate::engine::reference::call::{Bindings, Call, Slot, slices};
        #[allow(unused_imports)]
        use $crate::engine::reference::{parameter::Parameter, values::view};

        #[cfg(test)]
        inventory::submit!($crate::engine::reference::call::Site(stringify!($body)));
        let reads = [$((stringify!($read), type_name::<$read_type>(), None$(.or(Some($read_slot)))?)),*];
        let writes = [$((stringify!($write), type_name::<$write_type>(), None$(.or(Some($write_slot)))?)),*];
        let owned = Arc::new(($($parameter.clone(),)*));
        let shared = owned.clone();
        let body = move |reads: &[&[u8]], writes: &mut [Vec<u8>]| {
            let ($($parameter,)*) = &*owned;
            let [$($read),*] = reads else { unreachable!("one slice for each name") };
            let [$($write),*] = writes else { unreachable!("one slice for each name") };
            $(let $parameter = Parameter::lend($parameter);)*
            $(let $read: &[$read_type] = &view($read);)*
            $(let mut $write = $crate::engine::reference::values::Typed::<$write_type>::new($write);)*
            $(let $write: &mut [$write_type] = $write.values();)*
            #[allow(unused_imports)]
            use avior_rt::kernels::*;
            $crate::engine::reference::call::Outcome::into_result($body)
        };
        let bindings = move || {
            let ($($parameter,)*) = &*shared;
            Bindings {
                types: vec![$($((stringify!($type), type_name::<$type>())),*)?],
                parameters: vec![$((stringify!($parameter), Parameter::expression($parameter))),*],
            }
        };
        Call {
            reads: slices(reads, Slot::Operand),
            writes: slices(writes, Slot::Result),
            body: Arc::new(body),
            bindings: Arc::new(bindings),
            source: stringify!($body),
        }
    }};
}
pub(super) use call;
