//! Cuts a `postgres://` URL into its parts, so that no piece of a password is taken for something else.

/// The parameters whose values may well hold an `@`.
const FREE_TEXT: [&str; 7] =
    ["user", "password", "dbname", "host", "application_name", "options", "sslrootcert"];

/// Each part is still percent-encoded, and is empty if it is absent.
pub struct Url<'a> {
    pub user: &'a str,
    pub password: &'a str,
    /// `host[:port]`, any number of times, with commas between.
    pub hosts: &'a str,
    pub database: &'a str,
    pub parameters: Vec<(&'a str, &'a str)>,
}

impl<'a> Url<'a> {
    /// A password is often pasted as it is, so `@`, `/` and `?` may stand in it. No error repeats the URL.
    pub fn split(url: &'a str) -> Result<Self, &'static str> {
        let (_, rest) = url.trim().split_once("://").ok_or("it is not a postgres:// URL")?;
        let (credentials, rest) = split_credentials(rest);
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, database) = place.split_once('/').unwrap_or((place, ""));
        let pairs = query.split('&').filter(|pair| !pair.is_empty()).map(|pair| pair.split_once('='));
        let parameters = pairs.collect::<Option<_>>().ok_or("a parameter of the URL has no `=`")?;
        Ok(Self { user, password, hosts, database, parameters })
    }
}

/// Cuts at the last `@` that is not in a parameter. After `host/`, one is part of the database's name.
fn split_credentials(text: &str) -> (&str, &str) {
    let starts_free_text =
        |at: &usize| text[at + 1..].split_once('=').is_some_and(|(name, _)| FREE_TEXT.contains(&name));
    let end = text.match_indices(['?', '&']).map(|(at, _)| at).find(starts_free_text).unwrap_or(text.len());
    let Some(last) = text[..end].rfind('@') else { return ("", text) };
    let at = match text[..last].rsplit_once('@') {
        Some((before, between)) if between.contains('/') && !text[last..end].contains('/') => before.len(),
        _ => last,
    };
    (&text[..at], &text[at + 1..])
}
