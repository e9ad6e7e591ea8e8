//! The kernels that choose their input by position rather than through a window.

/// Samples the input between its pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Resize {
    /// Blends the four neighbours. Otherwise it copies the nearest, which from one half upwards is
    /// the later one.
    pub is_bilinear: bool,
    /// A blend's halves are rounded upwards, not away from zero.
    pub rounds_up: bool,
    /// Of the rows and of the columns.
    pub axes: [Sampling; 2],
}

/// Output `i` samples position `(i * step + offset) / unit`. Its neighbours are clamped to the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sampling {
    /// At most [`Self::LARGEST_UNIT`]. A power of two for a bilinear resize.
    pub unit: u32,
    /// Less than [`Self::LONGEST_STEP`] units.
    pub step: u32,
    /// From `-unit` to `unit - 1`.
    pub offset: i32,
}

impl Sampling {
    pub const LARGEST_UNIT: u32 = 2048;
    pub const LONGEST_STEP: u32 = 16;

    pub fn is_valid(self, is_bilinear: bool) -> bool {
        let Self { unit, step, offset } = self;
        (1..=Self::LARGEST_UNIT).contains(&unit)
            && (unit.is_power_of_two() || !is_bilinear)
            && (1..Self::LONGEST_STEP * unit).contains(&step)
            && (-(unit as i32)..unit as i32).contains(&offset)
    }

    /// The input position at or before what output `at` samples, and the units beyond it.
    pub fn position(self, at: u32) -> (i64, u32) {
        let units = i64::from(at) * i64::from(self.step) + i64::from(self.offset);
        (units.div_euclid(self.unit.into()), units.rem_euclid(self.unit.into()) as u32)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reorder {
    /// Exchanges columns and channels.
    Transpose,
    /// Exchanges rows and columns.
    Turn,
    ReverseRows,
    ReverseColumns,
    ReverseChannels,
}
