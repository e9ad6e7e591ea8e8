//! The layout of each feature map, read back from the command streams.

use std::fmt::{self, Write};

use avior_sim::WrittenMap;
use serde_json::{Value, json};

use super::Inspection;

fn layout(map: &WrittenMap) -> &'static str {
    if map.bricks { "NHCWB16" } else { "NHWC" }
}

impl Inspection {
    /// A table of the feature maps that the NPU writes.
    pub fn layouts(&self) -> String {
        let mut table =
            String::from("operator   word  written by    layout   bits  address      shape\n");
        for (operator, map) in &self.feature_maps {
            let WrittenMap { word, operation, shape: [h, w, c], element_bits: bits, .. } = map;
            let (layout, address) = (layout(map), format!("{}:{:#x}", map.region, map.offset));
            let _ = writeln!(
                table,
                "{operator:>8} {word:>6}  {operation:<13} {layout:<8} {bits:>4}  {address:<12} {h}x{w}x{c}"
            );
        }
        table + "\n"
    }

    pub(super) fn layouts_json(&self) -> Value {
        let entry = |(operator, map): &(usize, WrittenMap)| {
            json!({
                "operator": operator,
                "word": map.word,
                "operation": map.operation,
                "shape": map.shape,
                "bits": map.element_bits,
                "layout": layout(map),
                "region": map.region,
                "offset": map.offset,
            })
        };
        self.feature_maps.iter().map(entry).collect()
    }

    pub(super) fn write_layouts(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bricks = self.feature_maps.iter().filter(|(_, map)| map.bricks).count();
        let plain = self.feature_maps.len() - bricks;
        writeln!(f, "layouts    {bricks} written as NHCWB16, {plain} as NHWC")
    }
}
