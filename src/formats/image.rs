//! PNG and JPEG files.

use std::io::Cursor;

use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

pub struct Image {
    levels: Vec<u8>,
    /// Levels in a pixel.
    depth: usize,
}

impl Image {
    /// `pixel` counts row by row.
    pub fn rgba(&self, pixel: usize) -> [u8; 4] {
        let pixel = &self.levels[pixel * self.depth..][..self.depth];
        match *pixel {
            [grey] => [grey, grey, grey, u8::MAX],
            [grey, alpha] => [grey, grey, grey, alpha],
            _ => [pixel[0], pixel[1], pixel[2], pixel.get(3).copied().unwrap_or(u8::MAX)],
        }
    }
}

/// With the weights of ITU-R BT.601, as Pillow, OpenCV and TensorFlow have them.
pub fn luma(colour: [u8; 4]) -> u8 {
    let [red, green, blue, _] = colour.map(u32::from);
    ((299 * red + 587 * green + 114 * blue + 500) / 1000) as u8
}

/// `None` if `bytes` are no image. `admit` judges the height and width before any pixel is decoded,
/// so that a header cannot ask for too much memory; it must refuse an image without pixels.
pub fn decode<T>(
    bytes: &[u8],
    admit: impl FnOnce([usize; 2]) -> Result<T, String>,
) -> Result<Option<(T, Image)>, String> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => {
            let damaged = |error: png::DecodingError| format!("it is a damaged PNG: {error}");
            let mut decoder = png::Decoder::new(Cursor::new(bytes));
            decoder.set_transformations(png::Transformations::normalize_to_color8());
            let (width, height) = decoder.read_header_info().map_err(damaged)?.size();
            let verdict = admit([height as usize, width as usize])?;
            let mut reader = decoder.read_info().map_err(damaged)?;
            let depth = reader.output_color_type().0.samples();
            let mut levels = vec![0; height as usize * width as usize * depth];
            reader.next_frame(&mut levels).map_err(damaged)?;
            Ok(Some((verdict, Image { levels, depth })))
        }
        [0xff, 0xd8, 0xff, ..] => {
            let damaged = |error| format!("it is a damaged JPEG: {error}");
            // Unless it is strict, the decoder paints the rest of a cut file grey.
            let options = DecoderOptions::default().set_strict_mode(true);
            let options = options.jpeg_set_out_colorspace(ColorSpace::RGB);
            let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), options);
            decoder.decode_headers().map_err(damaged)?;
            let (width, height) = decoder.dimensions().unwrap_or_default();
            let verdict = admit([height, width])?;
            let levels = decoder.decode().map_err(damaged)?;
            Ok(Some((verdict, Image { depth: levels.len() / (height * width), levels })))
        }
        _ => Ok(None),
    }
}
