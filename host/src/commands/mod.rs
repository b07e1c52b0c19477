//! The commands that are clients of a running server. They use only its public APIs, so it need not be Tailrace.

mod client;
mod dynamodb;
mod health;
mod input;
mod items;
mod output;
mod s2;
mod server;
mod signature;
mod streams;
mod tail;

use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Result, bail};
use clap::{ArgGroup, Args, Subcommand};

use self::dynamodb::DynamoDb;
use self::input::Input;
use self::output::Output;
use self::s2::Basin;
use self::server::Server;
use self::streams::Names;
use crate::progress::Tally;

#[derive(Subcommand)]
pub enum Command {
    /// Write a table's items, or streams, as JSON Lines.
    #[command(group = ArgGroup::new("which").args(["table", "stream", "prefix"]).required(true))]
    Export {
        #[command(flatten)]
        subject: Subject,
        /// The stream to export.
        #[arg(long, value_name = "NAME")]
        stream: Option<String>,
        /// Export each stream whose name starts with this; '' is all of them.
        #[arg(long, value_name = "TEXT")]
        prefix: Option<String>,
        /// The file to create, or - for standard output.
        #[arg(default_value = "-")]
        file: PathBuf,
        #[command(flatten)]
        server: Server,
    },
    /// Read what `export` wrote into a table or a basin. To resume, run it again.
    #[command(group = ArgGroup::new("which").args(["table", "stream", "prefix"]))]
    Import {
        #[command(flatten)]
        subject: Subject,
        /// Give the file's one stream this name.
        #[arg(long, value_name = "NAME")]
        stream: Option<String>,
        /// Put this in front of each stream's name.
        #[arg(long, value_name = "TEXT")]
        prefix: Option<String>,
        /// The file to read, which may be in gzip, or - for standard input.
        file: PathBuf,
        #[command(flatten)]
        server: Server,
    },
    /// Print a table's changes as they come, one JSON record a line.
    Tail {
        /// A table that has a stream.
        table: String,
        /// Start this long ago, such as 15m or 2h, or at a time such as 2026-10-23T14:05:00Z [default: now].
        #[arg(long, value_name = "WHEN", value_parser = tail::parse_since)]
        since: Option<SystemTime>,
        #[command(flatten)]
        server: Server,
    },
    /// Exit with 0 if the server answers and can reach its database, and otherwise with 1.
    Health {
        /// The server's URL [default: where `tailrace serve` listens, by TAILRACE_LISTEN].
        #[arg(long, env = "TAILRACE_ENDPOINT", hide_env_values = true, value_name = "URL")]
        endpoint: Option<String>,
    },
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Subject {
    /// The table, whose items are in DynamoDB's JSON.
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    /// The basin of the streams.
    #[arg(long, value_name = "NAME")]
    basin: Option<String>,
}

impl Command {
    /// It blocks, and must not be called from an asynchronous task.
    pub fn run(self) -> Result<()> {
        let outcome = match self {
            Self::Export { subject, stream, prefix, file, server } => Output::create(&file)
                .and_then(|output| export(&server, subject, Names::new(stream, prefix), output)),
            Self::Import { subject, stream, prefix, file, server } => {
                import(&server, subject, Names::new(stream, prefix), file)
            }
            Self::Tail { table, since, server } => tail::run(&server, &table, since),
            Self::Health { endpoint } => health::run(endpoint.as_deref()),
        };
        // As in `tailrace export | head`.
        outcome.or_else(|error| if error.is::<output::ReaderLeft>() { Ok(()) } else { Err(error) })
    }
}

fn export(server: &Server, subject: Subject, names: Names, mut output: Output) -> Result<()> {
    let tally = Tally::new("Exported", subject.unit(), None)?;
    if output.is_terminal() {
        tally.hide();
    }
    let summary = match subject {
        Subject { table: Some(table), .. } => {
            items::export(&DynamoDb::new(server, &tally)?, &table, &mut output, &tally)
        }
        Subject { basin: Some(basin), .. } => {
            streams::export(&Basin::new(server, &basin, &tally)?, &names, &mut output, &tally)
        }
        _ => bail!("give --table or --basin"),
    }?;
    output.finish()?;
    tally.finish(&summary);
    Ok(())
}

fn import(server: &Server, subject: Subject, names: Names, file: PathBuf) -> Result<()> {
    let (mut input, tally) = Input::open(&file, subject.unit())?;
    let summary = match subject {
        Subject { table: Some(table), .. } => {
            items::import(&DynamoDb::new(server, &tally)?, &table, &mut input, &tally)
        }
        Subject { basin: Some(basin), .. } => {
            streams::import(&Basin::new(server, &basin, &tally)?, &names, &mut input, &tally)
        }
        _ => bail!("give --table or --basin"),
    }?;
    tally.finish(&summary);
    Ok(())
}

impl Subject {
    fn unit(&self) -> &'static str {
        if self.table.is_some() { "item" } else { "record" }
    }
}
