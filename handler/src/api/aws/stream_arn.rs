//! The parsing of stream ARNs.

use jiff::Timestamp;

use super::{Class, Error, scope};
use crate::base::Env;
use crate::base::caller::Access;
use crate::catalog::changes::{ACCOUNT_ID, ChangeStream, label};
use crate::catalog::directory;

pub const MIN_CHARS: usize = 37;
pub const MAX_CHARS: usize = 1024;

/// Text in the shape of a stream's ARN, of any account and region.
#[derive(Clone, Copy, Debug)]
pub struct StreamArn<'a> {
    pub text: &'a str,
    pub table: &'a str,
    /// The partition, service and region.
    place: [&'a str; 3],
    account: &'a str,
    label: &'a str,
}

impl<'a> StreamArn<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Error> {
        if !(MIN_CHARS..=MAX_CHARS).contains(&text.chars().count()) {
            return Err(invalid());
        }
        let ["arn", partition, service, region, account, resource] =
            text.splitn(6, ':').collect::<Vec<_>>()[..]
        else {
            return Err(invalid());
        };
        let ["table", table, "stream", label] = resource.split('/').collect::<Vec<_>>()[..] else {
            return Err(invalid());
        };
        // A label has two colons of its own. A third starts an extra field.
        if [partition, service, account, table, label].contains(&"") || label.matches(':').count() > 2 {
            return Err(invalid());
        }
        Ok(Self { text, table, place: [partition, service, region], account, label })
    }

    /// Parses a `StreamArn` member, which must be of this account and of a region that is served.
    pub fn parse_local(env: &Env, text: Option<&'a str>) -> Result<Self, Error> {
        let arn = Self::parse(text.unwrap_or_default())?;
        if arn.account != ACCOUNT_ID {
            return Err(Error::new(Class::AccessDenied, "Access is denied"));
        }
        match arn.place {
            ["aws", "dynamodb", region] if env.serves_region(region) => Ok(arn),
            _ => Err(invalid()),
        }
    }

    pub fn region(&self) -> &str {
        self.place[2]
    }

    /// The time that the label spells, if it is spelled as we would.
    pub fn created_at_ms(&self) -> Option<u64> {
        let time: Timestamp = format!("{}Z", self.label).parse().ok()?;
        u64::try_from(time.as_millisecond()).ok().filter(|ms| label(*ms) == self.label)
    }

    /// The stream that it names, if that exists and the caller may read it.
    pub fn find(&self, env: &Env, now_ms: u64) -> Result<Option<ChangeStream>, Error> {
        scope::require(env, self.table, Access::Read)?;
        let Some(at_ms) = self.created_at_ms() else { return Ok(None) };
        Ok(directory::change_stream(env, self.table, at_ms, now_ms)?)
    }
}

fn invalid() -> Error {
    Error::validation("Invalid StreamArn")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Native;

    const ARN: &str = "arn:aws:dynamodb:us-east-1:000000000000:table/orders/stream/2026-10-23T14:00:00.000";

    #[test]
    fn an_arn_round_trips() {
        assert_eq!(crate::catalog::changes::arn("us-east-1", "orders", 1_792_764_000_000), ARN);
        let arn = StreamArn::parse_local(&Native::default().env(), Some(ARN)).unwrap();
        assert_eq!((arn.table, arn.created_at_ms()), ("orders", Some(1_792_764_000_000)));
        assert_eq!(StreamArn::parse(&ARN.replace(".000", "")).unwrap().created_at_ms(), None);
    }

    #[test]
    fn shape_comes_before_account_and_account_before_place() {
        const INVALID: &str = "Invalid StreamArn";
        for (from, to, message) in [
            (ARN, "", INVALID),
            (ARN, "arn:a:d:r:1:table/abc/stream/1", INVALID),
            ("/stream/2026-10-23T14:00:00.000", "", INVALID),
            ("/stream/", "/index/", INVALID),
            (".000", ".000/", INVALID),
            (".000", ".000/more", INVALID),
            (".000", ".000:more", INVALID),
            (":table", ":more:table", INVALID),
            (":us-east-1", "", INVALID),
            ("aws:dynamodb:us-east-1:0", ":dynamodb:us-east-1:1", INVALID),
            ("dynamodb:us-east-1:0", ":us-east-1:1", INVALID),
            ("000000000000", "", INVALID),
            ("000000000000", "111111111111", "Access is denied"),
            ("us-east-1:0", "eu-west-1:1", "Access is denied"),
            ("us-east-1:0", ":1", "Access is denied"),
            ("us-east-1", "", INVALID),
            ("us-east-1", "US-EAST-1", INVALID),
            ("aws", "aws-cn", INVALID),
            ("dynamodb", "kinesis", INVALID),
        ] {
            let text = ARN.replace(from, to);
            assert_eq!(
                StreamArn::parse_local(&Native::default().env(), Some(&text)).unwrap_err().message(),
                message,
                "{text}"
            );
        }
    }
}
