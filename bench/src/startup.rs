//! The time from starting the process, with no database yet, to its first answer.

use anyhow::Result;

use crate::report::Report;
use crate::servers::{Kind, Server};

const STARTS: usize = 9;

pub async fn run(report: &mut Report) -> Result<()> {
    for kind in report.available(&[Kind::Tailrace, Kind::Lite]) {
        for _ in 0..STARTS {
            let start_ms = Server::start(kind, &[]).await?.start_time.as_secs_f64() * 1000.0;
            report.add("Start to first answer in ms", kind, start_ms);
        }
    }
    Ok(())
}
