//! Products of matrices. One with constant weights is a dense layer.

use super::{One, attention};
use crate::formats::error::{Error, Result};
use crate::formats::onnx::call::Call;
use crate::formats::onnx::emit::Emitter;
use crate::graph::TensorId;
use crate::ops::{Matmul, Op};

pub fn mapping(op: &str) -> Option<One> {
    Some(match op {
        "Attention" => attention::attention,
        "Einsum" => einsum,
        "Gemm" => |out, call| gemm(out, call, call.input(0)?, call.input(1)?, call.optional(2)),
        "MatMul" => |out, call| matmul(out, call.input(0)?, call.input(1)?),
        _ => return None,
    })
}

pub fn flipped(out: &mut Emitter, x: TensorId) -> Result<TensorId> {
    let mut order: Vec<_> = (0..out.rank(x)).collect();
    order[out.rank(x).saturating_sub(2)..].reverse();
    out.transpose(x, &order)
}

pub fn gemm(
    out: &mut Emitter,
    call: &Call,
    a: TensorId,
    b: TensorId,
    c: Option<TensorId>,
) -> Result<TensorId> {
    let (alpha, beta) = (call.float("alpha", 1.0), call.float("beta", 1.0));
    let a = if call.flag("transA") { flipped(out, a)? } else { a };
    let c = c.filter(|_| beta != 0.0).map(|c| out.affine(c, beta, 0.0)).transpose()?;
    let product = match out.is_fixed(b) && out.rank(b) == 2 {
        true => {
            let filter = if call.flag("transB") { b } else { flipped(out, b)? };
            let filter = out.affine(filter, alpha, 0.0)?;
            let units = out.shape(filter)[0];
            if let Some(bias) = c.filter(|&c| out.is_fixed(c) && out.shape(c) == [units]) {
                return out.dense(a, filter, Some(bias));
            }
            out.dense(a, filter, None)?
        }
        false => {
            let b = if call.flag("transB") { flipped(out, b)? } else { b };
            let product = matmul(out, a, b)?;
            out.affine(product, alpha, 0.0)?
        }
    };
    c.map_or(Ok(product), |c| out.add(product, c))
}

pub fn matmul(out: &mut Emitter, a: TensorId, b: TensorId) -> Result<TensorId> {
    // A vector is a matrix for the product, and loses that axis again.
    if let [length] = out.shape(b)[..] {
        let column = out.reshape(b, &[length, 1])?;
        let product = matmul(out, a, column)?;
        return out.reshape(product, &out.shape(product)[..out.rank(product) - 1]);
    }
    if out.is_fixed(b) && out.rank(b) == 2 {
        let filter = flipped(out, b)?;
        return out.dense(a, filter, None);
    }
    if let [length] = out.shape(a)[..] {
        let row = out.reshape(a, &[1, length])?;
        let product = matmul(out, row, b)?;
        let mut shape = out.shape(product);
        shape.remove(shape.len() - 2);
        return out.reshape(product, &shape);
    }
    out.apply(Op::Matmul(Matmul { transposed: [false; 2], out: None }), &[a, b])
}

/// Two operands, where no letter is repeated in one or summed over in one alone.
fn einsum(out: &mut Emitter, call: &Call) -> Result<TensorId> {
    let equation = call.text("equation", "").replace(' ', "");
    let parts = equation.split_once("->").and_then(|(from, to)| Some((from.split_once(',')?, to)));
    let ((left, right), result) = parts.ok_or_else(|| call.lacks("equation"))?;
    let [left, right, result] = [left, right, result].map(str::as_bytes);
    let (a, b) = (call.input(0)?, call.input(1)?);
    let count = |letter: &u8, letters: &[u8]| letters.iter().filter(|own| *own == letter).count();
    let is_plain = |letter: &u8| {
        let counts = [left, right, result].map(|letters| count(letter, letters));
        let is_shared = counts.iter().sum::<usize>() > 1;
        letter.is_ascii_alphabetic() && is_shared && counts.iter().all(|&count| count < 2)
    };
    let fits = [left.len(), right.len()] == [out.rank(a), out.rank(b)] && result.len() <= 16;
    if !fits || !left.iter().chain(right).chain(result).all(is_plain) {
        return Err(call.lacks("equation"));
    }
    let among = |letters: &[u8], wanted: [bool; 3]| -> Vec<u8> {
        let has = |letter: &u8| [left, right, result].map(|each| each.contains(letter)) == wanted;
        letters.iter().copied().filter(has).collect()
    };
    let (stack, inner) = (among(result, [true; 3]), among(left, [true, true, false]));
    let (rows, columns) = (among(result, [true, false, true]), among(result, [false, true, true]));
    let positions = |wanted: &[u8], letters: &[u8]| -> Vec<usize> {
        wanted.iter().filter_map(|letter| letters.iter().position(|own| own == letter)).collect()
    };
    let mut matrices = |x: TensorId, letters: &[u8], groups: [&[u8]; 3]| {
        let shape = out.shape(x);
        let extents = groups
            .map(|group| positions(group, letters).iter().map(|&at| shape[at]).collect::<Vec<_>>());
        let merged = extents.each_ref().map(|extents| extents.iter().product());
        let x = out.transpose(x, &positions(&groups.concat(), letters))?;
        Ok::<_, Error>((out.reshape(x, &merged[usize::from(stack.is_empty())..])?, extents))
    };
    let (a, [outer, height, depth]) = matrices(a, left, [&stack, &rows, &inner])?;
    let (b, [other_outer, other_depth, width]) = matrices(b, right, [&stack, &inner, &columns])?;
    if outer != other_outer || depth != other_depth {
        return Err(Error::new("a letter of its equation has two extents"));
    }
    let product = matmul(out, a, b)?;
    let product = out.reshape(product, &[outer, height, width].concat())?;
    out.transpose(product, &positions(result, &[stack, rows, columns].concat()))
}
