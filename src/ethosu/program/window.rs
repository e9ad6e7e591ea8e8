//! The input pixels that each output pixel depends on.

/// How a kernel moves over the input. Pairs are `[height, width]`.
///
/// The output's shape decides how much is read. The input view may be larger than that, and the
/// bottom and right padding too: the back end works out what is really used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    /// Taps, not counting dilation.
    pub size: [u32; 2],
    /// 1 to 3.
    pub stride: [u32; 2],
    /// 1 or 2.
    pub dilation: [u32; 2],
    /// In pixels of the input after upscaling.
    pub padding: Padding,
    pub upscale: Upscale,
}

impl Window {
    /// One tap, stride 1, no padding.
    pub const POINT: Self = Self {
        size: [1, 1],
        stride: [1, 1],
        dilation: [1, 1],
        padding: Padding { top: 0, left: 0, bottom: 0, right: 0 },
        upscale: Upscale::None,
    };

    /// The size including dilation.
    pub fn extent(&self) -> [u32; 2] {
        [(self.size[0] - 1) * self.dilation[0] + 1, (self.size[1] - 1) * self.dilation[1] + 1]
    }
}

/// Positions that add nothing to a sum and never win a maximum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Padding {
    pub top: u32,
    pub left: u32,
    pub bottom: u32,
    pub right: u32,
}

/// Doubles the input's height and width before the kernel sees it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Upscale {
    #[default]
    None,
    Nearest,
}
