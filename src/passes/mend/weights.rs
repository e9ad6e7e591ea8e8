//! Filters and biases whose scales or zero points the kernels cannot take as they are.

use super::Mender;
use crate::graph::{Builder, Tensor, TensorId};
use crate::ops::{Concat, Convolution, ConvolutionKind, Layer, Op, Rearrange};
use crate::tensor::{DType, Element, Quantization, TensorType};

/// With this factor, any sum but 0 saturates an 8-bit result.
const SATURATING_FACTOR: f64 = 1024.0;

impl Mender {
    /// Kernels add a bias as it is stored, and never look at its scale or zero point.
    pub(super) fn with_bias_as_stored(
        &mut self,
        layer: &Layer,
        inputs: &[TensorId],
        index: usize,
    ) -> Option<TensorId> {
        let mut inputs = inputs.to_vec();
        let plain = Element::plain(self.graph.ty(inputs[index]).dtype());
        inputs[index] = self.relabelled(inputs[index], plain)?;
        self.apply(layer.op.clone(), &inputs)
    }

    /// Lowers the scale of each channel whose results saturate anyway.
    pub(super) fn with_saturating_channels(
        &mut self,
        layer: &Layer,
        inputs: &[TensorId],
    ) -> Option<TensorId> {
        let (input, filter) = (&layer.input().element, &layer.operands[1].ty.element);
        let (weights, to) = (filter.quantization.as_ref()?, &layer.output().element);
        let largest = SATURATING_FACTOR * to.scale() / input.scale();
        let Some(largest) = Some(largest as f32).filter(|scale| *scale > 0.0) else {
            return self.at_a_coarser_scale(layer, inputs);
        };
        let scales = weights.scales().iter().map(|scale| scale.min(largest)).collect();
        let quantization = Quantization::per_axis(
            scales,
            weights.zero_points().to_vec(),
            weights.axis().unwrap_or(0),
        );
        let mut inputs = inputs.to_vec();
        inputs[1] = self.relabelled(inputs[1], Element { dtype: filter.dtype, quantization })?;
        self.apply(layer.op.clone(), &inputs)
    }

    /// Subtracts each channel's zero point from its weights. A difference beyond `i8` is spread over
    /// several weights, each of which reads its own copy of the input channel.
    pub(super) fn with_centred_weights(
        &mut self,
        layer: &Layer,
        inputs: &[TensorId],
    ) -> Option<TensorId> {
        let (filter, mut op) = (&layer.operands[1], layer.op.clone());
        let weights =
            filter.ty.element.quantization.as_ref().filter(|_| filter.ty.dtype() == DType::I8)?;
        let (mut axis, mut shape) = (weights.axis()?, filter.ty.shape.clone());
        let (channels, inner) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
        let stored = DType::I8.integers(filter.contents.data()?).enumerate();
        let mut centred: Vec<_> = stored
            .map(|(at, value)| value - weights.zero_point_at(at / inner % channels))
            .collect();
        let copies = centred.iter().map(|&value| part_count(value)).max()?;
        let mut inputs = inputs.to_vec();
        if copies > 1 {
            if let Op::Convolution(Convolution {
                kind: kind @ ConvolutionKind::Depthwise, ..
            }) = &mut op
            {
                // The same as a convolution with a group for each input channel.
                let taps = centred.len() / channels;
                centred = (0..centred.len())
                    .map(|at| centred[at % taps * channels + at / taps])
                    .collect();
                (*kind, axis, shape) =
                    (ConvolutionKind::Full, 0, [channels, shape[1], shape[2], 1].into());
            }
            *shape.0.last_mut()? *= copies;
            inputs[0] = self.with_repeated_channels(inputs[0], copies)?;
        }
        let quantization = Quantization::per_axis(weights.scales().to_vec(), vec![0], axis);
        let ty = TensorType::new(Element { dtype: DType::I8, quantization }, shape);
        let parts = centred.into_iter().flat_map(|value| parts(value).take(copies));
        inputs[1] = self.graph.integers(ty, parts);
        self.apply(op, &inputs)
    }

    fn with_repeated_channels(&mut self, input: TensorId, copies: usize) -> Option<TensorId> {
        let mut shape = self.graph.ty(input).shape.clone();
        let column =
            self.graph.apply(Op::Rearrange(Rearrange::ExpandDims { axis: -1 }), &[input]).ok()?;
        let join = Op::Concat(Concat { axis: -1, new_axis: false, out: None });
        let repeated = self.graph.apply(join, &vec![column; copies]).ok()?;
        *shape.0.last_mut()? *= copies;
        self.graph.reshaped(repeated, &shape).ok()
    }

    /// The same stored values as another `element`.
    fn relabelled(&mut self, id: TensorId, element: Element) -> Option<TensorId> {
        let Tensor { ty, contents, .. } = self.graph[id].clone();
        match contents.is_constant() {
            true => {
                Some(self.graph.add_tensor(Tensor::new("", TensorType { element, ..ty }, contents)))
            }
            false => self.graph.reinterpreted(id, &element).ok(),
        }
    }
}

/// `i8` values that add up to `value`, and then zeros.
fn parts(mut value: i64) -> impl Iterator<Item = i64> {
    std::iter::repeat_with(move || {
        let part = DType::I8.saturate(value);
        value -= part;
        part
    })
}

fn part_count(value: i64) -> usize {
    parts(value).take_while(|&part| part != 0).count()
}
