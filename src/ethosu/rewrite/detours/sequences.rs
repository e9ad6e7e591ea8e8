//! The results of a recurrent layer can wait in the steps of its input that are finished with.
//! The whole input, the whole result and the cell's working memory are then never alive at once.

use super::{Crowd, Detour, Place};
use crate::ethosu::program::BufferId;

/// A result in fewer steps, or in steps of several rows, is left to cascades.
const FEWEST_STEPS: usize = 4;

pub fn find(crowd: &Crowd<'_>) -> impl Iterator<Item = Detour> {
    let is_sequence = |(_, users): &(BufferId, &[usize])| users.len() >= FEWEST_STEPS;
    let all = crowd.users.iter().map(|(&id, users)| (id, &users[..]));
    let mut hosts: Vec<_> = all.filter(is_sequence).map(|(id, _)| id).collect();
    hosts.sort_unstable();
    let results = crowd.alive().into_iter().filter(is_sequence);
    results.filter_map(move |(id, users)| of_result(crowd, id, users, &hosts))
}

fn of_result(
    crowd: &Crowd<'_>,
    buffer: BufferId,
    users: &[usize],
    hosts: &[BufferId],
) -> Option<Detour> {
    let mut writers = users.to_vec();
    writers.retain(|&user| crowd.run[user].output.buffer == buffer);
    let is_step = |&writer: &usize| crowd.run[writer].output.shape.h == 1;
    (writers.len() >= FEWEST_STEPS && writers.iter().all(is_step)).then_some(())?;
    let (part, last_write) = (crowd.whole(buffer)?, *writers.last()?);
    let suits = |&&id: &&BufferId| {
        let (host, own) = (crowd.program.buffer(id), &crowd.users[&id]);
        host.storage == crowd.program.buffer(buffer).storage
            && host.bytes() >= crowd.program.buffer(buffer).bytes()
            && own[0] < users[0]
            && own.last().is_some_and(|last| (writers[1]..=last_write).contains(last))
            && stays_ahead(crowd, id, &writers)
            && crowd.ends_here(id)
    };
    let place = Place::Within(*hosts.iter().find(suits)?);
    let until = last_write + 1;
    crowd.begins_here(buffer).then_some(Detour { buffer, part, place, until })
}

/// Whether each use of `host` lies beyond the bytes that `writers` have written by then.
fn stays_ahead(crowd: &Crowd<'_>, host: BufferId, writers: &[usize]) -> bool {
    let (mut writers, mut written) = (writers.iter().peekable(), 0);
    crowd.users[&host].iter().all(|&user| {
        while let Some(&writer) = writers.next_if(|&&writer| writer <= user) {
            written = written.max(crowd.run[writer].output.span().end);
        }
        crowd.run[user].views().all(|view| view.buffer != host || view.span().start >= written)
    })
}
