//! COND_IF and WHILE_LOOP, whose blocks become subgraphs, and CUSTOM.

use super::{Source, Walk};
use crate::formats::error::{Error, Result};
use crate::formats::tosa::schema::{control, custom};
use crate::graph::TensorId;
use crate::ops::{Control, ControlKind, Foreign, Op};

pub fn control(source: &mut Source, kind: ControlKind, walk: &mut Walk) -> Result<Vec<TensorId>> {
    let inputs = source.inputs()?;
    if inputs.is_empty() {
        return Err(Error::damaged("operands are missing"));
    }
    let [first, second] = [control::FIRST_BLOCK, control::SECOND_BLOCK].map(|slot| {
        let graph = walk.subgraph(&source.attributes()?.string(slot)?)?;
        Ok(source.graph.add_subgraph(graph))
    });
    let op = Op::Control(Control { kind, subgraphs: [first?, second?] });
    let results = source.apply_all(op, &inputs)?;
    if kind == ControlKind::Repeat {
        require_carried_order(source, &results)?;
    }
    Ok(results)
}

/// ExecuTorch 1.5 lists a loop's unused results last, wherever they belong.
fn require_carried_order(source: &Source, results: &[TensorId]) -> Result<()> {
    for (name, &result) in source.operator.outputs.iter().zip(results) {
        let (found, declared) = (source.ty(result), source.declared(name)?);
        if *found != declared {
            return Err(Error::new(format!(
                "it carries `{found}` where the file has the result `{declared}`"
            ))
            .help("in PyTorch, carry the values that are used after the loop before the others"));
        }
    }
    Ok(())
}

/// A custom operator of TensorFlow Lite, named `domain.operator`.
pub fn custom(source: &mut Source) -> Result<Vec<TensorId>> {
    let (inputs, attributes) = (source.inputs()?, source.attributes()?);
    let (domain, name) = (attributes.string(custom::DOMAIN)?, attributes.string(custom::NAME)?);
    let results = source.operator.outputs.iter().map(|name| source.declared(name));
    let op = Foreign {
        name: if domain.is_empty() { name } else { format!("{domain}.{name}") },
        custom: true,
        version: 1,
        options: Foreign::hexadecimal(attributes.bytes(custom::OPTIONS, 1)?),
        absent: Vec::new(),
        results: results.collect::<Result<_>>()?,
    };
    source.apply_all(Op::Foreign(op), &inputs)
}
