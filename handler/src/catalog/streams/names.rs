//! The names of things, as types that cannot hold an invalid one.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What a kind of name may be.
#[derive(Clone, Copy)]
pub struct Rule {
    what: &'static str,
    pub min_bytes: usize,
    pub max_bytes: usize,
    alphabet: Alphabet,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Alphabet {
    /// A basin may stand in a host name.
    HostLabel,
    /// Anything that survives as one segment of a path.
    PathSegment,
    Location,
}

pub const BASIN: Rule =
    Rule { what: "basin name", min_bytes: 8, max_bytes: 48, alphabet: Alphabet::HostLabel };
pub const STREAM: Rule =
    Rule { what: "stream name", min_bytes: 1, max_bytes: 512, alphabet: Alphabet::PathSegment };
pub const TOKEN_ID: Rule =
    Rule { what: "access token id", min_bytes: 1, max_bytes: 96, alphabet: Alphabet::PathSegment };
pub const LOCATION: Rule =
    Rule { what: "location", min_bytes: 1, max_bytes: 64, alphabet: Alphabet::Location };

impl Rule {
    pub fn check(self, name: &str) -> Result<(), String> {
        self.check_prefix(name)?;
        match self.alphabet {
            _ if name.len() < self.min_bytes => Err(self.length_problem()),
            Alphabet::HostLabel if name.ends_with('-') => Err(self.problem("must not end with a hyphen")),
            Alphabet::PathSegment if name == "." || name == ".." => {
                Err(self.problem("must not be `.` or `..`"))
            }
            _ => Ok(()),
        }
    }

    /// Checks the start of a name, as in `prefix` and `start_after`.
    pub fn check_prefix(self, text: &str) -> Result<(), String> {
        let all = |allowed: fn(u8) -> bool| text.bytes().all(allowed);
        match self.alphabet {
            _ if text.len() > self.max_bytes => Err(self.length_problem()),
            Alphabet::HostLabel if !all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')) => {
                Err(self.problem("must consist of lowercase letters, digits and hyphens"))
            }
            Alphabet::HostLabel if text.starts_with('-') => Err(self.problem("must not begin with a hyphen")),
            Alphabet::PathSegment if text.contains('\0') => Err(self.problem("must not contain NUL")),
            Alphabet::Location if !all(|byte| byte.is_ascii_alphanumeric() || b":-.".contains(&byte)) => {
                Err(self.problem("must consist of ASCII letters, digits, `:`, `-` and `.`"))
            }
            _ => Ok(()),
        }
    }

    fn length_problem(self) -> String {
        self.problem(&format!("must be {} to {} bytes long", self.min_bytes, self.max_bytes))
    }

    fn problem(self, problem: &str) -> String {
        format!("{} {problem}", self.what)
    }
}

macro_rules! name {
    ($name:ident, $rule:expr) => {
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(name: String) -> Result<Self, String> {
                $rule.check(&name).map(|()| Self(name))
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str(&self.0)
            }
        }
    };
}

name!(BasinName, BASIN);
name!(StreamName, STREAM);
name!(TokenId, TOKEN_ID);
name!(LocationName, LOCATION);

/// A stream's name together with its basin's.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Address {
    pub basin: BasinName,
    pub stream: StreamName,
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "stream `{}` in basin `{}`", self.stream, self.basin)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_their_prefixes_follow_their_rules() {
        for (rule, text, is_name, is_prefix) in [
            (BASIN, "my-basin", true, true),
            (BASIN, &"a".repeat(48), true, true),
            (BASIN, &"a".repeat(49), false, false),
            (BASIN, "", false, true),
            (BASIN, "7-bytes", false, true),
            (BASIN, "my-basin-", false, true),
            (BASIN, "-my-basin", false, false),
            (BASIN, "My-basin", false, false),
            (STREAM, "a/b c%é", true, true),
            (STREAM, &"é".repeat(256), true, true),
            (STREAM, &"é".repeat(257), false, false),
            (STREAM, "..", false, true),
            (STREAM, "...", true, true),
            (STREAM, "a\0", false, false),
            (TOKEN_ID, &"a".repeat(97), false, false),
            (LOCATION, "aws:us-east-1", true, true),
            (LOCATION, "a_b", false, false),
        ] {
            assert_eq!(
                (rule.check(text).is_ok(), rule.check_prefix(text).is_ok()),
                (is_name, is_prefix),
                "{text}"
            );
        }
    }
}
