//! Reading and replacing state.

use super::relation::{self, Checked, shape_mismatch};
use super::{Attributes, Inferred, Layer, Op, OperandSpec, Operator, Signature, qnn};
use crate::diagnostics::{Place, Problem, rule};
use crate::tensor::{Contents, Operand};

rule!(pub NOT_STATE, "not-state", Error);

const STATE: OperandSpec = OperandSpec::one("state", "A tensor made by `state(type)`.");

pub static ASSIGN: Signature = Signature {
    name: "assign",
    doc: "Replaces the values of a state.\n\n\
          The layers below it, and the next inference, see the new values. It has no result: \
          write `let _ = assign(state, value);`.",
    stem: "assign",
    operands: &[STATE, OperandSpec::one("value", "Of the state's type.")],
    attributes: &[],
    build: |_| Op::Variable(Variable::Assign),
};

pub static READ: Signature = Signature {
    name: "read",
    doc: "A copy of a state as it is now.\n\n\
          Any operator takes a state directly. The copy is for values that are still needed after \
          an `assign`.",
    stem: "earlier",
    operands: &[STATE],
    attributes: &[],
    build: |_| Op::Variable(Variable::Read),
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Variable {
    Assign,
    Read,
}

pub(super) fn require_state(operands: &[Operand], index: usize) -> Checked {
    if operands[index].contents == Contents::State {
        return Ok(());
    }
    Err(Problem::new(&NOT_STATE, Place::Operand(index), "this tensor is not a state")
        .label("the operator needs one that is kept between inferences")
        .help(format!("declare it with `let memory = state({});`", operands[index].ty))
        .into())
}

impl Operator for Variable {
    fn signature(&self) -> &'static Signature {
        match self {
            Self::Assign => &ASSIGN,
            Self::Read => &READ,
        }
    }

    fn attributes(&self) -> Attributes {
        Attributes::default()
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        require_state(operands, 0)?;
        let state = &operands[0].ty;
        let Some(Operand { ty: value, .. }) = operands.get(1) else {
            return Ok(vec![state.clone()]);
        };
        relation::dtype_among(Place::Operand(1), value.dtype(), &[state.dtype()])?;
        if value.shape != state.shape {
            return Err(shape_mismatch(
                Place::Operand(1),
                format!("a value of shape {} for a state of shape {}", value.shape, state.shape),
                format!("expected {}", state.shape),
                "`slice` or `reshape` the value first",
            ));
        }
        Ok(Vec::new())
    }

    fn check_quantization(&self, layer: &Layer, problems: &mut Vec<Problem>) {
        let [state, value] = &layer.operands[..] else { return };
        let (state, value) = (&state.ty.element, &value.ty.element);
        if state != value {
            let message = format!("a value of `{value}` for a state of `{state}`");
            let problem = Problem::new(&qnn::QUANTIZATION_MISMATCH, Place::Operand(1), message)
                .label("`assign` copies stored values without rescaling them")
                .help("rescale the value with `quantize` first");
            problems.push(problem);
        }
    }

    fn updates(&self) -> &'static [usize] {
        if *self == Self::Assign { &[0] } else { &[] }
    }
}
