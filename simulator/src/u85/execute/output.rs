//! The output stage: scale, add the zero point, clamp, look up.

use avior_rt::npu::u85::{ElementwiseMode, PoolMode};

use super::array::INDEX_SHIFT;
use super::wrap;
use crate::execute::output::{look_up, scale};
use crate::execute::{Filters, sigmoid};
use crate::stream::{Element, Rounding, Scale};
use crate::u85::kernel::{Function, Kernel, Output, Scaling, Table, TableKind};
use crate::violation::{Checked, fault, require};

/// `filters` are those of the chain's first kernel.
pub(super) fn scale_results(
    kernel: &Kernel,
    stage: &Output,
    filters: Option<&Filters>,
    values: &mut [i64],
) -> Checked {
    let Scaling { scale: global, rounding } = stage.scaling;
    if let Some(filters) = filters.filter(|_| stage.scale_stream.is_some()) {
        for pixel in values.chunks_exact_mut(filters.scales.len()) {
            for (value, channel) in pixel.iter_mut().zip(&filters.scales) {
                *value = scale(*value + channel.bias, channel.scale, rounding);
            }
        }
        return Ok(());
    }
    let by = match kernel.function {
        Function::Pool(PoolMode::Average, _) => Scale::ONE,
        Function::Pool(PoolMode::ArgMaxX | PoolMode::ArgMaxY, _) => {
            let index = Scaling {
                scale: Scale { multiplier: 1, shift: INDEX_SHIFT },
                rounding: Rounding::Down,
            };
            require!(
                stage.scaling == index,
                Unmodelled,
                "what an arg-max holds beside its index is not modelled"
            );
            global
        }
        Function::Elementwise(ElementwiseMode::Mul, _) if kernel.input_bytes() == 4 => {
            Scale { multiplier: 1, ..global }
        }
        _ => global,
    };
    if by != Scale::ONE {
        values.iter_mut().for_each(|value| *value = scale(*value, by, rounding));
    }
    Ok(())
}

/// Turns scaled values into the values to store.
pub(super) fn finish(stage: &Output, tables: &[u8], values: &mut [i64]) -> Checked {
    let [min, max] = stage.clip.unwrap_or([i64::MIN, i64::MAX]);
    let clamp = |value: i64| (value + stage.zero_point).max(min).min(max);
    let Some(Table { kind, bytes }) = &stage.table else {
        values.iter_mut().for_each(|value| *value = clamp(*value));
        if stage.element.bytes == 1 && stage.clip.is_none() {
            values.iter_mut().for_each(|value| *value = wrap(*value, stage.element));
        }
        return check_range(stage.element, values, "the OFM's");
    };
    let entries = &tables[bytes.clone()];
    let curve = match *kind {
        TableKind::Plain(index) => {
            values.iter_mut().for_each(|value| *value = clamp(*value));
            check_range(index, values, "the table index's")?;
            let entry = |value: i64| look_up(entries, (value - index.min()) as usize);
            values.iter_mut().for_each(|value| *value = entry(*value).into());
            return Ok(());
        }
        TableKind::Tanh => sigmoid::tanh,
        TableKind::Sigmoid => sigmoid::sigmoid,
    };
    require!(
        sigmoid::is_standard_table(entries, *kind == TableKind::Sigmoid),
        Unmodelled,
        "tanh and sigmoid are modelled only with the table of TensorFlow Lite's samples"
    );
    // Their input may exceed 16 bits, so it is the result that is clamped.
    values.iter_mut().for_each(|value| *value = clamp(curve(*value)));
    check_range(stage.element, values, "the OFM's")
}

/// What the hardware stores for a value beyond its type is not known.
fn check_range(element: Element, values: &[i64], whose: &str) -> Checked {
    let range = element.min()..=element.max();
    values.iter().find(|value| !range.contains(value)).map_or(Ok(()), |value| {
        Err(fault!(
            Overflow,
            "the result {value} does not fit in {whose} {} bits",
            8 * element.bytes
        ))
    })
}
