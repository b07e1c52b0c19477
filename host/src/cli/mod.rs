//! The command line.

mod archive;
mod environment;
pub mod secrets;
mod serve;

use anyhow::Result;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

pub use self::archive::{ArchiveAddress, CANNOT_USE_ARCHIVE};
pub use self::serve::{LogFormat, Serve};
use crate::upkeep::Upkeep;

/// A durable stream store that speaks the S2 and DynamoDB Streams APIs.
#[derive(Parser)]
#[command(name = "tailrace", version, flatten_help = true, disable_help_subcommand = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Serve both APIs and the console on one port.
    Serve(Box<Serve>),
    #[command(flatten)]
    Upkeep(Upkeep),
    #[command(flatten)]
    Client(tailrace::commands::Command),
}

/// Exits by itself for `--help`, and for arguments that do not parse.
pub fn parse() -> Result<Command> {
    let mut grammar = Cli::command();
    let matches =
        grammar.try_get_matches_from_mut(std::env::args_os()).unwrap_or_else(|error| discreet(error).exit());
    let mut command = Cli::from_arg_matches(&matches)?.command;
    if let (Command::Serve(serve), Some((_, given))) = (&mut command, matches.subcommand()) {
        serve.unknown_variables = environment::check(&grammar, given)?;
    }
    Ok(command)
}

/// A word that belongs to no flag may be a URL whose flag is missing, or part of a secret whose quotes are.
fn discreet(mut error: clap::Error) -> clap::Error {
    if error.kind() == ErrorKind::UnknownArgument
        && let Some(ContextValue::String(word)) = error.get(ContextKind::InvalidArg)
        && !word.starts_with('-')
    {
        let hidden = ContextValue::String("(a value with no flag, not shown in case it is a secret)".into());
        error.insert(ContextKind::InvalidArg, hidden);
    }
    error
}
