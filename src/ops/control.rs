//! Branches and loops that are decided at run time.

use super::relation::{Checked, bad_attribute, shape_mismatch};
use super::{
    Attribute, AttributeSpec, Attributes, Inferred, Kind, Op, OperandSpec, Operator, Signature,
};
use crate::diagnostics::{Place, counted};
use crate::tensor::{DType, Operand, TensorType};

pub static BRANCH: Signature = Signature {
    name: "branch",
    doc: "Runs one of two `fn`s, as a tensor decides: TensorFlow Lite's IF, and TOSA's COND_IF.\n\n\
          It runs on the CPU with all the layers inside it, under TensorFlow Lite Micro. For a \
          choice that is known when compiling, write `if`.",
    stem: "chosen",
    operands: &[
        OperandSpec::one("condition", "One `bool`."),
        OperandSpec::many("inputs", "The arguments of either `fn`."),
    ],
    attributes: &[
        AttributeSpec::required("then", Kind::Subgraph, "Runs if the condition holds."),
        AttributeSpec::required("otherwise", Kind::Subgraph, "Has results of the same shapes."),
    ],
    build: |attributes| Control::build(ControlKind::Branch, attributes),
};

pub static REPEAT: Signature = Signature {
    name: "repeat",
    doc: "Applies a `fn` to its own results while another holds: TensorFlow Lite's WHILE, and TOSA's \
          WHILE_LOOP.\n\n\
          It runs on the CPU with all the layers inside it, under TensorFlow Lite Micro. For a \
          count that is known when compiling, write `for`; an import unrolls such a loop.",
    stem: "looped",
    operands: &[OperandSpec::many("inputs", "The first arguments of both `fn`s.")],
    attributes: &[
        AttributeSpec::required("condition", Kind::Subgraph, "Gives one `bool` before each round."),
        AttributeSpec::required("body", Kind::Subgraph, "Gives the next round's arguments."),
    ],
    build: |attributes| Control::build(ControlKind::Repeat, attributes),
};

/// One of the subgraphs of the graph that the node is in.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Subgraph {
    pub index: usize,
    pub inputs: Vec<TensorType>,
    pub outputs: Vec<TensorType>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ControlKind {
    Branch,
    Repeat,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Control {
    pub kind: ControlKind,
    /// In the order of the signature's attributes.
    pub subgraphs: [Subgraph; 2],
}

impl ControlKind {
    fn signature(self) -> &'static Signature {
        if self == Self::Branch { &BRANCH } else { &REPEAT }
    }

    fn attribute_names(self) -> [&'static str; 2] {
        [0, 1].map(|index| self.signature().attributes[index].name)
    }
}

impl Control {
    fn build(kind: ControlKind, attributes: &Attributes) -> Op {
        let subgraphs = kind.attribute_names().map(|name| attributes.subgraph(name));
        Op::Control(Self { kind, subgraphs })
    }
}

impl Operator for Control {
    fn signature(&self) -> &'static Signature {
        self.kind.signature()
    }

    fn attributes(&self) -> Attributes {
        let named = self.kind.attribute_names().into_iter().zip(self.subgraphs.clone());
        named.fold(Attributes::default(), |all, (name, one)| {
            all.with(name, Attribute::Subgraph(one))
        })
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        let ([first, second], names) = (&self.subgraphs, self.kind.attribute_names());
        let skipped = usize::from(self.kind == ControlKind::Branch);
        let given: Vec<_> = operands[skipped..].iter().map(|operand| operand.ty.clone()).collect();
        for (name, subgraph) in names.into_iter().zip(&self.subgraphs) {
            require_alike(name, "takes", &subgraph.inputs, &given)?;
        }
        let (place, flags, results) = match self.kind {
            ControlKind::Branch => {
                require_alike(names[1], "gives", &second.outputs, &first.outputs)?;
                (Place::Operand(0), std::slice::from_ref(&operands[0].ty), &first.outputs)
            }
            ControlKind::Repeat => {
                require_alike(names[1], "gives", &second.outputs, &given)?;
                (Place::Attribute(names[0]), &first.outputs[..], &second.outputs)
            }
        };
        if !matches!(flags, [flag] if flag.dtype() == DType::Bool && flag.shape.elements() == 1) {
            let (message, label) = ("the condition is not one `bool`", "expected `bool[1]`");
            return Err(shape_mismatch(
                place,
                message.into(),
                label.into(),
                "reduce it with `any`",
            ));
        }
        Ok(results.clone())
    }
}

/// Values are handed over as they are stored, so their scales need not agree.
fn require_alike(
    name: &'static str,
    verb: &str,
    found: &[TensorType],
    expected: &[TensorType],
) -> Checked {
    let differs =
        |(a, b): &(&TensorType, &TensorType)| a.dtype() != b.dtype() || a.shape != b.shape;
    let message = match found.iter().zip(expected).find(differs) {
        Some((found, expected)) => format!("`{name}` {verb} `{found}` in place of `{expected}`"),
        None if found.len() == expected.len() => return Ok(()),
        None => {
            format!("`{name}` {verb} {}, not {}", counted(found.len(), "tensor"), expected.len())
        }
    };
    Err(bad_attribute(name, message, "make the types and shapes agree"))
}
