//! Rewrites `database_url` for Spin, whose client knows fewer of libpq's settings, and takes any server by default.

use tailrace_schema::Url;

/// Without this, a host that drops packets would keep the next from being tried for minutes.
const CONNECT_TIMEOUT_SECS: &str = "5";

pub const PRIVATE_AUTHORITY: &str = "Spin checks the server's certificate and name against the system's authorities; \
    to trust another authority, start Spin with SSL_CERT_FILE set to its certificate";

/// No error repeats the URL, which may hold a password.
pub fn for_spin(url: &str) -> Result<String, String> {
    // Spin also takes libpq's `name=value` form.
    if !url.trim_start().starts_with("postgres") {
        return Ok(url.into());
    }
    let Url { user, password, hosts, database, parameters } = Url::split(url)?;
    let mut query = vec![("target_session_attrs", "read-write"), ("connect_timeout", CONNECT_TIMEOUT_SECS)];
    if parameters.contains(&("sslrootcert", "system")) {
        query.push(("sslmode", "require"));
    }
    // Of two values, Spin keeps the later.
    query.extend([("user", user), ("password", password)].into_iter().filter(|(_, value)| !value.is_empty()));
    for parameter in parameters {
        match parameter {
            ("sslmode", "verify-ca" | "verify-full") => query.push(("sslmode", "require")),
            ("sslmode", "allow") => query.push(("sslmode", "prefer")),
            ("sslrootcert", "system") | ("target_session_attrs", "read-write" | "primary" | "any") => {}
            ("sslrootcert", _) => return Err(format!("`sslrootcert` is not supported: {PRIVATE_AUTHORITY}")),
            ("target_session_attrs", _) => return Err("`target_session_attrs` must be read-write".into()),
            other => query.push(other),
        }
    }
    // Spin takes the first `@`, wherever it is, for the end of the password.
    let escape = |text: &str| text.replace('@', "%40").replace('&', "%26");
    let query: Vec<_> = query.iter().map(|(name, value)| format!("{name}={}", escape(value))).collect();
    Ok(format!("postgres://{hosts}/{}?{}", escape(database), query.join("&")))
}
