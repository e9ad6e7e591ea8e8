//! Applies a function of 8-bit values as cheaply as it can be: by addressing, within the
//! operations that compute its input, or in a pass of its own.

use std::sync::Arc;

use super::{Builder, Map, Pointwise, element};
use crate::ethosu::program::{
    Activation, Element, Elementwise, Function, Kernel, Operation, Pooling, Table,
};
use crate::graph::{Graph, Node, TensorId, Uses};
use crate::ops::{Border, Integer, Layer, Lookup, Op};
use crate::passes::tables::tabulate;

/// A node's result as a function of `source`.
pub struct Tabulated {
    source: TensorId,
    /// The stored result for each stored value of `source`, from the least upwards.
    results: [i32; Lookup::ENTRIES],
    /// Whether all that reads the result subtracts its zero point first, and is in this run.
    is_read_centred: bool,
}

impl Tabulated {
    pub fn of(graph: &Graph, node: &Node, uses: &Uses, shared: &[bool]) -> Option<Self> {
        let (source, results) = tabulate(graph, node)?;
        let is_read_centred = is_read_centred(graph, node.outputs[0], uses, shared);
        Some(Self { source, results, is_read_centred })
    }
}

fn is_read_centred(graph: &Graph, id: TensorId, uses: &Uses, shared: &[bool]) -> bool {
    let all = |id: TensorId, suits: &dyn Fn(&Node) -> bool| {
        !shared[id.0] && uses.readers(id).all(|node| suits(&graph.nodes[node]))
    };
    let has_constant_weights =
        |node: &Node| node.inputs[1..].iter().all(|&id| graph[id].contents.is_constant());
    let convolves =
        |node: &Node| matches!(node.op, Op::Convolution(_)) && has_constant_weights(node);
    all(id, &|node| match &node.op {
        Op::Dense(_) => has_constant_weights(node),
        // The convolution pads by itself then.
        Op::Pad(pad) => {
            let is_spatial =
                [&pad.before, &pad.after].iter().all(|at| matches!(at[..], [0, _, _, 0]));
            pad.border == Border::Zero && is_spatial && all(node.outputs[0], &convolves)
        }
        _ => convolves(node),
    })
}

/// `is_needed` says whether a later node reads a tensor.
pub(super) fn lower(
    builder: &mut Builder,
    lookup: &Tabulated,
    layer: &Layer,
    is_needed: impl Fn(TensorId) -> bool,
) {
    let input = builder.tensor(lookup.source);
    let to = element(layer.output().dtype());
    let mapping = Mapping { from: input.element, to, results: &lookup.results };
    let shift = mapping.shift();

    if let Some(Shift { offset, .. }) = shift.filter(|shift| shift.keeps_every_value(to)) {
        if input.element == to {
            return builder.define(0, &input);
        }
        let zero_point = layer.output().element.zero_point() as i32 - offset;
        if lookup.is_read_centred && builder.define_centred(&input.with_zero_point(zero_point)) {
            return;
        }
    }
    if let Some(writers) = builder.sole_writers(&input, is_needed) {
        for writer in writers {
            match shift.filter(|shift| shift.suits(writer, &mapping)) {
                Some(shift) => shift.append_to(writer, &mapping),
                None => mapping.append_to(writer),
            }
        }
        return builder.define(0, &Map { element: to, ..input });
    }
    // These operators lower to one operation anyway, which needs no table in flash.
    if matches!(layer.op, Op::Arithmetic(_) | Op::Quantize(_) | Op::Integer(Integer::Rescale(_))) {
        return super::lower_layer(builder, layer);
    }
    own_pass(builder, &input, &mapping);
}

/// A `lookup` whose input may be a constant or a state.
pub(super) fn lower_alone(builder: &mut Builder, layer: &Layer) {
    let (input, results) = (builder.input(0), &Lookup::entries(layer));
    let to = element(layer.output().dtype());
    own_pass(builder, &input, &Mapping { from: input.element, to, results });
}

fn own_pass(builder: &mut Builder, input: &Map, mapping: &Mapping) {
    let output = builder.output(0);
    let input = builder.reshape(input, &output.shape());
    match mapping.shift() {
        Some(Shift { offset, bounds }) => {
            // A stored value whose image is within the bounds, so that both zero points fit.
            let pass = Pointwise::identity(&input.with_zero_point(bounds.0 - offset));
            builder.write(&output.with_zero_point(bounds.0), pass.clamp(Some(bounds)));
        }
        None => {
            let table = table(input.element, |stored| mapping.at(stored) as u8);
            let output = Map { element: input.element, ..output.raw() };
            builder.write(&output, Pointwise::identity(&input.raw()).function(table));
        }
    }
}

/// The table of `entry` for each stored value of `element`.
fn table(element: Element, entry: impl Fn(i32) -> u8) -> Function {
    let entries = std::array::from_fn(|index| entry(element.range().0 + index as i32));
    Function::Table(Table::Bytes(Arc::new(entries)))
}

/// A function from one 8-bit type to another.
struct Mapping<'a> {
    from: Element,
    to: Element,
    results: &'a [i32; 256],
}

impl Mapping<'_> {
    /// Only the low byte of `stored` counts.
    fn at(&self, stored: i32) -> i32 {
        self.results[usize::from((stored - self.from.range().0) as u8)]
    }

    fn shift(&self) -> Option<Shift> {
        let ((least, greatest), bounds) = (self.from.range(), (self.results[0], self.results[255]));
        let foot = (least..=greatest).take_while(|&stored| self.at(stored) == bounds.0).last()?;
        let offset = bounds.0 - foot;
        let agrees = |stored: i32| self.at(stored) == (stored + offset).clamp(bounds.0, bounds.1);
        (bounds.0 <= bounds.1 && (least..=greatest).all(agrees)).then_some(Shift { offset, bounds })
    }

    /// Gives `writer` the mapping as its table, composed with its clamp and any table that it has.
    fn append_to(&self, writer: &mut Operation) {
        let (element, Activation { clamp, function }) =
            (writer.output.element, std::mem::take(&mut writer.activation));
        let (low, high) = clamp.unwrap_or(element.range());
        let before = |result: i32| match &function {
            Some(Function::Table(Table::Bytes(entries))) => {
                entries[(result - element.range().0) as usize].into()
            }
            _ => result,
        };
        let entry = |result: i32| self.at(before(result.clamp(low, high))) as u8;
        writer.activation.function = Some(table(element, entry));
    }
}

/// A mapping that adds `offset` and then clamps, which needs no table.
#[derive(Clone, Copy)]
struct Shift {
    offset: i32,
    bounds: (i32, i32),
}

impl Shift {
    fn keeps_every_value(self, to: Element) -> bool {
        self.bounds == to.range()
    }

    /// Whether `writer` can apply the shift through its output zero point and its clamp.
    fn suits(self, writer: &Operation, mapping: &Mapping) -> bool {
        let rescales = match writer.kernel {
            Kernel::Convolution(_)
            | Kernel::Depthwise(_)
            | Kernel::Matmul { .. }
            | Kernel::Product { .. } => true,
            Kernel::Indexed { .. } | Kernel::Resize(_) | Kernel::Reorder(_) => false,
            Kernel::Pool { mode, scale, window } => {
                // Only a single tap may change the type.
                let may_convert = mapping.from == mapping.to || window.size == [1, 1];
                mode == Pooling::Average && scale.is_some() && may_convert
            }
            Kernel::Elementwise { mode, .. } => {
                matches!(
                    mode,
                    Elementwise::Add(_) | Elementwise::Multiply | Elementwise::Subtract(_)
                )
            }
        };
        let (least, greatest) = mapping.to.range();
        let fits = (least..=greatest).contains(&(writer.output.zero_point + self.offset));
        let only_clamps = self.offset == 0 && mapping.from == mapping.to;
        let is_plain =
            writer.activation.function.is_none() && writer.output.element == mapping.from;
        is_plain && (only_clamps || rescales && fits)
    }

    fn append_to(self, writer: &mut Operation, mapping: &Mapping) {
        let (low, high) = writer.activation.clamp.unwrap_or(mapping.from.range());
        writer.activation.clamp = Some((mapping.at(low), mapping.at(high)));
        writer.output.element = mapping.to;
        writer.output.zero_point += self.offset;
    }
}
