//! Fits a PNG or a JPEG to an image input. Its size is checked before any pixel is decoded, so a
//! header cannot ask for more memory than the input takes.

use crate::cli::output;
use crate::formats::image::{self, luma};
use crate::tensor::{DType, TensorType};

const SAVE_ARRAY: &str = "or prepare it as in training and save it with `numpy.save`";

/// How an input holds an image.
struct Layout {
    pixels: usize,
    channels: usize,
    channels_first: bool,
}

/// The input's stored values; `None` if `bytes` are no image.
pub fn read(bytes: &[u8], input: &TensorType) -> Result<Option<Vec<u8>>, String> {
    let fitted = image::decode(bytes, |[height, width]| layout(width, height, input))?;
    let Some((layout, decoded)) = fitted else { return Ok(None) };
    let dtype = input.dtype();
    let (black, white) = match dtype {
        DType::I8 => (-128.0, 127.0),
        DType::U8 => (0.0, 255.0),
        DType::F16 | DType::F32 => (0.0, 1.0),
        _ => return Err(format!("pixels have no usual form as {dtype}\nuse 8 bits, {SAVE_ARRAY}")),
    };
    output::note(&format!("took the image's levels as {black} to {white} of `{}`", input.element));
    let Layout { pixels, channels, channels_first } = layout;
    let mut stored = Vec::new();
    for index in 0..pixels * channels {
        let (pixel, channel) = match channels_first {
            true => (index % pixels, index / pixels),
            false => (index / channels, index % channels),
        };
        let colour = decoded.rgba(pixel);
        let level = if channels == 1 { luma(colour) } else { colour[channel] };
        dtype.push_float(black + (white - black) * f64::from(level) / 255.0, &mut stored);
    }
    Ok(Some(stored))
}

fn layout(width: usize, height: usize, input: &TensorType) -> Result<Layout, String> {
    let squeezed = |shape: &[usize]| shape.iter().copied().filter(|&n| n != 1).collect::<Vec<_>>();
    for channels_first in [false, true] {
        for channels in [1, 3, 4] {
            let mut shape = [height, width, channels];
            shape.rotate_right(usize::from(channels_first));
            if squeezed(&shape) == squeezed(&input.shape) && width * height > 0 {
                return Ok(Layout { pixels: width * height, channels, channels_first });
            }
        }
    }
    Err(format!(
        "it is {height} pixels high and {width} wide, but the input takes {}\nresize it, {SAVE_ARRAY}",
        input.shape
    ))
}
