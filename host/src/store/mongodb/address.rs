//! What a `mongodb://` URL means. The driver's messages about one may quote its password, so none is passed on.

use anyhow::{Context, Result, bail, ensure};
use mongodb::options::{ClientOptions, ConnectionString};

use crate::limits;

const FORM: &str = "mongodb://USER:PASSWORD@HOST:PORT,HOST:PORT/DATABASE?replicaSet=NAME";
/// The options that the store decides, and the one value that each may be given.
const FIXED: [(&str, &str); 4] =
    [("w", "majority"), ("journal", "true"), ("readPreference", "primary"), ("readConcernLevel", "majority")];

/// The driver's options, and the name of the database.
pub async fn parse(url: &str) -> Result<(ClientOptions, String)> {
    let Some(rest) = url.strip_prefix("mongodb://") else {
        bail!("`mongodb+srv://` is not supported; name the hosts, as in {FORM}&tls=true");
    };
    let (start, query) = url.split_once('?').unwrap_or((url, ""));
    ensure!(
        rest.rsplit_once('@').is_none_or(|(credentials, _)| !credentials.contains(['/', '?', '@'])),
        "write `/`, `?` and `@` in a password or an option as %2F, %3F and %40"
    );
    ConnectionString::parse(start)
        .ok()
        .with_context(|| format!("the URL must have the form {FORM}, with the password percent-encoded"))?;
    for option in query.split('&').filter(|option| !option.is_empty()) {
        check_option(start, option)?;
    }
    let mut options = ClientOptions::parse(url).await.ok().context("the URL's options do not go together")?;
    let name =
        options.default_database.clone().context("the URL names no database; add one, as in `/tailrace`")?;
    // By this, nodes know each other's transactions.
    options.app_name = Some(format!("tailrace:{name}"));
    options.server_selection_timeout.get_or_insert(limits::MONGODB_CONNECT);
    options.connect_timeout.get_or_insert(limits::MONGODB_CONNECT);
    options.max_pool_size.get_or_insert(limits::MONGODB_CONNECTIONS);
    Ok((options, name))
}

fn check_option(start: &str, option: &str) -> Result<()> {
    let (name, value) = option.split_once('=').context("each of the URL's options must be NAME=VALUE")?;
    if let Some((name, only)) = FIXED.iter().find(|(fixed, _)| name.eq_ignore_ascii_case(fixed)) {
        ensure!(value.eq_ignore_ascii_case(only), "the URL's `{name}` can only be `{only}`");
    }
    let is_known = |error: mongodb::error::Error| !error.kind.to_string().contains("invalid option");
    let alone = ConnectionString::parse(format!("{start}?{option}"));
    ensure!(alone.err().is_none_or(is_known), "the URL's option `{name:.40}` is not supported");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_mistake_is_named_and_the_password_is_not() {
        for (url, words) in [
            ("mongodb://me:hunter2@db", "names no database"),
            ("mongodb://me:hunter2/x", "must have the form"),
            ("mongodb://me:hunter2%zz@db/x", "percent-encoded"),
            ("mongodb://me:12/hunter2@db/x", "%2F"),
            ("mongodb://me:12?hunter2=1@db/x", "%3F"),
            ("mongodb://me:a@hunter2@db/x", "%40"),
            ("mongodb://db/x?password=hunter2", "`password` is not supported"),
            ("mongodb://db/x?hunter2", "NAME=VALUE"),
            ("mongodb://me:hunter2@db/x?w=1", "can only be `majority`"),
            ("mongodb://me:hunter2@db/x?readPreference=secondary", "can only be `primary`"),
            ("mongodb+srv://me:hunter2@db/x", "name the hosts"),
        ] {
            let error = format!("{:#}", parse(url).await.expect_err(url));
            assert!(error.contains(words) && !error.contains("hunter2"), "{url}: {error}");
        }
    }

    #[tokio::test]
    async fn the_usual_options_pass() {
        let url = "mongodb://me:p%40ss@a:1,b:2/streams?replicaSet=rs0&authSource=admin&w=majority&tls=true";
        let (options, name) = parse(url).await.unwrap();
        assert_eq!((options.hosts.len(), name.as_str()), (2, "streams"));
        assert_eq!(options.credential.unwrap().password.as_deref(), Some("p@ss"));
    }
}
