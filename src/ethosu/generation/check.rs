//! The checks of an operation that every generation needs, by its own [`Limits`].

use super::{KernelLimit, Limits};
use crate::ethosu::program::{
    Element, Function, Kernel, Operation, Padding, Pooling, Scale, Table, View, Window,
};

impl Limits {
    /// `padding` is what the operation really uses.
    pub fn check(&self, operation: &Operation, padding: Padding) -> Result<(), String> {
        let window = operation.kernel.window();
        let steps =
            [("stride", window.stride, self.stride), ("dilation", window.dilation, self.dilation)];
        for (name, pair, most) in steps {
            if pair.iter().any(|&step| step as usize > most) {
                return Err(format!("a {name} above {most}"));
            }
        }
        require(!operation.inputs().any(View::is_backwards), "an input that is read backwards")?;
        self.check_padding(&operation.kernel, padding)?;
        match operation.kernel {
            Kernel::Convolution(_) | Kernel::Depthwise(_) => {
                check_size("kernel", window, self.convolution_kernel)?;
            }
            Kernel::Pool { mode, scale, .. } => {
                check_size("window", window, self.pool_kernel)?;
                self.check_pool_scale(mode, window, scale, padding != Padding::default())?;
            }
            _ => {}
        }
        check_activation(operation)
    }

    fn check_padding(&self, kernel: &Kernel, padding: Padding) -> Result<(), String> {
        let most = match kernel {
            Kernel::Pool { mode: Pooling::Max | Pooling::Min, .. } => self.max_pool_padding,
            Kernel::Pool { .. } => self.average_padding,
            _ => self.convolution_padding,
        };
        let sides = [padding.top, padding.left, padding.bottom, padding.right];
        match sides.iter().zip(most).all(|(&side, most)| side as usize <= most) {
            true => Ok(()),
            false => Err(format!("padding of {sides:?}, when the most is {most:?}")),
        }
    }

    /// The hardware divides an average by itself exactly when there is padding.
    fn check_pool_scale(
        &self,
        mode: Pooling,
        window: &Window,
        scale: Option<Scale>,
        padded: bool,
    ) -> Result<(), String> {
        let unscaled = scale.is_none_or(|scale| scale == Scale::ONE);
        let most = self.padded_average_side;
        match mode {
            Pooling::Max | Pooling::Min => require(unscaled, "a scaled extreme"),
            Pooling::ArgMax => {
                require(unscaled && !padded && window.size[0] == 1, "a search beyond one row")
            }
            Pooling::Average if padded && window.size.iter().any(|&size| size as usize > most) => {
                Err(format!("a padded average over {most}x{most}"))
            }
            Pooling::Average if padded => require(unscaled, "a scaled average with padding"),
            Pooling::Average => require(
                scale.is_some() || window.size == [1, 1],
                "an average with neither a scale nor any padding in use",
            ),
            Pooling::ReduceSum => require(*window == Window::POINT, "a depth sum with a window"),
        }
    }
}

fn check_size(name: &str, window: &Window, limit: KernelLimit) -> Result<(), String> {
    let KernelLimit { height, area } = limit;
    match limit.admits(window.extent().map(|side| side as usize)) {
        true => Ok(()),
        false => Err(format!("a {name} higher than {height} or with over {area} taps")),
    }
}

fn check_activation(operation: &Operation) -> Result<(), String> {
    let output_bytes = operation.output.element.bytes();
    let wanted_bytes = match &operation.activation.function {
        None => {
            let clamps =
                operation.activation.clamp.is_some_and(|clamp| clamp != Element::I32.range());
            return require(output_bytes < 4 || !clamps, "a clamp of 32-bit output");
        }
        Some(Function::Table(Table::Bytes(_))) => 1,
        Some(Function::Table(Table::Words(_))) => 4,
        Some(Function::Table(Table::Interpolated(_)) | Function::Tanh | Function::Sigmoid) => 2,
    };
    require(output_bytes == wanted_bytes, "an activation function of another width than the output")
}

pub fn require(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}
