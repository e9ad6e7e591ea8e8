//! Reads the trained values of a module that `avior export` wrote.

use std::collections::{BTreeMap, BTreeSet};

use safetensors::{Dtype, SafeTensors};

use super::names::Names;
use super::{NCHW, real};
use crate::diagnostics::alternatives;
use crate::formats::error::{Error, Result};
use crate::graph::{Builder, Graph, Node, TensorId};
use crate::ops::{ConvolutionKind, Op};
use crate::tensor::{Contents, DType};

/// PyTorch's default, which a `state_dict` does not record.
const NORM_EPSILON: f32 = 1e-5;
/// What `torch.compile` and the parallel wrappers put before every key.
const WRAPPERS: [&str; 2] = ["_orig_mod.", "module."];
const AGAIN: &str = "train the module that `avior export` writes for the sketch as it is now";

/// Axis `i` of PyTorch's weight is axis `order[i]` of the filter.
fn weight_order(op: &Op) -> &'static [usize] {
    match op {
        Op::Convolution(op) if op.kind == ConvolutionKind::Full => &NCHW,
        Op::Convolution(_) | Op::TransposeConv(_) => &[3, 0, 1, 2],
        _ => &[0, 1],
    }
}

pub fn weight_shape(op: &Op, filter: &[usize]) -> Vec<usize> {
    weight_order(op).iter().map(|&axis| filter[axis]).collect()
}

/// The float graph of `sketch` with the values of the safetensors `file`. It has the same nodes,
/// and each layer with weights has a filter and a bias of its own.
pub fn trained(sketch: &Graph, file: &[u8]) -> Result<Graph> {
    let mut graph = real::graph(sketch)?;
    let (names, mut stored) = (Names::of(&graph), StateDict::read(file)?);
    let untrained = graph.clone();
    for (index, node) in untrained.nodes.iter().enumerate() {
        let others =
            if real::has_weights(&untrained, node) { &node.inputs[..1] } else { &node.inputs };
        for &id in others.iter().filter(|&&id| untrained[id].contents == Contents::Placeholder) {
            let shape = &untrained[id].ty.shape;
            let order =
                if shape.rank() == 4 { NCHW.into() } else { Vec::from_iter(0..shape.rank()) };
            let constant = graph.floats(shape, stored.take(names.tensor(id), shape, &order)?);
            graph[id].contents = graph[constant].contents.clone();
        }
        if real::has_weights(&untrained, node) {
            let module = names.tensor(names.owner(node, 1));
            let [filter, bias] = weights(&mut graph, node, module, &mut stored)?;
            graph.nodes[index].inputs = vec![node.inputs[0], filter, bias];
        }
    }
    stored.require_all_taken()?;
    Ok(graph)
}

/// The filter and the bias of `node`, with any batch normalisation called `MODULE_bn` folded in.
fn weights(
    graph: &mut Graph,
    node: &Node,
    module: &str,
    stored: &mut StateDict,
) -> Result<[TensorId; 2]> {
    let (shape, order) = (graph[node.inputs[1]].ty.shape.clone(), weight_order(&node.op));
    let mut filter = stored.take(&format!("{module}.weight"), &shape, order)?;
    let channels = graph[node.outputs[0]].ty.shape.depth();
    let is_normalised = stored.tensors.contains_key(&*format!("{module}_bn.running_var"));
    let has_bias = stored.tensors.contains_key(&*format!("{module}.bias"));
    let mut vector = |key: &str| stored.take(&format!("{module}{key}"), &[channels], &[0]);
    let needs_bias = has_bias || node.inputs.len() > 2 && !is_normalised;
    let mut bias = if needs_bias { vector(".bias")? } else { vec![0.0; channels] };
    if is_normalised {
        let (gain, offset) = (vector("_bn.weight")?, vector("_bn.bias")?);
        let (mean, variance) = (vector("_bn.running_mean")?, vector("_bn.running_var")?);
        let factor = |channel: usize| gain[channel] / (variance[channel] + NORM_EPSILON).sqrt();
        let axis = if let Op::Convolution(op) = &node.op { op.channel_axis() } else { 0 };
        let inner: usize = shape[axis + 1..].iter().product();
        filter.iter_mut().enumerate().for_each(|(at, w)| *w *= factor(at / inner % channels));
        bias.iter_mut()
            .enumerate()
            .for_each(|(at, b)| *b = (*b - mean[at]) * factor(at) + offset[at]);
    }
    Ok([graph.floats(&shape, filter), graph.floats(&[channels], bias)])
}

struct StateDict<'a> {
    tensors: BTreeMap<String, safetensors::tensor::TensorView<'a>>,
    taken: BTreeSet<String>,
}

impl<'a> StateDict<'a> {
    fn read(file: &'a [u8]) -> Result<Self> {
        let mut all =
            SafeTensors::deserialize(file).map(|file| file.tensors()).map_err(|error| {
                Error::new(format!("it is not a safetensors file ({error})"))
                    .help("save the `state_dict` with `safetensors.torch.save_file`")
            })?;
        let is_wrapped =
            |key: &str, prefix| key.strip_prefix(prefix).is_some_and(|rest| rest.contains('.'));
        while let Some(prefix) = WRAPPERS.into_iter().find(|&prefix| {
            all.iter().all(|(key, _)| key.starts_with(prefix))
                && all.iter().any(|(key, _)| is_wrapped(key, prefix))
        }) {
            all.iter_mut().for_each(|(key, _)| key.replace_range(..prefix.len(), ""));
        }
        all.retain(|(key, _)| !key.ends_with(".num_batches_tracked"));
        Ok(Self { tensors: all.into_iter().collect(), taken: BTreeSet::new() })
    }

    /// The values of `key` for a tensor of `shape`, of which PyTorch holds the axes in `order`.
    fn take(&mut self, key: &str, shape: &[usize], order: &[usize]) -> Result<Vec<f32>> {
        let missing = || Error::new(format!("it has no `{key}`")).help(AGAIN);
        let tensor = self.tensors.get(key).ok_or_else(missing)?;
        let held: Vec<_> = order.iter().map(|&axis| shape[axis]).collect();
        if tensor.shape() != held {
            let found = tensor.shape();
            return Err(Error::new(format!("`{key}` is {found:?}, and the sketch needs {held:?}"))
                .help(AGAIN));
        }
        let data = tensor.data();
        let values: Vec<f32> = match tensor.dtype() {
            Dtype::F32 => DType::F32.floats(data).map(|value| value as f32).collect(),
            Dtype::F16 => DType::F16.floats(data).map(|value| value as f32).collect(),
            Dtype::BF16 => {
                data.as_chunks().0.iter().map(|&b| half::bf16::from_le_bytes(b).into()).collect()
            }
            Dtype::F64 => {
                data.as_chunks().0.iter().map(|&b| f64::from_le_bytes(b) as f32).collect()
            }
            other => return Err(Error::new(format!("`{key}` holds {other}, and not floats"))),
        };
        if !values.iter().all(|value| value.is_finite()) {
            return Err(Error::new(format!("`{key}` holds NaN or infinity"))
                .help("the training has diverged"));
        }
        self.taken.insert(key.to_owned());
        let stride = |axis: usize| shape[axis + 1..].iter().product::<usize>();
        let strides: Vec<_> = order.iter().map(|&axis| (stride(axis), shape[axis])).collect();
        let source = |at: usize| {
            strides.iter().fold(0, |sum, (stride, extent)| sum * extent + at / stride % extent)
        };
        Ok((0..values.len()).map(|at| values[source(at)]).collect())
    }

    /// A layer that was added in PyTorch alone would be left out in silence.
    fn require_all_taken(&self) -> Result<()> {
        let left = self.tensors.keys().filter(|key| !self.taken.contains(*key));
        match Vec::from_iter(left.take(4).map(|key| key.escape_debug())) {
            none if none.is_empty() => Ok(()),
            some => Err(Error::new(format!("the sketch has no place for {}", alternatives(some)))
                .help(AGAIN)),
        }
    }
}
