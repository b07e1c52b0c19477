//! Tailrace under Spin, beside the most that Spin gets from the same component: a static file.

use anyhow::{Result, ensure};

use crate::client::{Load, call};
use crate::report::Report;
use crate::servers::{Kind, Server};
use crate::{Plan, s2};

#[derive(Clone, Copy)]
enum Work {
    Append,
    /// The stream's last record.
    ReadTail,
}

const LOADS: [(&str, usize, Work); 3] = [
    ("1 writer", 1, Work::Append),
    ("64 writers, one stream", 64, Work::Append),
    ("64 readers of a tail", 64, Work::ReadTail),
];

/// The first use of each place in Spin's pool is slow, and would count against whichever load came first.
const WARM_UP_CALLS: usize = 512;

pub async fn run(plan: Plan, report: &mut Report) -> Result<()> {
    if report.available(&[Kind::Spin]).is_empty() {
        return Ok(());
    }
    for (title, clients, work) in LOADS {
        for _ in 0..plan.rounds {
            let server = Server::start(Kind::Spin, &[]).await?;
            let icon = |_| call("GET", "/console/icon.svg", &[], "");
            Load::prepare(server.port, clients, WARM_UP_CALLS, icon).await?;
            let ceiling = Load::run(server.port, clients, plan.duration, move |n| Some(icon(n))).await?;
            let load = measure(&server, clients, work, plan).await?;
            let row = format!("Requests/s under Spin, {title}");
            report.add(&row, Kind::Spin, load.rate());
            report.add(&row, "its static file", ceiling.rate());
            let failed = (load.failed + ceiling.failed) as f64;
            report.add(&format!("Failed requests under Spin, {title}"), Kind::Spin, failed);
        }
    }
    Ok(())
}

/// Runs the load on a stream of one record, and reads everything back.
async fn measure(server: &Server, clients: usize, work: Work, plan: Plan) -> Result<Load> {
    let (body, mut client) = (s2::record_body(), server.client().await?);
    let batch = s2::json_batch(&body);
    s2::set_up(server, 1).await?;
    client.ok(s2::append(0, batch.clone(), &[])).await?;
    let next = move |_| match work {
        Work::Append => Some(s2::append(0, batch.clone(), &[])),
        Work::ReadTail => Some(s2::read(0, "tail_offset=1", "application/json")),
    };
    let load = Load::run(server.port, clients, plan.duration, next).await?;
    let added = s2::read_back(&mut client, 0, &body).await? - 1;
    let possible = match work {
        Work::Append => load.succeeded..=load.succeeded + load.failed,
        Work::ReadTail => 0..=0,
    };
    ensure!(possible.contains(&added), "the stream has gained {added} records, and not {possible:?}");
    Ok(load)
}
