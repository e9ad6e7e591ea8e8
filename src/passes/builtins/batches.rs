//! SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND. TensorFlow writes a dilated convolution as an ordinary
//! one between the two.

use crate::graph::{Builder, Editor, Node, Patch, TensorId};
use crate::ops::{Border, Convolution, Op, Pad, Padding, Rearrange, Window};
use crate::passes::pass;
use crate::tensor::Shape;

pass!(pub DILATE, "dilate", Rule(dilate));
pass!(pub SPELL_OUT_BATCHES, "spell-out-batches", Rule(spell_out));

const TO_BATCH: &str = "SPACE_TO_BATCH_ND";

/// The parameters of either operator. They concern the axes that follow the batch.
pub struct Batches {
    blocks: Vec<usize>,
    /// For each of those axes: the padding, or what is cropped, before and after.
    margins: Vec<[usize; 2]>,
    /// The shape of the side with the smaller batch, margins included.
    padded: Vec<usize>,
    pub result: Shape,
}

impl Batches {
    /// `None` unless the parameters suit the `input`.
    pub fn new(name: &str, input: &[usize], blocks: Vec<usize>, margins: &[usize]) -> Option<Self> {
        let copies = Shape::from(&blocks[..]).elements();
        if input.len() <= blocks.len() || margins.len() != 2 * blocks.len() || copies == 0 {
            return None;
        }
        let divided = |a: usize, b| a.is_multiple_of(b).then(|| a / b);
        let margins = margins.as_chunks().0.to_vec();
        let (mut padded, mut result) = (input.to_vec(), input.to_vec());
        for (axis, (&block, [before, after])) in (1..).zip(blocks.iter().zip(&margins)) {
            (padded[axis], result[axis]) = match name == TO_BATCH {
                true => {
                    (input[axis] + before + after, divided(input[axis] + before + after, block)?)
                }
                false => (input[axis] * block, (input[axis] * block).checked_sub(before + after)?),
            };
        }
        result[0] = if name == TO_BATCH {
            input[0].checked_mul(copies)?
        } else {
            divided(input[0], copies)?
        };
        padded[0] = input[0].min(result[0]);
        Some(Self { blocks, margins, padded, result: Shape(result) })
    }

    /// The parameters of `node`, and whether it moves space to the batch.
    fn of(graph: &Editor, node: &Node) -> Option<(Self, bool)> {
        let (Op::Foreign(op), &[input, blocks, margins], &[output]) =
            (&node.op, &node.inputs[..], &node.outputs[..])
        else {
            return None;
        };
        let sizes = |id: TensorId| -> Option<Vec<usize>> {
            let values = graph[id].ty.dtype().integers(graph[id].contents.data()?);
            values.map(|value| u16::try_from(value).ok().map(usize::from)).collect()
        };
        let is_either = !op.custom && [TO_BATCH, "BATCH_TO_SPACE_ND"].contains(&&*op.name);
        let found = Self::new(
            &op.name,
            &graph[input].ty.shape,
            is_either.then(|| sizes(blocks))??,
            &sizes(margins)?,
        )?;
        (found.result == graph[output].ty.shape).then_some((found, op.name == TO_BATCH))
    }
}

/// The node that computes `id`, for it alone, apart from changes of shape.
fn maker(graph: &Editor, id: TensorId) -> Option<&Node> {
    let reshapes = |node: &&Node| {
        matches!(
            node.op,
            Op::Reshape(_)
                | Op::Rearrange(Rearrange::ExpandDims { .. } | Rearrange::Squeeze { .. })
        )
    };
    let node = graph.private_writer(id)?;
    if reshapes(&node) { Some(&graph[graph.writer(node.inputs[0])?]) } else { Some(node) }
}

fn dilate(graph: &Editor, node: usize) -> Option<Patch<'_>> {
    let last = &graph[node];
    let (Some((back, false)), convolution) =
        (Batches::of(graph, last), maker(graph, *last.inputs.first()?)?)
    else {
        return None;
    };
    let Op::Convolution(op) = &convolution.op else { return None };
    let first = maker(graph, convolution.inputs[0])
        .or_else(|| Some(&graph[graph.writer(convolution.inputs[0])?]))?;
    let Some((forth, true)) = Batches::of(graph, first) else { return None };
    let ty = |id: TensorId| &graph[id].ty;
    let (input, output, seen) =
        (first.inputs[0], last.outputs[0], &ty(convolution.inputs[0]).shape);
    let window = op.window(seen, &ty(convolution.inputs[1]).shape);
    let is_plain = op.stride == [1, 1] && op.dilation == [1, 1] && window.sides() == [0; 4];
    let keeps_scales = ty(input).element == ty(first.outputs[0]).element
        && ty(last.inputs[0]).element == ty(output).element;
    if !is_plain || !keeps_scales || forth.blocks != back.blocks || forth.blocks.len() > 2 {
        return None;
    }
    // A convolution over one axis has been given another of extent 1, before or after its own.
    let lifted = |shape: &[usize], at: usize| match shape.len() {
        3 => [&shape[..at], &[1], &shape[at..]].concat(),
        _ => shape.to_vec(),
    };
    let fits = |&at: &usize| {
        lifted(&forth.result, at) == seen[..]
            && lifted(&ty(last.inputs[0]).shape, at) == ty(convolution.outputs[0]).shape[..]
    };
    let added = [2, 1].into_iter().find(fits)?;
    let skipped = usize::from(added == 1 && forth.result.rank() == 3);
    let (mut dilation, mut sides) = ([1; 2], [0; 4]);
    for (index, &block) in forth.blocks.iter().enumerate().take(forth.result.rank() - 2) {
        dilation[index + skipped] = block;
        for end in 0..2 {
            sides[index + skipped + 2 * end] =
                forth.margins[index][end].checked_sub(back.margins[index][end])?;
        }
    }
    let mut patch = Patch::new(graph);
    let shape = lifted(&ty(input).shape, added);
    let dilated = Window { input: [shape[1], shape[2]], dilation, ..window };
    let usual = [Padding::Valid, Padding::Same]
        .into_iter()
        .find(|&padding| Window { padding, ..dilated }.sides() == sides);
    let op =
        Convolution { dilation, padding: usual.unwrap_or(Padding::Explicit(sides)), ..op.clone() };
    let inputs = [&[patch.reshaped(input, &shape).ok()?], &convolution.inputs[1..]].concat();
    let result = patch.apply(Op::Convolution(op), &inputs).ok()?;
    let has_room = forth.blocks.len() + 2 <= forth.result.rank();
    (has_room && patch.ty(result).shape[..] == lifted(&back.result, added)).then_some(())?;
    let result = patch.reshaped(result, &back.result).ok()?;
    patch.replace(output, result);
    Some(patch)
}

/// Padding, and a transposition of the blocks' axes to the front; or the reverse.
fn spell_out(graph: &Editor, node: usize) -> Option<Patch<'_>> {
    let node = &graph[node];
    let (Batches { blocks, margins, padded, result }, to_batch) = Batches::of(graph, node)?;
    let (mut patch, count) = (Patch::new(graph), blocks.len());
    // Each axis is split into whole blocks and the position within one.
    let mut split = vec![padded[0]];
    split.extend(
        blocks.iter().zip(&padded[1..]).flat_map(|(&block, extent)| [extent / block, block]),
    );
    split.extend(&padded[count + 1..]);
    let (within, whole) =
        ((0..count).map(|axis| 2 * axis + 2), (0..count).map(|axis| 2 * axis + 1));
    let order: Vec<_> = within.chain([0]).chain(whole).chain(2 * count + 1..split.len()).collect();
    let side = |end: usize| -> Vec<_> {
        (0..padded.len())
            .map(|axis| margins.get(axis.wrapping_sub(1)).map_or(0, |both| both[end]))
            .collect()
    };
    let has_margins = margins.iter().any(|both| *both != [0, 0]);
    let mut value = patch.reinterpreted(node.inputs[0], &graph[node.outputs[0]].ty.element).ok()?;
    if to_batch {
        if has_margins {
            value = patch
                .apply(
                    Op::Pad(Pad { before: side(0), after: side(1), border: Border::Zero }),
                    &[value],
                )
                .ok()?;
        }
        value = patch.reshaped(value, &split).ok()?;
        value = patch.transposed(value, &order).ok()?;
        value = patch.reshaped(value, &result).ok()?;
    } else {
        let moved: Vec<_> = order.iter().map(|&axis| split[axis]).collect();
        let back: Vec<_> =
            (0..order.len()).filter_map(|axis| order.iter().position(|&own| own == axis)).collect();
        value = patch.reshaped(value, &moved).ok()?;
        value = patch.transposed(value, &back).ok()?;
        value = patch.reshaped(value, &padded).ok()?;
        value = patch.sliced(value, &side(0), &result).ok()?;
    }
    patch.replace(node.outputs[0], value);
    Some(patch)
}
