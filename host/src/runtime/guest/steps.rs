//! The calls of `tailrace:steps`, which `wit/steps/steps.wit` describes.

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

    fn make(
        self,
        guest: &Guest,
        store: &mut Store<State>,
    ) -> impl Future<Output = Result<Self::Output>> + Send;
}

impl Call for &Request {
    type Output = Opening;

    async fn make(self, guest: &Guest, store: &mut Store<State>) -> Result<Opening> {
        guest.call_begin(store, self).await
    }
}

impl Call for &[Request] {
    type Output = Vec<Step>;

    async fn make(self, guest: &Guest, store: &mut Store<State>) -> Result<Vec<Step>> {
        let steps = guest.call_begin_together(store, self).await?;
        ensure!(steps.len() == self.len(), "it answered {} of {} requests", steps.len(), self.len());
        Ok(steps)
    }
}

impl Call for &[Wake] {
    type Output = Vec<Step>;

    async fn make(self, guest: &Guest, store: &mut Store<State>) -> Result<Vec<Step>> {
        let steps = guest.call_resume(store, self).await?;
        ensure!(
            (1..=self.len()).contains(&steps.len()),
            "it resumed {} of {} requests",
            steps.len(),
            self.len()
        );
        Ok(steps)
    }
}
