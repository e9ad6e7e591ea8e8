//! The sizes at which a ladder has its rungs.

/// The most bytes that a region can have.
pub const LARGEST: u64 = i32::MAX as u64;
/// Rungs are round numbers. Below whole feature maps, they are at most one part in this many of
/// their distance from the lowest apart, and need be no closer than this share of the lowest.
const BELOW_WHOLE: Spacing = Spacing { parts: 4, finest_share: 64 };
/// Fewer do if the lowest is estimated to take less than this many times as long as whole maps.
const FLAT: f64 = 1.1;
const BELOW_WHOLE_FLAT: Spacing = Spacing { parts: 1, finest_share: 16 };
/// Above, the same goes for their distance from whole feature maps.
const ABOVE_WHOLE: Spacing = Spacing { parts: 3, finest_share: 16 };
/// Beside DRAM, which is quick, more room for weights gains little.
const ABOVE_WHOLE_CACHE: Spacing = Spacing { parts: 1, finest_share: 8 };
/// In bytes. From this size on, a step down the ladder of a dedicated SRAM would cost many stripes.
pub const LARGE_CACHE: u64 = 256 * 1024;
const BELOW_WHOLE_LARGE_CACHE: Spacing = Spacing { parts: 8, ..BELOW_WHOLE };
/// Where the lowest has over this many stripes, each rung is costly to build.
const MANY_STRIPES: usize = 1 << 14;
const SPARSEST: Spacing = Spacing { parts: 1, finest_share: 2 };
/// In bytes: the least distance between two rungs.
const FINEST_STEP: u64 = 64;

#[derive(Clone, Copy)]
struct Spacing {
    parts: u64,
    finest_share: u64,
}

/// The sizes that shape a ladder, in bytes. None depends on a limit.
#[derive(Clone, Copy)]
pub struct Sizes {
    /// Of whole feature maps.
    pub whole: u64,
    /// An estimate for those, with no more memory.
    pub whole_cycles: f64,
    /// Of those with their staged weights.
    pub usual: u64,
    /// More is of no use.
    pub ample: u64,
}

impl Sizes {
    /// From the `least` arena up, whose schedule has so many `stripes` and estimated `cycles`.
    pub fn of_arena(self, least: u64, cycles: f64, stripes: usize) -> Vec<u64> {
        let spacings = match cycles < FLAT * self.whole_cycles {
            _ if stripes > MANY_STRIPES => [SPARSEST; 2],
            true => [BELOW_WHOLE_FLAT, ABOVE_WHOLE],
            false => [BELOW_WHOLE, ABOVE_WHOLE],
        };
        self.rungs(least, spacings)
    }

    /// From no dedicated SRAM up.
    pub fn of_cache(self) -> Vec<u64> {
        let mut rungs = self.rungs(0, [BELOW_WHOLE, ABOVE_WHOLE_CACHE]);
        rungs.retain(|&bytes| bytes < LARGE_CACHE);
        let close = self.rungs(0, [BELOW_WHOLE_LARGE_CACHE, ABOVE_WHOLE_CACHE]);
        rungs.extend(close.into_iter().filter(|&bytes| bytes >= LARGE_CACHE));
        rungs
    }

    /// From `least` up, with one for whole feature maps.
    fn rungs(self, least: u64, [below, above]: [Spacing; 2]) -> Vec<u64> {
        let Self { whole, ample, .. } = self;
        let after = |bytes: u64, base: u64, Spacing { parts, finest_share }| {
            let step = ((bytes - base) / parts).max(base / finest_share).max(FINEST_STEP);
            (bytes + 1).next_multiple_of(1 << step.ilog2())
        };
        let next = |&bytes: &u64| match bytes < whole {
            true => Some(after(bytes, least, below).min(whole)),
            false => (bytes < ample.min(LARGEST)).then(|| after(bytes, whole, above)),
        };
        std::iter::successors(Some(least), next).collect()
    }
}
