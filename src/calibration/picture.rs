//! An image as the values of an input.

use super::preparation::{Preparation, Resize};
use crate::formats::image::{self, luma};

/// More than any camera's.
const MAX_PIXELS: usize = 1 << 28;

/// How an input holds an image.
#[derive(Clone, Copy)]
pub struct Frame {
    pub size: [usize; 2],
    channels: usize,
    is_channels_first: bool,
}

impl Frame {
    /// For an input whose shape is `wanted`, with `size` where that is open. Also its whole shape.
    pub fn of(wanted: &[Option<usize>], size: [usize; 2]) -> Option<(Self, Vec<usize>)> {
        let (batch, each) = wanted.split_at(usize::from(wanted.len() == 4));
        let (channels, is_channels_first, rows, columns) = match *each {
            [rows, columns, Some(channels @ (1 | 3 | 4))] => (channels, false, rows, columns),
            [Some(channels @ (1 | 3 | 4)), rows, columns] => (channels, true, rows, columns),
            _ => return None,
        };
        let size = [rows.unwrap_or(size[0]), columns.unwrap_or(size[1])];
        let mut each = [size[0], size[1], channels];
        each.rotate_right(usize::from(is_channels_first));
        let shape = batch.iter().map(|batch| batch.unwrap_or(1)).chain(each).collect();
        Some((Self { size, channels, is_channels_first }, shape))
    }

    pub fn elements(&self) -> usize {
        self.size[0] * self.size[1] * self.channels
    }

    /// Levels from 0 to 255.
    pub fn read(&self, bytes: &[u8], preparation: &Preparation) -> Result<Vec<f32>, String> {
        let (size, image) = decode(bytes)?;
        if size != self.size && preparation.resize.is_none() {
            let ([height, width], [rows, columns]) = (size, self.size);
            return Err(format!(
                "it is {height} pixels high and {width} wide, but the input is {rows} by {columns}\nset `resize` to `stretch` or `crop`"
            ));
        }
        let zooms = [0, 1].map(|axis| size[axis] as f32 / self.size[axis] as f32);
        let is_cropped = preparation.resize == Some(Resize::Crop);
        let [rows, columns] = [0, 1].map(|axis| {
            let zoom = if is_cropped { zooms[0].min(zooms[1]) } else { zooms[axis] };
            taps(size[axis], self.size[axis], zoom)
        });
        let level = |pixel: usize, channel: usize| {
            let colour = image.rgba(pixel);
            f32::from(match channel {
                _ if self.channels == 1 => luma(colour),
                0..3 if preparation.is_bgr => colour[2 - channel],
                _ => colour[channel],
            })
        };
        let mut values = vec![0.0; self.elements()];
        let pixels = rows.iter().flat_map(|row| columns.iter().map(move |column| (row, column)));
        for (pixel, (row, column)) in pixels.enumerate() {
            for channel in 0..self.channels {
                let line = |y: usize| -> f32 {
                    column.iter().map(|&(x, weight)| weight * level(y * size[1] + x, channel)).sum()
                };
                let at = match self.is_channels_first {
                    true => channel * rows.len() * columns.len() + pixel,
                    false => pixel * self.channels + channel,
                };
                // Whole levels, as a camera gives them.
                values[at] = row.iter().map(|&(y, weight)| weight * line(y)).sum::<f32>().round();
            }
        }
        Ok(values)
    }
}

/// The height and width, and the pixels.
pub fn decode(bytes: &[u8]) -> Result<([usize; 2], image::Image), String> {
    let decoded =
        image::decode(bytes, |size @ [height, width]| match height.saturating_mul(width) {
            1..=MAX_PIXELS => Ok(size),
            _ => Err(format!("it is {height} by {width}, and the limit is {MAX_PIXELS} pixels")),
        });
    decoded?.ok_or_else(|| "it is neither a PNG nor a JPEG".to_owned())
}

/// For each of `count` results around the middle of `extent` pixels, `zoom` pixels apart: its
/// sources and their weights. This is Pillow's bilinear filter, which widens when it shrinks.
fn taps(extent: usize, count: usize, zoom: f32) -> Vec<Vec<(usize, f32)>> {
    let (start, reach) = ((extent as f32 - zoom * count as f32) / 2.0, zoom.max(1.0));
    let taps = (0..count).map(|index| {
        let centre = start + (index as f32 + 0.5) * zoom;
        let sources =
            (centre - reach + 0.5) as usize..((centre + reach + 0.5) as usize).min(extent);
        let weight = |source: usize| (1.0 - (source as f32 + 0.5 - centre).abs() / reach).max(0.0);
        let total: f32 = sources.clone().map(weight).sum();
        sources.map(|source| (source, weight(source) / total)).collect()
    });
    taps.collect()
}
