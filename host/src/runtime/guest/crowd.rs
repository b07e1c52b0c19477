//! Gathers the requests that arrive together, so that they cross into the guest in one call.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Poll;

use parking_lot::Mutex;
use tailrace_front::Refusal;
use tokio::sync::oneshot;
use tokio_util::task::TaskTracker;

use super::steps::Step;
use crate::limits;

pub type Reply = oneshot::Sender<Result<Step, Refusal>>;

pub struct Crowd<T>(Arc<Mutex<Queue<T>>>);

struct Queue<T> {
    waiting: VecDeque<(T, Reply)>,
    /// A task is taking groups off the queue.
    is_served: bool,
}

impl<T> Default for Crowd<T> {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Queue { waiting: VecDeque::new(), is_served: false })))
    }
}

impl<T: Send + 'static> Crowd<T> {
    /// Has `member` served in a group with any others. `server` gives what serves the groups, if none does yet.
    pub async fn join<S, F>(
        &self,
        member: T,
        tasks: &TaskTracker,
        server: impl FnOnce() -> S,
    ) -> Result<Step, Refusal>
    where
        S: Fn(Vec<T>, Vec<Reply>) -> F + Send + 'static,
        F: Future<Output = ()> + Send + 'static,
    {
        let (reply, step) = oneshot::channel();
        let was_served = {
            let mut queue = self.0.lock();
            queue.waiting.push_back((member, reply));
            std::mem::replace(&mut queue.is_served, true)
        };
        if !was_served {
            tasks.spawn(Self(self.0.clone()).serve(server(), tasks.clone()));
        }
        step.await.unwrap_or(Err(Refusal::HandlerFailed))
    }

    /// One group runs at a time, so that appends to one stream do not conflict. The next starts once it waits.
    async fn serve<F>(self, serve: impl Fn(Vec<T>, Vec<Reply>) -> F, tasks: TaskTracker)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        loop {
            // The connections that have input are served first, and so join this group.
            tokio::task::yield_now().await;
            let Some((members, replies)) = self.next_group() else { return };
            let mut group = Box::pin(serve(members, replies));
            if std::future::poll_fn(|context| Poll::Ready(group.as_mut().poll(context).is_pending())).await {
                tasks.spawn(group);
            }
        }
    }

    fn next_group(&self) -> Option<(Vec<T>, Vec<Reply>)> {
        let mut queue = self.0.lock();
        let size = queue.waiting.len().min(limits::GROUP_REQUESTS);
        queue.is_served = size > 0;
        (size > 0).then(|| queue.waiting.drain(..size).unzip())
    }
}
