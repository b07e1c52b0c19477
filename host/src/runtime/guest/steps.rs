//! The calls of `tailrace:steps`, which `wit/steps/` describes.

pub use bindings::exports::tailrace::steps::jobs;
pub use bindings::exports::tailrace::steps::steps::*;
pub use bindings::{Stepped, SteppedPre};
use wasmtime::{Result, Store, ensure};

use super::instance::State;

mod bindings {
    wasmtime::component::bindgen!({ path: "../wit/steps", world: "stepped", exports: { default: async } });
}

/// The argument of a call, which says which call it is.
pub trait Call: Send {
    type Output: Send;

    /// How many requests it is for.
    fn requests(&self) -> usize {
        1
    }

    fn make(
        self,
        guest: &Stepped,
        store: &mut Store<State>,
    ) -> impl Future<Output = Result<Self::Output>> + Send;
}

impl Call for &Request {
    type Output = Opening;

    async fn make(self, guest: &Stepped, store: &mut Store<State>) -> Result<Opening> {
        guest.tailrace_steps_steps().call_begin(store, self).await
    }
}

impl Call for &[Request] {
    type Output = Vec<Step>;

    fn requests(&self) -> usize {
        self.len()
    }

    async fn make(self, guest: &Stepped, store: &mut Store<State>) -> Result<Vec<Step>> {
        let steps = guest.tailrace_steps_steps().call_begin_together(store, self).await?;
        ensure!(steps.len() == self.len(), "it answered {} of {} requests", steps.len(), self.len());
        Ok(steps)
    }
}

impl Call for &[Wake] {
    type Output = Vec<Step>;

    fn requests(&self) -> usize {
        self.len()
    }

    async fn make(self, guest: &Stepped, store: &mut Store<State>) -> Result<Vec<Step>> {
        let steps = guest.tailrace_steps_steps().call_resume(store, self).await?;
        ensure!(
            (1..=self.len()).contains(&steps.len()),
            "it resumed {} of {} requests",
            steps.len(),
            self.len()
        );
        Ok(steps)
    }
}

pub struct ListJobs;

impl Call for ListJobs {
    type Output = Result<jobs::Roster, String>;

    async fn make(self, guest: &Stepped, store: &mut Store<State>) -> Result<Self::Output> {
        guest.tailrace_steps_jobs().call_list_jobs(store).await
    }
}

impl Call for (&str, &jobs::Worker) {
    type Output = Result<Option<jobs::Turn>, String>;

    async fn make(self, guest: &Stepped, store: &mut Store<State>) -> Result<Self::Output> {
        guest.tailrace_steps_jobs().call_take_turn(store, self.0, self.1).await
    }
}
