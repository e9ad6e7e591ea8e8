//! The geometry of a window that slides over height and width.

use std::fmt;

use super::{AttributeSpec, Kind};
use crate::diagnostics::{Place, Problem, rule};

rule!(pub WINDOW_TOO_LARGE, "window-too-large", Error);

pub const STRIDE: AttributeSpec =
    AttributeSpec::defaulted("stride", Kind::Pair, "1", "The window's step.");
pub const PADDING: AttributeSpec = AttributeSpec::defaulted(
    "padding",
    Kind::Padding,
    "valid",
    "`valid` pads nothing; `same` pads until the result is the input divided by the stride.",
);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Padding {
    Valid,
    Same,
    /// `[top, left, bottom, right]`.
    Explicit([usize; 4]),
}

impl Padding {
    pub const WORDS: [&str; 2] = ["valid", "same"];

    pub fn from_word(word: &str) -> Option<Self> {
        match word {
            "valid" => Some(Self::Valid),
            "same" => Some(Self::Same),
            _ => None,
        }
    }
}

impl fmt::Display for Padding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Valid => f.write_str("valid"),
            Self::Same => f.write_str("same"),
            Self::Explicit(sides) => write!(f, "{sides:?}"),
        }
    }
}

/// A window laid over an input. Pairs are `[height, width]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub input: [usize; 2],
    /// Taps, not counting the gaps of dilation.
    pub size: [usize; 2],
    pub stride: [usize; 2],
    pub dilation: [usize; 2],
    pub padding: Padding,
}

impl Window {
    /// The size with the gaps of dilation.
    pub fn span(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.size[axis].saturating_sub(1) * self.dilation[axis] + 1)
    }

    /// `[top, left, bottom, right]`, as asked for. `same` puts an odd row or column last.
    pub fn sides(&self) -> [usize; 4] {
        match self.padding {
            Padding::Valid => [0; 4],
            Padding::Explicit(sides) => sides,
            Padding::Same => {
                let [rows, columns] = [0, 1].map(|axis| {
                    let steps = self.input[axis].div_ceil(self.stride[axis]).saturating_sub(1);
                    (steps * self.stride[axis] + self.span()[axis]).saturating_sub(self.input[axis])
                });
                [rows / 2, columns / 2, rows.div_ceil(2), columns.div_ceil(2)]
            }
        }
    }

    /// [`Self::sides`], less the rows and columns at the end that no window reaches.
    pub fn sides_reached(&self) -> [usize; 4] {
        let [top, left, ..] = self.sides();
        let after = |axis: usize, before: usize| {
            let reach = self.output()[axis].saturating_sub(1) * self.stride[axis];
            (reach + self.span()[axis]).saturating_sub(self.input[axis] + before)
        };
        [top, left, after(0, top), after(1, left)]
    }

    fn padded_input(&self) -> [usize; 2] {
        let sides = self.sides();
        [0, 1].map(|axis| self.input[axis] + sides[axis] + sides[axis + 2])
    }

    /// 0 along an axis where the window does not fit.
    pub fn output(&self) -> [usize; 2] {
        [0, 1].map(|axis| {
            let slack = self.padded_input()[axis].checked_sub(self.span()[axis]);
            slack.map_or(0, |slack| slack / self.stride[axis] + 1)
        })
    }

    /// [`Self::output`], or a problem at `place` if the window does not fit.
    pub(super) fn fit(&self, place: Place) -> Result<[usize; 2], Box<Problem>> {
        if !self.output().contains(&0) {
            return Ok(self.output());
        }
        let ([rows, columns], [height, width]) = (self.span(), self.padded_input());
        let dilated = if self.span() == self.size { "" } else { " (with dilation)" };
        let padded = if self.padded_input() == self.input { "" } else { "padded " };
        let message = format!(
            "a {rows}x{columns} window{dilated} does not fit in the {padded}{height}x{width} input"
        );
        let mut problem = Problem::new(&WINDOW_TOO_LARGE, place, message)
            .label(format!("this input allows at most {height}x{width}"))
            .help("use a smaller window, or `padding: same`");
        if place == Place::Attribute("size") {
            problem = problem.replacement(format!("{:?}", [rows.min(height), columns.min(width)]));
        }
        Err(problem.into())
    }
}
