//! Fits a PNG or a JPEG to an image input. Its size is checked before any pixel is decoded, so a
//! header cannot ask for more memory than the input takes.

use std::io::Cursor;

use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use crate::cli::output;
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
    let (layout, decoded) = match bytes {
        [0x89, b'P', b'N', b'G', ..] => decode_png(bytes, input)?,
        [0xff, 0xd8, 0xff, ..] => decode_jpeg(bytes, input)?,
        _ => return Ok(None),
    };
    let dtype = input.dtype();
    let (black, white) = match dtype {
        DType::I8 => (-128.0, 127.0),
        DType::U8 => (0.0, 255.0),
        DType::F16 | DType::F32 => (0.0, 1.0),
        _ => return Err(format!("pixels have no usual form as {dtype}\nuse 8 bits, {SAVE_ARRAY}")),
    };
    output::note(&format!("took the image's levels as {black} to {white} of `{}`", input.element));
    let Layout { pixels, channels, channels_first } = layout;
    let depth = decoded.len() / pixels;
    let mut stored = Vec::new();
    for index in 0..pixels * channels {
        let (pixel, channel) = match channels_first {
            true => (index % pixels, index / pixels),
            false => (index / channels, index % channels),
        };
        let colour = rgba(&decoded[pixel * depth..][..depth]);
        let level = if channels == 1 { luma(colour) } else { colour[channel] };
        dtype.push_float(black + (white - black) * f64::from(level) / 255.0, &mut stored);
    }
    Ok(Some(stored))
}

fn rgba(pixel: &[u8]) -> [u8; 4] {
    match *pixel {
        [grey] => [grey, grey, grey, u8::MAX],
        [grey, alpha] => [grey, grey, grey, alpha],
        _ => [pixel[0], pixel[1], pixel[2], pixel.get(3).copied().unwrap_or(u8::MAX)],
    }
}

/// With the weights of ITU-R BT.601, as Pillow, OpenCV and TensorFlow have them.
fn luma(colour: [u8; 4]) -> u8 {
    let [red, green, blue, _] = colour.map(u32::from);
    ((299 * red + 587 * green + 114 * blue + 500) / 1000) as u8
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

fn decode_png(bytes: &[u8], input: &TensorType) -> Result<(Layout, Vec<u8>), String> {
    let damaged = |error: png::DecodingError| format!("it is a damaged PNG: {error}");
    let mut decoder = png::Decoder::new(Cursor::new(bytes));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    let (width, height) = decoder.read_header_info().map_err(damaged)?.size();
    let layout = layout(width as usize, height as usize, input)?;
    let mut reader = decoder.read_info().map_err(damaged)?;
    let mut decoded = vec![0; layout.pixels * reader.output_color_type().0.samples()];
    reader.next_frame(&mut decoded).map_err(damaged)?;
    Ok((layout, decoded))
}

fn decode_jpeg(bytes: &[u8], input: &TensorType) -> Result<(Layout, Vec<u8>), String> {
    let damaged = |error| format!("it is a damaged JPEG: {error}");
    // Unless it is strict, the decoder paints the rest of a cut file grey.
    let options =
        DecoderOptions::default().set_strict_mode(true).jpeg_set_out_colorspace(ColorSpace::RGB);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), options);
    decoder.decode_headers().map_err(damaged)?;
    let (width, height) = decoder.dimensions().unwrap_or_default();
    let layout = layout(width, height, input)?;
    Ok((layout, decoder.decode().map_err(damaged)?))
}
