//! Writes a compiled model as a Rust module for `avior-rt`: typed inputs and outputs, and straight
//! code that hands jobs to the driver and calls CPU kernels. Nothing is interpreted.

mod constants;
mod names;
mod self_test;
mod steps;
#[cfg(test)]
mod tests;

use std::ops::Range;

use avior_rt::npu::{AnyNpu, Npu};

use avior_rt::kernels::convert::Affine;
use bytes::Bytes;

use self::constants::Constants;
pub use self::names::Names;
use self::names::markdown;
use self::steps::{Step, window};
use super::template::{fill, indent};
use crate::analysis::build::Build;
use crate::engine::Error;
use crate::engine::arena::{MemoryPlan, npu_calls};
use crate::engine::reference::{Literal, initial_value};
use crate::ethosu::target::Target;
use crate::formats::tosa::is_generated;
use crate::graph::{Graph, TensorId};
use crate::tensor::{Blob, Contents, DType};

/// Of a Cortex-M55's data cache.
pub(super) const CACHE_LINE: usize = 32;

pub struct Choices<'a> {
    /// An identifier.
    pub module: &'a str,
    /// What the names of the module's other files start with.
    pub file_prefix: &'a str,
    pub link_section: Option<&'a str>,
    /// The source graph, if the module is to have a `self_test`.
    pub self_test: Option<&'a Graph>,
}

pub struct Module {
    pub source: String,
    /// To be written beside the source, under these names.
    pub files: Vec<(String, Bytes)>,
}

struct Generator<'a> {
    graph: &'a Graph,
    target: &'a Target,
    plan: MemoryPlan,
    constants: Constants,
}

/// The identifiers of the inputs and the outputs.
struct Interface {
    inputs: Vec<String>,
    outputs: Vec<String>,
}

pub fn generate(build: &Build, choices: &Choices<'_>) -> Result<Module, Error> {
    let (graph, inspection) = (&build.compiled.graph, &build.inspection);
    let calls = npu_calls(graph)?;
    let plan = MemoryPlan::new(graph, &calls)?;
    // The plan has dedicated SRAM after all else.
    let regions = calls.iter().flatten().map(|call| plan.regions(call));
    let dedicated = regions.map(|regions| window(&regions[2]).start).find(|&start| start > 0);
    let planned_bytes = dedicated.unwrap_or(plan.ram_bytes);
    let constants = Constants::default();
    let mut code = Generator { graph, target: &inspection.target, plan, constants };

    let steps = graph.nodes.iter().zip(&calls).map(|(node, call)| code.step(node, call.as_ref()));
    let steps = steps.collect::<Result<Vec<_>, _>>()?;
    let names = Interface::of(graph);
    let (reset, output_values) = (code.reset()?, code.output_values(&names)?);
    let self_test = choices.self_test.map(|source| code.self_test(source, &names)).transpose()?;
    let arena_bytes = planned_bytes.max(1).next_multiple_of(CACHE_LINE);
    let fast_bytes = code.plan.fast_scratch_bytes.next_multiple_of(CACHE_LINE);
    let states = Vec::from_iter(graph.states().filter_map(|id| code.plan.place_of(id)));
    let holes = [
        ("SUMMARY", format!("{:?}", summary(build, arena_bytes))),
        ("MODULE", choices.module.to_owned()),
        ("NPU_TYPE", npu_type(inspection.target.npu).to_owned()),
        ("NPU", format!("{:?}", inspection.target.npu)),
        ("ARENA_BYTES", arena_bytes.to_string()),
        ("FAST_BYTES", fast_bytes.to_string()),
        ("STATE_BYTES", states.iter().map(Range::len).sum::<usize>().to_string()),
        ("STATE_PLACES", format!("{states:?}")),
        ("FLASH_BYTES", inspection.flash_bytes().to_string()),
        ("NPU_CYCLES", inspection.cycles().to_string()),
        ("INPUT_COUNT", graph.inputs.len().to_string()),
        ("INPUT_DESCRIPTIONS", code.descriptions(&graph.inputs)),
        ("INPUT_METHODS", code.input_methods(&names)),
        ("OUTPUT_COUNT", graph.outputs.len().to_string()),
        ("OUTPUT_DESCRIPTIONS", code.descriptions(&graph.outputs)),
        ("OUTPUT_FIELDS", code.output_fields(&names)),
        ("OUTPUT_METHODS", code.output_methods(&names)),
        ("OUTPUT_VALUES", output_values),
        ("RESET", reset),
        ("SELF_TEST", self_test.unwrap_or_default()),
        ("RUN", sequence(&steps, |job| format!("npu.run({job})?;\n"))),
        ("RUN_ASYNC", sequence(&steps, |job| format!("npu.run_async({job}).await?;\n"))),
        ("FUNCTIONS", functions(&steps)),
        ("CONSTANTS", code.constants.statics(choices.file_prefix, choices.link_section)),
    ];
    let files = code.constants.files(choices.file_prefix);
    Ok(Module { source: fill(include_str!("module.rs.in"), &holes), files })
}

/// Modules for Ethos-U55 and U65 have always used the narrower type, and firmware matches on it.
fn npu_type(npu: AnyNpu) -> &'static str {
    if Npu::from_name(npu.name()).is_some() { "Npu" } else { "AnyNpu" }
}

fn summary(build: &Build, arena_bytes: usize) -> String {
    let inspection = &build.inspection;
    let on_cpu = match &inspection.cpu_operators[..] {
        [] => "It runs wholly on the NPU.".to_owned(),
        operators => format!("The CPU runs {}.", markdown(&operators.join(", "))),
    };
    format!(
        "The model {}, compiled for {}.\n\n{on_cpu} It takes {arena_bytes} bytes of RAM and {} of \
         flash. Start with `Model::new`.",
        markdown(&build.compiled.graph.name),
        inspection.target.npu.name(),
        inspection.flash_bytes(),
    )
}

fn sequence(steps: &[Step], run: impl Fn(&str) -> String) -> String {
    let statement = |(index, step): (usize, &Step)| match step {
        Step::Npu(job) => run(job),
        Step::Cpu(_) => format!("step_{index}(arena)?;\n"),
    };
    steps.iter().enumerate().map(statement).collect()
}

fn functions(steps: &[Step]) -> String {
    let function = |(index, step): (usize, &Step)| {
        let Step::Cpu(calls) = step else { return None };
        Some(format!(
            "fn step_{index}(arena: &mut [u8]) -> Result<(), Error> {{\n    \
             use ::avior_rt::kernels::*;\n{calls}    Ok(())\n}}\n\n"
        ))
    };
    steps.iter().enumerate().filter_map(function).collect()
}

impl Interface {
    /// A TFLite signature has the names that the author chose; its tensors have the converter's.
    fn of(graph: &Graph) -> Self {
        let name = |ids: &[TensorId], keys: Option<&Vec<String>>, reserved, fallback| {
            let mut names = Names::new(reserved);
            let wanted = ids.iter().enumerate().map(|(index, &id)| {
                keys.and_then(|keys| keys.get(index)).unwrap_or(&graph[id].name)
            });
            wanted.map(|name| names.give(name, fallback)).collect()
        };
        let keys = graph.signature.as_ref();
        let reserved = &["run", "run_async"];
        Self {
            inputs: name(&graph.inputs, keys.map(|keys| &keys.inputs), reserved, "input"),
            outputs: name(&graph.outputs, keys.map(|keys| &keys.outputs), &[], "output"),
        }
    }
}

/// The position of each of `names` that an exporter made up, and a second name for it: `stem`, with
/// that position if there are several.
fn short_names(names: &[String], stem: &str) -> impl Iterator<Item = (usize, String)> {
    let short =
        move |index| if names.len() == 1 { stem.to_owned() } else { format!("{stem}{index}") };
    let generated = (0..names.len()).filter(|&index| is_generated(&names[index]));
    generated.map(move |index| (index, short(index))).filter(|(_, short)| !names.contains(short))
}

impl Generator<'_> {
    fn place(&self, id: TensorId) -> Range<usize> {
        self.plan.place_of(id).unwrap_or_default()
    }

    fn descriptions(&self, ids: &[TensorId]) -> String {
        let describe = |&id: &TensorId| {
            let (name, ty) = (&self.graph[id].name, &self.graph[id].ty);
            let quantization = ty.element.quantization.as_ref();
            let affine = |channel| Affine {
                scale: ty.element.scale_at(channel) as f32,
                zero_point: ty.element.zero_point_at(channel) as i32,
            };
            let channels = 0..quantization.map_or(0, |found| found.scales().len());
            let affines: Vec<_> = channels.map(|channel| affine(channel).literal()).collect();
            format!(
                "Description {{ name: {name:?}, shape: &{}, quantization: &[{}], axis: {:?} }},\n",
                ty.shape,
                affines.join(", "),
                quantization.and_then(|found| found.axis()),
            )
        };
        ids.iter().map(describe).collect()
    }

    /// A tensor's documentation, and the arguments of its `Input` or `Output` type.
    fn declare(&self, id: TensorId) -> (String, String) {
        let ty = &self.graph[id].ty;
        let (element, remark) = match ty.dtype() {
            DType::Bool => ("u8", " Each value is 0 or 1."),
            DType::F16 => ("u16", " Each value is the bits of an `f16`."),
            dtype => (dtype.name(), ""),
        };
        let doc =
            format!("{}: {}.{remark}", markdown(&self.graph[id].name), markdown(&ty.to_string()));
        (format!("#[doc = {doc:?}]"), format!("{element}, {}", ty.shape.elements()))
    }

    fn input_methods(&self, names: &Interface) -> String {
        let method = |(index, (&id, name))| {
            let ((doc, arguments), place) = (self.declare(id), self.place(id));
            format!(
                "{doc}\npub fn {name}(&mut self) -> Input<'_, {arguments}> {{\n    \
                 support::input(&mut self.arena[{place:?}], &INPUTS[{index}])\n}}\n\n"
            )
        };
        let all = self.graph.inputs.iter().zip(&names.inputs).enumerate().map(method);
        let aliases = short_names(&names.inputs, "input").map(|(index, short)| {
            let ((_, arguments), name) = (self.declare(self.graph.inputs[index]), &names.inputs[index]);
            format!(
                "/// Short for [`Self::{name}`].\npub fn {short}(&mut self) -> Input<'_, {arguments}> {{\n    \
                 self.{name}()\n}}\n\n"
            )
        });
        all.chain(aliases).collect()
    }

    fn output_methods(&self, names: &Interface) -> String {
        let alias = |(index, short): (usize, String)| {
            let ((_, arguments), name) =
                (self.declare(self.graph.outputs[index]), &names.outputs[index]);
            format!(
                "/// Short for the field `{name}`.\npub fn {short}(&self) -> Output<'i, {arguments}> {{\n    \
                 self.{name}\n}}\n\n"
            )
        };
        short_names(&names.outputs, "output").map(alias).collect()
    }

    fn output_fields(&self, names: &Interface) -> String {
        let field = |(&id, name)| {
            let (doc, arguments) = self.declare(id);
            format!("{doc}\npub {name}: Output<'i, {arguments}>,\n")
        };
        self.graph.outputs.iter().zip(&names.outputs).map(field).collect()
    }

    fn output_values(&mut self, names: &Interface) -> Result<String, Error> {
        let outputs = self.graph.outputs.iter().zip(&names.outputs).enumerate();
        let value = |(index, (&id, name))| {
            Ok(format!("{name}: support::output({}, &OUTPUTS[{index}]),\n", self.bytes_of(id)?))
        };
        outputs.map(value).collect()
    }

    fn reset(&mut self) -> Result<String, Error> {
        let mut statements = String::new();
        for (index, tensor) in self.graph.tensors.iter().enumerate() {
            let place = self.plan.place_of(TensorId(index));
            let Some(place) = place.filter(|_| tensor.contents == Contents::State) else {
                continue;
            };
            let bytes = initial_value(tensor)?.unwrap_or_default();
            let first = bytes.slice(..tensor.ty.dtype().bytes().min(bytes.len()));
            let is_uniform = bytes.chunks(first.len().max(1)).all(|element| element == first);
            let pattern = self.constants.add(&Blob::new(if is_uniform { first } else { bytes }));
            statements += &format!("support::repeat({pattern}, &mut self.arena[{place:?}]);\n");
        }
        Ok(statements)
    }
}
