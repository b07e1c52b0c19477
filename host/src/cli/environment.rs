//! Looks for misspelt variables. One that was meant to set the token or the database must not go unnoticed.

use std::ffi::OsStr;

use anyhow::{Result, bail};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command};
use tailrace_front::near_miss;

const PREFIX: &str = "TAILRACE";
/// What `TAILRACE_DB` is called elsewhere.
const DB_ALIASES: [&str; 3] = ["DATABASE", "DATABASE_URL", "DB_URL"];

/// Refuses a near miss of a variable whose setting is not given. Returns the other variables that nothing reads.
pub fn check(grammar: &Command, given: &ArgMatches) -> Result<Vec<String>> {
    let variable = |arg: &Arg| arg.get_env().and_then(OsStr::to_str).map(str::to_owned);
    let known: Vec<_> =
        grammar.get_subcommands().flat_map(Command::get_arguments).filter_map(variable).collect();
    let flags = grammar.find_subcommand("serve").into_iter().flat_map(Command::get_arguments);
    let is_given = |arg: &&Arg| {
        given.value_source(arg.get_id().as_str()).is_some_and(|source| source != ValueSource::DefaultValue)
    };
    let set: Vec<_> = flags.filter(is_given).filter_map(variable).collect();

    let mut unknown = Vec::new();
    for name in std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        let Some(setting) = setting_of(&name).filter(|_| !known.contains(&name)) else { continue };
        let meant = near_miss(setting, known.iter().filter_map(|known| setting_of(known)))
            .or_else(|| DB_ALIASES.contains(&setting).then_some("DB"))
            .map(|meant| format!("{PREFIX}_{meant}"));
        // A setting that has a file is given by either of its variables.
        let is_set = |meant: &String| {
            set.iter().any(|set| set.trim_end_matches("_FILE") == meant.trim_end_matches("_FILE"))
        };
        if let Some(meant) = meant.filter(|meant| !is_set(meant)) {
            bail!("the variable {} is not a setting; did you mean {meant}?", name.escape_debug());
        }
        unknown.push(name);
    }
    Ok(unknown)
}

/// What follows the prefix, which may itself be misspelt.
fn setting_of(variable: &str) -> Option<&str> {
    let (prefix, setting) = variable.split_once('_')?;
    near_miss(prefix, [PREFIX]).map(|_| setting)
}
