//! An instance's memory. It grows only into the instances' share, and waits for that if it must.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tokio::sync::OwnedMutexGuard;
use wasmtime::{ResourceLimiterAsync, Result};

use super::instance::Shared;
use crate::limits;
use crate::runtime::memory::Reserved;

pub struct Footprint {
    shared: Arc<Shared>,
    bytes: usize,
    /// What it has grown by. The memory that it starts with is mostly stack that is never touched.
    reserved: Reserved,
    overdraft: Option<OwnedMutexGuard<()>>,
}

impl Footprint {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self { shared, bytes: 0, reserved: Reserved::default(), overdraft: None }
    }

    /// `None` if it holds the overdraft, and so must not be kept.
    pub fn grown_bytes(&self) -> Option<usize> {
        self.overdraft.is_none().then(|| self.reserved.bytes())
    }
}

#[async_trait::async_trait]
impl ResourceLimiterAsync for Footprint {
    async fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> Result<bool> {
        if desired > limits::INSTANCE_MEMORY_BYTES {
            wasmtime::bail!("it asked for over {} bytes of memory", limits::INSTANCE_MEMORY_BYTES);
        }
        if current > 0 && self.overdraft.is_none() {
            tokio::select! {
                biased;
                more = self.shared.memory.instances.take(desired - current) => self.reserved.add(more),
                overdraft = self.shared.overdraft.clone().lock_owned() => self.overdraft = Some(overdraft),
            }
        }
        self.bytes += desired - current;
        self.shared.instance_bytes.fetch_add(desired - current, Relaxed);
        Ok(true)
    }

    async fn table_growing(
        &mut self,
        _current: usize,
        _desired: usize,
        _maximum: Option<usize>,
    ) -> Result<bool> {
        Ok(true)
    }
}

impl Drop for Footprint {
    fn drop(&mut self) {
        self.shared.instance_bytes.fetch_sub(self.bytes, Relaxed);
    }
}
