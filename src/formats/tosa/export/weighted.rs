//! Convolutions and dense layers.

use super::{Export, Rescaling, require_integers, zero_point};
use crate::fixed_point::scaling;
use crate::formats::error::{Error, Result};
use crate::formats::tosa::schema::type_code;
use crate::formats::tosa::write::{Field, Id};
use crate::ops::{
    Activation, Convolution, ConvolutionKind, Dense, Layer, Padding, TransposeConv, Window, sums,
};
use crate::tensor::{Blob, DType};

/// TOSA wants the last window to end where the padded input does. Gives `input` without the rows
/// and columns that no window reaches, and the padding in TOSA's order.
pub fn fitted(out: &mut Export, mut input: Id, window: &Window) -> Result<(Id, Field)> {
    let [top, left, bottom, right] = window.sides_reached();
    for (axis, before) in [(0, top), (1, left)] {
        let reach = (window.output()[axis] - 1) * window.stride[axis] + window.span()[axis];
        if reach <= before {
            return Err(Error::new("its windows see nothing but padding"));
        }
        input = out.slice(input, axis + 1, 0, window.input[axis].min(reach - before));
    }
    Ok((input, Field::Sizes(vec![top, bottom, left, right])))
}

/// The unscaled sums. A grouped convolution is one for each group.
pub fn sums(
    out: &mut Export,
    op: &Convolution,
    operands: [Id; 3],
    zero_points: [i64; 2],
) -> Result<Id> {
    let [input, filter, bias] = operands;
    let (map, taps, dtype) = (out.shape(input), out.shape(filter), out.dtype(bias));
    let window = op.window(&map, &taps);
    let (input, padding) = fitted(out, input, &window)?;
    let attributes = [
        padding,
        Field::Sizes(op.stride.into()),
        Field::Sizes(op.dilation.into()),
        Field::Flag(false),
        Field::Int(type_code(dtype).expect("sums are integers")),
    ];
    let input_zero = out.zero_point(out.dtype(input), zero_points[0], false)?;
    let filter_zero = out.zero_point(DType::I8, zero_points[1], false)?;
    let [height, width] = window.output();
    if op.kind == ConvolutionKind::Depthwise {
        let filter = out.reshape(filter, &[taps[1], taps[2], map[3], taps[3] / map[3]]);
        let (inputs, shape) =
            ([input, filter, bias, input_zero, filter_zero], [map[0], height, width, taps[3]]);
        return Ok(out.apply("DEPTHWISE_CONV2D", &attributes, &inputs, dtype, &shape));
    }
    let (reads, groups) = (taps[3], map[3] / taps[3]);
    let writes = taps[0] / groups;
    let parts = (0..groups).map(|group| {
        let input = out.slice(input, 3, group * reads, reads);
        let [filter, bias] = [filter, bias].map(|id| out.rows(id, group * writes, writes));
        let inputs = [input, filter, bias, input_zero, filter_zero];
        out.apply("CONV2D", &attributes, &inputs, dtype, &[map[0], height, width, writes])
    });
    let parts: Vec<_> = parts.collect();
    if groups > 1 && dtype == DType::I64 {
        return Err(Error::new("TOSA cannot join the 48-bit sums of a grouped convolution"));
    }
    Ok(out.concat(&parts, 3))
}

impl Export {
    /// A slice of the first axis, which is a constant if `input` is.
    fn rows(&mut self, input: Id, start: usize, count: usize) -> Id {
        let mut shape = self.shape(input);
        let data = self.block.values[input.0].data.clone();
        let Some(data) = data.filter(|_| count < shape[0]) else {
            return self.slice(input, 0, start, count);
        };
        let row = data.len() / std::mem::replace(&mut shape.0[0], count);
        let part = Blob::new(data.bytes().slice(start * row..(start + count) * row));
        self.stored(self.dtype(input), &shape, part)
    }
}

pub fn convolution(out: &mut Export, op: &Convolution, layer: &Layer, inputs: &[Id]) -> Result<Id> {
    quantized(out, layer, inputs, op.activation, |out, operands, zero_points| {
        sums(out, op, operands, zero_points)
    })
}

pub fn transposed(
    out: &mut Export,
    op: &TransposeConv,
    layer: &Layer,
    inputs: &[Id],
) -> Result<Id> {
    let (shape, result) = (&layer.input().shape, &layer.output().shape);
    let window = op.window(shape, &layer.operands[1].ty.shape);
    let added = [0, 1].map(|axis| {
        let whole = (shape[axis + 1] - 1) * op.stride[axis] + window.size[axis];
        let cropped = window.sides()[axis] as i64;
        [-cropped, result[axis + 1] as i64 + cropped - whole as i64].map(|side| side as i32)
    });
    quantized(out, layer, inputs, op.activation, |out, [input, filter, bias], zero_points| {
        let dtype = out.dtype(bias);
        let attributes = [
            Field::Ints(added.concat()),
            Field::Sizes(op.stride.into()),
            Field::Flag(false),
            Field::Int(type_code(dtype).expect("sums are integers")),
        ];
        let input_zero = out.zero_point(out.dtype(input), zero_points[0], false)?;
        let inputs = [input, filter, bias, input_zero, out.vector(DType::I8, [zero_points[1]])];
        Ok(out.apply("TRANSPOSE_CONV2D", &attributes, &inputs, dtype, result))
    })
}

/// `summed` is given the input, filter and bias, and the zero points of the first two.
fn quantized(
    out: &mut Export,
    layer: &Layer,
    inputs: &[Id],
    activation: Activation,
    summed: impl FnOnce(&mut Export, [Id; 3], [i64; 2]) -> Result<Id>,
) -> Result<Id> {
    require_integers(layer)?;
    let (input, filter) = (&layer.input().element, &layer.operands[1].ty.element);
    let result = &layer.output().element;
    let filter_zero = match filter.dtype {
        DType::U8 => zero_point(filter),
        _ => sums::weight_zero_point(layer),
    };
    let operands = [inputs[0], inputs[1], bias(out, layer, inputs.get(2).copied())?];
    let mut sums = summed(out, operands, [zero_point(input), filter_zero])?;

    let multipliers = scaling::weighted(input, filter, result);
    let has_narrow_bias = layer.operands.get(2).is_some_and(|bias| bias.ty.dtype() == DType::I32);
    let rescaling = match scaling::rounded_once(layer) {
        Some(one) => Rescaling { rounds_twice: false, ..Rescaling::quantized(&[one], result) },
        None if input.dtype != DType::I16 => Rescaling::quantized(&multipliers, result),
        None if !has_narrow_bias => Rescaling::reduced(&multipliers, result),
        None => {
            sums = out.rescale(sums, &Rescaling::recentre([0, 0], DType::I32))?;
            Rescaling::quantized(&multipliers, result)
        }
    };
    let value = out.rescale(sums, &rescaling)?;
    Ok(out.activate(value, activation, result))
}

/// In the type of TOSA's sums.
fn bias(out: &mut Export, layer: &Layer, given: Option<Id>) -> Result<Id> {
    let dtype = if layer.input().dtype() == DType::I16 { DType::I64 } else { DType::I32 };
    let channels = layer.output().shape.depth();
    let Some(given) = given else { return Ok(out.vector(dtype, vec![0; channels])) };
    match layer.operands[2].contents.data() {
        _ if out.dtype(given) == dtype => Ok(out.reshape(given, &[channels])),
        Some(data) => Ok(out.vector(dtype, DType::I32.integers(data))),
        None => Err(Error::new("TOSA cannot widen a bias that is computed at run time")),
    }
}

/// A convolution of one pixel for each row.
pub fn dense(out: &mut Export, op: &Dense, layer: &Layer, inputs: &[Id]) -> Result<Id> {
    let (filter, mut inputs) = (&layer.operands[1].ty.shape, inputs.to_vec());
    let rows = layer.input().shape.elements() / filter[1];
    inputs[0] = out.reshape(inputs[0], &[rows, 1, 1, filter[1]]);
    inputs[1] = out.reshape(inputs[1], &[filter[0], 1, 1, filter[1]]);
    let pointwise = Convolution {
        kind: ConvolutionKind::Full,
        stride: [1, 1],
        dilation: [1, 1],
        padding: Padding::Valid,
        activation: op.activation,
        out: None,
    };
    let result = convolution(out, &pointwise, layer, &inputs)?;
    Ok(out.reshape(result, &layer.output().shape))
}
