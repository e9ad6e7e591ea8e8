//! Recurrent layers, unrolled over their steps. Each gate has dense layers of its own, so that it
//! gets a range of its own when it is quantized. The steps share their weights.

use super::activation;
use crate::formats::error::{Error, Result};
use crate::formats::onnx::call::Call;
use crate::formats::onnx::emit::Emitter;
use crate::graph::TensorId;
use crate::ops::{Op, Rearrange};

/// One gate of one direction.
struct Gate {
    /// What the input adds at each step, biases included, as `[batch, units]`.
    from_input: Vec<TensorId>,
    recurrent: TensorId,
    /// Only where it cannot join the input's bias.
    recurrent_bias: Option<TensorId>,
}

/// One direction of a layer. A state of `None` is all zeros.
struct Cell<'a> {
    call: &'a Call<'a>,
    direction: usize,
    gates: Vec<Gate>,
    hidden: Option<TensorId>,
    memory: Option<TensorId>,
}

/// The hidden state at each step, the last hidden state, and for an LSTM the last memory.
pub fn unroll(out: &mut Emitter, call: &Call) -> Result<Vec<TensorId>> {
    let is_batch_first = call.flag("layout");
    let steps_first = |out: &mut Emitter, x| match is_batch_first {
        true => out.transpose(x, &[1, 0, 2]),
        false => Ok(x),
    };
    let x = steps_first(out, call.input(0)?)?;
    let (&[steps @ (1..), batch, _], &[directions, _, units]) =
        (&out.shape(x)[..], &out.shape(call.input(2)?)[..])
    else {
        return Err(Error::new("its input and its weights must have three axes"));
    };
    require_plain(out, call, steps)?;
    let backwards: &[bool] = match (call.text("direction", "forward"), directions) {
        ("forward", 1) => &[false],
        ("reverse", 1) => &[true],
        ("bidirectional", 2) => &[false, true],
        _ => return Err(call.lacks("direction")),
    };
    let (mut sequences, mut states) = (Vec::new(), [Vec::new(), Vec::new()]);
    for (direction, &is_backwards) in backwards.iter().enumerate() {
        let mut initial = |index| -> Result<_> {
            let Some(all) = call.optional(index) else { return Ok(None) };
            let all = steps_first(out, all)?;
            let all = out.reshape(all, &[directions, batch, units])?;
            let own = out.slice(all, 0, direction, 1, 1)?;
            let is_zero = out.data(own).is_some_and(|data| data.iter().all(|&byte| byte == 0));
            if is_zero { Ok(None) } else { out.reshape(own, &[batch, units]).map(Some) }
        };
        let (hidden, memory) = (initial(5)?, initial(6)?);
        let gates = gates(out, call, x, direction, [directions, units])?;
        let mut cell = Cell { call, direction, gates, hidden, memory };
        let mut sequence = Vec::new();
        for step in 0..steps {
            let hidden = cell.step(out, if is_backwards { steps - 1 - step } else { step })?;
            sequence.push(out.reshape(hidden, &[1, 1, batch, units])?);
        }
        if is_backwards {
            sequence.reverse();
        }
        sequences.push(out.concat(&sequence, 0)?);
        for (all, state) in states.iter_mut().zip([cell.hidden, cell.memory]) {
            all.extend(state.map(|state| out.reshape(state, &[1, batch, units])).transpose()?);
        }
    }
    let sequence = out.concat(&sequences, 1)?;
    let order = if is_batch_first { [2, 0, 1, 3] } else { [0, 1, 2, 3] };
    let mut results = vec![out.transpose(sequence, &order)?];
    for state in states.iter().filter(|state| !state.is_empty()) {
        let joined = out.concat(state, 0)?;
        results.push(steps_first(out, joined)?);
    }
    Ok(results)
}

fn require_plain(out: &Emitter, call: &Call, steps: usize) -> Result<()> {
    let lengths = call.list(out, "sequence_lens", 4)?.unwrap_or_default();
    let has_peepholes = call
        .optional(7)
        .is_some_and(|id| out.data(id).is_none_or(|data| data.iter().any(|&byte| byte != 0)));
    match () {
        () if lengths.iter().any(|&length| length != steps as i64) => {
            Err(Error::new("Avior takes only sequences of the full length"))
        }
        () if has_peepholes => Err(Error::new("Avior does not take peepholes")),
        () if call.flag("input_forget") => Err(call.lacks("input_forget")),
        () => Ok(()),
    }
}

/// In the file's order: input, output, forget and cell for an LSTM; update, reset and hidden for
/// a GRU.
fn gates(
    out: &mut Emitter,
    call: &Call,
    x: TensorId,
    direction: usize,
    [directions, units]: [usize; 2],
) -> Result<Vec<Gate>> {
    let count = match call.op() {
        "LSTM" => 4,
        "GRU" => 3,
        _ => 1,
    };
    let [steps, batch, features] = std::array::from_fn(|axis| out.shape(x)[axis]);
    let rows = out.reshape(x, &[steps * batch, features])?;
    // Part `index` of the `parts` that this direction has in `all`.
    let part = |out: &mut Emitter, all, parts: usize, index: usize, shape: &[usize]| {
        let all = out.reshape(all, &[&[directions * parts], shape].concat())?;
        let own = out.slice(all, 0, direction * parts + index, 1, 1)?;
        out.reshape(own, shape)
    };
    let gate = |index| {
        let filter = part(out, call.input(1)?, count, index, &[units, features])?;
        let recurrent = part(out, call.input(2)?, count, index, &[units, units])?;
        let (mut bias, mut recurrent_bias) = (None, None);
        if let Some(all) = call.optional(3) {
            let first = part(out, all, 2 * count, index, &[units])?;
            let second = part(out, all, 2 * count, count + index, &[units])?;
            match index == 2 && call.flag("linear_before_reset") {
                true => (bias, recurrent_bias) = (Some(first), Some(second)),
                false => bias = Some(out.add(first, second)?),
            }
        }
        let mut from_input = vec![out.dense(rows, filter, bias)?];
        if steps > 1 {
            let op = Rearrange::Split { axis: 0, parts: Some(steps), sizes: None };
            from_input = out.apply_all(Op::Rearrange(op), &from_input)?;
        }
        Ok(Gate { from_input, recurrent, recurrent_bias })
    };
    (0..count).map(gate).collect()
}

impl Cell<'_> {
    /// Takes in the input of `step`, and gives the new hidden state.
    fn step(&mut self, out: &mut Emitter, step: usize) -> Result<TensorId> {
        let hidden = match self.call.op() {
            "LSTM" => self.lstm(out, step)?,
            "GRU" => self.gru(out, step)?,
            _ => self.gate(out, 0, step, self.hidden, 0)?,
        };
        self.hidden = Some(hidden);
        Ok(hidden)
    }

    fn lstm(&mut self, out: &mut Emitter, step: usize) -> Result<TensorId> {
        let input = self.gate(out, 0, step, self.hidden, 0)?;
        let candidate = self.gate(out, 3, step, self.hidden, 1)?;
        let mut memory = out.multiply(input, candidate)?;
        if let Some(old) = self.memory {
            let forget = self.gate(out, 2, step, self.hidden, 0)?;
            let kept = out.multiply(forget, old)?;
            memory = out.add(kept, memory)?;
        }
        self.memory = Some(memory);
        let output = self.gate(out, 1, step, self.hidden, 0)?;
        let squashed = self.activate(out, memory, 2)?;
        out.multiply(output, squashed)
    }

    fn gru(&self, out: &mut Emitter, step: usize) -> Result<TensorId> {
        let update = self.gate(out, 0, step, self.hidden, 0)?;
        let reset = self.gate(out, 1, step, self.hidden, 0)?;
        let own = &self.gates[2];
        let candidate = if self.call.flag("linear_before_reset") {
            let mut sum = own.from_input[step];
            let recalled = self.hidden.map(|old| out.dense(old, own.recurrent, own.recurrent_bias));
            if let Some(recalled) = recalled.transpose()?.or(own.recurrent_bias) {
                let recalled = out.multiply(reset, recalled)?;
                sum = out.add(sum, recalled)?;
            }
            self.clip_and_activate(out, sum, 1)?
        } else {
            let recalled = self.hidden.map(|old| out.multiply(reset, old)).transpose()?;
            self.gate(out, 2, step, recalled, 1)?
        };
        // `(1 - update) * candidate + update * old`, with one product.
        let Some(old) = self.hidden else {
            let held = out.multiply(update, candidate)?;
            return out.subtract(candidate, held);
        };
        let change = out.subtract(old, candidate)?;
        let held = out.multiply(update, change)?;
        out.add(candidate, held)
    }

    fn gate(
        &self,
        out: &mut Emitter,
        index: usize,
        step: usize,
        state: Option<TensorId>,
        function: usize,
    ) -> Result<TensorId> {
        let mut sum = self.gates[index].from_input[step];
        if let Some(state) = state {
            let recalled = out.dense(state, self.gates[index].recurrent, None)?;
            sum = out.add(sum, recalled)?;
        }
        self.clip_and_activate(out, sum, function)
    }

    fn clip_and_activate(
        &self,
        out: &mut Emitter,
        x: TensorId,
        function: usize,
    ) -> Result<TensorId> {
        let limit = self.call.float("clip", f32::MAX);
        let clipped = out.clip(x, -limit, limit)?;
        self.activate(out, clipped, function)
    }

    /// Applies this direction's entry `function` of the attribute `activations`.
    fn activate(&self, out: &mut Emitter, x: TensorId, function: usize) -> Result<TensorId> {
        let defaults: &[&str] = match self.call.op() {
            "LSTM" => &["Sigmoid", "Tanh", "Tanh"],
            "GRU" => &["Sigmoid", "Tanh"],
            _ => &["Tanh"],
        };
        let listed = self.call.attribute("activations").map_or(&[][..], |own| &own.texts);
        let position = self.direction * defaults.len() + function;
        let name = listed
            .get(position)
            .map_or(defaults[function].into(), |name| String::from_utf8_lossy(name));
        if name != "HardSigmoid" {
            let lacking = || Error::new(format!("Avior does not take the activation {name:?}"));
            return out.unary(activation::plain(&name).ok_or_else(lacking)?, x);
        }
        // The parameters are listed only for the functions that take some.
        let earlier = listed[..position].iter().filter(|own| *own == "HardSigmoid").count();
        let parameter = |name, default| {
            self.call
                .attribute(name)
                .and_then(|own| own.floats.get(earlier).copied())
                .unwrap_or(default)
        };
        let (alpha, beta) = (parameter("activation_alpha", 0.2), parameter("activation_beta", 0.5));
        activation::hard_sigmoid(out, x, alpha, beta)
    }
}
