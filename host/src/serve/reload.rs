//! On SIGHUP, reads the certificate, its key and the root token's file again. What is bad leaves the old in force.

use std::sync::Arc;

use anyhow::Result;
use tailrace::metrics::METRICS;
use tailrace::runtime::{Handler, Runtime};
use tailrace::server::tls::Tls;
use tokio::signal::unix::Signal;

use super::rehearsal;
use crate::cli::Serve;

pub struct Reloader {
    pub args: Arc<Serve>,
    pub handler: Handler,
    pub runtime: Arc<Runtime>,
    pub tls: Option<Arc<Tls>>,
}

impl Reloader {
    pub async fn run(self, mut hangup: Signal) {
        while hangup.recv().await.is_some() {
            let certificate = self.tls.as_ref().map(|tls| ("certificate", tls.reload()));
            let token = match self.args.root_token.file() {
                Some(_) => Some(("root token", self.reload_token().await)),
                None => None,
            };
            let outcomes = Vec::from_iter(certificate.into_iter().chain(token));
            METRICS.reload_failing.set(outcomes.iter().any(|(_, outcome)| outcome.is_err()).into());
            if outcomes.is_empty() {
                tracing::info!("there is no certificate or token file to reload");
            }
            for (what, outcome) in outcomes {
                match outcome {
                    Ok(()) => tracing::info!("reloaded the {what}"),
                    Err(error) => {
                        tracing::error!(
                            error = format!("{error:#}"),
                            "cannot reload the {what}; the old one stays in force"
                        );
                    }
                }
            }
        }
    }

    async fn reload_token(&self) -> Result<()> {
        let settings = self.args.settings(self.args.root_token.read()?);
        rehearsal::start(&self.handler, settings.clone()).await?;
        self.runtime.change_settings(settings);
        Ok(())
    }
}
