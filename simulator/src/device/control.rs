//! The simulated NPU's control registers, and what starting it does.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use avior_rt::driver::map::{self, cmd, mem_attr, pmu, status};
use avior_rt::npu::{AnyNpu, Architecture, Product, payload};

use super::bus::{Base, Bus};
use crate::violation::fault;
use crate::{Executor, MemorySystem, Port, Program, Rule, Violation, estimate};

const REGIONS: usize = 8;

pub(super) struct Control {
    npu: AnyNpu,
    /// Those written since the last reset; the others read 0.
    registers: HashMap<usize, u32>,
    /// By command stream, so that a repeated inference decodes neither commands nor weights.
    programs: HashMap<Vec<u8>, (Program, Executor)>,
    pub bus: Bus,
    pub ports: [Port; 2],
    pub violation: Option<Violation>,
}

impl Control {
    pub fn new(npu: AnyNpu) -> Self {
        Self {
            npu,
            registers: HashMap::from([(map::CMD, cmd::MAY_SLEEP)]),
            programs: HashMap::new(),
            bus: Bus::default(),
            ports: standard_ports(npu),
            violation: None,
        }
    }

    /// A job takes until STATUS has been read once, so that callers see it running.
    pub fn read(&mut self, offset: usize) -> u32 {
        let value = match offset {
            map::ID => self.npu.id_word(),
            map::CONFIG => self.npu.config_word(),
            _ => self.get(offset),
        };
        if offset == map::STATUS && value & status::RUNNING != 0 {
            self.finish_job();
        }
        value
    }

    pub fn write(&mut self, offset: usize, value: u32) {
        match offset {
            map::RESET => {
                self.registers = HashMap::from([(map::PROT, value), (map::CMD, cmd::MAY_SLEEP)]);
            }
            map::CMD => self.command(value),
            _ => self.set(offset, value),
        }
    }

    fn get(&self, offset: usize) -> u32 {
        self.registers.get(&offset).copied().unwrap_or(0)
    }

    fn set(&mut self, offset: usize, value: u32) {
        self.registers.insert(offset, value);
    }

    fn address(&self, offset: usize) -> u64 {
        u64::from(self.get(offset + 4)) << 32 | u64::from(self.get(offset))
    }

    fn command(&mut self, value: u32) {
        let mut state = self.get(map::STATUS);
        if value & cmd::CLEAR_INTERRUPT != 0 {
            state &= !status::INTERRUPT;
        }
        // Only a reset clears a fault.
        if value & cmd::START != 0 && state & status::FAULTS == 0 {
            state = state & !status::END_REACHED | status::RUNNING;
        }
        self.set(map::STATUS, state);
        self.set(map::CMD, value & cmd::MAY_SLEEP);
    }

    fn finish_job(&mut self) {
        self.violation = self.execute().err();
        let (outcome, bytes_read) = match &self.violation {
            None => (status::END_REACHED, self.get(map::QSIZE)),
            Some(violation) => (status_for(violation.rule), violation.word as u32 * 4),
        };
        self.set(map::STATUS, outcome | status::INTERRUPT);
        self.set(map::QREAD, bytes_read);
    }

    fn execute(&mut self) -> Result<(), Violation> {
        let routes = self.get(map::REGIONCFG);
        let region_ports =
            std::array::from_fn(|region| self.port_of((routes >> (2 * region) & 3) as usize));
        let bases: [Base; REGIONS] = std::array::from_fn(|region| Base {
            address: self.address(map::BASEP + 8 * region),
            can_write: can_write(self.npu, region_ports[region]),
        });
        let page = map::pmu_page(self.npu);
        let is_counting = self.get(page + map::PMCR) & pmu::ENABLE != 0
            && self.get(page + map::PMCNTENSET) & pmu::CYCLE_COUNTER != 0;
        let stream = self.fetch_stream()?;
        let (program, executor) = match self.programs.entry(stream) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let program = decode(self.npu, entry.key())?;
                entry.insert((program.clone(), Executor::new(program)?))
            }
        };
        self.bus.execute(executor, &bases)?;
        if is_counting {
            let cycles =
                estimate(program, &MemorySystem { ports: self.ports, region_ports }).cycles;
            self.set(page + map::PMCCNTR, cycles as u32);
            self.set(page + map::PMCCNTR + 4, (cycles >> 32) as u32);
        }
        Ok(())
    }

    fn port_of(&self, route: usize) -> usize {
        match self.npu.architecture() {
            Architecture::U55(_) => route / 2,
            Architecture::U85(_) => {
                usize::from(self.get(map::MEM_ATTR + 4 * route) & mem_attr::EXTERNAL != 0)
            }
        }
    }

    fn fetch_stream(&self) -> Result<Vec<u8>, Violation> {
        let (address, length) = (self.address(map::QBASE), self.get(map::QSIZE) as usize);
        let stream = self.bus.bytes_from(address).get(..length).ok_or_else(|| {
            fault!(OutOfRegion, "there are no {length} bytes of commands at {address:#x}").at(0)
        });
        stream.map(<[u8]>::to_vec)
    }
}

/// The NPU never sees a payload's header, so this gives the stream one for the device itself.
fn decode(npu: AnyNpu, stream: &[u8]) -> Result<Program, Violation> {
    let header = payload::header(npu, stream.len() / 4).unwrap_or_default().map(u32::to_le_bytes);
    Program::decode(&[header.as_flattened(), stream].concat())
        .map_err(|error| fault!(Malformed, "{error}").at(0))
}

/// The nearest thing that the STATUS register can say.
fn status_for(rule: Rule) -> u32 {
    const FEATURE_MAP_READ: u32 = 1 << 12;
    const FEATURE_MAP_WRITE: u32 = 8 << 12;
    match rule {
        Rule::OutOfRegion => status::BUS_FAULT | FEATURE_MAP_READ,
        Rule::WriteToConstant => status::BUS_FAULT | FEATURE_MAP_WRITE,
        Rule::WeightStream => status::WEIGHT_FAULT,
        _ => status::COMMAND_FAULT,
    }
}

fn can_write(npu: AnyNpu, port: usize) -> bool {
    match npu.architecture() {
        Architecture::U55(npu) => port == 0 || npu.product() == Product::U65,
        Architecture::U85(_) => true,
    }
}

fn standard_ports(npu: AnyNpu) -> [Port; 2] {
    let port = |bytes_per_cycle, read_latency, write_latency, burst_bytes| Port {
        bytes_per_cycle,
        read_latency,
        write_latency,
        burst_bytes,
    };
    match npu.architecture() {
        Architecture::U55(npu) => match npu.product() {
            Product::U55 => [port(8.0, 32, 32, 32), port(1.0, 64, 64, 128)],
            Product::U65 => [port(16.0, 32, 32, 32), port(12.0, 500, 250, 128)],
        },
        Architecture::U85(_) => [port(32.0, 32, 32, 64), port(12.0, 500, 250, 128)],
    }
}
