//! Compresses the weights of all layers at once: in parallel, and through the host's cache.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use xxhash_rust::xxh3::Xxh3;

use crate::digest::{intact, with_checksum};
use crate::ethosu::codec;
use crate::ethosu::error::BackendError;
use crate::ethosu::host::Host;
use crate::ethosu::program::Weights;
use crate::ethosu::u55::{Channels, WeightOrder};

/// Part of every cache key. Change it whenever the same request would give other bytes.
const FORMAT: (&str, u32) = (env!("CARGO_PKG_VERSION"), 2);
/// Fewer weights than this are done before a second thread has started.
const PARALLEL_THRESHOLD: u64 = 16384;

/// The weights of one operation.
#[derive(Hash)]
pub struct Request<'a> {
    pub weights: &'a Weights,
    pub order: WeightOrder,
    /// One stream is made for each.
    pub streams: Vec<Channels>,
}

#[derive(Clone)]
pub enum Stream {
    Compressed(Arc<[u8]>),
    /// The likely size of a placeholder's stream.
    Estimated(u64),
}

/// The streams of each request, which is given with its source node.
pub fn compress_all(
    requests: &[(usize, Request<'_>)],
    host: &dyn Host,
) -> Result<Vec<Vec<Stream>>, BackendError> {
    let keys: Vec<_> = requests.iter().map(|(_, request)| request.key()).collect();
    let mut known = HashMap::new();
    let mut jobs = Vec::new();
    let mut missing: Vec<(u128, Range<usize>)> = Vec::new();
    for ((node, request), &key) in requests.iter().zip(&keys) {
        known.entry(key).or_insert_with(|| {
            request.without_compressing(key, host).unwrap_or_else(|| {
                missing.push((key, jobs.len()..jobs.len() + request.streams.len()));
                jobs.extend(request.streams.iter().map(|&channels| (*node, request, channels)));
                Vec::new()
            })
        });
    }
    let sizes: Vec<_> = jobs.iter().map(|job| job.1.order.length(job.1.weights, job.2)).collect();
    let streams = largest_first(&sizes, host, |job| {
        let (node, request, channels) = jobs[job];
        let codes = request.order.arrange(request.weights, channels);
        let codes = codes.map_err(|reason| BackendError::Unsupported { node, reason })?;
        Ok(Arc::from(codec::compress(&codes)))
    });
    let streams = streams.into_iter().collect::<Result<Vec<_>, BackendError>>()?;
    for (key, jobs) in missing {
        host.store(key, &|| pack(&streams[jobs.clone()]));
        known.insert(key, streams[jobs].iter().cloned().map(Stream::Compressed).collect());
    }
    Ok(keys.iter().map(|key| known[key].clone()).collect())
}

impl Request<'_> {
    fn key(&self) -> u128 {
        let mut hasher = Xxh3::new();
        (FORMAT, self).hash(&mut hasher);
        hasher.digest128()
    }

    fn without_compressing(&self, key: u128, host: &dyn Host) -> Option<Vec<Stream>> {
        if self.weights.data.is_none() {
            let estimate =
                |&channels| Stream::Estimated(self.order.likely_bytes(self.weights, channels));
            return Some(self.streams.iter().map(estimate).collect());
        }
        unpack(&host.load(key)?).filter(|streams| streams.len() == self.streams.len())
    }
}

/// A cache entry: each stream after its length, and then a checksum.
fn pack(streams: &[Arc<[u8]>]) -> Vec<u8> {
    let mut entry = Vec::new();
    for stream in streams {
        entry.extend((stream.len() as u64).to_le_bytes());
        entry.extend_from_slice(stream);
    }
    with_checksum(entry)
}

/// `None` for a damaged entry, which is then made again.
fn unpack(entry: &[u8]) -> Option<Vec<Stream>> {
    let mut rest = intact(entry)?;
    let mut streams = Vec::new();
    while let Some((length, tail)) = rest.split_first_chunk() {
        let stream;
        (stream, rest) = tail.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)?;
        streams.push(Stream::Compressed(stream.into()));
    }
    Some(streams)
}

/// Runs one job per size on all threads. The calling thread works too, and asks the host between
/// jobs whether to go on.
fn largest_first<T: Send + Sync>(
    sizes: &[u64],
    host: &dyn Host,
    work: impl Fn(usize) -> T + Sync,
) -> Vec<T> {
    /// Empties the queue when a cancellation unwinds, so that the other threads stop as well.
    struct Queue<'a>(&'a AtomicUsize);
    impl Drop for Queue<'_> {
        fn drop(&mut self) {
            self.0.store(usize::MAX / 2, Ordering::Relaxed);
        }
    }

    let mut order: Vec<_> = (0..sizes.len()).collect();
    order.sort_by_key(|&job| Reverse(sizes[job]));
    let results: Vec<_> = sizes.iter().map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    let (total, done) = (sizes.iter().sum::<u64>(), AtomicU64::new(0));
    let report = || host.progress("Compressing weights", done.load(Ordering::Relaxed), total);
    let drain = |checkpoint: &dyn Fn()| {
        let queue = Queue(&next);
        while let Some(&job) = order.get(queue.0.fetch_add(1, Ordering::Relaxed)) {
            checkpoint();
            results[job].get_or_init(|| work(job));
            done.fetch_add(sizes[job], Ordering::Relaxed);
        }
    };
    if total < PARALLEL_THRESHOLD {
        drain(&report);
    } else {
        rayon::in_place_scope(|scope| {
            for _ in 1..rayon::current_num_threads().min(sizes.len()) {
                scope.spawn(|_| drain(&|| ()));
            }
            drain(&report);
        });
    }
    results.into_iter().map(|result| result.into_inner().expect("every job has run")).collect()
}
