//! Runs a compiled graph as firmware would: every tensor at its planned offset in one arena, so
//! that a bad plan gives a wrong answer here too. `ethos-u` nodes run on the simulator.

use avior_sim::{Executor, Region};

use super::Error;
use super::arena::{MemoryPlan, npu_calls};
use super::reference::{Kernel, MAX_TENSOR_BYTES, check_inputs, initial_value};
use crate::graph::{Graph, Node, TensorId};
use crate::tensor::Contents;

/// What the RAM holds at first. Not zero, which would often be right by luck.
const POISON: u8 = 0xa5;

/// The outputs of one inference from a fresh state.
#[cfg(test)]
pub fn run(graph: &Graph, inputs: &[impl AsRef<[u8]>]) -> Result<Vec<Vec<u8>>, Error> {
    Engine::new(graph)?.run(inputs)
}

enum Step<'a> {
    Npu(Executor, [Region<'a>; 3]),
    Cpu(Box<Kernel>),
}

/// A compiled graph ready to run, with its state between inferences.
pub struct Engine<'a> {
    steps: Vec<Step<'a>>,
    memory: Memory<'a>,
}

impl<'a> Engine<'a> {
    pub fn new(graph: &'a Graph) -> Result<Self, Error> {
        let calls = npu_calls(graph)?;
        let plan = MemoryPlan::new(graph, &calls)?;
        if plan.ram_bytes > MAX_TENSOR_BYTES {
            let bytes = plan.ram_bytes;
            return Err(Error::new(format!(
                "it needs {bytes} bytes of RAM, and the limit is 1 GiB"
            )));
        }
        let steps = graph.nodes.iter().zip(calls).map(|(node, call)| match call {
            Some(call) => {
                let regions = plan.regions(&call);
                let executor =
                    Executor::new(call.program).map_err(|fault| stream_error(node, &fault))?;
                Ok(Step::Npu(executor, regions))
            }
            None => Ok(Step::Cpu(Box::new(Kernel::for_node(graph, node)?))),
        });
        let steps = steps.collect::<Result<_, Error>>()?;
        let mut memory = Memory { graph, ram: vec![POISON; plan.ram_bytes], plan };
        memory.reset_state()?;
        Ok(Self { steps, memory })
    }

    /// The outputs of one inference.
    pub fn run(&mut self, inputs: &[impl AsRef<[u8]>]) -> Result<Vec<Vec<u8>>, Error> {
        self.run_with(inputs, &|_| {})
    }

    /// As [`Engine::run`], telling `progress` what share of the inference is done.
    pub fn run_with(
        &mut self,
        inputs: &[impl AsRef<[u8]>],
        progress: &dyn Fn(f64),
    ) -> Result<Vec<Vec<u8>>, Error> {
        let (graph, memory) = (self.memory.graph, &mut self.memory);
        check_inputs(graph, inputs)?;
        for (&id, bytes) in graph.inputs.iter().zip(inputs) {
            memory.write(id, bytes.as_ref())?;
        }
        for (index, (node, step)) in graph.nodes.iter().zip(&mut self.steps).enumerate() {
            let overall = |share| progress((index as f64 + share) / graph.nodes.len() as f64);
            match step {
                Step::Npu(executor, regions) => {
                    executor
                        .run_with(regions, &mut memory.ram, &overall)
                        .map_err(|fault| stream_error(node, &fault))?;
                }
                Step::Cpu(kernel) => {
                    memory.compute(node, kernel).map_err(|error| error.at(node))?
                }
            }
        }
        graph.outputs.iter().map(|&id| Ok(memory.read(id)?.to_vec())).collect()
    }
}

fn stream_error(node: &Node, fault: &avior_sim::Violation) -> Error {
    Error::new(fault.to_string()).at(node)
}

struct Memory<'a> {
    graph: &'a Graph,
    plan: MemoryPlan,
    ram: Vec<u8>,
}

impl Memory<'_> {
    fn reset_state(&mut self) -> Result<(), Error> {
        for (index, tensor) in self.graph.tensors.iter().enumerate() {
            let id = TensorId(index);
            if tensor.contents == Contents::State && self.plan.place_of(id).is_some() {
                self.write(id, &initial_value(tensor)?.unwrap_or_default())?;
            }
        }
        Ok(())
    }

    fn read(&self, id: TensorId) -> Result<&[u8], Error> {
        let tensor = &self.graph[id];
        match (self.plan.place_of(id), tensor.contents.data()) {
            (Some(place), _) => Ok(&self.ram[place]),
            (None, Some(data)) => Ok(data),
            (None, None) => Err(Error::new(format!("{:?} has a shape but no values", tensor.name))),
        }
    }

    fn write(&mut self, id: TensorId, bytes: &[u8]) -> Result<(), Error> {
        let place = self.plan.place_of(id).filter(|place| place.len() == bytes.len());
        let name = &self.graph[id].name;
        let place = place.ok_or_else(|| Error::new(format!("{name:?} cannot be written")))?;
        self.ram[place].copy_from_slice(bytes);
        Ok(())
    }

    fn compute(&mut self, node: &Node, kernel: &Kernel) -> Result<(), Error> {
        let operands =
            node.inputs.iter().map(|&id| self.read(id)).collect::<Result<Vec<_>, _>>()?;
        let results = kernel.execute(&operands)?;
        node.written().zip(results).try_for_each(|(id, bytes)| self.write(id, &bytes))
    }
}
