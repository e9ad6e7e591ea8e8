//! Compresses the weights of all layers at once: in parallel, and through the host's cache.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use xxhash_rust::xxh3::Xxh3;

use crate::ethosu::error::BackendError;
use crate::ethosu::generation::{Lane, WeightEncoder};
use crate::ethosu::host::{Host, Monitor};
use crate::ethosu::program::Weights;

/// Part of every cache key. Change it whenever the same request would give other bytes.
const FORMAT: (&str, u32) = (env!("CARGO_PKG_VERSION"), 2);
/// Fewer weights than this take less time to compress than the threads take to start.
const PARALLEL_THRESHOLD: u64 = 16384;

/// The weights of one operation.
pub struct Request<'a> {
    pub weights: &'a Weights,
    pub encoder: Box<dyn WeightEncoder>,
    /// One stream is made for each.
    pub lanes: Vec<Lane>,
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
    host: &Host<'_>,
) -> Result<Vec<Vec<Stream>>, BackendError> {
    let keys: Vec<_> = requests.iter().map(|(_, request)| request.key()).collect();
    let mut known = HashMap::new();
    let mut jobs = Vec::new();
    let mut missing: Vec<(u128, Range<usize>)> = Vec::new();
    for ((node, request), &key) in requests.iter().zip(&keys) {
        known.entry(key).or_insert_with(|| {
            request.without_compressing(key, host).unwrap_or_else(|| {
                missing.push((key, jobs.len()..jobs.len() + request.lanes.len()));
                jobs.extend(request.lanes.iter().map(|lane| (*node, request, lane)));
                Vec::new()
            })
        });
    }
    let sizes: Vec<_> = jobs.iter().map(|job| job.1.encoder.length(job.1.weights, job.2)).collect();
    let streams = largest_first(&sizes, host.monitor, |job| {
        let (node, request, lane) = jobs[job];
        let stream = request.encoder.weight_stream(request.weights, lane);
        stream.map(Arc::from).map_err(|reason| BackendError::Unsupported { node, reason })
    });
    let streams = streams.into_iter().collect::<Result<Vec<_>, BackendError>>()?;
    for (key, jobs) in missing {
        if let Some(cache) = host.cache {
            cache.store(key, streams[jobs.clone()].to_vec());
        }
        known.insert(key, streams[jobs].iter().cloned().map(Stream::Compressed).collect());
    }
    Ok(keys.iter().map(|key| known[key].clone()).collect())
}

impl Request<'_> {
    fn key(&self) -> u128 {
        let mut hasher = Xxh3::new();
        (FORMAT, self.weights, &self.lanes).hash(&mut hasher);
        self.encoder.hash_format(&mut hasher);
        hasher.digest128()
    }

    fn without_compressing(&self, key: u128, host: &Host<'_>) -> Option<Vec<Stream>> {
        if self.weights.data.is_none() {
            let estimate = |lane| Stream::Estimated(self.encoder.likely_bytes(self.weights, lane));
            return Some(self.lanes.iter().map(estimate).collect());
        }
        Some(host.cache?.load(key)?.into_iter().map(Stream::Compressed).collect())
    }
}

/// Runs one job for each size, and gives the results in that order. The largest start first, so
/// that the threads end together.
fn largest_first<T: Send + Sync>(
    sizes: &[u64],
    monitor: &dyn Monitor,
    work: impl Fn(usize) -> T + Sync,
) -> Vec<T> {
    let mut order: Vec<_> = (0..sizes.len()).collect();
    order.sort_by_key(|&job| Reverse(sizes[job]));
    let (total, done) = (sizes.iter().sum::<u64>(), AtomicU64::new(0));
    let (next, results) =
        (AtomicUsize::new(0), Vec::from_iter(sizes.iter().map(|_| OnceLock::new())));
    let take_jobs = || {
        while let Some(&job) = order.get(next.fetch_add(1, Ordering::Relaxed)) {
            monitor.progress("Compressing weights", done.load(Ordering::Relaxed), total);
            results[job].get_or_init(|| work(job));
            done.fetch_add(sizes[job], Ordering::Relaxed);
        }
    };
    if total < PARALLEL_THRESHOLD {
        take_jobs();
    } else {
        // This thread works too, while the others start.
        rayon_core::in_place_scope(|scope| {
            (1..rayon_core::current_num_threads()).for_each(|_| scope.spawn(|_| take_jobs()));
            take_jobs();
        });
    }
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}
