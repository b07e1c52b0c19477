//! The settings, parsed once from the platform's strings.

/// The most shards that a table's stream can have.
const MAX_STREAM_SHARDS: u32 = 16;
/// About how long the service keeps a shard open.
const TEST_MODE_ROLL_SECS: u32 = 4 * 60 * 60;
/// Stands for no `lambda_endpoint` in Spin's manifest, where the same variable names an allowed host and cannot be empty.
const NO_ENDPOINT: &str = "http://none.invalid";

#[derive(Clone)]
pub struct Settings {
    pub root_token: Option<String>,
    /// Serves everyone although there is no root token.
    pub no_auth: bool,
    pub region: String,
    /// The number of shards that a table's new stream gets.
    pub stream_shards: u32,
    /// Origins that browsers may call from, in lower case, or `*`. A host may start with `*.`.
    pub cors_origins: Vec<String>,
    /// Every route is also served under this path. It is empty, or has a slash at its start and none at its end.
    pub base_path: String,
    /// The platform's cap on the time of one request.
    pub max_request_secs: Option<u32>,
    /// S2 locations; never empty. The first is the default until a client sets another.
    pub locations: Vec<String>,
    pub test_clock: bool,
    /// Serves the routes that only tests may have. It implies `test_clock`, and a default for `shard_roll_secs`.
    pub test_mode: bool,
    /// How long a shard of a table's stream stays open.
    pub shard_roll_secs: Option<u32>,
    /// Where functions are invoked: a URL with no final slash.
    pub lambda_endpoint: Option<String>,
    /// The host has an archive, and this tells the database from any copy of it. It is a word.
    pub archive_owner: Option<String>,
    /// How long a segment stays in the database before it moves to the archive.
    pub archive_after_secs: u32,
    pub archive_deletes: Deletes,
    /// Each response names its caller and its basin in a header, which our host takes off for its access log.
    pub name_callers: bool,
    /// Requests run a slice of the sweep, since nothing calls it on a timer.
    pub sweep_on_request: bool,
    /// Through `wasi:http`: the requests that may wait at once, on all the nodes of a database.
    pub max_parked: Option<u32>,
    /// Through `wasi:http`: one in this many requests that write nothing records its usage. With 0, none does.
    pub count_reads_one_in: u32,
    /// Usage is handed to the store before a commit, for a store that can write both at once.
    pub count_in_commit: bool,
    /// Through `wasi:http`: how long one writer stays after its answer, so that the database stays open.
    pub keep_open_secs: Option<u32>,
}

/// Which objects in the archive are deleted once the database has no more use for them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deletes {
    /// Those that this very database has made. The database that it is a copy of may still use the others.
    Own,
    All,
    None,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the setting `{name}` must be {expected}")]
pub struct SettingsError {
    name: String,
    expected: &'static str,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            root_token: None,
            no_auth: false,
            region: "us-east-1".into(),
            stream_shards: 1,
            cors_origins: Vec::new(),
            base_path: String::new(),
            max_request_secs: None,
            locations: vec!["local".into()],
            test_clock: false,
            test_mode: false,
            shard_roll_secs: None,
            lambda_endpoint: None,
            archive_owner: None,
            archive_after_secs: 60 * 60,
            archive_deletes: Deletes::Own,
            name_callers: false,
            sweep_on_request: true,
            max_parked: None,
            count_reads_one_in: 1,
            count_in_commit: false,
            keep_open_secs: None,
        }
    }
}

impl Settings {
    /// An empty value leaves the default, since Spin has no other way to say "unset".
    pub fn parse<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self, SettingsError> {
        let mut settings = Self::default();
        for (name, value) in pairs.into_iter().filter(|(_, value)| !value.is_empty()) {
            settings.set(name, value).map_err(|expected| SettingsError { name: name.into(), expected })?;
        }
        settings.test_clock |= settings.test_mode;
        let default_roll_secs = settings.test_mode.then_some(TEST_MODE_ROLL_SECS);
        settings.shard_roll_secs = settings.shard_roll_secs.or(default_roll_secs).filter(|secs| *secs > 0);
        if settings.no_auth && settings.root_token.is_some() {
            return Err(SettingsError { name: "no_auth".into(), expected: "false when `root_token` is set" });
        }
        Ok(settings)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), &'static str> {
        let flag = || value.parse::<bool>().map_err(|_| "`true` or `false`");
        let number = || value.parse::<u32>().map_err(|_| "a whole number, or 0 for none");
        match name {
            "root_token" => {
                require(value.bytes().all(|byte| byte.is_ascii_graphic()), "printable ASCII without spaces")?;
                self.root_token = Some(value.into());
            }
            "no_auth" => self.no_auth = flag()?,
            "test_clock" => self.test_clock = flag()?,
            "test_mode" => self.test_mode = flag()?,
            "shard_roll_secs" => self.shard_roll_secs = Some(number()?),
            "lambda_endpoint" if value == NO_ENDPOINT => {}
            "lambda_endpoint" => {
                require(is_endpoint(value), "a URL such as `http://127.0.0.1:3001`, with no user or query")?;
                self.lambda_endpoint = Some(value.trim_end_matches('/').into());
            }
            "archive" => return Err("empty: only `tailrace serve` has an archive"),
            "archive_owner" => {
                require(is_word(value, b"-"), "a word")?;
                self.archive_owner = Some(value.into());
            }
            "archive_after_secs" => self.archive_after_secs = number()?,
            "archive_deletes" => {
                self.archive_deletes = match value {
                    "own" => Deletes::Own,
                    "all" => Deletes::All,
                    "none" => Deletes::None,
                    _ => return Err("`own`, `all` or `none`"),
                };
            }
            "name_callers" => self.name_callers = flag()?,
            "sweep_on_request" => self.sweep_on_request = flag()?,
            "max_parked" => self.max_parked = Some(number()?).filter(|most| *most > 0),
            "count_reads_one_in" => self.count_reads_one_in = number()?,
            "count_in_commit" => self.count_in_commit = flag()?,
            "keep_open_secs" => self.keep_open_secs = Some(number()?).filter(|secs| *secs > 0),
            "region" => {
                require(is_region(value), "a region name such as `us-east-1`")?;
                self.region = value.into();
            }
            "stream_shards" => {
                let shards = value.parse().ok().filter(|shards| (1..=MAX_STREAM_SHARDS).contains(shards));
                self.stream_shards = shards.ok_or("a number from 1 to 16")?;
            }
            "max_request_secs" => {
                let secs: u32 = value.parse().map_err(|_| "a whole number of seconds, or 0 for no cap")?;
                self.max_request_secs = (secs > 0).then_some(secs);
            }
            "cors_origins" => {
                self.cors_origins = list(value).iter().map(|text| origin(text)).collect::<Option<_>>().ok_or(
                    "`*`, or origins such as `https://app.example.com` or `https://*.example.com` with commas between",
                )?;
            }
            "base_path" => {
                let expected = "a path such as `/tailrace`, of letters, digits and `-._~`, that is not one of the routes";
                self.base_path = tailrace_front::base_path::parse(value).ok_or(expected)?.into();
            }
            "locations" => {
                self.locations = list(value);
                let valid = self.locations.iter().all(|location| is_word(location, b":-."));
                require(valid, "names of 1 to 64 letters, digits, `:`, `-` or `.`, with commas between")?;
            }
            // The store components take their settings from the same place.
            _ => {}
        }
        Ok(())
    }
}

fn require(holds: bool, expected: &'static str) -> Result<(), &'static str> {
    holds.then_some(()).ok_or(expected)
}

fn list(value: &str) -> Vec<String> {
    value.split(',').map(|item| item.trim().to_owned()).collect()
}

/// A region stands unescaped in ARNs and records.
pub(crate) fn is_region(text: &str) -> bool {
    is_word(text, b"-")
}

fn is_endpoint(text: &str) -> bool {
    let is_http = |url: http::Uri| {
        matches!(url.scheme_str(), Some("http" | "https")) && url.host().is_some_and(|host| !host.is_empty())
    };
    !text.contains(['?', '#', '@']) && text.parse().is_ok_and(is_http)
}

fn is_word(text: &str, punctuation: &[u8]) -> bool {
    (1..=64).contains(&text.len())
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || punctuation.contains(&b))
}

/// The origin as a browser would send it. `None` for one that no browser would.
fn origin(text: &str) -> Option<String> {
    let text = text.to_ascii_lowercase();
    let Some((scheme, authority)) = text.split_once("://") else { return (text == "*").then_some(text) };
    let fixed = authority.strip_prefix("*.").unwrap_or(authority);
    let is_valid = is_word(scheme, b"+-.")
        && !fixed.is_empty()
        && fixed.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.:[]".contains(&b));
    let default_port = match scheme {
        "http" => ":80",
        "https" => ":443",
        _ => "",
    };
    is_valid.then(|| text.strip_suffix(default_port).unwrap_or(&text).into())
}

#[cfg(test)]
mod tests {
    use super::Settings;

    #[test]
    fn a_bad_value_is_refused_by_name() {
        for (name, value) in [
            ("stream_shards", "0"),
            ("stream_shards", "17"),
            ("no_auth", "yes"),
            ("region", "us east"),
            ("max_request_secs", "-1"),
            ("max_parked", "many"),
            ("count_reads_one_in", "0.5"),
            ("cors_origins", "https://example.com/"),
            ("cors_origins", "*.example.com"),
            ("cors_origins", "https://*"),
            ("cors_origins", "https://*example.com"),
            ("cors_origins", "https://app.*.com"),
            ("cors_origins", "\"https://example.com\""),
            ("locations", "a,,b"),
            ("shard_roll_secs", "4h"),
            ("lambda_endpoint", "localhost:3001"),
            ("lambda_endpoint", "http://user:secret@localhost"),
            ("root_token", "two words"),
        ] {
            let error = Settings::parse([(name, value)]).err().expect(value).to_string();
            assert!(error.starts_with(&format!("the setting `{name}` must be")), "{error}");
        }
    }

    #[test]
    fn an_empty_value_leaves_the_default() {
        let settings = Settings::parse([("root_token", ""), ("region", ""), ("locations", "a, b")]).unwrap();
        assert_eq!((settings.root_token, settings.region.as_str()), (None, "us-east-1"));
        assert_eq!(settings.locations, ["a", "b"]);
    }
}
