//! Scales and zero points.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::DType;

/// `real = scale * (stored - zero_point)`, for a whole tensor or for each index along an axis.
///
/// Holds what the author wrote, sensible or not: the QNN checks judge it. Cheap to clone, compare
/// and hash, since every keystroke does so for every layer.
#[derive(Clone, Debug)]
pub struct Quantization(Arc<Parameters>);

#[derive(Debug)]
struct Parameters {
    scales: Vec<f32>,
    zero_points: Vec<i64>,
    axis: Option<usize>,
    hash: u128,
    /// Worked out once, so that the checks of a keystroke need not visit every channel.
    has_usable_scales: bool,
    zero_point_extremes: [i64; 2],
}

impl Quantization {
    pub fn per_tensor(scale: f32, zero_point: i64) -> Self {
        Self::new(vec![scale], vec![zero_point], None)
    }

    /// A single scale or zero point stands for every channel; two single ones are per-tensor.
    /// `None` if either list is empty or their lengths conflict.
    pub fn per_axis(mut scales: Vec<f32>, mut zero_points: Vec<i64>, axis: usize) -> Option<Self> {
        match (scales.len(), zero_points.len()) {
            (0, _) | (_, 0) => return None,
            (1, 1) => return Some(Self::per_tensor(scales[0], zero_points[0])),
            (1, channels) => scales.resize(channels, scales[0]),
            (channels, 1) => zero_points.resize(channels, zero_points[0]),
            (a, b) if a != b => return None,
            _ => {}
        }
        Some(Self::new(scales, zero_points, Some(axis)))
    }

    fn new(scales: Vec<f32>, zero_points: Vec<i64>, axis: Option<usize>) -> Self {
        let position = axis.map_or(u64::MAX, |axis| axis as u64).to_le_bytes();
        let bytes: [&[u8]; 3] =
            [&position, bytemuck::cast_slice(&scales), bytemuck::cast_slice(&zero_points)];
        // Nearly always they are all alike, which one comparison of memory shows.
        let is_uniform = zero_points[1..] == zero_points[..zero_points.len() - 1];
        let distinct = if is_uniform { &zero_points[..1] } else { &zero_points };
        let extremes = [distinct.iter().min(), distinct.iter().max()];
        Self(Arc::new(Parameters {
            has_usable_scales: scales.iter().all(|&scale| Self::is_usable_scale(scale)),
            zero_point_extremes: extremes.map(|zero| zero.copied().unwrap_or(0)),
            hash: xxhash_rust::xxh3::xxh3_128(&bytes.concat()),
            scales,
            zero_points,
            axis,
        }))
    }

    /// The least normal `f32` stands for each scale of 0: every multiplier from it is 0 too.
    pub fn without_zero_scales(&self) -> Self {
        if self.0.has_usable_scales {
            return self.clone();
        }
        let usable = |&scale: &f32| if scale == 0.0 { f32::MIN_POSITIVE } else { scale };
        let scales = self.scales().iter().map(usable).collect();
        Self::new(scales, self.zero_points().to_vec(), self.axis())
    }

    pub fn is_usable_scale(scale: f32) -> bool {
        scale.is_finite() && scale > 0.0
    }

    /// Whether every scale is usable, and `dtype` can store every zero point.
    pub fn suits(&self, dtype: DType) -> bool {
        let is_stored = |zero| dtype.range().contains(zero);
        self.0.has_usable_scales && self.0.zero_point_extremes.iter().all(is_stored)
    }

    /// Never empty, and as long as [`Self::zero_points`].
    pub fn scales(&self) -> &[f32] {
        &self.0.scales
    }

    pub fn zero_points(&self) -> &[i64] {
        &self.0.zero_points
    }

    /// `None` when one scale covers the whole tensor.
    pub fn axis(&self) -> Option<usize> {
        self.0.axis
    }

    /// The scale of `channel`, widened for arithmetic. Per-tensor quantization ignores `channel`.
    pub fn scale_at(&self, channel: usize) -> f64 {
        let scales = self.scales();
        scales[if channel < scales.len() { channel } else { scales.len() - 1 }] as f64
    }

    pub fn zero_point_at(&self, channel: usize) -> i64 {
        self.zero_points()[channel.min(self.zero_points().len() - 1)]
    }
}

impl PartialEq for Quantization {
    fn eq(&self, other: &Self) -> bool {
        self.0.hash == other.0.hash
    }
}

impl Eq for Quantization {}

impl Hash for Quantization {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash.hash(state);
    }
}
