//! Picking, reordering and joining elements without changing them.

/// One of the nested loops of a [`Gather`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loop {
    pub count: usize,
    /// In elements of the input.
    pub stride: isize,
}

/// A regular walk over the input: a slice, a transposition, a reversal or a repetition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gather<'a> {
    /// The index of the first element.
    pub start: usize,
    /// Outermost first.
    pub loops: &'a [Loop],
}

impl Gather<'_> {
    /// Fills `output` with the elements that the walk visits.
    pub fn apply<T: Copy>(&self, input: &[T], output: &mut [T]) {
        match self.loops {
            _ if output.is_empty() => {}
            [] => output[0] = input[self.start],
            [Loop { count, stride: 1 }] => output.copy_from_slice(&input[self.start..][..*count]),
            [outer, loops @ ..] => {
                let length = output.len() / outer.count;
                for (index, part) in output.chunks_exact_mut(length).enumerate() {
                    let start = self.start.wrapping_add_signed(index as isize * outer.stride);
                    Gather { start, loops }.apply(input, part);
                }
            }
        }
    }
}

/// Where one operand of a concatenation lies in each row of the result. A row is everything from
/// the joined axis inwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    pub start: usize,
    pub length: usize,
    pub row_length: usize,
}

impl Part {
    /// Stores `convert` of each element of `input` at its place in `output`.
    pub fn apply<T: Copy>(&self, input: &[T], output: &mut [T], convert: impl Fn(T) -> T) {
        let rows = output.chunks_exact_mut(self.row_length.max(1));
        for (row, values) in rows.zip(input.chunks_exact(self.length.max(1))) {
            for (result, &value) in row[self.start..].iter_mut().zip(values) {
                *result = convert(value);
            }
        }
    }
}
