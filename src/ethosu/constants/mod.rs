//! The read-only region: compressed weights, scales, tables and constant feature maps.

mod compress;
mod pool;

use std::ops::Range;

use compress::{Request, compress_all};
use pool::Pool;
use smallvec::SmallVec;

use super::error::BackendError;
use super::generation::{Chain, Lane, WeightEncoder};
use super::host::Host;
use super::program::{ChannelScale, Kernel, Scale, Storage};
use super::schedule::Schedule;
use super::schedule::emission::{Constants, Streams};

pub fn gather(schedule: &Schedule<'_>, host: &Host<'_>) -> Result<Constants, BackendError> {
    let workload = schedule.workload;
    let mut pool = Pool::default();
    let streams = add_streams(schedule, host, &mut pool)?;
    let mut tables = vec![SmallVec::new(); workload.tasks.len()];
    let mut buffers = vec![None; workload.buffers.len()];
    for (task, tables) in workload.tasks.iter().zip(&mut tables) {
        let Some(chain) = &task.chain else { continue };
        for member in chain.members() {
            let function = member.activation.function.as_ref();
            let bytes = function.and_then(|function| schedule.target.generation().table(function));
            tables.push(bytes.map(|bytes| pool.add(bytes)));
        }
        for &id in &task.reads {
            if let Storage::Constant(bytes) = &workload.buffer(id).storage {
                buffers[id.0].get_or_insert_with(|| pool.add(&bytes[..]));
            }
        }
    }
    Ok(Constants { estimated: pool.estimated, bytes: pool.finish()?, streams, tables, buffers })
}

fn add_streams(
    schedule: &Schedule<'_>,
    host: &Host<'_>,
    pool: &mut Pool,
) -> Result<Vec<Vec<Streams>>, BackendError> {
    let (generation, tasks) = (schedule.target.generation(), schedule.workload.tasks.len());
    let (mut owners, mut requests) = (Vec::new(), Vec::new());
    let mut by_task = vec![Vec::new(); tasks];
    for (task, streams) in by_task.iter_mut().enumerate() {
        let Some((Chain { head: operation, outline, .. }, block, slices)) = schedule.slicing(task)
        else {
            continue;
        };
        if let Kernel::Product { scale, .. } = operation.kernel {
            let encoder = generation.weight_encoder(outline, block.stream_order());
            let scales = only_scales(&*encoder, scale, operation.output.shape.c, pool);
            let node = operation.node;
            streams.push(scales.map_err(|reason| BackendError::Unsupported { node, reason })?);
        }
        let Some(convolution) = operation.kernel.convolution() else { continue };
        let encoder = generation.weight_encoder(outline, block.stream_order());
        let lanes_of = |slice: &Range<u32>| {
            let channels = slice.clone();
            (0..encoder.lanes()).map(move |index| Lane { channels: channels.clone(), index })
        };
        let lanes = slices.iter().flat_map(lanes_of).collect();
        owners.push((task, &convolution.filter.channels));
        requests.push((
            operation.node,
            Request { weights: &convolution.filter.weights, encoder, lanes },
        ));
    }
    let compressed = compress_all(&requests, host)?;
    for (((task, scales), &(node, ref request)), weights) in
        owners.into_iter().zip(&requests).zip(compressed)
    {
        let mut pairs = Vec::new();
        for (lane, weights) in request.lanes.iter().zip(weights) {
            let scales = request
                .encoder
                .scale_stream(scales, lane)
                .map_err(|reason| BackendError::Unsupported { node, reason })?;
            pairs.push([pool.add(scales), pool.add_stream(weights)]);
        }
        by_task[task] = pairs.chunks(request.encoder.lanes() as usize).map(<[_]>::to_vec).collect();
    }
    Ok(by_task)
}

/// The streams of a convolution whose weights the NPU writes, so that theirs are empty here.
fn only_scales(
    encoder: &dyn WeightEncoder,
    scale: Scale,
    channels: u32,
    pool: &mut Pool,
) -> Result<Streams, String> {
    let scales = vec![ChannelScale { bias: 0, scale }; channels as usize];
    let of_lane = |index| {
        let stream = encoder.scale_stream(&scales, &Lane { channels: 0..channels, index })?;
        Ok([pool.add(stream), pool.add(Vec::new())])
    };
    (0..encoder.lanes()).map(of_lane).collect()
}
