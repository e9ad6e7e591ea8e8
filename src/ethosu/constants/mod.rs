//! The read-only region: compressed weights, scales, tables and constant feature maps.

mod compress;
mod pool;

use compress::{Request, compress_all};
use pool::Pool;

use super::error::BackendError;
use super::host::Host;
use super::program::{Function, Storage};
use super::schedule::Schedule;
use super::schedule::emission::{Constants, Streams};
use super::u55::{self, Channels, WeightOrder};

pub fn gather(schedule: &Schedule<'_>, host: &Host<'_>) -> Result<Constants, BackendError> {
    let workload = schedule.workload;
    let mut pool = Pool::default();
    let streams = add_streams(schedule, host, &mut pool)?;
    let mut tables = vec![None; workload.tasks.len()];
    let mut buffers = vec![None; workload.buffers.len()];
    for (task, table) in workload.tasks.iter().zip(&mut tables) {
        let Some(operation) = &task.operation else { continue };
        if let Some(Function::Table(entries)) = &operation.activation.function {
            *table = Some(pool.add(u55::table_bytes(entries)));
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
    let (npu, tasks) = (schedule.target.npu, schedule.workload.tasks.len());
    let (mut owners, mut requests) = (Vec::new(), Vec::new());
    for task in 0..tasks {
        let Some((operation, block, slices)) = schedule.slicing(task) else { continue };
        let Some(convolution) = operation.kernel.convolution() else { continue };
        let streams = slices.iter().flat_map(|slice| Channels::by_core(npu, slice)).collect();
        let order = WeightOrder::new(npu, operation, block);
        owners.push((task, &convolution.filter.channels));
        requests.push((
            operation.node,
            Request { weights: &convolution.filter.weights, order, streams },
        ));
    }
    let compressed = compress_all(&requests, host)?;
    let mut by_task = vec![Vec::new(); tasks];
    for (((task, scales), &(node, ref request)), weights) in
        owners.into_iter().zip(&requests).zip(compressed)
    {
        let mut pairs = Vec::new();
        for (&channels, weights) in request.streams.iter().zip(weights) {
            let scales = u55::scale_stream(scales, channels)
                .map_err(|reason| BackendError::Unsupported { node, reason })?;
            pairs.push([pool.add(scales), pool.add_stream(weights)]);
        }
        by_task[task] = pairs.chunks(npu.cores() as usize).map(<[_]>::to_vec).collect();
    }
    Ok(by_task)
}
