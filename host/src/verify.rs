//! `tailrace verify`: has the database check its own structure, and the handler check what is stored in it.

use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::archive::{Archive, Bucket};
use crate::limits;
use crate::progress::progress;
use crate::runtime::{Options, Runtime};
use crate::server::own_requests::OwnRequests;
use crate::store::ReadOnly;

#[derive(Default)]
pub struct Findings {
    pub entries: u64,
    pub problems: usize,
    /// Segments that were passed over, since no archive was given.
    archived: u64,
}

impl Findings {
    /// For the commands that make a copy of the database alone.
    pub fn note_archive(&self) {
        if self.archived > 0 {
            println!(
                "Some segments ({} in all) are in an archive, and were not copied. Serve the copy with the same \
                 --archive. It deletes none of these objects unless it is given --archive-deletes all.",
                self.archived
            );
        }
    }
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
    archived_unchecked: u64,
    problems: Vec<String>,
    next: Option<String>,
}

pub async fn run(location: &str, bucket: Option<Bucket>) -> Result<()> {
    let findings = check(ReadOnly::open(location).await?, bucket, |problem| println!("{problem}")).await?;
    ensure!(findings.problems == 0, "the database is damaged: {findings}");
    ensure!(
        findings.archived == 0,
        "the database is whole, but has segments in an archive ({} in all); give --archive to check those too",
        findings.archived
    );
    println!("Checked {} entries, and found nothing wrong", findings.entries);
    Ok(())
}

/// Reads everything, and reports each problem as it is found.
pub async fn check(store: ReadOnly, bucket: Option<Bucket>, report: impl Fn(&str)) -> Result<Findings> {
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
    // A check owns nothing in the archive.
    let archive = bucket.map(|bucket| Archive::new(bucket, "", limits::INSTANCES));
    let has_archive = archive.is_some();
    let runtime =
        Runtime::new(crate::HANDLER, Options { archive, settings, ..Options::new(Arc::new(store)) })?;
    let (handler, mut after) = (OwnRequests { runtime }, None);
    if has_archive {
        handler.check_archive().await?;
    }
    loop {
        let page = match handler.verify(after.as_deref()).await {
            Ok(page) => Page::deserialize(page).context("the handler's answer is malformed")?,
            Err(error) if findings.problems == 0 => {
                return Err(error.context("cannot read all of the database"));
            }
            Err(error) => Page {
                checked: 0,
                archived_unchecked: 0,
                problems: vec![format!("the rest could not be checked: {error}")],
                next: None,
            },
        };
        findings.entries += page.checked;
        findings.archived += page.archived_unchecked;
        progress.inc(page.checked);
        report(&mut findings, page.problems);
        after = page.next;
        if after.is_none() {
            return Ok(findings);
        }
    }
}
