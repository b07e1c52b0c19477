//! Admits requests to be parked, for as long as that leaves room for those that are not.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::peer::Peer;
use crate::limits;
use crate::metrics::{METRICS, Raised};

pub struct Lot {
    max: Occupancy,
    /// Beyond `max`, for append sessions: followers must not keep out the writers that they wait for.
    for_writers: Occupancy,
    taken: Mutex<Occupancy>,
}

#[derive(Clone, Copy, Default)]
struct Occupancy {
    requests: usize,
    /// Those on which at least one request is parked.
    connections: usize,
}

/// Dropping it frees the place.
pub struct Place {
    lot: Arc<Lot>,
    pub peer: Arc<Peer>,
    _raised: Raised,
    _following: Option<Raised>,
}

impl Lot {
    pub fn new(max_parked: usize, max_connections: usize) -> Arc<Self> {
        let spare = (max_connections / 4).clamp(1, limits::SPARE_CONNECTIONS);
        Arc::new(Self {
            max: Occupancy {
                requests: max_parked,
                connections: max_connections.saturating_sub(spare).max(1),
            },
            for_writers: Occupancy { requests: limits::SPARE_APPEND_SESSIONS, connections: spare / 2 },
            taken: Mutex::default(),
        })
    }

    pub fn admit(self: &Arc<Self>, peer: Arc<Peer>, is_writer: bool) -> Option<Place> {
        let extra = if is_writer { self.for_writers } else { Occupancy::default() };
        let mut taken = self.taken.lock();
        let is_first = peer.parked.load(Relaxed) == 0;
        if taken.requests >= self.max.requests.saturating_add(extra.requests)
            || (is_first && taken.connections >= self.max.connections + extra.connections)
        {
            return None;
        }
        taken.requests += 1;
        taken.connections += usize::from(is_first);
        peer.parked.fetch_add(1, Relaxed);
        let _following = (!is_writer).then(|| Raised::new(&METRICS.followers));
        Some(Place { _following, lot: self.clone(), peer, _raised: Raised::new(&METRICS.parked) })
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut taken = self.lot.taken.lock();
        taken.requests -= 1;
        taken.connections -= usize::from(self.peer.parked.fetch_sub(1, Relaxed) == 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn followers_leave_room_for_writers_and_both_leave_connections_free() {
        let (lot, peer) = (Lot::new(8, 8), || Peer::new(([127, 0, 0, 1], 1).into()));
        let mut places: Vec<_> = std::iter::from_fn(|| lot.admit(peer(), false)).collect();
        assert_eq!(places.len(), 6);
        let shared = places[0].peer.clone();
        places.extend(std::iter::from_fn(|| lot.admit(shared.clone(), false)));
        assert_eq!(places.len(), 8);
        places.extend(std::iter::from_fn(|| lot.admit(peer(), true)));
        assert_eq!(places.len(), 9);
        places.clear();
        assert_eq!(std::iter::from_fn(|| lot.admit(peer(), false)).collect::<Vec<_>>().len(), 6);
    }
}
