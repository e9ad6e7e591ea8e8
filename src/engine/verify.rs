//! Executes a compiled model beside its source and compares every output.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Error, npu, reference};
use crate::graph::Graph;
use crate::tensor::TensorType;

/// More than one, so that state is carried over.
const INFERENCES: u64 = 2;

/// The first difference between the simulator on `compiled` and the reference kernels on `source`.
/// `progress` hears what share of the simulator's work is done.
pub fn compare(
    source: &Graph,
    compiled: &Graph,
    progress: &dyn Fn(f64),
) -> Result<Option<String>, Error> {
    let (mut expected, mut found) = (reference::Engine::new(source)?, npu::Engine::new(compiled)?);
    for round in 0..INFERENCES {
        let seeds = source.inputs.iter().zip(round << 32..);
        let inputs: Vec<_> = seeds.map(|(&id, seed)| noise(&source[id].ty, seed)).collect();
        let overall = |share| progress((round as f64 + share) / INFERENCES as f64);
        overall(0.0);
        let pairs = expected.run(&inputs)?.into_iter().zip(found.run_with(&inputs, &overall)?);
        for (&id, (expected, found)) in source.outputs.iter().zip(pairs) {
            let dtype = source[id].ty.dtype();
            let mut elements = expected.chunks(dtype.bytes()).zip(found.chunks(dtype.bytes()));
            if let Some(at) = elements.position(|(expected, found)| expected != found) {
                let value = |bytes: &[u8]| dtype.floats(bytes).nth(at).unwrap_or_default();
                let (name, found, expected) = (&source[id].name, value(&found), value(&expected));
                return Ok(Some(format!("element {at} of `{name}` is {found} and not {expected}")));
            }
        }
    }
    Ok(None)
}

/// Seeded values that cover a narrow type, and stay small in a wide one so that sums do not overflow.
pub fn noise(ty: &TensorType, seed: u64) -> Vec<u8> {
    let dtype = ty.dtype();
    let (low, high) = match dtype.bytes() {
        ..=2 if !dtype.is_float() => dtype.range().into_inner(),
        _ => (-1000, 1000),
    };
    let mut bytes = Vec::with_capacity(ty.bytes());
    for index in 0..ty.shape.elements() as u64 {
        let random = xxh3_64_with_seed(&index.to_le_bytes(), seed) % (high - low + 1) as u64;
        let value = (low + random as i64) as f64;
        dtype.push_float(if dtype.is_float() { value / 1000.0 } else { value }, &mut bytes);
    }
    bytes
}
