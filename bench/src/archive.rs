//! Catch-up and seeks from an archive on a local SeaweedFS, and what the database keeps of archived records.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::client::Load;
use crate::report::Report;
use crate::servers::{Kind, ROOT, Server, find_program};
use crate::storage::{BATCH_RECORDS, MIB, read_all, settled_bytes};
use crate::{Plan, s2};

/// The first 26 MB, and then ten times that in all.
const BATCHES: [usize; 2] = [100, 1000];

pub async fn run(plan: Plan, report: &mut Report) -> Result<()> {
    let Some(weed) = find_program("weed", "WEED") else {
        report.skip("The archive", "`weed` is not installed; put it on PATH or set WEED");
        return Ok(());
    };
    let mut command = Command::new("python3");
    command.args(["-m", "harness.seaweed"]).arg(weed).current_dir(format!("{ROOT}/tests"));
    // It ends with its input, and so with this process at the latest.
    let mut seaweed = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let line = BufReader::new(seaweed.stdout.take().context("no output")?).lines().next();
    let line = line.context("SeaweedFS did not start")??;
    let variables: Vec<_> = line.split(' ').filter_map(|pair| pair.split_once('=')).collect();
    for _ in 0..plan.rounds {
        let flags = ["--test-clock", "--archive", "s3://archive/bench"];
        measure(&Server::start_with(Kind::Tailrace, &flags, &variables).await?, report).await?;
    }
    drop(seaweed.stdin.take());
    Ok(seaweed.wait().map(drop)?)
}

async fn measure(server: &Server, report: &mut Report) -> Result<()> {
    s2::set_up(server, 0).await?;
    let (mut written, mut in_database) = (0, None);
    for batches in BATCHES {
        let bodies = s2::Bodies::new();
        let append =
            move |n| s2::append(0, bodies.batch(((written + n) * BATCH_RECORDS) as u64, BATCH_RECORDS), &[]);
        Load::prepare(server.port, 1, batches - written, append).await?;
        server.cool().await?;
        settled_bytes(server).await;
        in_database = Some(read_all(server, written..batches).await?);
        // That makes an hour and a half.
        for _ in 0..6 {
            server.cool().await?;
        }
        let series = format!("{} MB archived", batches * BATCH_RECORDS * crate::RECORD_BYTES / 1_000_000);
        report.add("MiB in the database", series, settled_bytes(server).await / MIB);
        written = batches;
    }
    let (database_rate, expected) = in_database.context("nothing was read")?;
    let (rate, answers) = read_all(server, BATCHES[0]..BATCHES[1]).await?;
    ensure!(answers == expected, "the stream reads differently from the archive");
    let row = "Catch-up MiB/s, random 256-byte records, by where they are";
    report.add(row, "SeaweedFS", rate);
    report.add(row, "database", database_rate);

    // These are far apart, and far from what the cache holds by now.
    let seeks =
        (0..200).map(|n| s2::read(0, &format!("timestamp={}&count=1", n * 3001), "application/protobuf"));
    report.add(
        "Seek by time in the archive, median ms",
        "SeaweedFS",
        server.client().await?.median_ms(seeks).await?,
    );
    Ok(())
}
