//! The two CSV files that Vela writes, with its columns and units.

use avior_sim::Traffic;
use csv::{Terminator, WriterBuilder};

use crate::cli::layers::LayerFigures;
use crate::ethosu::target::{MemoryKind, Target};
use crate::graph::Placement;
use crate::inspect::Inspection;

const KIB: f64 = 1024.0;
const GIB: f64 = KIB * KIB * KIB;
/// Vela gives the whole address space as the size of an arena that has no limit.
const UNLIMITED_BYTES: u64 = 1 << 32;

/// With the stem of its columns, and its name as a value.
const MEMORIES: [(MemoryKind, &str, &str); 4] = [
    (MemoryKind::Sram, "sram", "SRAM"),
    (MemoryKind::Dram, "dram", "DRAM"),
    (MemoryKind::OnChipFlash, "on_chip_flash", "On-chip Flash"),
    (MemoryKind::OffChipFlash, "off_chip_flash", "Off-chip Flash"),
];

/// Where Vela's tables put the constants: those in SRAM count as on-chip flash, apart from the arena.
fn constants_memory(target: &Target) -> MemoryKind {
    match target.ports[target.constants_port].kind {
        MemoryKind::Sram => MemoryKind::OnChipFlash,
        kind => kind,
    }
}

/// Vela gives a memory that the system lacks one port at the NPU's clock.
fn bytes_per_cycle(target: &Target, kind: MemoryKind) -> f64 {
    let mut memory = target.ports[target.constants_port];
    if let Some(own) = target.ports.iter().find(|memory| memory.kind == kind) {
        memory = *own;
    } else if kind != constants_memory(target) {
        (memory.clock_scale_ppm, memory.ports_used) = (1_000_000, 1);
    }
    target.generation().bytes_per_cycle(&memory)
}

fn value_name(kind: MemoryKind) -> &'static str {
    MEMORIES.iter().find(|memory| memory.0 == kind).map_or("", |memory| memory.2)
}

#[derive(Default)]
struct Row {
    columns: Vec<String>,
    values: Vec<String>,
}

impl Row {
    fn add(&mut self, column: impl Into<String>, value: impl ToString) {
        self.columns.push(column.into());
        self.values.push(value.to_string());
    }
}

/// `NAME_summary_SYSTEM.csv`: one row for the whole model.
pub fn summary(network: &str, found: &Inspection, layers: &[LayerFigures]) -> Vec<u8> {
    let target = &found.target;
    let (constants, arena) = (constants_memory(target), target.ports[target.arena_port].kind);
    let traffic = |kind| {
        let ports = (0..target.ports.len()).filter(|&port| target.ports[port].kind == kind);
        found.traffic(&Vec::from_iter(ports))
    };
    let clock = target.clock_hz as f64;
    let seconds = found.cycles() as f64 / clock;
    // Vela too counts the NPU alone, and has no rate for a model that does not use it.
    let rate = if seconds > 0.0 { 1.0 / seconds } else { f64::NAN };
    let on_npu = || layers.iter().filter(|layer| layer.placement == Placement::Npu);

    let mut row = Row::default();
    row.add("experiment", "default");
    row.add("network", as_text(network));
    row.add("accelerator_configuration", npu_name(target));
    row.add("system_config", as_text(&target.system_config));
    row.add("memory_mode", as_text(&target.memory_mode));
    row.add("core_clock", format!("{clock:.1}"));
    row.add("arena_cache_size", target.arena_cache_size.unwrap_or(UNLIMITED_BYTES) as f64 / KIB);
    for (kind, stem, _) in MEMORIES {
        row.add(format!("{stem}_bandwidth"), bytes_per_cycle(target, kind) * clock / GIB);
    }
    row.add("weights_storage_area", value_name(constants));
    row.add("feature_map_storage_area", value_name(arena));
    row.add("inferences_per_second", rate);
    row.add("batch_size", 1);
    row.add("inference_time", seconds);
    row.add("passes_before_fusing", layers.len());
    row.add("passes_after_fusing", found.feature_maps.len() + found.cpu_operators.len());
    let contents = [
        (arena, found.arena_bytes),
        (MemoryKind::Sram, found.fast_scratch_bytes),
        (constants, found.flash_bytes()),
    ];
    for (kind, stem, _) in MEMORIES {
        let bytes: usize = contents.iter().filter(|held| held.0 == kind).map(|held| held.1).sum();
        row.add(format!("{stem}_memory_used"), bytes as f64 / KIB);
    }
    row.add("total_original_weights", on_npu().map(|layer| layer.constant_bytes).sum::<u64>());
    row.add("total_npu_encoded_weights", on_npu().map(|layer| layer.weight_bytes).sum::<u64>());
    for (kind, stem, _) in MEMORIES {
        let Traffic { read_bytes, written_bytes, weight_bytes, staged_bytes, .. } = traffic(kind);
        row.add(format!("{stem}_feature_map_read_bytes"), read_bytes.saturating_sub(weight_bytes));
        row.add(
            format!("{stem}_feature_map_write_bytes"),
            written_bytes.saturating_sub(staged_bytes),
        );
        row.add(format!("{stem}_weight_read_bytes"), weight_bytes);
        row.add(format!("{stem}_weight_write_bytes"), staged_bytes);
        row.add(format!("{stem}_total_bytes"), read_bytes.saturating_add(written_bytes));
    }
    row.add("nn_macs", found.macs());
    row.add("nn_tops", 2.0 * found.macs() as f64 * rate / 1e12);
    row.add("cycles_npu", found.kernel_cycles());
    for (kind, stem, _) in MEMORIES {
        row.add(format!("cycles_{stem}_access"), traffic(kind).busy_cycles);
    }
    row.add("cycles_total", found.cycles());
    // Vela ends this file's lines with CRLF on Linux too.
    write(Terminator::CRLF, [row.columns, row.values])
}

/// `NAME_per-layer.csv`. The cycle model does not split a layer's time by memory, so the four
/// columns for that are empty.
pub fn per_layer(found: &Inspection, layers: &[LayerFigures]) -> Vec<u8> {
    let header = "Original Operator,NNG Operator,Target,Staging Usage,Peak% (Staging),Op Cycles,\
        Network% (cycles),NPU,SRAM AC,DRAM AC,OnFlash AC,OffFlash AC,MAC Count,Network% (MAC),\
        Util% (MAC),Name";
    let percent = |part: u64, whole: u64| (100.0 * part as f64 / whole.max(1) as f64).to_string();
    let peak = layers.iter().map(|layer| layer.live_bytes).max().unwrap_or(0);
    let macs_per_cycle = u64::from(found.target.npu.macs());
    let rows = layers.iter().map(|layer| {
        let known = [
            layer.op.to_owned(),
            layer.op.to_owned(),
            layer.placement.name().to_uppercase(),
            layer.live_bytes.to_string(),
            percent(layer.live_bytes, peak),
            layer.cycles.to_string(),
            percent(layer.cycles, found.cycles()),
            layer.cycles.to_string(),
        ];
        let work = [
            layer.macs.to_string(),
            percent(layer.macs, found.macs()),
            percent(layer.macs, layer.cycles.saturating_mul(macs_per_cycle)),
            as_text(&layer.name),
        ];
        [&known[..], &MEMORIES.map(|_| String::new()), &work].concat()
    });
    let header = header.split(',').map(str::to_owned).collect();
    write(Terminator::Any(b'\n'), [header].into_iter().chain(rows))
}

/// As in `Ethos_U55_256`.
fn npu_name(target: &Target) -> String {
    target.npu.name().replace("ethos-u", "Ethos_U").replace('-', "_")
}

/// A spreadsheet would run a cell that starts like a formula.
fn as_text(text: &str) -> String {
    let guard = if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" };
    format!("{guard}{text}")
}

fn write(line_end: Terminator, rows: impl IntoIterator<Item = Vec<String>>) -> Vec<u8> {
    let mut writer = WriterBuilder::new().terminator(line_end).from_writer(Vec::new());
    for row in rows {
        writer.write_record(row).expect("the rows are equally long, and memory takes any write");
    }
    writer.into_inner().expect("memory takes any write")
}
