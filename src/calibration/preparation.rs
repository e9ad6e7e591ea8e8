//! How samples are brought to the size and the range that a model was trained on.

use std::str::FromStr;

/// Each value becomes `(value * scale - mean) / std`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Preparation {
    pub resize: Option<Resize>,
    /// Each has no number, one for all channels, or one for each.
    pub scale: Vec<f32>,
    pub mean: Vec<f32>,
    pub std: Vec<f32>,
    /// Whether an image's channels are blue, green, red.
    pub is_bgr: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resize {
    /// The whole image, to the input's size.
    Stretch,
    /// The largest middle part that has the input's proportions.
    Crop,
    /// As `Stretch`, with the height and width for an input that leaves them open.
    To([usize; 2]),
}

impl FromStr for Resize {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let extent =
            |text: &str| text.trim().parse().ok().filter(|own| (1..=1 << 14).contains(own));
        match text.to_lowercase().as_str() {
            "stretch" => Ok(Self::Stretch),
            "crop" => Ok(Self::Crop),
            size => {
                let (height, width) = size.split_once(['x', ',']).unwrap_or((size, size));
                let size = extent(height).zip(extent(width)).map(|size| Self::To(size.into()));
                size.ok_or("expected `stretch`, `crop`, or a height and width such as 96x128")
            }
        }
    }
}

/// A number, or a fraction such as `1/255`.
pub fn number(text: &str) -> Result<f32, &'static str> {
    let (above, below) = text.split_once('/').unwrap_or((text, "1"));
    let parts = above.trim().parse::<f64>().ok().zip(below.trim().parse::<f64>().ok());
    let value = parts.map(|(above, below)| (above / below) as f32).filter(|own| own.is_finite());
    value.ok_or("expected a number, or a fraction such as 1/255")
}

impl Preparation {
    /// The distance between the channels of a tensor of `shape`, which come last or first.
    pub fn channel_stride(&self, shape: &[usize]) -> Result<usize, String> {
        let lists = [("scale", &self.scale), ("mean", &self.mean), ("std", &self.std)];
        if self.std.contains(&0.0) {
            return Err("`std` holds 0, which nothing can be divided by".to_owned());
        }
        let mut several = lists.into_iter().filter(|(_, list)| list.len() > 1);
        let Some((name, count)) = several.next().map(|(name, list)| (name, list.len())) else {
            return Ok(1);
        };
        if let Some((other, list)) = several.find(|(_, list)| list.len() != count) {
            return Err(format!("`{name}` has {count} numbers, but `{other}` has {}", list.len()));
        }
        let mut axes =
            [shape.len().saturating_sub(1), shape.len().saturating_sub(3), 1].into_iter();
        let axis = axes.find(|&axis| shape.get(axis) == Some(&count)).ok_or_else(|| {
            format!("`{name}` has {count} numbers, but {shape:?} does not have {count} channels")
        })?;
        Ok(shape[axis + 1..].iter().product())
    }

    pub fn normalise(&self, values: &mut [f32], channel_stride: usize) {
        type Step = fn(f32, f32) -> f32;
        let steps: [(_, Step); 3] =
            [(&self.scale, |a, b| a * b), (&self.mean, |a, b| a - b), (&self.std, |a, b| a / b)];
        for (numbers, step) in steps {
            for (run, &number) in values.chunks_mut(channel_stride).zip(numbers.iter().cycle()) {
                run.iter_mut().for_each(|value| *value = step(*value, number));
            }
        }
    }
}
