//! The requests that the host makes of its handler: the start-up check, the init file, the sweep and verification.

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use bytes::Bytes;
use http::{Method, Request, StatusCode};
use http_body_util::{BodyExt, Full};
use serde_json::{Value, json};

use crate::limits;
use crate::runtime::{Peer, Runtime};

/// The halves of the sweep run apart, so that a slow archive holds up nothing else.
#[derive(Clone, Copy, Debug)]
pub enum Half {
    Database,
    Archive,
}

#[derive(Clone)]
pub struct OwnRequests {
    pub runtime: Arc<Runtime>,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Refused {
    status: StatusCode,
    message: String,
}

impl Refused {
    /// A deletion is pending, or the store is busy.
    fn may_pass(&self) -> bool {
        matches!(self.status, StatusCode::CONFLICT | StatusCode::SERVICE_UNAVAILABLE)
    }
}

impl OwnRequests {
    /// Fails if the handler refuses its settings or cannot reach the store.
    pub async fn check_health(&self) -> Result<()> {
        self.call(Method::GET, "/health", Vec::new()).await.map(drop)
    }

    /// Returns how many things it has created, and how many reconfigured.
    pub async fn apply(&self, init_file: Vec<u8>) -> Result<[u64; 2]> {
        let apply = || self.call(Method::POST, "/_tailrace/apply?initial", init_file.clone());
        let counts = match apply().await {
            // The file may name something that is being deleted, and only the sweep frees its name.
            Err(error) if error.downcast_ref().is_some_and(Refused::may_pass) => {
                while self.sweep(Half::Database).await? {}
                apply().await?
            }
            outcome => outcome?,
        };
        Ok(["created", "updated"].map(|count| counts[count].as_u64().unwrap_or(0)))
    }

    /// Fails if the data is in another archive. One that does not answer is no failure.
    pub async fn check_archive(&self) -> Result<()> {
        match self.call(Method::GET, "/_tailrace/archive", Vec::new()).await {
            Err(error)
                if error.downcast_ref().is_some_and(|refused: &Refused| refused.status.is_server_error()) =>
            {
                Ok(())
            }
            outcome => outcome.map(drop),
        }
    }

    /// Calls one half of the sweep on a timer, and at once while more is due, until the runtime drains.
    pub async fn sweep_until_drained(self, half: Half) {
        let mut was_failing = false;
        while !self.runtime.draining().is_cancelled() {
            let outcome = self.sweep(half).await;
            if let (Err(error), false) = (&outcome, was_failing) {
                tracing::warn!(%error, ?half, "the sweep failed, and will keep trying");
            }
            was_failing = outcome.is_err();
            if !outcome.is_ok_and(|is_more_due| is_more_due) {
                tokio::time::sleep(limits::SWEEP_INTERVAL).await;
            }
        }
    }

    /// Has one page of the data checked: the first, or the one after a cursor.
    pub(crate) async fn verify(&self, after: Option<&str>) -> Result<Value> {
        let body = after.map_or_else(|| json!({}), |after| json!({ "after": after }));
        self.call(Method::POST, "/_tailrace/verify", body.to_string().into()).await
    }

    /// Returns whether more is due.
    async fn sweep(&self, half: Half) -> Result<bool> {
        let path = match half {
            Half::Database => "/_tailrace/sweep?only=database",
            Half::Archive => "/_tailrace/sweep?only=archive",
        };
        Ok(self.call(Method::POST, path, Vec::new()).await?["more"] == true)
    }

    async fn call(&self, method: Method, path: &str, body: Vec<u8>) -> Result<Value> {
        let (body, mut token) = (Bytes::from(body), self.runtime.setting("root_token"));
        loop {
            let outcome = self.call_with(token.as_deref(), method.clone(), path, body.clone()).await;
            let used = std::mem::replace(&mut token, self.runtime.setting("root_token"));
            let refused = outcome.as_ref().err().and_then(anyhow::Error::downcast_ref::<Refused>);
            // A reload may have changed the token just then.
            if used == token || refused.is_none_or(|refused| refused.status != StatusCode::UNAUTHORIZED) {
                return outcome;
            }
        }
    }

    async fn call_with(&self, token: Option<&str>, method: Method, path: &str, body: Bytes) -> Result<Value> {
        let mut request = Request::builder().method(method).uri(path).header("host", "localhost");
        if let Some(token) = token.filter(|_| path != "/health") {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        let request = request.header("content-type", "application/json").body(Full::new(body))?;
        let (parts, body) =
            self.runtime.call(request, Peer::new((Ipv4Addr::LOCALHOST, 0).into())).await.into_parts();
        let body = body.collect().await.map_err(|error| anyhow!("{error}"))?.to_bytes();
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        if !parts.status.is_success() {
            let message = answer["message"].as_str().unwrap_or(parts.status.as_str()).into();
            bail!(Refused { status: parts.status, message });
        }
        Ok(answer)
    }
}
