//! The text of the module: its layers with weights, and its `forward`.

use std::collections::HashSet;

use super::expressions::{Writer, list, padding};
use super::names::{Names, identifier};
use super::{in_torch_order, real, state_dict};
use crate::formats::error::{Error, Result};
use crate::graph::{Graph, Node, TensorId};
use crate::ops::{ConvolutionKind, Op};

/// Python source for the model `sketch`, whose layers start with PyTorch's usual random weights.
pub fn write(sketch: &Graph) -> Result<String> {
    let graph = real::graph(sketch)?;
    let writer = Writer { graph: &graph, names: Names::of(&graph) };
    let (mut members, mut steps, mut declared) = (Vec::new(), Vec::new(), HashSet::new());
    for node in &graph.nodes {
        let at = |error: Error| error.at(format!("layer `{}`", node.name));
        let has_weights = real::has_weights(&graph, node);
        let others = if has_weights { &node.inputs[..1] } else { &node.inputs };
        let constants = others.iter().filter(|&&id| graph[id].contents.is_constant());
        members.extend(constants.filter(|&&id| declared.insert(id)).map(|&id| writer.constant(id)));
        if has_weights {
            members.extend(writer.layer(node).map_err(at)?);
        }
        let results: Vec<_> = node.outputs.iter().map(|&id| writer.names.tensor(id)).collect();
        steps.push(format!("{} = {}", results.join(", "), writer.expression(node).map_err(at)?));
    }
    if let Some(&id) = graph.outputs.iter().find(|&&id| graph[id].contents.is_constant()) {
        return Err(Error::new(format!("the output `{}` is a constant", graph[id].name)));
    }
    let name = |id: &TensorId| writer.names.tensor(*id);
    steps.push(format!("return {}", Vec::from_iter(graph.outputs.iter().map(name)).join(", ")));
    let parameters: String =
        graph.inputs.iter().map(|id| format!(", {}: Tensor", name(id))).collect();
    let result = match graph.outputs.len() {
        1 => "Tensor".to_owned(),
        count => format!("tuple[{}]", vec!["Tensor"; count].join(", ")),
    };
    let indented =
        |lines: &[String]| String::from_iter(lines.iter().map(|own| format!("        {own}\n")));
    let (members, steps) = (indented(&members), indented(&steps));
    let uses = |module: &str| [&members, &steps].iter().any(|text| text.contains(module));
    let imports = [("torch.", "import torch\n"), ("F.", "import torch.nn.functional as F\n")];
    let imports: String = imports.into_iter().filter(|own| uses(own.0)).map(|own| own.1).collect();
    Ok(format!(
        "\"\"\"The model `{model}` for training in PyTorch, written by `avior export`.\n\n\
         Save it with `safetensors.torch.save_file(net.state_dict(), \"trained.safetensors\")`,\n\
         and give that file to `avior quantize --weights`. Keep the names of the layers.\n\
         \"\"\"\n\n\
         {imports}from torch import Tensor, nn\n\n\n\
         class {class}(nn.Module):\n    \"\"\"{summary}\n    \"\"\"\n\n    \
         def __init__(self) -> None:\n        super().__init__()\n{members}\n    \
         def forward(self{parameters}) -> {result}:\n{steps}",
        model = identifier(&graph.name),
        class = class_name(&graph.name),
        summary = writer.summary(),
    ))
}

fn class_name(model: &str) -> String {
    let capitalised = |word: &str| {
        let mut letters = word.chars();
        String::from_iter(letters.next().into_iter().flat_map(char::to_uppercase).chain(letters))
    };
    match identifier(&String::from_iter(identifier(model).split('_').map(capitalised))) {
        taken if matches!(&*taken, "F" | "False" | "None" | "Tensor" | "True") => taken + "Net",
        free => free,
    }
}

impl Writer<'_> {
    fn summary(&self) -> String {
        let graph = self.graph;
        let mut text = "Takes and gives real values. Tensors of four axes are NCHW.\n".to_owned();
        for (role, ids) in [("Input", &graph.inputs), ("Output", &graph.outputs)] {
            for &id in ids {
                let (name, shape) = (self.names.tensor(id), in_torch_order(&graph[id].ty.shape));
                text += &format!("\n    {role} `{name}`: {shape:?}, or a batch of those.");
            }
        }
        let is_output = |node: &&Node| graph.outputs.contains(&node.outputs[0]);
        if graph.nodes.iter().filter(is_output).any(|node| matches!(node.op, Op::Softmax(_))) {
            text += "\n\n    It ends in a softmax, so its loss is `nll_loss` of the output's logarithm.";
        }
        text
    }

    /// Declares a constant that is no filter and no bias.
    fn constant(&self, id: TensorId) -> String {
        let (tensor, name) = (&self.graph[id], self.names.tensor(id));
        let shape = in_torch_order(&tensor.ty.shape);
        let Some(data) = tensor.contents.data() else {
            return format!("self.{name} = nn.Parameter(0.1 * torch.randn({shape:?}))");
        };
        let values =
            tensor.ty.dtype().floats(data).map(|value| super::expressions::number(value as f32));
        let moved = if shape.len() == 4 { ".permute(0, 3, 1, 2)" } else { "" };
        let value = format!("torch.tensor([{}]).reshape({}){moved}", list(values), tensor.ty.shape);
        format!("self.{name} = nn.Buffer({value}, persistent=False)")
    }

    /// Declares the module of a layer with weights, unless it uses an earlier layer's.
    fn layer(&self, node: &Node) -> Result<Option<String>> {
        let (graph, owner) = (self.graph, self.names.owner(node, 1));
        let arguments = self.arguments(node);
        if (1..node.inputs.len()).all(|index| self.names.owner(node, index) == node.outputs[0]) {
            return Ok(Some(format!("self.{} = {arguments}", self.names.tensor(owner))));
        }
        let is_twin = |first: &Node| {
            first.outputs[0] == owner
                && first.inputs[1..] == node.inputs[1..]
                && self.arguments(first) == arguments
        };
        match graph.nodes.iter().any(is_twin) {
            true => Ok(None),
            false => Err(Error::new("it shares weights with a layer that is not alike")
                .help("give each layer a `placeholder` of its own")),
        }
    }

    fn arguments(&self, node: &Node) -> String {
        let [input, filter] = [0, 1].map(|index| &self.graph[node.inputs[index]].ty.shape);
        let weight = state_dict::weight_shape(&node.op, filter);
        let pair = |[a, b]: [usize; 2]| if a == b { a.to_string() } else { format!("({a}, {b})") };
        let mut options = Vec::new();
        let mut option = |name: &str, value: [usize; 2], default: usize| {
            options.extend((value != [default; 2]).then(|| format!("{name}={}", pair(value))));
        };
        let (class, sizes) = match &node.op {
            Op::Convolution(op) => {
                option("stride", op.stride, 1);
                option("padding", padding(&op.window(input, filter)).unwrap_or([0, 0]), 0);
                option("dilation", op.dilation, 1);
                let reads = if op.kind == ConvolutionKind::Full { filter[3] } else { 1 };
                option("groups", [input[3] / reads; 2], 1);
                ("Conv2d", [input[3], weight[0]])
            }
            Op::TransposeConv(op) => {
                option("stride", op.stride, 1);
                ("ConvTranspose2d", [weight[0], weight[1]])
            }
            _ => ("Linear", [weight[1], weight[0]]),
        };
        let kernel = (weight.len() == 4).then(|| pair([weight[2], weight[3]]));
        let bias = (node.inputs.len() < 3).then(|| "bias=False".to_owned());
        let all =
            sizes.map(|size| size.to_string()).into_iter().chain(kernel).chain(options).chain(bias);
        format!("nn.{class}({})", list(all))
    }
}
