//! Names for layers, from what ExecuTorch leaves in a file about the PyTorch model.

use std::collections::HashMap;
use std::fmt;
use std::iter::repeat;

use serde::Deserialize;
use serde::de::{IgnoredAny, MapAccess, Visitor};

use crate::formats::tosa::read::{Blocks, Operator};
use crate::graph::Graph;
use crate::tensor::DType;

/// Starts the name of a node whose rest is a path of modules, such as `features.3.conv`. An
/// empty path says that the node's result has no name worth keeping.
pub const MODULE_PREFIX: &str = "torch:";

/// An operator's location, as ExecuTorch writes it in its TOSA debug mode.
#[derive(Deserialize)]
struct Location {
    torch_info: TorchInfo,
}

#[derive(Deserialize)]
struct TorchInfo {
    #[serde(deserialize_with = "innermost")]
    nn_module_stack: String,
}

/// Each entry of the stack is a module's path and its class, from the outermost in.
fn innermost<'de, D: serde::Deserializer<'de>>(stack: D) -> Result<String, D::Error> {
    struct LastPath;
    impl<'de> Visitor<'de> for LastPath {
        type Value = String;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a stack of modules")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut stack: A) -> Result<String, A::Error> {
            let mut last = String::new();
            while let Some((IgnoredAny, (path, IgnoredAny))) = stack.next_entry()? {
                last = path;
            }
            Ok(last)
        }
    }
    stack.deserialize_map(LastPath)
}

/// Whether ExecuTorch made `name` up, from the operator that computes the tensor.
pub fn is_generated(name: &str) -> bool {
    ["tosa_", "aten_", "quantized_decomposed_", "getitem"]
        .iter()
        .any(|prefix| name.starts_with(prefix))
}

/// Names each node after its module where the file has one. Tensors keep the file's names.
pub fn name_nodes(graph: &mut Graph, blocks: &Blocks) {
    let mut modules: HashMap<&str, String> = HashMap::new();
    let operators = blocks.all().into_iter().flat_map(|b| b.operators.iter().zip(repeat(b)));
    for (operator, block) in operators {
        // The RESCALE and CLAMP after a convolution or a table end the same layer.
        // A RESCALE to 32 bits starts the next.
        let is_wide = |name: &String| {
            block
                .tensors
                .get(name)
                .is_some_and(|own| own.ty().is_ok_and(|ty| ty.dtype() == DType::I32))
        };
        let continues =
            matches!(operator.name(), "RESCALE" | "CLAMP") && !operator.outputs.iter().any(is_wide);
        let inherited =
            operator.inputs.first().filter(|_| continues).and_then(|sums| modules.get(&**sums));
        if let (Some(module), [result]) =
            (inherited.cloned().or_else(|| module(operator)), &operator.outputs[..])
        {
            modules.insert(result, module);
        }
    }
    name_after(graph, &modules);
}

/// `modules` has the module of each tensor, by its name.
fn name_after(graph: &mut Graph, modules: &HashMap<&str, String>) {
    graph.subgraphs.iter_mut().for_each(|inner| name_after(inner, modules));
    for node in &mut graph.nodes {
        let result = node.outputs.first().map(|id| &*graph.tensors[id.0].name);
        match result.and_then(|name| modules.get(name)) {
            Some(module) => node.name = format!("{MODULE_PREFIX}{module}"),
            None if result.is_some_and(is_generated) => node.name = MODULE_PREFIX.to_owned(),
            None => {}
        }
    }
}

fn module(operator: &Operator) -> Option<String> {
    if matches!(operator.name(), "RESCALE" | "RESHAPE" | "TRANSPOSE") {
        return None;
    }
    let located = serde_json::from_slice::<Location>(operator.location).ok();
    let located = located.map(|location| location.torch_info.nn_module_stack);
    located
        .filter(|path| !path.is_empty())
        .or_else(|| operator.inputs.iter().find_map(|name| owner(name)))
}

/// The module of a parameter such as `p_fc1_weight`, or the function of a table.
fn owner(constant: &str) -> Option<String> {
    if let Some(table) =
        constant.strip_prefix("b_aten_").filter(|name| name.contains("_table_constant"))
    {
        return table.split_once("_default").map(|(function, _)| function.to_owned());
    }
    let parameter = constant.strip_prefix("p_")?;
    let (module, _) = parameter.rsplit_once("_weight").or(parameter.rsplit_once("_bias"))?;
    Some(module.to_owned())
}
