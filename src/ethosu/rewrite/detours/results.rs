//! A result that the CPU sees can be made in a dedicated SRAM. It is copied to the arena when the
//! inputs there are finished with, and takes their place.

use super::{Crowd, Detour, Place};

pub fn find(crowd: &Crowd<'_>, sram_bytes: u64) -> Option<Detour> {
    let (buffer, private) =
        (crowd.run[crowd.peak.operation].output.buffer, crowd.program.private_buffers());
    let (_, users) = crowd.alive().into_iter().find(|&(id, _)| id == buffer)?;
    let last_write = users.iter().rfind(|&&user| crowd.run[user].output.buffer == buffer)?;
    let fits = crowd.program.buffer(buffer).bytes() <= sram_bytes;
    (fits && !private[buffer.0] && crowd.begins_here(buffer)).then_some(())?;
    Some(Detour { buffer, part: crowd.whole(buffer)?, place: Place::Twin, until: last_write + 1 })
}
