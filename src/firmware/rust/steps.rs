//! The code that runs a compiled graph's nodes in order.

use std::ops::Range;

use avior_rt::npu::{Architecture, payload};
use avior_sim::Region;

use super::Generator;
use crate::engine::Error;
use crate::engine::arena::NpuCall;
use crate::engine::reference::Kernel;
use crate::engine::reference::call::{Call, Slice, Slot};
use crate::graph::{Node, TensorId};
use crate::tensor::Blob;

pub enum Step {
    /// An expression for the driver's job.
    Npu(String),
    /// The body of a function of `arena`.
    Cpu(String),
}

/// Where the bytes of a slice are.
enum Source {
    Arena(Range<usize>),
    /// An expression.
    Constant(String),
}

impl Generator<'_> {
    pub(super) fn step(&mut self, node: &Node, call: Option<&NpuCall<'_>>) -> Result<Step, Error> {
        if let Some(call) = call {
            return Ok(Step::Npu(self.job(node, call)));
        }
        let kernel = Kernel::prepare(self.graph.layer(node)).map_err(|error| error.at(node))?;
        let calls = kernel.calls.iter().map(|call| self.call(node, call));
        calls.collect::<Result<_, _>>().map(Step::Cpu).map_err(|error| error.at(node))
    }

    fn job(&mut self, node: &Node, call: &NpuCall<'_>) -> String {
        let data = self.graph[node.inputs[1]].contents.data();
        let payload = self.constants.add(&self.payload(call));
        let constants = self.constants.add(&data.cloned().unwrap_or_else(|| Blob::new(Vec::new())));
        let arena = window(&self.plan.regions(call)[1]);
        let fast = match self.plan.fast_scratch_bytes {
            0 => "None".to_owned(),
            bytes => format!("Some(&mut fast[..{bytes}])"),
        };
        format!(
            "Job {{ payload: {payload}, constants: {constants}, arena: &mut arena[{arena:?}], \
             fast: {fast} }}"
        )
    }

    /// Ethos-U85's driver takes its default routes from the payload.
    fn payload(&self, call: &NpuCall<'_>) -> Blob {
        let mut bytes = call.payload.to_vec();
        if let Architecture::U85(_) = call.program.npu().architecture() {
            let ports = self.target.memory_system().region_ports;
            payload::name_ports(&mut bytes, [0, 1, 2].map(|region| ports[region] == 1));
        }
        Blob::new(bytes)
    }

    /// A block that borrows the call's slices from the arena and runs its body.
    fn call(&mut self, node: &Node, call: &Call) -> Result<String, Error> {
        let types = call.types.iter().map(|(name, ty)| format!("type {name} = {ty};"));
        let parameters = call.parameters.iter().zip(call.body.expressions());
        let parameters = parameters.map(|(name, value)| format!("let {name} = {value};"));
        let mut lines: Vec<_> = types.collect();
        let writes = self.written(node, call)?;
        lines.push("let mut cursor = support::Cursor::new(arena);".to_owned());
        for (index, (_, range)) in writes.iter().enumerate() {
            lines.push(format!("let (gap_{index}, written_{index}) = cursor.take({range:?});"));
        }
        lines.push(format!("let gap_{} = cursor.rest();", writes.len()));
        for (index, (Slice { name, element, .. }, _)) in writes.iter().enumerate() {
            lines.push(format!("let {name} = support::view_mut::<{element}>(written_{index});"));
        }
        for &Slice { name, element, slot } in &call.reads {
            let bytes = match self.source(node, slot)? {
                Source::Constant(bytes) => bytes,
                Source::Arena(range) => format!("gap_{}.get({range:?})", gap(&writes, &range)?),
            };
            lines.push(format!("let {name} = support::view::<{element}>({bytes});"));
        }
        lines.extend(parameters);
        lines.push(format!("support::Outcome::at({}, {:?})?;", call.source, node.name));
        Ok(format!("    {{\n        {}\n    }}\n", lines.join("\n        ")))
    }

    /// The ranges that the call writes, in the order of their addresses.
    fn written(&mut self, node: &Node, call: &Call) -> Result<Vec<(Slice, Range<usize>)>, Error> {
        let mut writes = Vec::new();
        for &slice in &call.writes {
            let Source::Arena(range) = self.source(node, slice.slot)? else {
                return Err(Error::new("it writes a constant".into()));
            };
            // An empty tensor may have been planned inside another.
            writes.push((slice, if range.is_empty() { 0..0 } else { range }));
        }
        writes.sort_by_key(|(_, range)| (range.start, range.end));
        let is_disjoint = writes.windows(2).all(|pair| pair[0].1.end <= pair[1].1.start);
        is_disjoint.then_some(writes).ok_or_else(overlap)
    }

    fn source(&mut self, node: &Node, slot: Slot) -> Result<Source, Error> {
        let id = match slot {
            Slot::Operand(index) => node.inputs.get(index),
            Slot::Result(index) => node.outputs.get(index),
        };
        match id.filter(|&&id| self.graph[id].ty.bytes() > 0) {
            Some(&id) => self.locate(id),
            None => Ok(Source::Constant("&[]".to_owned())),
        }
    }

    fn locate(&mut self, id: TensorId) -> Result<Source, Error> {
        let tensor = &self.graph[id];
        match (self.plan.place_of(id), tensor.contents.data()) {
            (Some(range), _) => Ok(Source::Arena(range)),
            (None, Some(data)) => Ok(Source::Constant(self.constants.add(data))),
            (None, None) => Err(Error::new(format!("{:?} has a shape but no values", tensor.name))),
        }
    }

    /// An expression for a tensor's bytes, where `arena` is not being written.
    pub(super) fn bytes_of(&mut self, id: TensorId) -> Result<String, Error> {
        Ok(match self.locate(id)? {
            Source::Arena(range) => format!("&arena[{range:?}]"),
            Source::Constant(bytes) => bytes,
        })
    }
}

/// Which of the gaps around the written ranges holds `read`.
fn gap(writes: &[(Slice, Range<usize>)], read: &Range<usize>) -> Result<usize, Error> {
    let index = writes.partition_point(|(_, written)| written.end <= read.start);
    let fits = writes.get(index).is_none_or(|(_, next)| read.end <= next.start);
    fits.then_some(index).ok_or_else(overlap)
}

fn overlap() -> Error {
    Error::new("a result shares memory with another of its tensors; please report this".into())
}

pub fn window(region: &Region<'_>) -> Range<usize> {
    match *region {
        Region::Ram { start, size } => start..start + size,
        _ => 0..0,
    }
}
