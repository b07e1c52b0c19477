//! `tailrace verify`: has the database check its own structure, and the handler check what is stored in it.

use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::progress::progress;
use crate::runtime::{Options, Runtime};
use crate::server::own_requests::OwnRequests;
use crate::store::ReadOnly;

#[derive(Default)]
pub struct Findings {
    pub entries: u64,
    pub problems: usize,
}

impl fmt::Display for Findings {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let plural = if self.problems == 1 { "" } else { "s" };
        write!(out, "{} problem{plural} in {} entries", self.problems, self.entries)
    }
}

/// The answer of `POST /_tailrace/verify`.
#[derive(Deserialize)]
struct Page {
    checked: u64,
    problems: Vec<String>,
    next: Option<String>,
}

pub async fn run(location: &str) -> Result<()> {
    let findings = check(ReadOnly::open(location).await?, |problem| println!("{problem}")).await?;
    ensure!(findings.problems == 0, "the database is damaged: {findings}");
    println!("Checked {} entries, and found nothing wrong", findings.entries);
    Ok(())
}

/// Reads everything, and reports each problem as it is found.
pub async fn check(store: ReadOnly, report: impl Fn(&str)) -> Result<Findings> {
    // Damage may keep the entries from being counted.
    let progress = progress("Checking", store.count_entries().await.ok())?;
    let report = |findings: &mut Findings, problems: Vec<String>| {
        findings.problems += problems.len();
        problems.iter().for_each(|problem| progress.suspend(|| report(problem)));
    };
    let mut findings = Findings::default();
    progress.tick();
    report(&mut findings, store.check_structure().await?);

    let settings = vec![("sweep_on_request".into(), "false".into())];
    let runtime = Runtime::new(crate::HANDLER, Options { settings, ..Options::new(Arc::new(store)) })?;
    let (handler, mut after) = (OwnRequests { runtime }, None);
    loop {
        let page = match handler.verify(after.as_deref()).await {
            Ok(page) => Page::deserialize(page).context("the handler's answer is malformed")?,
            Err(error) if findings.problems == 0 => {
                return Err(error.context("cannot read all of the database"));
            }
            Err(error) => Page {
                checked: 0,
                problems: vec![format!("the rest could not be checked: {error}")],
                next: None,
            },
        };
        findings.entries += page.checked;
        progress.inc(page.checked);
        report(&mut findings, page.problems);
        after = page.next;
        if after.is_none() {
            return Ok(findings);
        }
    }
}
