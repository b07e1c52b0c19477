//! The `tailrace` binary.

mod cli;
mod serve;
mod upkeep;

use std::process::ExitCode;

use anyhow::Result;

use crate::cli::Command;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    match cli::parse().and_then(run) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Result<()> {
    let tokio = tokio::runtime::Runtime::new()?;
    match command {
        Command::Serve(args) => tokio.block_on(serve::run(*args)),
        Command::Upkeep(upkeep) => tokio.block_on(upkeep.run()),
        Command::Client(command) => command.run(),
    }
}
