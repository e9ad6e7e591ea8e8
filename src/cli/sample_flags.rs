//! The flags that say how samples are prepared.

use crate::calibration::{Preparation, Resize, number};

#[derive(clap::Args, Default)]
#[command(
    next_help_heading = "Images, and the first input's arrays, become (x * SCALE - MEAN) / STD"
)]
pub struct SampleFlags {
    /// One number, or one for each channel, such as 1/255. Images hold 0 to 255
    #[arg(long, value_parser = number, value_delimiter = ',', allow_hyphen_values = true)]
    scale: Vec<f32>,
    /// One number, or one for each channel, such as 0.485,0.456,0.406
    #[arg(long, value_parser = number, value_delimiter = ',', allow_hyphen_values = true)]
    mean: Vec<f32>,
    /// One number, or one for each channel, such as 0.229,0.224,0.225
    #[arg(long, value_parser = number, value_delimiter = ',')]
    std: Vec<f32>,
    /// For images of another size: stretch, crop, or HEIGHTxWIDTH if the model leaves that open
    #[arg(long, value_name = "HOW")]
    resize: Option<Resize>,
    /// Give images as blue, green, red, as OpenCV does
    #[arg(long)]
    bgr: bool,
}

impl SampleFlags {
    pub fn preparation(&self) -> Preparation {
        let [scale, mean, std] = [&self.scale, &self.mean, &self.std].map(Vec::clone);
        Preparation { resize: self.resize, scale, mean, std, is_bgr: self.bgr }
    }
}
