//! The cost volume of floats, as a few builtins for each displacement.

use super::compose::{block, deliver, join};
use super::{Export, Operator, Result, pad, pool};
use crate::formats::tflite::Error;
use crate::graph::Node;
use crate::ops::{Activation, Correlation, Padding, Pool, PoolKind};
use crate::tensor::{Shape, TensorType};

const MAX_DISPLACEMENTS: usize = 4096;

pub fn export(op: &Correlation, node: &Node, out: &mut Export) -> Result<()> {
    let output = node.outputs[0];
    let [batch, rows, columns, displacements] = out.ty(output).shape.nhwc();
    if !out.ty(output).dtype().is_float() {
        return Err(Error::new("TFLite has no operators that round as a quantized `correlation`")
            .help("leave it on the NPU with `avior build`; `avior run` executes it anywhere"));
    }
    if displacements > MAX_DISPLACEMENTS {
        return Err(Error::new(format!("{displacements} displacements are too many for TFLite"))
            .help("use a smaller `max_displacement` or a larger `stride2`"));
    }
    let input = out.ty(node.inputs[0]);
    let [height, width] = op.padded_pixels(&input.shape).output();
    let padded =
        TensorType::new(input.element.clone(), [batch, height, width, input.shape.depth()]);
    if padded.bytes() > Shape::MAX_ELEMENTS {
        return Err(Error::new(format!("the padded input, `{padded}`, is too large for TFLite"))
            .help("pad less"));
    }
    let [a, b] = [0, 1].map(|index| match op.sides() {
        [0, 0, 0, 0] => node.inputs[index],
        sides => pad::surround(node.inputs[index], sides, None, out),
    });
    let [height, width] = [rows, columns].map(|count| (count - 1) * op.stride1 + op.kernel_size);
    let shape = [batch, height, width, out.ty(a).shape.depth()];
    let (centre, first) = (op.max_displacement, op.max_displacement % op.stride2);
    let (a, depth_axis) = (block(a, &[0, centre, centre, 0], &shape, out), out.sizes(&[3]));
    let cost = |channel| {
        let [down, right] = op.displacement(channel);
        let b = block(b, &[0, first + down, first + right, 0], &shape, out);
        let (name, table) = if op.multiplies { ("MUL", "Mul") } else { ("SUB", "Sub") };
        let mut terms = out.temporary(a, shape);
        out.push(Operator::builtin(name, 1, &[a, b], &[terms]).with_options(table, &[0]));
        if !op.multiplies {
            let differences = std::mem::replace(&mut terms, out.temporary(a, shape));
            out.push(Operator::builtin("ABS", 1, &[differences], &[terms]));
        }
        let mean = out.temporary(a, [batch, height, width, 1]);
        let operator = Operator::builtin("MEAN", 1, &[terms, depth_axis], &[mean]);
        out.push(operator.with_options("Reducer", &[1]));
        mean
    };
    let costs: Vec<_> = (0..displacements).map(cost).collect();
    let volume = join(&costs, 3, out);
    if op.kernel_size == 1 && op.stride1 == 1 {
        deliver(output, out);
        return Ok(());
    }
    let patches = Pool {
        kind: PoolKind::Average,
        size: [op.kernel_size; 2],
        stride: [op.stride1; 2],
        padding: Padding::Valid,
        activation: Activation::None,
        out: None,
    };
    pool::export(&patches, &Node { inputs: vec![volume], ..node.clone() }, out)
}
