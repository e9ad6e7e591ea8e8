//! An inspection as text for people and as JSON for scripts.

use std::collections::BTreeMap;
use std::fmt;

use avior_rt::npu::Architecture;
use avior_sim::Traffic;
use serde_json::{Value, json};

use super::{Inspection, Violation};
use crate::diagnostics::counted;
use crate::diagnostics::{byte_size, grouped};

/// Fields are added, but never removed or changed, under one version.
const JSON_VERSION: u32 = 1;

/// One mistake often shows at every later command; JSON has them all.
const MOST_VIOLATIONS_SHOWN: usize = 20;

/// Over the vendors' timed streams of `benches/silicon.py`, under Arm's standard timing.
const UNFITTED_ERROR: &str = "real ones take 0.9 to 1.75 times such an estimate";
/// Over the published counts of `benches/u85_counts.py`.
const U85_ERROR: &str = "Arm's simulator and an FPGA take 0.9 to 1.3 times such an estimate";

impl Inspection {
    pub fn to_json(&self) -> Value {
        let ports = [0, 1].map(|port| {
            let Traffic { read_bytes: read, written_bytes: written, .. } = self.traffic(&[port]);
            json!({
                "memory": self.memory_name(port),
                "bytes_per_cycle": self.target.bytes_per_cycle(port),
                "read_bytes": read,
                "written_bytes": written,
            })
        });
        json!({
            "version": JSON_VERSION,
            "accelerator_config": self.target.npu.name(),
            "system_config": self.target.system_config,
            "memory_mode": self.target.memory_mode,
            "cycles": self.cycles(),
            "cpu_cycles": self.total_cpu_cycles(),
            "untimed_operators": self.untimed_operators(),
            "milliseconds": self.milliseconds() + self.cpu_milliseconds(),
            "estimate_error_percent": (self.target.calibration.error_percent)
                .map(|[median, worst]| json!({ "median": median, "worst": worst })),
            "macs": self.macs(),
            "mac_floor_cycles": self.total(|run| run.mac_floor),
            "ports": ports,
            "arena_bytes": self.arena_bytes,
            "fast_scratch_bytes": self.fast_scratch_bytes,
            "flash_bytes": self.flash_bytes(),
            "command_bytes": self.command_bytes,
            "npu_operators": self.runs.len(),
            "cpu_operators": self.cpu_operators.len(),
            "feature_maps": self.layouts_json(),
            "violations": self.violations,
            "warnings": self.warnings,
        })
    }

    fn memory_name(&self, port: usize) -> String {
        format!("{:?}", self.target.ports[port].kind)
    }

    fn write_operators(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "operators  {} ethos-u, {} on the CPU",
            self.runs.len(),
            self.cpu_operators.len()
        )?;
        let mut counts = BTreeMap::new();
        for kind in &self.cpu_operators {
            *counts.entry(kind).or_insert(0) += 1;
        }
        for (index, (kind, count)) in counts.into_iter().enumerate() {
            write!(f, "{} {count} {}", if index == 0 { ":" } else { "," }, kind.escape_debug())?;
        }
        writeln!(f)
    }

    fn write_memory(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "arena      {}", byte_size(self.arena_bytes as u64))?;
        if self.fast_scratch_bytes > 0 {
            writeln!(f, "NPU cache  {}", byte_size(self.fast_scratch_bytes as u64))?;
        }
        let [flash, commands, constants] =
            [self.flash_bytes(), self.command_bytes, self.constant_bytes]
                .map(|size| byte_size(size as u64));
        writeln!(f, "flash      {flash}: {commands} of commands, {constants} of constants")
    }

    fn write_time(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.runs.is_empty() {
            return Ok(());
        }
        let (cycles, megahertz) = (grouped(self.cycles()), self.target.clock_hz as f64 / 1e6);
        writeln!(
            f,
            "NPU time   {cycles} cycles (estimated), {:.3} ms at {megahertz} MHz",
            self.milliseconds()
        )?;
        match self.target.calibration.error_percent {
            Some([median, worst]) => writeln!(
                f,
                "           on this board, off by {median}% at the median and {worst}% at worst"
            )?,
            None if matches!(self.target.npu.architecture(), Architecture::U85(_)) => {
                writeln!(f, "           not fitted to a board: {U85_ERROR}")?
            }
            None => writeln!(f, "           not fitted to a board: {UNFITTED_ERROR}")?,
        }
        let (floor, macs) = (self.total(|run| run.mac_floor), self.macs());
        writeln!(f, "MAC floor  {} cycles for {} MACs", grouped(floor), grouped(macs))?;
        for port in 0..2 {
            let Traffic { read_bytes: read, written_bytes: written, .. } = self.traffic(&[port]);
            writeln!(
                f,
                "AXI{port}       {} read, {} written ({})",
                byte_size(read),
                byte_size(written),
                self.memory_name(port)
            )?;
        }
        Ok(())
    }

    fn write_cpu_time(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let untimed = counted(self.untimed_operators(), "unknown operator");
        if self.cpu_cycles.is_empty() {
            return match self.untimed_operators() {
                0 => Ok(()),
                _ => writeln!(f, "CPU time   no estimate for {untimed}"),
            };
        }
        write!(
            f,
            "CPU time   {} cycles (roughly, on a Cortex-M55), {:.3} ms at {} MHz",
            grouped(self.total_cpu_cycles()),
            self.cpu_milliseconds(),
            self.target.calibration.cpu_clock_hz as f64 / 1e6
        )?;
        if self.untimed_operators() > 0 {
            write!(f, ", without {untimed}")?;
        }
        writeln!(f)
    }

    fn write_violations(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.violations.len() {
            0 => write!(f, "verifier   no violations")?,
            count => write!(f, "verifier   {}", counted(count, "violation"))?,
        }
        if !self.warnings.is_empty() {
            write!(f, ", {}", counted(self.warnings.len(), "warning"))?;
        }
        writeln!(f)?;
        write_findings(f, "", &self.violations)?;
        write_findings(f, "warning: ", &self.warnings)
    }
}

fn write_findings(f: &mut fmt::Formatter<'_>, prefix: &str, found: &[Violation]) -> fmt::Result {
    for finding in found.iter().take(MOST_VIOLATIONS_SHOWN) {
        writeln!(f, "  {prefix}{finding}")?;
    }
    match found.len().saturating_sub(MOST_VIOLATIONS_SHOWN) {
        0 => Ok(()),
        more => writeln!(f, "  and {more} more"),
    }
}

impl fmt::Display for Inspection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let target = &self.target;
        let (system, mode) =
            (target.system_config.escape_debug(), target.memory_mode.escape_debug());
        writeln!(f, "target     {}, timed for {system} with {mode}", target.npu)?;
        self.write_operators(f)?;
        self.write_memory(f)?;
        self.write_layouts(f)?;
        self.write_time(f)?;
        self.write_cpu_time(f)?;
        self.write_violations(f)
    }
}
