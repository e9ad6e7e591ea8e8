//! The marks of the report's two charts, in percent of the plot from its top left corner.

use serde::Serialize;

use super::{LayerRow, Measured};
use crate::diagnostics::{byte_size, duration};
use crate::ethosu::host::Host;
use crate::graph::Placement;

/// A layer on the CPU has no time, and is drawn as if it took this share of the NPU's.
const CPU_SHARE: f64 = 0.025;

/// Both axes start at 0.
#[derive(Default, Serialize)]
pub(super) struct Chart {
    description: &'static str,
    /// The labels at the ends of the axes.
    right: String,
    top: String,
    columns: Vec<Column>,
    points: Vec<Point>,
    /// The lines between neighbouring points.
    steps: Vec<[Point; 2]>,
    own: Option<Point>,
}

#[derive(Serialize)]
struct Column {
    x: f64,
    y: f64,
    width: f64,
    height: f64,
    placement: &'static str,
    line: u32,
    caption: String,
}

#[derive(Clone, Serialize)]
struct Point {
    x: f64,
    y: f64,
    caption: String,
}

fn time_of(measured: &Measured, cycles: u64) -> String {
    duration((cycles as f64 * 1e9 / measured.clock_hz as f64).ceil() as u64)
}

/// A column for each layer, as wide as its time and as high as the bytes alive then.
pub(super) fn arena(layers: &[LayerRow], measured: &Measured) -> Chart {
    let running = || layers.iter().filter(|layer| layer.live_bytes > 0);
    let time = |layer: &LayerRow| match layer.placement {
        Placement::Cpu => (measured.cycles as f64 * CPU_SHARE).max(1.0),
        _ => layer.cycles as f64,
    };
    let total = running().map(time).sum::<f64>().max(1.0);
    let mut right = 0.0;
    let columns = running().map(|layer| {
        let width = 100.0 * time(layer) / total;
        let height = (100.0 * layer.live_bytes as f64 / measured.arena_bytes as f64).min(100.0);
        right += width;
        Column {
            x: right - width,
            y: 100.0 - height,
            width,
            height,
            placement: layer.placement.name(),
            line: layer.line,
            caption: format!("{}: {}", layer.name, byte_size(layer.live_bytes)),
        }
    });
    Chart {
        description: "Bytes alive while each layer runs",
        right: match measured.cycles {
            0 => "nothing on the NPU".to_owned(),
            cycles => format!("{} on the NPU", time_of(measured, cycles)),
        },
        top: byte_size(measured.arena_bytes),
        columns: columns.collect(),
        ..Chart::default()
    }
}

/// The least latency for each amount of SRAM, with this build marked.
pub(super) fn trade(measured: &Measured, host: &Host<'_>) -> Option<Chart> {
    let curve = measured.job.sram_curve(host).into_iter();
    let curve: Vec<(u64, u64)> = curve.map(|at| (at.sram_bytes, at.cycles)).collect();
    let own = (measured.sram_bytes, measured.cycles);
    let most = curve.iter().map(|at| at.0).max()?.max(own.0);
    let slowest = curve.iter().map(|at| at.1).max()?.max(own.1);
    let point = |(bytes, cycles): (u64, u64)| Point {
        x: 100.0 * bytes as f64 / most as f64,
        y: 100.0 - 100.0 * cycles as f64 / slowest as f64,
        caption: format!("{}: {}", byte_size(bytes), time_of(measured, cycles)),
    };
    let points: Vec<_> = curve.into_iter().map(point).collect();
    (most > 0 && slowest > 0).then(|| Chart {
        description: "Latency for each amount of SRAM",
        right: byte_size(most),
        top: time_of(measured, slowest),
        steps: points.array_windows().cloned().collect(),
        points,
        own: Some(point(own)),
        ..Chart::default()
    })
}
