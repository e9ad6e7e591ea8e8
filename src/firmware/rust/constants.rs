//! A model's constant bytes: files beside the generated code, and the statics that include them.

use bytes::Bytes;

use crate::tensor::Blob;

#[derive(Default)]
pub struct Constants {
    blobs: Vec<Blob>,
}

impl Constants {
    /// An expression for these bytes as a `&'static [u8]`. Equal ones are stored once.
    pub fn add(&mut self, blob: &Blob) -> String {
        let index =
            self.blobs.iter().position(|known| known[..] == blob[..]).unwrap_or_else(|| {
                self.blobs.push(blob.clone());
                self.blobs.len() - 1
            });
        format!("&CONSTANT_{index}.0")
    }

    pub fn statics(&self, prefix: &str, link_section: Option<&str>) -> String {
        // These hosts spell sections differently, and run the model only in tests.
        let placed = link_section.map_or_else(String::new, |section| {
            format!(
                "#[cfg_attr(not(any(windows, target_vendor = \"apple\")), \
                 allow(unsafe_code), unsafe(link_section = {section:?}))]\n"
            )
        });
        let statics = self.blobs.iter().enumerate().map(|(index, blob)| {
            let (bytes, file) = (blob.len(), file_name(prefix, index));
            format!(
                "{placed}static CONSTANT_{index}: support::Aligned<{bytes}> = \
                 support::Aligned(*include_bytes!({file:?}));\n"
            )
        });
        statics.collect()
    }

    pub fn files(&self, prefix: &str) -> Vec<(String, Bytes)> {
        let blobs = self.blobs.iter().enumerate();
        blobs.map(|(index, blob)| (file_name(prefix, index), blob.bytes().clone())).collect()
    }
}

fn file_name(prefix: &str, index: usize) -> String {
    format!("{prefix}-{index}.bin")
}
