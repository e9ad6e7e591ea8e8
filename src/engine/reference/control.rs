//! Branches and loops. Only the host runs them: `avior-rt` has no kernel for either.

use super::call::Call;
use super::{Engine, Error};
use crate::graph::Graph;
use crate::ops::{Control, ControlKind, Layer};

/// A loop that has not ended by then most likely never does.
const MAX_ROUNDS: usize = 100_000;

pub fn prepare(op: &Control, layer: &Layer, graph: &Graph) -> Call {
    let (kind, subgraphs) =
        (op.kind, op.subgraphs.each_ref().map(|one| graph.subgraphs[one.index].clone()));
    Call::on_the_host(layer, move |operands| match kind {
        ControlKind::Branch => {
            Engine::new(&subgraphs[usize::from(operands[0] == [0])])?.run(&operands[1..])
        }
        ControlKind::Repeat => repeat(&subgraphs, operands),
    })
}

fn repeat([condition, body]: &[Graph; 2], operands: &[&[u8]]) -> Result<Vec<Vec<u8>>, Error> {
    let (mut condition, mut body) = (Engine::new(condition)?, Engine::new(body)?);
    let mut values: Vec<_> = operands.iter().map(|bytes| bytes.to_vec()).collect();
    for _ in 0..=MAX_ROUNDS {
        if condition.run(&values)?[0] == [0] {
            return Ok(values);
        }
        values = body.run(&values)?;
    }
    Err(Error::new(format!("the loop has not ended after {MAX_ROUNDS} rounds")))
}
