//! Runs a float or a quantized graph and keeps its hidden tensors.
//!
//! Products of matrices go through a GEMM in `f32` and are then rounded, which is far quicker than
//! the integer kernels and at most a step from them. All else runs on the reference kernels.

mod backward;
mod linear;
mod product;

use bytes::Bytes;

pub use self::backward::Derivatives;
pub use self::linear::{Linear, Weights};
use self::product::Product;
use super::rule;
use super::values::{reals, stored};
use crate::engine::reference::Kernel;
use crate::graph::{Graph, Node};
use crate::ops::{Layer, Op};
use crate::tensor::{Contents, DType, Element};

/// One node, ready to run.
pub struct Step {
    layer: Layer,
    method: Method,
}

enum Method {
    Linear(Linear, Weights),
    Product(Product),
    Kernel(Kernel),
}

impl Step {
    pub fn new(graph: &Graph, node: &Node) -> Result<Self, String> {
        let layer = graph.layer(node);
        let weighted = Linear::of(&layer).and_then(|linear| {
            let weights = Weights::of(&linear, &layer)?;
            Some(Method::Linear(linear, weights))
        });
        let method = match (weighted, &node.op) {
            (Some(method), _) => method,
            (_, Op::Matmul(op)) => Method::Product(Product::new(op, &layer)),
            _ => Method::Kernel(Kernel::for_node(graph, node).map_err(|error| error.message)?),
        };
        Ok(Self { layer, method })
    }

    pub fn linear(&self) -> Option<(&Linear, &Weights)> {
        match &self.method {
            Method::Linear(linear, weights) => Some((linear, weights)),
            _ => None,
        }
    }

    /// The results and then the changed states, given all operands.
    pub fn run(&self, operands: &[&[u8]]) -> Result<Vec<Bytes>, String> {
        let real = |index: usize| reals(&self.layer.operands[index].ty.element, operands[index]);
        let mut values = match &self.method {
            Method::Linear(linear, weights) => linear.forward(weights, &real(0)),
            Method::Product(product) => product.forward([&real(0), &real(1)]),
            Method::Kernel(kernel) => {
                let results = kernel.execute(operands).map_err(|error| error.message)?;
                return Ok(results.into_iter().map(Bytes::from).collect());
            }
        };
        let element = &self.layer.output().element;
        let [low, high] = self.bounds(element);
        values.iter_mut().for_each(|value| *value = value.clamp(low, high));
        Ok(vec![stored(element, values)])
    }

    /// The real range that the fused activation allows.
    fn bounds(&self, element: &Element) -> [f32; 2] {
        let activation = rule::activation(&self.layer.op);
        if element.dtype.is_float() {
            return activation.float_range();
        }
        let real = |bound: i64| ((bound - element.zero_point()) as f64 * element.scale()) as f32;
        activation.stored_range(element).map(real)
    }
}

impl Weights {
    /// `None` unless they are constants.
    fn of(linear: &Linear, layer: &Layer) -> Option<Self> {
        let (input, filter) = (&layer.input().element, &layer.operands[1]);
        let element = &filter.ty.element;
        let mut matrix =
            linear.rows_of(&reals(&Element::plain(element.dtype), filter.contents.data()?));
        let mut bias = match layer.operands.get(2) {
            Some(bias) => reals(&Element::plain(bias.ty.dtype()), bias.contents.data()?).into(),
            None => vec![0.0; linear.outputs],
        };
        if element.dtype != DType::F32 {
            let rows = matrix.chunks_exact_mut(linear.features()).zip(&mut bias);
            for (channel, (row, bias)) in rows.enumerate() {
                let (scale, zero) = (element.scale_at(channel), element.zero_point_at(channel));
                row.iter_mut().for_each(|weight| *weight = (*weight - zero as f32) * scale as f32);
                *bias *= (input.scale() * scale) as f32;
            }
        }
        Some(Self { matrix, bias })
    }
}

pub struct Executor<'a> {
    pub graph: &'a Graph,
    pub steps: Vec<Step>,
}

impl<'a> Executor<'a> {
    pub fn new(graph: &'a Graph) -> Result<Self, String> {
        let steps = graph.nodes.iter().map(|node| Step::new(graph, node));
        Ok(Self { graph, steps: steps.collect::<Result<_, _>>()? })
    }

    /// Every tensor's value in one inference from a fresh state.
    pub fn run(&self, inputs: Vec<Bytes>) -> Result<Vec<Bytes>, String> {
        let first = self.graph.tensors.iter().map(|tensor| match &tensor.contents {
            Contents::Constant(data) => data.bytes().clone(),
            Contents::State => tensor.first_values().into(),
            Contents::Runtime | Contents::Placeholder => Bytes::new(),
        });
        let mut values: Vec<_> = first.collect();
        self.graph.inputs.iter().zip(inputs).for_each(|(id, value)| values[id.0] = value);
        for (node, step) in self.graph.nodes.iter().zip(&self.steps) {
            let operands: Vec<_> = node.inputs.iter().map(|id| &values[id.0][..]).collect();
            let results = step.run(&operands)?;
            node.written().zip(results).for_each(|(id, value)| values[id.0] = value);
        }
        Ok(values)
    }
}

/// For each element of the shape `to`, the index of the element of `from` that broadcasts to it.
fn broadcast_indices(from: &[usize], to: &[usize]) -> Vec<u32> {
    let mut indices = vec![0];
    let mut stride = 1;
    let own = from.iter().rev().copied().chain(std::iter::repeat(1));
    for (&extent, own) in to.iter().rev().zip(own) {
        let step = if own == 1 { 0 } else { stride };
        let copy = |at: u32| indices.iter().map(move |index| index + at * step);
        indices = (0..extent as u32).flat_map(copy).collect();
        stride *= own as u32;
    }
    indices
}
