//! Statistics of a float network's tensors. Samples are read as they are needed, so memory does not
//! grow with their number.

mod extent;
mod influence;

use bytes::Bytes;
use rayon::prelude::*;

pub use self::extent::{Extent, extents};
pub use self::influence::{BINS, Influence, influences};
use super::Session;

/// Calls `measure` with the inputs of each of `samples` on all cores, and then `gather` with the
/// results in order, which keeps sums the same on any number of threads.
pub fn each_sample<T: Send>(
    session: &Session<'_>,
    stage: &str,
    samples: &[usize],
    measure: impl Fn(usize, Vec<Bytes>) -> Result<T, String> + Sync,
    mut gather: impl FnMut(T),
) -> Result<(), String> {
    let (source, at_once) = (session.samples, 2 * rayon::current_num_threads());
    for (done, part) in samples.chunks(at_once).enumerate() {
        (session.progress)(stage, done * at_once, samples.len());
        let results = part.par_iter().map(|&index| measure(index, source.read(index)?));
        for result in results.collect::<Vec<_>>() {
            gather(result?);
        }
    }
    Ok(())
}
