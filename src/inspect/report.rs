//! An inspection as text for people and as JSON for scripts.

use std::collections::BTreeMap;
use std::fmt;

use avior_sim::Traffic;
use serde_json::{Value, json};

use super::Inspection;
use crate::diagnostics::counted;
use crate::diagnostics::{byte_size, grouped};

/// Fields are added, but never removed or changed, under one version.
const JSON_VERSION: u32 = 1;

/// One mistake often shows at every later command; JSON has them all.
const MOST_VIOLATIONS_SHOWN: usize = 20;

impl Inspection {
    pub fn to_json(&self) -> Value {
        let ports = [0, 1].map(|port| {
            let Traffic { read_bytes: read, written_bytes: written, .. } = self.traffic(&[port]);
            json!({ "memory": self.memory_name(port), "read_bytes": read, "written_bytes": written })
        });
        json!({
            "version": JSON_VERSION,
            "accelerator_config": self.target.npu.name(),
            "system_config": self.target.system_config,
            "memory_mode": self.target.memory_mode,
            "cycles": self.cycles(),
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
        let (cycles, megahertz) = (grouped(self.cycles()), self.target.clock_hz as f64 / 1e6);
        writeln!(
            f,
            "NPU time   {cycles} cycles (estimated), {:.3} ms at {megahertz} MHz",
            self.milliseconds()
        )?;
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

    fn write_violations(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.violations.is_empty() {
            return writeln!(f, "verifier   no violations");
        }
        writeln!(f, "verifier   {}", counted(self.violations.len(), "violation"))?;
        for violation in self.violations.iter().take(MOST_VIOLATIONS_SHOWN) {
            writeln!(f, "  {violation}")?;
        }
        match self.violations.len().saturating_sub(MOST_VIOLATIONS_SHOWN) {
            0 => Ok(()),
            more => writeln!(f, "  and {more} more"),
        }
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
        self.write_violations(f)
    }
}
