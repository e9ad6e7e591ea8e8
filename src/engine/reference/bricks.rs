//! To and from the brick layout.

use avior_rt::kernels::bricks::Row;

use crate::graph::Layer;
use crate::ops::Bricks;

#[derive(Clone, Debug)]
pub struct Call {
    pub row: Row,
    pub packs: bool,
}

pub fn prepare(op: Bricks, layer: &Layer) -> Call {
    let [_, _, width, channels] = op.nhwc(&layer.input().shape);
    let row = Row { width, channels, element_bytes: layer.input().dtype().bytes() };
    Call { row, packs: op == Bricks::Pack }
}

impl Call {
    pub fn execute(&self, layer: &Layer, input: &[u8]) -> Vec<u8> {
        let mut output = vec![0; layer.output().bytes()];
        (if self.packs { Row::pack } else { Row::unpack })(&self.row, input, &mut output);
        output
    }
}
