//! The report's two charts, as SVG.

use super::{LayerRow, Measured, escape, link};
use crate::diagnostics::byte_size;
use crate::ethosu::host::Host;
use crate::graph::Placement;

const WIDTH: f64 = 460.0;
const HEIGHT: f64 = 130.0;
/// Room for the labels of the axes.
const LEFT: f64 = 66.0;
const BELOW: f64 = 20.0;
const ABOVE: f64 = 8.0;

/// `marks` inside axes that run from 0 to `right` and `top`.
fn chart(description: &str, right: &str, top: &str, marks: &str) -> String {
    let (base, end) = (ABOVE + HEIGHT, LEFT + WIDTH);
    format!(
        "<svg class=\"chart\" viewBox=\"0 0 {} {}\" role=\"img\" aria-label=\"{description}\">\
         <g transform=\"translate({LEFT} {ABOVE})\">{marks}</g>\
         <path class=\"axis\" d=\"M{LEFT} {ABOVE}V{base}H{end}\"/>\
         <text x=\"{x}\" y=\"{}\" text-anchor=\"end\">{top}</text><text x=\"{x}\" y=\"{base}\" text-anchor=\"end\">0</text>\
         <text x=\"{end}\" y=\"{}\" text-anchor=\"end\">{right}</text></svg>",
        end + 8.0,
        base + BELOW,
        ABOVE + 8.0,
        base + 15.0,
        x = LEFT - 6.0,
    )
}

fn milliseconds(measured: &Measured, cycles: u64) -> String {
    format!("{:.3} ms", cycles as f64 * 1e3 / measured.clock_hz as f64)
}

/// A column for each layer, as wide as its time and as high as the bytes alive then.
pub(super) fn arena(layers: &[LayerRow], measured: &Measured) -> String {
    let running = || layers.iter().filter(|layer| layer.live_bytes > 0);
    // A CPU layer has no time, but must be seen.
    let nominal = (measured.cycles / 40).max(1);
    let time = |layer: &LayerRow| if layer.placement == Placement::Cpu { nominal } else { layer.cycles } as f64;
    let (total, top) =
        (running().map(time).sum::<f64>().max(1.0), measured.arena_bytes.max(1) as f64);
    let mut x = 0.0;
    let columns = running().map(|layer| {
        let (width, height) = (time(layer) / total * WIDTH, (layer.live_bytes as f64 / top).min(1.0) * HEIGHT);
        let (class, name, bytes) = (layer.placement.name(), escape(&layer.name), byte_size(layer.live_bytes));
        x += width;
        let column = format!(
            "<rect class=\"{class}\" x=\"{:.2}\" y=\"{:.1}\" width=\"{width:.2}\" height=\"{height:.1}\"><title>{name}: {bytes}</title></rect>\n",
            x - width,
            HEIGHT - height
        );
        link(layer.line, &column)
    });
    let right = format!("{} on the NPU", milliseconds(measured, measured.cycles));
    chart(
        "Bytes alive while each layer runs",
        &right,
        &byte_size(measured.arena_bytes),
        &columns.collect::<String>(),
    )
}

/// The least latency for each amount of SRAM, with this build marked.
pub(super) fn trade(measured: &Measured, host: &Host<'_>) -> String {
    let curve = measured.job.sram_curve(host).into_iter();
    let points: Vec<(u64, u64)> =
        curve.map(|point| (point.sram_bytes.into(), point.cycles)).collect();
    let own = (measured.sram_bytes, measured.cycles);
    let all = || points.iter().chain([&own]);
    let (Some(most), Some(slowest)) = (all().map(|p| p.0).max(), all().map(|p| p.1).max()) else {
        return String::new();
    };
    if points.is_empty() || most == 0 || slowest == 0 {
        return String::new();
    }
    let place = |&(bytes, cycles): &(u64, u64)| {
        (bytes as f64 / most as f64 * WIDTH, (1.0 - cycles as f64 / slowest as f64) * HEIGHT)
    };
    let caption = |&(bytes, cycles): &(u64, u64)| {
        format!("{}: {}", byte_size(bytes), milliseconds(measured, cycles))
    };
    let dot = |point, class, radius| {
        let (x, y) = place(point);
        format!(
            "<circle class=\"{class}\" cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"{radius}\"><title>{}</title></circle>",
            caption(point)
        )
    };
    let line: Vec<_> = points.iter().map(place).map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
    let dots: String = points.iter().map(|point| dot(point, "npu", 3)).collect();
    let marks = format!(
        "<polyline class=\"arrow\" points=\"{}\"/>{dots}{}",
        line.join(" "),
        dot(&own, "own", 6)
    );
    let captions: Vec<_> = points.iter().map(caption).collect();
    let drawn = chart(
        "Latency for each amount of SRAM",
        &byte_size(most),
        &milliseconds(measured, slowest),
        &marks,
    );
    format!("{drawn}<p class=\"detail\">{}. The ring is this build.</p>", captions.join(" · "))
}
