//! A call of an `avior-rt` kernel, written once and used twice: executed here, and copied as
//! source text into firmware. So the two cannot differ, and a new kernel needs nothing elsewhere.

use std::sync::Arc;

use super::Error;
use super::parameter::Parameters;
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

/// Runs a kernel with the parameters `P`, on the bytes of its slices.
type Function<P> = fn(&P, &[&[u8]], &mut [Vec<u8>]) -> Result<(), Error>;

/// A kernel with the values of its parameters.
pub trait Body: Send + Sync {
    fn run(&self, reads: &[&[u8]], writes: &mut [Vec<u8>]) -> Result<(), Error>;

    /// A constant expression for each parameter.
    fn expressions(&self) -> Vec<String>;
}

/// A pointer, not a closure: there are hundreds of calls, and every user's build compiles the code
/// that depends on their types.
struct Bound<P>(P, Function<P>);

impl<P: Parameters> Body for Bound<P> {
    fn run(&self, reads: &[&[u8]], writes: &mut [Vec<u8>]) -> Result<(), Error> {
        self.1(&self.0, reads, writes)
    }

    fn expressions(&self) -> Vec<String> {
        self.0.expressions()
    }
}

pub fn bind<P: Parameters>(parameters: P, function: Function<P>) -> Arc<dyn Body> {
    Arc::new(Bound(parameters, function))
}

struct OnTheHost<F>(F);

impl<F: Fn(&[&[u8]]) -> Result<Vec<Vec<u8>>, Error> + Send + Sync> Body for OnTheHost<F> {
    fn run(&self, operands: &[&[u8]], results: &mut [Vec<u8>]) -> Result<(), Error> {
        results.iter_mut().zip(self.0(operands)?).for_each(|(result, value)| *result = value);
        Ok(())
    }

    fn expressions(&self) -> Vec<String> {
        Vec::new()
    }
}

#[derive(Clone)]
pub struct Call {
    pub reads: Vec<Slice>,
    pub writes: Vec<Slice>,
    /// The names that the body has for types, and what they stand for.
    pub types: Vec<(&'static str, &'static str)>,
    /// The names of [`Body::expressions`].
    pub parameters: &'static [&'static str],
    pub body: Arc<dyn Body>,
    /// The body's text.
    pub source: &'static str,
}

impl Call {
    /// From the bytes of all operands to those of all results. Firmware cannot be made of it.
    pub fn on_the_host(
        layer: &Layer,
        compute: impl Fn(&[&[u8]]) -> Result<Vec<Vec<u8>>, Error> + Send + Sync + 'static,
    ) -> Self {
        let bytes = |count| vec![("", "u8", None); count];
        Self {
            reads: slices(&bytes(layer.operands.len()), Slot::Operand),
            writes: slices(&bytes(layer.results.len()), Slot::Result),
            types: Vec::new(),
            parameters: &[],
            body: Arc::new(OnTheHost(compute)),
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
pub fn slices(
    declared: &[(&'static str, &'static str, Option<Slot>)],
    by_position: fn(usize) -> Slot,
) -> Vec<Slice> {
    let slice = |(index, &(name, element, slot)): (_, &(_, _, Option<Slot>))| {
        let slot = slot.unwrap_or(by_position(index));
        Slice { name, element, slot }
    };
    declared.iter().enumerate().map(slice).collect()
}

/// `slices` as an array, to be taken apart.
pub fn one_for_each_name<A>(slices: impl TryInto<A>) -> A {
    slices.try_into().ok().expect("one slice for each name")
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

        use $crate::engine::reference::call::{self, Call, Slot};

        #[cfg(test)]
        inventory::submit!(call::Site(stringify!($body)));
        Call {
            reads: call::slices(
                &[$((stringify!($read), type_name::<$read_type>(), None$(.or(Some($read_slot)))?)),*],
                Slot::Operand,
            ),
            writes: call::slices(
                &[$((stringify!($write), type_name::<$write_type>(), None$(.or(Some($write_slot)))?)),*],
                Slot::Result,
            ),
            types: Vec::from([$($((stringify!($type), type_name::<$type>())),*)?]),
            parameters: &[$(stringify!($parameter)),*],
            body: call::bind(($($parameter.clone(),)*), |($($parameter,)*), reads, writes| {
                let [$($read),*]: &[&[u8]; _] = call::one_for_each_name(reads);
                let [$($write),*]: &mut [Vec<u8>; _] = call::one_for_each_name(writes);
                $(let $parameter = $crate::engine::reference::parameter::Parameter::lend($parameter);)*
                $(let $read: &[$read_type] = &$crate::engine::reference::values::view($read);)*
                $(let mut $write = $crate::engine::reference::values::Typed::<$write_type>::new($write);)*
                $(let $write: &mut [$write_type] = $write.values();)*
                #[allow(unused_imports)]
                use avior_rt::kernels::*;
                call::Outcome::into_result($body)
            }),
            source: stringify!($body),
        }
    }};
}
pub(super) use call;
