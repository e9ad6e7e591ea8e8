//! MAX_POOL_2D and AVERAGE_POOL_2D.

use super::compose::{block, deliver, join};
use super::window::{VALID, import_padding, padding_code, width_first};
use super::{Export, Imported, Operator, Result, Source, activation, pad};
use crate::formats::tflite::Error;
use crate::graph::{Node, TensorId};
use crate::ops::{Op, Pool, PoolKind, Window};

/// An average with explicit padding is cut into at most this many pools.
const MAX_PIECES: usize = 4096;

pub fn import(source: &Source, kind: PoolKind) -> Imported {
    let options = source.options("Pool2D")?;
    source.on_all(Op::Pool(Pool {
        kind,
        padding: import_padding(options.int(0, 0))?,
        stride: options.pair(1, 0)?,
        size: options.pair(3, 0)?,
        activation: source.activation(options.int(5, 0))?,
        out: source.out_unless(&source.input_type(0)?.element),
    }))
}

pub fn export(op: &Pool, node: &Node, out: &mut Export) -> Result<()> {
    let input = node.inputs[0];
    let window = op.window(&out.ty(input).shape);
    let padding = padding_code(&window);
    let is_cut = padding.is_none() && op.kind == PoolKind::Average;
    let bands = [0, 1].map(|axis| if is_cut { bands(&window, axis) } else { Vec::new() });
    if bands[0].len() * bands[1].len() > MAX_PIECES {
        return Err(Error::new(format!(
            "TFLite cannot express an average padded by {}",
            op.padding
        ))
        .help("use `padding: same`, or pad less"));
    }
    activation::export(op.activation, node.outputs[0], out, |out, output, fused| match padding {
        Some(padding) => push(op, padding, fused, input, output, out),
        None if is_cut => average_in_pieces(op, &bands, fused, input, output, out),
        None => {
            let dtype = out.ty(input).dtype();
            let lowest =
                if dtype.is_float() { f32::MIN.into() } else { *dtype.range().start() as f64 };
            let padded = pad::surround(input, window.sides(), Some(lowest), out);
            push(op, VALID, fused, padded, output, out);
        }
    });
    Ok(())
}

fn push(op: &Pool, padding: i64, fused: i64, input: TensorId, output: TensorId, out: &mut Export) {
    let name = if op.kind == PoolKind::Max { "MAX_POOL_2D" } else { "AVERAGE_POOL_2D" };
    let ([stride_x, stride_y], [width, height]) = (width_first(op.stride), width_first(op.size));
    let operator = Operator::builtin(name, out.version(input, 2, 3), &[input], &[output]);
    out.push(operator.with_options("Pool2D", &[padding, stride_x, stride_y, width, height, fused]));
}

/// Neighbouring windows along one axis that cover equally much of the input.
struct Band {
    start: usize,
    size: usize,
    count: usize,
}

fn bands(window: &Window, axis: usize) -> Vec<Band> {
    let (before, stride) = (window.sides()[axis], window.stride[axis]);
    let mut bands: Vec<Band> = Vec::new();
    for origin in (0..window.output()[axis]).map(|index| index * stride) {
        let start = origin.saturating_sub(before);
        let size = (origin + window.size[axis] - before).min(window.input[axis]) - start;
        match bands.last_mut() {
            Some(last) if last.size == size && last.start + last.count * stride == start => {
                last.count += 1;
            }
            _ => bands.push(Band { start, size, count: 1 }),
        }
    }
    bands
}

/// Padding would count towards the mean, so each band is sliced out and averaged without any.
fn average_in_pieces(
    op: &Pool,
    [rows, columns]: &[Vec<Band>; 2],
    fused: i64,
    input: TensorId,
    output: TensorId,
    out: &mut Export,
) {
    let [batch, _, _, depth] = out.ty(input).shape.nhwc();
    let mut strips = Vec::new();
    for row in rows {
        let mut pieces = Vec::new();
        for column in columns {
            let reach = |band: &Band, axis: usize| (band.count - 1) * op.stride[axis] + band.size;
            let shape = [batch, reach(row, 0), reach(column, 1), depth];
            let slice = block(input, &[0, row.start, column.start, 0], &shape, out);
            let piece = out.temporary(output, [batch, row.count, column.count, depth]);
            push(
                &Pool { size: [row.size, column.size], ..op.clone() },
                VALID,
                fused,
                slice,
                piece,
                out,
            );
            pieces.push(piece);
        }
        strips.push(join(&pieces, 2, out));
    }
    join(&strips, 1, out);
    deliver(output, out);
}
