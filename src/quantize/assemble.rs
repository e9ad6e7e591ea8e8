//! Builds the quantized graph, one float node at a time.

use super::Hardware;
use super::execute::{Linear, Step};
use super::plan::Plan;
use super::prepare::{arithmetic, per_channel_filter};
use super::range::{narrow, symmetric};
use super::rule::{self, Rule};
use super::values::{constant, stored};
use super::weights::{Rounded, least_scales, nearest};
use crate::diagnostics::{Problem, Severity};
use crate::graph::{Builder, Graph, Node, Tensor, TensorId};
use crate::ops::{
    Activation, ArithmeticKind, BinaryKind, Layer, Op, Quantize, Rearrange, Reshape, UnaryKind,
};
use crate::tensor::{Blob, Contents, DType, Element, Quantization, TensorType};

pub struct Assembly<'a> {
    plan: &'a Plan,
    hardware: &'a dyn Hardware,
    pub graph: Graph,
    /// By float tensor: the tensors that hold it, as computed and then in other elements.
    pub versions: Vec<Vec<TensorId>>,
    /// By node: the index of the float node that it is part of.
    origins: Vec<usize>,
}

/// The graph with its weights rounded plainly, which needs no data and costs the NPU about what
/// the fitted one will. Also the origins of its nodes.
pub fn draft(plan: &Plan, hardware: &dyn Hardware) -> Result<(Graph, Vec<usize>), String> {
    let mut assembly = Assembly::new(plan, hardware);
    for (index, node, rule) in plan.network.nodes() {
        if rule != Rule::Weighted {
            assembly.add(index)?;
        } else if let Some((linear, weights)) = Step::new(&plan.network.graph, node)?.linear() {
            let input = assembly.input_of(index)?;
            let least =
                least_scales(weights, assembly.element(input), plan.element(node.outputs[0]));
            assembly.add_weighted(index, linear, nearest(weights, &least))?;
        }
    }
    assembly.finish()
}

impl<'a> Assembly<'a> {
    pub fn new(plan: &'a Plan, hardware: &'a dyn Hardware) -> Self {
        let float = &plan.network.graph;
        let graph = Graph {
            name: float.name.clone(),
            signature: float.signature.clone(),
            ..Graph::default()
        };
        let versions = vec![Vec::new(); float.tensors.len()];
        let mut assembly = Self { plan, hardware, graph, versions, origins: Vec::new() };
        for &id in &float.inputs {
            let mut tensor = float[id].clone();
            if plan.network.is_float(id) {
                tensor.ty.element = plan.element(id).clone();
            }
            let input = assembly.graph.add_tensor(tensor);
            assembly.graph.inputs.push(input);
            assembly.versions[id.0].push(input);
        }
        assembly
    }

    /// The graph, and the origins of its nodes.
    pub fn finish(mut self) -> Result<(Graph, Vec<usize>), String> {
        let network = &self.plan.network;
        for &id in &network.graph.outputs {
            let mut output = self.as_computed(id);
            if let Some(pair) = network.feedback.iter().find(|pair| pair.output == id) {
                let last = network.graph.nodes.len().saturating_sub(1);
                let fed = self.converted(last, id, self.plan.element(pair.input))?;
                let name = self.graph[fed].name.clone();
                self.graph[fed].name = std::mem::replace(&mut self.graph[output].name, name);
                output = fed;
            }
            self.graph.outputs.push(output);
        }
        Ok((self.graph, self.origins))
    }

    pub fn element(&self, id: TensorId) -> &Element {
        &self.graph[id].ty.element
    }

    /// The input of the weighted node `index`, in that node's width.
    pub fn input_of(&mut self, index: usize) -> Result<TensorId, String> {
        let node = &self.plan.network.graph.nodes[index];
        self.at_width(index, node.inputs[0], self.plan.is_wide(node.outputs[0]))
    }

    pub fn add_weighted(
        &mut self,
        index: usize,
        linear: &Linear,
        rounded: Rounded,
    ) -> Result<(), String> {
        let float = &self.plan.network.graph;
        let (node, input) = (&float.nodes[index], self.input_of(index)?);
        let Element { dtype, .. } = *self.element(input);
        let per_channel = |dtype, scales, axis| Element {
            dtype,
            quantization: Quantization::per_axis(scales, vec![0], axis),
        };
        let input_scale = self.element(input).scale();
        let units: Vec<_> =
            rounded.scales.iter().map(|&scale| input_scale * f64::from(scale)).collect();
        let sum_type = if dtype == DType::I16 { DType::I64 } else { DType::I32 };
        let mut sums = Vec::new();
        for (&bias, unit) in rounded.bias.iter().zip(&units) {
            sum_type.push_float(f64::from(bias) / unit, &mut sums);
        }
        let units = units.into_iter().map(|unit| unit as f32).collect();
        let filter =
            linear.filter_of(&rounded.stored).into_iter().map(|weight| weight as u8).collect();
        let axis = if linear.is_depthwise { 3 } else { 0 };
        let inputs = vec![
            input,
            self.constant(node.inputs[1], per_channel(DType::I8, rounded.scales, axis), filter),
            self.constant(node.inputs[2], per_channel(sum_type, units, 0), sums),
        ];
        self.rescaling(index, &node.op, inputs)
    }

    /// Any node but a weighted one.
    pub fn add(&mut self, index: usize) -> Result<(), String> {
        let (plan, network) = (self.plan, &self.plan.network);
        let (node, rule) = (&network.graph.nodes[index], network.rules[index]);
        let operands = node.inputs.iter().enumerate().map(|(position, &id)| match rule {
            _ if !network.is_float(id) => Ok(self.as_computed(id)),
            Rule::Inspects if node.inputs.len() > 1 => self.compared(index, id),
            Rule::Joins => self.converted(index, id, plan.element(node.outputs[0])),
            Rule::Rescales | Rule::Fixed => self.computed_with(index, position),
            _ => Ok(self.as_computed(id)),
        });
        let inputs = operands.collect::<Result<Vec<_>, _>>()?;
        if let Op::Rearrange(Rearrange::DepthToSpace { block } | Rearrange::SpaceToDepth { block }) =
            &node.op
            && self.element(inputs[0]).dtype == DType::I16
        {
            return self.shuffle(index, inputs[0], *block);
        }
        let op = match (rule, inputs.first().map(|&id| self.element(id))) {
            (Rule::Untouched | Rule::Inspects, _) | (_, None) => node.op.clone(),
            (Rule::Rescales, Some(Element { dtype: DType::I16, .. }))
                if is_hard_swish(&node.op) =>
            {
                return self.hard_swish(index, inputs[0]);
            }
            (Rule::Rescales, _) => return self.rescaling(index, &node.op, inputs),
            (_, Some(element)) => rule::quantized(&node.op, element),
        };
        self.define(index, op, inputs)
    }

    /// An operand of a comparison, in the element of the computed operand that reaches farthest.
    fn compared(&mut self, index: usize, id: TensorId) -> Result<TensorId, String> {
        let (plan, network) = (self.plan, &self.plan.network);
        let key = |own: &TensorId| {
            let [low, high] = plan.extents[own.0].bounds();
            if network.is_activation(*own) { high - low } else { -1.0 }
        };
        let operands = network.graph.nodes[index].inputs.iter().copied();
        let widest =
            self.as_computed(operands.max_by(|a, b| key(a).total_cmp(&key(b))).unwrap_or(id));
        self.converted(index, id, &self.element(widest).clone())
    }

    /// An operand of a node that rescales.
    fn computed_with(&mut self, index: usize, position: usize) -> Result<TensorId, String> {
        let node = &self.plan.network.graph.nodes[index];
        let (id, is_wide) = (node.inputs[position], self.plan.is_wide(node.outputs[0]));
        let is_constant = rule::is_known(&self.plan.network.graph, id);
        let [low, high] = self.plan.extents[id.0].bounds();
        match &node.op {
            // LiteRT reads slopes as `i8` whatever the input is.
            Op::Binary(op) if op.kind == BinaryKind::Prelu && position == 1 && is_constant => {
                self.converted(index, id, &narrow([low, high]))
            }
            Op::Matmul(_) if is_constant && !is_wide => {
                self.converted(index, id, &symmetric(DType::I8, high.max(-low)))
            }
            _ => self.at_width(index, id, is_wide),
        }
    }

    /// It has no 16-bit kernel, so it is spelled out. A 1x1 filter gives the gate in one pass.
    fn hard_swish(&mut self, index: usize, input: TensorId) -> Result<(), String> {
        const SLOPE: f32 = 1.0 / 6.0;
        let TensorType { element, shape } = self.graph[input].ty.clone();
        let (depth, slope) = (shape.depth(), symmetric(DType::I8, SLOPE));
        let unit = element.scale() * slope.scale();
        let bias = TensorType::new(Element::quantized(DType::I64, unit as f32, 0), [depth]);
        let bias = self.graph.integers(bias, vec![((0.5 / unit) as i64).min(1 << 38); depth]);
        let filter =
            self.graph.integers(TensorType::new(slope, [1, 1, 1, depth]), vec![127; depth]);
        // The gate's range is what clamps it at 1.
        let op =
            rule::quantized(&per_channel_filter(Activation::Relu), &symmetric(DType::I16, 1.0));
        let name = format!("{}_gate", self.graph[input].name);
        let typed = |problem: Box<Problem>| problem.message;
        let image = self.graph.reshaped(input, &shape.nhwc()).map_err(typed)?;
        let gate = self.graph.apply(op, &[image, filter, bias]).map_err(typed)?;
        let gate = self.graph.named(gate, &name);
        let gate = self.graph.reshaped(gate, &shape).map_err(typed)?;
        self.origins.resize(self.graph.nodes.len(), index);
        self.rescaling(
            index,
            &arithmetic(ArithmeticKind::Multiply, Activation::None),
            vec![input, gate],
        )
    }

    /// LiteRT has no 16-bit `depth_to_space` or `space_to_depth`, but either is one transposition.
    fn shuffle(&mut self, index: usize, input: TensorId, block: usize) -> Result<(), String> {
        let float = &self.plan.network.graph;
        let result = float[float.nodes[index].outputs[0]].ty.shape.clone();
        let [batch, rows, columns, depth] = self.graph[input].ty.shape.nhwc();
        let parts = match result[1] > rows {
            true => [batch * rows, columns, block, depth / block],
            false => [batch * rows / block, block, columns / block, block * depth],
        };
        let typed = |problem: Box<Problem>| problem.message;
        let apart = self.graph.reshaped(input, &parts).map_err(typed)?;
        let moved = self.graph.transposed(apart, &[0, 2, 1, 3]).map_err(typed)?;
        self.origins.resize(self.graph.nodes.len(), index);
        self.define(index, Op::Reshape(Reshape::to(&result)), vec![moved])
    }

    /// Gives the result its planned element, or a coarser one where the kernel or the NPU cannot
    /// rescale by so much, as for a result that was nearly always zero.
    fn rescaling(&mut self, index: usize, float: &Op, inputs: Vec<TensorId>) -> Result<(), String> {
        let planned = self.plan.element(self.plan.network.graph.nodes[index].outputs[0]);
        let coarser = (0..100).map(|doublings| {
            let scale = planned.scale() as f32 * (1_u128 << doublings) as f32;
            rule::quantized(float, &Element::quantized(planned.dtype, scale, planned.zero_point()))
        });
        let is_sound = |op: &Op| {
            let Ok(layer) = self.layer(op, &inputs) else { return true };
            let mut problems = Vec::new();
            op.check_quantization(&layer, &mut problems);
            !may_wrap(&layer) && problems.iter().all(|problem| problem.severity != Severity::Error)
        };
        let mut sound = coarser.filter(is_sound).peekable();
        let first = sound.peek().cloned().unwrap_or_else(|| rule::quantized(float, planned));
        let is_accepted =
            |op: &Op| self.layer(op, &inputs).is_ok_and(|own| self.hardware.accepts(&own));
        let may_be_refused =
            planned.dtype == DType::I16 && matches!(float, Op::Matmul(_) | Op::Unary(_));
        let op = sound.take(if may_be_refused { 16 } else { 0 }).find(is_accepted).unwrap_or(first);
        self.define(index, op, inputs)
    }

    fn as_computed(&mut self, id: TensorId) -> TensorId {
        let (tensor, network) = (&self.plan.network.graph[id], &self.plan.network);
        if rule::is_known(&network.graph, id) && network.is_float(id) {
            return self.stored_as(id, self.plan.element(id));
        }
        if self.versions[id.0].is_empty() {
            self.versions[id.0].push(self.graph.add_tensor(tensor.clone()));
        }
        self.versions[id.0][0]
    }

    fn at_width(&mut self, index: usize, id: TensorId, is_wide: bool) -> Result<TensorId, String> {
        let planned = self.plan.ranges[self.plan.network.root(id).0].element(is_wide);
        let Some(&own) =
            self.versions[id.0].first().filter(|_| self.plan.network.is_activation(id))
        else {
            return self.converted(index, id, planned);
        };
        match self.element(own) {
            element if element.dtype == planned.dtype => Ok(own),
            // A power of two loses nothing.
            element if is_wide => {
                let scale = element.scale() as f32 / 128.0;
                self.converted(index, id, &Element::quantized(DType::I16, scale, 0))
            }
            _ => self.converted(index, id, planned),
        }
    }

    fn converted(
        &mut self,
        index: usize,
        id: TensorId,
        element: &Element,
    ) -> Result<TensorId, String> {
        if rule::is_known(&self.plan.network.graph, id) {
            return Ok(self.stored_as(id, element));
        }
        if let Some(&version) =
            self.versions[id.0].iter().find(|&&own| self.element(own) == element)
        {
            return Ok(version);
        }
        let input = self.versions[id.0][0];
        let name = format!("{}_{}", self.graph[input].name, element.dtype);
        let version = self.push(
            index,
            Op::Quantize(Quantize { out: element.clone() }),
            vec![input],
            &[name],
        )?[0];
        self.versions[id.0].push(version);
        Ok(version)
    }

    fn stored_as(&mut self, id: TensorId, element: &Element) -> TensorId {
        let values = constant(&self.plan.network.graph[id].contents).into_owned();
        self.constant(id, element.clone(), stored(element, values).into())
    }

    /// A version of the float constant `id`; an earlier one if that is the same.
    fn constant(&mut self, id: TensorId, element: Element, bytes: Vec<u8>) -> TensorId {
        let float = &self.plan.network.graph[id];
        let ty = TensorType::new(element, float.ty.shape.clone());
        let tensor = Tensor::new(&float.name, ty, Contents::Constant(Blob::new(bytes)));
        let earlier = self.versions[id.0].iter().copied().find(|&own| self.graph[own] == tensor);
        earlier.unwrap_or_else(|| {
            self.versions[id.0].push(self.graph.add_tensor(tensor));
            TensorId(self.graph.tensors.len() - 1)
        })
    }

    /// Adds the node that gives the results of the float node `index`.
    fn define(&mut self, index: usize, op: Op, inputs: Vec<TensorId>) -> Result<(), String> {
        let float = &self.plan.network.graph;
        let outputs = &float.nodes[index].outputs;
        let names: Vec<_> = outputs.iter().map(|&id| float[id].name.clone()).collect();
        for (id, result) in outputs.iter().zip(self.push(index, op, inputs, &names)?) {
            self.versions[id.0].push(result);
        }
        Ok(())
    }

    fn layer(&self, op: &Op, inputs: &[TensorId]) -> Result<Layer, String> {
        let operands = inputs.iter().map(|&id| self.graph[id].operand()).collect();
        Layer::infer(op.clone(), operands).map_err(|problem| problem.message)
    }

    fn push(
        &mut self,
        index: usize,
        op: Op,
        inputs: Vec<TensorId>,
        names: &[String],
    ) -> Result<Vec<TensorId>, String> {
        let name = names.first().cloned().unwrap_or_default();
        let layer = self.layer(&op, &inputs).map_err(|cause| format!("at `{name}`: {cause}"))?;
        let tensors = layer.results.into_iter().zip(names);
        let tensors = tensors.map(|(ty, name)| Tensor::new(name, ty, Contents::Runtime));
        let outputs: Vec<_> = tensors.map(|tensor| self.graph.add_tensor(tensor)).collect();
        self.graph.nodes.push(Node { name, op, inputs, outputs: outputs.clone() });
        self.origins.push(index);
        Ok(outputs)
    }
}

/// Whether TensorFlow Lite's kernel may overflow when it shifts a product to the left. A result with
/// the product's own scale, which needs no shift, loses nothing.
fn may_wrap(layer: &Layer) -> bool {
    let is_product = matches!(&layer.op, Op::Arithmetic(op) if op.kind == ArithmeticKind::Multiply);
    let unit: f64 = layer.operands.iter().map(|operand| operand.ty.element.scale()).product();
    let result = &layer.output().element;
    let spare_bits = if result.dtype == DType::I16 { 0 } else { 15 };
    is_product && unit / result.scale() >= f64::from(1 << spare_bits)
}

pub fn is_hard_swish(op: &Op) -> bool {
    matches!(op, Op::Unary(op) if op.kind == UnaryKind::HardSwish)
}
