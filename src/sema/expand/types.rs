//! The built-in functions: element types, tensor types, and constants written in the text.

use super::Expander;
use super::value::{Value, WRONG_KIND};
use crate::diagnostics::{Place, Problem, counted};
use crate::graph::Tensor;
use crate::ops::relation::check_size;
use crate::ops::relation::{ELEMENT_TYPE, SHAPE_MISMATCH};
use crate::ops::{Activation, Bound, qnn};
use crate::sema::arguments::{ARGUMENTS, Call};
use crate::sema::builtins::Builtin;
use crate::syntax::tree::NodeId;
use crate::tensor::{Blob, Contents, DType, Element, Quantization, TensorType};

type Given = (Value, NodeId);

impl Expander<'_> {
    pub(super) fn builtin(
        &mut self,
        id: NodeId,
        builtin: Builtin,
        call: &Call<'_>,
    ) -> Option<Value> {
        let (parameters, required) = builtin.parameters();
        let slots = call.arrange(parameters, required).ok()?.into_iter();
        let given: Vec<_> =
            slots.map(|slot| slot.map(|node| (self.evaluate(node), node))).collect();
        let (first, second) = (given[0].as_ref()?, given.get(1).and_then(Option::as_ref));
        let contents = match builtin {
            Builtin::Element(dtype) => {
                return self
                    .element(id, dtype, first, second, given[2].as_ref())
                    .map(Value::Element);
            }
            Builtin::Clip => {
                let (low, high) = (self.bound(first), self.bound(second?));
                return Some(Value::Activation(Activation::Clip(low?, high?)));
            }
            Builtin::Placeholder | Builtin::Tensor => Contents::Placeholder,
            Builtin::State => Contents::State,
        };
        let ty = self.tensor_type(&first.0, first.1)?;
        let name = format!("{}{}", self.context.prefix, builtin.name());
        let mut tensor = Tensor::new(name, ty.clone(), contents);
        match (builtin, second) {
            (Builtin::State, Some(values)) => tensor.start_at(self.first_values(&ty, values)?),
            (_, Some(values)) => tensor.contents = Contents::Constant(self.literal(&ty, values)?),
            (_, None) => {}
        }
        Some(Value::Tensor(self.add_source(tensor, id)))
    }

    fn first_values(&mut self, ty: &TensorType, given @ (value, node): &Given) -> Option<Blob> {
        if !matches!(value, Value::Path(..) | Value::Tensor(_)) {
            return self.literal(ty, given);
        }
        let id = self.tensor(value, *node)?;
        let found = &self.out.graph[id];
        if let Some(data) = found.contents.data().filter(|_| found.ty == *ty) {
            return Some(data.clone());
        }
        let problem = Problem::new(&WRONG_KIND, *node, format!("expected a constant of `{ty}`"))
            .label(format!("this is a tensor of `{}`", found.ty))
            .help("a state starts at known values of its own type");
        self.fail(problem);
        None
    }

    fn bound(&mut self, (value, node): &Given) -> Option<Bound> {
        match value {
            Value::Integer(stored) => Some(Bound::Stored(*stored)),
            _ => self.finite(value, *node).map(Bound::Real),
        }
    }

    fn element(
        &mut self,
        id: NodeId,
        dtype: DType,
        scale: &Given,
        zero_point: Option<&Given>,
        axis: Option<&Given>,
    ) -> Option<Element> {
        if !dtype.is_integer() {
            let problem = Problem::new(&ELEMENT_TYPE, id, format!("`{dtype}` cannot be quantized"))
                .label("only whole numbers have a scale and a zero point")
                .help(format!("write plain `{dtype}`"));
            // The meaning is clear, so the layers that follow can still be checked.
            self.report(problem.replacement(dtype.name()));
            return Some(Element::plain(dtype));
        }
        let quantization = match (&scale.0, zero_point, axis) {
            (Value::Poison, ..) => return None,
            (Value::Path(file, key), None, None) => self.load_quantization(*file, key, scale.1)?,
            (_, Some(zero_point), _) => self.quantization(id, scale, zero_point, axis)?,
            (_, None, _) => {
                let problem = Problem::new(&ARGUMENTS, id, format!("`{dtype}` needs `zero_point`"));
                self.report(
                    problem
                        .help(format!("write `{dtype}(scale, zero_point)` or `{dtype}(w.name)`")),
                );
                return None;
            }
        };
        let element = Element { dtype, quantization: Some(quantization) };
        if let Some(problem) = qnn::check_element(Place::Operator, &element) {
            let about_scale = *problem.rule == qnn::INVALID_SCALE;
            let node = zero_point.filter(|_| !about_scale).unwrap_or(scale).1;
            let mut problem = problem.map_place(|_| node);
            if about_scale && scale.0 == Value::Integer(0) {
                problem = problem.note("dividing whole numbers rounds down: write `1.0 / 256`");
            }
            self.report(problem);
        }
        Some(element)
    }

    fn quantization(
        &mut self,
        id: NodeId,
        scale: &Given,
        zero_point: &Given,
        axis: Option<&Given>,
    ) -> Option<Quantization> {
        let scales =
            self.one_or_each(scale, |this, v, node| this.number(v, node).map(|s| s as f32));
        let (scales, zeros) = (scales?, self.one_or_each(zero_point, Self::integer)?);
        let counts = (counted(scales.len(), "scale"), counted(zeros.len(), "zero point"));
        let axis = match axis {
            Some((Value::Integer(axis @ 0..), _)) => *axis as usize,
            Some((other, node)) => return self.mismatch("an axis counted from 0", other, *node),
            None if scales.len().max(zeros.len()) <= 1 => 0,
            None => {
                let problem = Problem::new(&qnn::PER_CHANNEL, id, "these scales have no axis");
                self.report(problem.help("add `axis:` with the axis that the channels run along"));
                return None;
            }
        };
        Quantization::per_axis(scales, zeros, axis).or_else(|| {
            let problem =
                Problem::new(&qnn::PER_CHANNEL, id, format!("{} but {}", counts.0, counts.1));
            self.report(problem.help("give one zero point for all channels, or one for each"));
            None
        })
    }

    fn one_or_each<T>(
        &mut self,
        (value, node): &Given,
        convert: fn(&mut Self, &Value, NodeId) -> Option<T>,
    ) -> Option<Vec<T>> {
        match value {
            Value::List(_) => self.each(value, *node, convert),
            _ => convert(self, value, *node).map(|only| vec![only]),
        }
    }

    /// `element[extents]`, where a list among the extents stands for its items.
    pub(super) fn shaped(
        &mut self,
        id: NodeId,
        element: &Element,
        extents: &[NodeId],
    ) -> Option<Value> {
        let extent = |this: &mut Self, value: &Value, node| match value {
            Value::Integer(extent @ 0..) => Some(*extent as usize),
            _ => this.mismatch_with("an extent", value, node, |problem| {
                problem.help("shapes are static: write a whole number, 1 for the batch")
            }),
        };
        let mut shape = Vec::new();
        for &node in extents {
            let given = (self.evaluate(node), node);
            shape.extend(self.one_or_each(&given, extent)?);
        }
        let ty = TensorType::new(element.clone(), shape);
        if let Some(problem) = check_size(id, &ty) {
            return Some(self.fail(problem));
        }
        if let Some(problem) = qnn::check_channels(Place::Operator, element, &ty.shape) {
            self.report(problem.map_place(|_| id));
        }
        Some(Value::Type(ty))
    }

    /// The bytes of `tensor(ty, values)`.
    fn literal(&mut self, ty: &TensorType, (values, node): &Given) -> Option<Blob> {
        let (dtype, expected) = (ty.dtype(), ty.shape.elements());
        self.spend(expected / 16, *node)?;
        let mut bytes = Vec::new();
        self.store(dtype, values, *node, &mut bytes)?;
        let found = bytes.len() / dtype.bytes();
        if !matches!(values, Value::List(_)) {
            bytes = bytes.repeat(expected);
        } else if found != expected {
            let message = format!("{} for the shape {}", counted(found, "value"), ty.shape);
            let problem =
                Problem::new(&SHAPE_MISMATCH, *node, message).label(format!("expected {expected}"));
            self.report(problem.help("give every value, or one without brackets for all"));
            return None;
        }
        Some(Blob::new(bytes))
    }

    fn store(
        &mut self,
        dtype: DType,
        value: &Value,
        node: NodeId,
        bytes: &mut Vec<u8>,
    ) -> Option<()> {
        match value {
            Value::List(_) => {
                self.each(value, node, |this, item, node| this.store(dtype, item, node, bytes))?;
            }
            _ if dtype == DType::Bool => bytes.push(self.boolean(value, node)?.into()),
            _ if dtype.is_float() => dtype.push_float(self.number(value, node)?, bytes),
            Value::Integer(stored) if !dtype.range().contains(stored) => {
                let problem =
                    Problem::new(&WRONG_KIND, node, format!("`{dtype}` cannot store {stored}"))
                        .label(format!(
                            "it stores {} to {}",
                            dtype.range().start(),
                            dtype.range().end()
                        ));
                self.report(problem.help("these are stored values, before scale and zero point"));
                return None;
            }
            _ => dtype.push_integer(self.integer(value, node)?, bytes),
        }
        Some(())
    }
}
