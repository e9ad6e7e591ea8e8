//! Gives buffers their offsets, such that the top is as close as we can get to the most bytes alive.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::space::{Need, Space, live_bytes};

/// Packings that are tried when the lower bound is not reached at once.
const ATTEMPTS: usize = 96;
/// After this many, each buffer takes a preference of its own, by lot.
const STEADY_ATTEMPTS: usize = 30;
/// Fewer are tried of a long program, so that about this many buffers are placed in all.
const PLACEMENTS: usize = 16384;

/// The end of either of two needs may lie over the start of the other, by so many bytes.
#[derive(Clone, Copy)]
pub struct Share {
    /// The earlier, then the later.
    pub needs: [usize; 2],
    pub bytes: u64,
}

/// Where a buffer goes if it has the choice.
#[derive(Clone, Copy)]
enum Preference {
    /// As far as allowed over a buffer that it shares with, which leaves most room for others.
    Partner,
    /// Against the floor or the ceiling, which leaves the middle in one piece.
    Walls,
    Floor,
}

/// The bytes that are alive at each moment, counting shared ones once.
pub fn least_bytes(needs: &[Need], shares: &[Share], duration: usize) -> Vec<u64> {
    let shared = shares.iter().map(|&Share { needs: [earlier, later], bytes }| Need {
        bytes,
        first: needs[later].first,
        last: needs[earlier].last,
    });
    let all = live_bytes(needs.iter().copied(), duration);
    all.into_iter().zip(live_bytes(shared, duration)).map(|(all, shared)| all - shared).collect()
}

/// An offset for each need.
pub fn pack(needs: &[Need], shares: &[Share], duration: usize) -> Vec<u64> {
    let bound = least_bytes(needs, shares, duration).into_iter().max().unwrap_or(0);
    let mut partners = vec![Vec::new(); needs.len()];
    for &Share { needs: [earlier, later], bytes } in shares {
        partners[earlier].push((later, bytes));
        partners[later].push((earlier, bytes));
    }
    let packer = Packer { needs, partners, duration, bound };
    let sorted_by = |key: fn(&Need) -> (usize, Reverse<u64>)| {
        let mut order: Vec<_> = (0..needs.len()).collect();
        order.sort_by_key(|&index| key(&needs[index]));
        order
    };
    let by_size = sorted_by(|need| (0, Reverse(need.bytes)));
    let by_time = sorted_by(|need| (need.first, Reverse(need.bytes)));
    let preferences = [Preference::Partner, Preference::Walls, Preference::Floor];
    let mut ways: Vec<_> = (preferences.into_iter().skip(shares.is_empty().into()))
        .flat_map(|preference| [(preference, by_size.clone()), (preference, by_time.clone())])
        .collect();
    let (count, mut best) = (ways.len(), (u64::MAX, Vec::new()));
    for attempt in 0..(PLACEMENTS / needs.len().max(1)).clamp(count, ATTEMPTS) {
        let (preference, order) = &mut ways[attempt % count];
        let (top, offsets) = packer.place_all(order, |need| match attempt < STEADY_ATTEMPTS {
            true => *preference,
            false => {
                preferences[xxh3_64_with_seed(&(need as u64).to_le_bytes(), attempt as u64) as u8
                    as usize
                    % preferences.len()]
            }
        });
        // What stuck out goes first next time.
        order.sort_by_key(|&index| offsets[index] + needs[index].bytes <= bound);
        if top < best.0 {
            best = (top, offsets);
        }
        if best.0 <= bound {
            break;
        }
    }
    best.1
}

struct Packer<'a> {
    needs: &'a [Need],
    /// By need: those that it shares with, and by how many bytes.
    partners: Vec<Vec<(usize, u64)>>,
    duration: usize,
    bound: u64,
}

impl Packer<'_> {
    /// The top, and the offsets.
    fn place_all(
        &self,
        order: &[usize],
        preference: impl Fn(usize) -> Preference,
    ) -> (u64, Vec<u64>) {
        let (mut space, mut offsets) = (Space::new(self.duration), vec![None; self.needs.len()]);
        for &index in order {
            let (need, partners) = (self.needs[index], &self.partners[index]);
            let is_stranger = |number: usize| partners.iter().all(|each| each.0 != order[number]);
            let gaps = space.gaps_among(need.first, need.last, u64::MAX / 2, is_stranger);
            let fitting = gaps.iter().filter(|gap| gap.end - gap.start >= need.bytes);
            let mut allowed: Vec<_> = fitting.map(|gap| gap.start..=gap.end - need.bytes).collect();
            let mut closest = Vec::new();
            for &(partner, shared) in partners {
                let Some(start): Option<u64> = offsets[partner] else { continue };
                let below = (start + shared).checked_sub(need.bytes);
                let above = start + self.needs[partner].bytes - shared;
                allowed = outside(&allowed, below, above);
                closest.extend(below.into_iter().chain([above]));
            }
            let offset = self.choose(&allowed, &closest, need.bytes, preference(index));
            space.occupy(need, offset);
            offsets[index] = Some(offset);
        }
        (space.top(), offsets.into_iter().flatten().collect())
    }

    /// `allowed` rises, and is open at the top.
    fn choose(
        &self,
        allowed: &[RangeInclusive<u64>],
        closest: &[u64],
        bytes: u64,
        preference: Preference,
    ) -> u64 {
        let (lowest, highest) = (*allowed[0].start(), self.bound.saturating_sub(bytes));
        let suits =
            |offset: &u64| *offset <= highest && allowed.iter().any(|run| run.contains(offset));
        let at_wall = || [0, highest].into_iter().find(suits);
        let by_partner = closest.iter().copied().filter(suits);
        let preferred = match preference {
            Preference::Partner => {
                by_partner.min_by_key(|&offset| offset.min(highest - offset)).or_else(at_wall)
            }
            Preference::Walls => at_wall(),
            Preference::Floor => None,
        };
        preferred.unwrap_or(lowest)
    }
}

/// The offsets of `runs` that are at most `below` or at least `above`.
fn outside(
    runs: &[RangeInclusive<u64>],
    below: Option<u64>,
    above: u64,
) -> Vec<RangeInclusive<u64>> {
    let lower = runs.iter().filter_map(|run| Some(*run.start()..=below?.min(*run.end())));
    let upper = runs.iter().map(|run| above.max(*run.start())..=*run.end());
    lower.chain(upper).filter(|run| !run.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn top(needs: &[Need], offsets: &[u64]) -> u64 {
        needs.iter().zip(offsets).map(|(need, offset)| offset + need.bytes).max().unwrap()
    }

    #[test]
    fn a_chain_that_overwrites_itself_swings_between_two_places() {
        let needs: Vec<_> =
            (0..6).map(|first| Need { bytes: 100, first, last: first + 1 }).collect();
        let shares: Vec<_> =
            (0..5).map(|from| Share { needs: [from, from + 1], bytes: 80 }).collect();
        assert_eq!(pack(&needs, &shares, 7), [0, 20, 0, 20, 0, 20]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::with_cases(64) })]

        #[test]
        fn what_is_alive_together_never_overlaps(raw in prop::collection::vec((1..99u64, 0..12usize, 0..5usize), 1..25)) {
            let needs: Vec<_> = raw.iter().map(|&(bytes, first, span)| Need { bytes, first, last: first + span }).collect();
            let placed: Vec<_> = needs.iter().zip(pack(&needs, &[], 17)).collect();
            for (index, &(a, at)) in placed.iter().enumerate() {
                for &(b, other) in &placed[..index] {
                    prop_assert!(a.last < b.first || b.last < a.first || at + a.bytes <= other || other + b.bytes <= at);
                }
            }
        }

        #[test]
        fn a_chain_needs_only_its_largest_pair(sizes in prop::collection::vec(1..999u64, 2..30)) {
            let needs: Vec<_> = sizes.iter().enumerate().map(|(first, &bytes)| Need { bytes, first, last: first + 1 }).collect();
            let largest_pair = sizes.windows(2).map(|pair| pair[0] + pair[1]).max().unwrap();
            prop_assert_eq!(top(&needs, &pack(&needs, &[], sizes.len() + 1)), largest_pair);
        }
    }
}
