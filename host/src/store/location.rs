//! What `--db` names. A connection string with a mistake in it must not pass for the name of a file.

use std::path::Path;

use anyhow::{Result, bail, ensure};

/// The store that has no file.
pub const MEMORY: &str = ":memory:";

const WANTED: &str = "give a file path, a postgres://, mongodb:// or cassandra:// URL, or :memory:";
/// What connection strings of the form `host=db user=me` or `Host=db;Username=me` are made of.
const KEYWORDS: [&str; 12] = [
    "host", "hostaddr", "port", "dbname", "user", "password", "passfile", "sslmode", "service", "server",
    "database", "source",
];

/// The database servers that a URL can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Postgres,
    Mongodb,
    Cassandra,
}

impl Kind {
    pub fn of(location: &str) -> Option<Self> {
        match location.split_once("://")?.0 {
            "postgres" | "postgresql" => Some(Self::Postgres),
            "mongodb" | "mongodb+srv" => Some(Self::Mongodb),
            "cassandra" => Some(Self::Cassandra),
            _ => None,
        }
    }

    /// The cargo feature that it needs, if this binary was built without it.
    fn missing_feature(self) -> Option<&'static str> {
        match self {
            Self::Mongodb if !cfg!(feature = "mongodb") => Some("mongodb"),
            Self::Cassandra if !cfg!(feature = "cassandra") => Some("cassandra"),
            _ => None,
        }
    }
}

pub fn is_postgres(location: &str) -> bool {
    Kind::of(location) == Some(Kind::Postgres)
}

/// Refuses what names no store that this binary has, without touching any.
pub fn check(location: &str) -> Result<()> {
    match Kind::of(location).map(Kind::missing_feature) {
        Some(Some(feature)) => bail!(
            "this binary was built without the `{feature}` store; use one from `make dist`, \
             or build one with `make host FEATURES={feature}`"
        ),
        None if location != MEMORY => file_path(location).map(drop),
        _ => Ok(()),
    }
}

/// The file that a location other than a server's names. No error repeats it, since it may hold a password.
pub fn file_path(location: &str) -> Result<&Path> {
    ensure!(location != MEMORY, "a database in memory exists only inside its server; give a file path");
    ensure!(!location.trim().is_empty(), "it is empty; {WANTED}");
    if let Some((scheme, _)) = location.split_once("://") {
        let is_word = scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'+');
        ensure!(is_word, "a URL must start with its scheme, with no quote or space before that; {WANTED}");
        bail!("`{scheme:.32}://` databases are not supported; {WANTED}");
    }
    if let Some(mistake) = mistake(location).filter(|_| !location.starts_with(['/', '.'])) {
        bail!("it looks like {mistake}; {WANTED}, and start the path of a file so named with `./`");
    }
    Ok(Path::new(location))
}

fn mistake(location: &str) -> Option<&'static str> {
    let is_keyword = |word: &str| KEYWORDS.iter().any(|keyword| word.eq_ignore_ascii_case(keyword));
    let has_keyword = location.match_indices('=').any(|(at, _)| {
        location[..at]
            .trim_end()
            .rsplit([' ', '\t', '\n', ';', '&', '?', '"', '\''])
            .next()
            .is_some_and(is_keyword)
    });
    let after_scheme = location.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    let has_password = location.split_once(':').is_some_and(|(_, rest)| rest.contains('@'));
    let has_port = location
        .split('/')
        .next()?
        .rsplit_once(':')
        .is_some_and(|(_, port)| port.parse::<u16>().is_ok_and(|port| port > 1023));
    if has_keyword {
        Some("a connection string of keywords")
    } else if [":", "//", ";/"].iter().any(|start| after_scheme.starts_with(start))
        || has_password
        || has_port
    {
        Some("a mistyped URL")
    } else if location.starts_with(['$', '~', '"', '\'']) || location.trim() != location {
        Some("text that a shell was meant to expand, unquote or trim")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistyped_connection_string_is_no_file_and_is_not_repeated() {
        for (location, words) in [
            ("host=db dbname=x password=hunter2", "keywords"),
            ("password = hunter2", "keywords"),
            ("Server=db;Database=x;Password=hunter2", "keywords"),
            ("Data Source=hunter2.db", "keywords"),
            ("postgress://me:hunter2@db/x", "`postgress://` databases"),
            ("POSTGRES://me:hunter2@db/x", "`POSTGRES://` databases"),
            (" postgres://me:hunter2@db/x", "no quote or space"),
            ("\"postgres://me:hunter2@db/x\"", "no quote or space"),
            ("me:hunter2@postgres://db/x", "must start with its scheme"),
            ("postgres:/me:hunter2@db/x", "mistyped URL"),
            ("postgres:hunter2", "mistyped URL"),
            ("postgres//db/hunter2", "mistyped URL"),
            ("postgres;//db/hunter2", "mistyped URL"),
            ("user-1:hunter2@db", "mistyped URL"),
            ("hunter2.example.com:5432", "mistyped URL"),
            ("sqlite:hunter2.db", "mistyped URL"),
            (":memory", "mistyped URL"),
            ("${hunter2}", "a shell"),
            ("~/hunter2.db", "a shell"),
            ("hunter2.db\r", "a shell"),
            ("", "empty"),
        ] {
            let error = check(location).expect_err(location).to_string();
            assert!(error.contains(words) && !error.contains("hunter2"), "{location}: {error}");
        }
    }

    #[test]
    fn an_unusual_name_of_a_file_passes() {
        for location in [
            "a.db",
            "my data/é.db",
            "copy-2026-01-01T10:00:00",
            "day=1/a.db",
            "me@home.db",
            "./host=db",
            "/a:b@c",
        ] {
            assert_eq!(file_path(location).unwrap(), Path::new(location));
        }
    }
}
