//! Arithmetic and comparisons on compile-time values.

use super::Expander;
use super::value::Value;
use crate::diagnostics::{Problem, rule};
use crate::syntax::tree::{BinaryOperator as Operator, NodeId};

rule!(ARITHMETIC, "arithmetic", Error);

const MAX_TEXT_BYTES: usize = 4096;

impl Expander<'_> {
    pub(super) fn negate(&mut self, operand: NodeId) -> Option<Value> {
        match self.evaluate(operand) {
            Value::Integer(value) => Some(self.checked(value.checked_neg(), operand)),
            other => self.number(&other, operand).map(|value| Value::Float(-value)),
        }
    }

    pub(super) fn binary(
        &mut self,
        id: NodeId,
        left: NodeId,
        operator: Operator,
        right: NodeId,
    ) -> Option<Value> {
        match operator {
            Operator::And => {
                return Some(Value::Bool(self.condition(left)? && self.condition(right)?));
            }
            Operator::Or => {
                return Some(Value::Bool(self.condition(left)? || self.condition(right)?));
            }
            _ => {}
        }
        let (a, b) = (self.evaluate(left), self.evaluate(right));
        let is_number = |value: &Value| matches!(value, Value::Integer(_) | Value::Float(_));
        match (&a, operator, &b) {
            (Value::Poison, ..) | (.., Value::Poison) => None,
            (Value::Tensor(_), ..) | (.., Value::Tensor(_)) => {
                let problem =
                    Problem::new(&ARITHMETIC, id, "arithmetic signs do not apply to tensors")
                        .label("a quantized result needs a scale of its own");
                Some(self.fail(problem.help("use `add`, `subtract` or `multiply`, with `out:`")))
            }
            (Value::Integer(a), _, Value::Integer(b)) => Some(self.whole(id, *a, operator, *b)),
            (_, Operator::Equal | Operator::NotEqual, _) if !is_number(&a) || !is_number(&b) => {
                self.spend(if let Value::List(list) = &a { list.leaves } else { 0 }, id)?;
                Some(Value::Bool((a == b) == (operator == Operator::Equal)))
            }
            (Value::Text(a), Operator::Add, Value::Text(b)) => Some(self.joined(id, a, b)),
            (Value::Text(a), Operator::Add, Value::Integer(b)) => Some(self.joined(id, a, b)),
            (Value::List(a), Operator::Add, Value::List(b)) => {
                self.spend(a.items.len() + b.items.len(), id)?;
                Some(self.list([&a.items[..], &b.items].concat(), id))
            }
            _ => Some(real(self.number(&a, left)?, operator, self.number(&b, right)?)),
        }
    }

    /// A remainder is never negative.
    fn whole(&mut self, id: NodeId, a: i64, operator: Operator, b: i64) -> Value {
        let result = match operator {
            Operator::Add => a.checked_add(b),
            Operator::Subtract => a.checked_sub(b),
            Operator::Multiply => a.checked_mul(b),
            Operator::Divide | Operator::Remainder if b == 0 => {
                let problem = Problem::new(&ARITHMETIC, id, format!("{a} is divided by zero"));
                return self.fail(problem.help("check the divisor"));
            }
            Operator::Divide => a.checked_div_euclid(b),
            Operator::Remainder => a.checked_rem_euclid(b),
            _ => return compare(a, operator, b),
        };
        self.checked(result, id)
    }

    fn checked(&mut self, result: Option<i64>, id: NodeId) -> Value {
        result.map(Value::Integer).unwrap_or_else(|| {
            let problem = Problem::new(&ARITHMETIC, id, "the result does not fit in 64 bits");
            self.fail(problem.help("use smaller numbers"))
        })
    }

    fn joined(&mut self, id: NodeId, first: &str, second: impl std::fmt::Display) -> Value {
        let text = format!("{first}{second}");
        if text.len() > MAX_TEXT_BYTES {
            self.exhaust(id, format!("this text is longer than {MAX_TEXT_BYTES} bytes"));
        }
        Value::Text(text.into())
    }
}

fn real(a: f64, operator: Operator, b: f64) -> Value {
    Value::Float(match operator {
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a * b,
        Operator::Divide => a / b,
        Operator::Remainder => a.rem_euclid(b),
        _ => return compare(a, operator, b),
    })
}

fn compare<T: PartialOrd>(a: T, operator: Operator, b: T) -> Value {
    Value::Bool(match operator {
        Operator::Less => a < b,
        Operator::LessOrEqual => a <= b,
        Operator::Greater => a > b,
        Operator::GreaterOrEqual => a >= b,
        Operator::NotEqual => a != b,
        _ => a == b,
    })
}
