//! A share of memory that is taken before it is used. Those who find it spent wait their turn.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const UNIT_BYTES: usize = 1024;

pub struct Reserve {
    units: Arc<Semaphore>,
    max_units: u32,
}

/// Dropping it gives the memory back.
#[derive(Default)]
pub struct Reserved(Option<OwnedSemaphorePermit>);

impl Reserve {
    pub fn new(max_bytes: usize) -> Self {
        let max_units = u32::try_from(max_bytes / UNIT_BYTES).unwrap_or(u32::MAX);
        Self { units: Arc::new(Semaphore::new(max_units as usize)), max_units }
    }

    pub fn max_bytes(&self) -> usize {
        self.max_units as usize * UNIT_BYTES
    }

    /// One who asks for more than there is gets all of it.
    pub async fn take(&self, bytes: usize) -> Reserved {
        Reserved(self.units.clone().acquire_many_owned(self.units_for(bytes)).await.ok())
    }

    pub fn try_take(&self, bytes: usize) -> Option<Reserved> {
        Some(Reserved(Some(self.units.clone().try_acquire_many_owned(self.units_for(bytes)).ok()?)))
    }

    fn units_for(&self, bytes: usize) -> u32 {
        bytes.div_ceil(UNIT_BYTES).min(self.max_units as usize) as u32
    }
}

impl Reserved {
    pub fn bytes(&self) -> usize {
        self.0.as_ref().map_or(0, |permit| permit.num_permits() * UNIT_BYTES)
    }

    /// Both must be of the same share.
    pub fn add(&mut self, more: Self) {
        match (&mut self.0, more.0) {
            (Some(permit), Some(more)) => permit.merge(more),
            (held, more) => *held = held.take().or(more),
        }
    }

    pub fn shrink_to(&mut self, bytes: usize) {
        if let Some(permit) = &mut self.0 {
            drop(permit.split(permit.num_permits().saturating_sub(bytes.div_ceil(UNIT_BYTES))));
        }
    }
}
