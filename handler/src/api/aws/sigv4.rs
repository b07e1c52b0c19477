//! Verifies AWS Signature Version 4.
//!
//! No refusal quotes the `Authorization` header, which may hold a token meant for the S2 API.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::{Class, Error};
use crate::api::http::exchange::Request;
use crate::base::mac::mac;

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const DATE_FORMAT: &str = "%Y%m%dT%H%M%SZ";
const MAX_SKEW_MS: i64 = 15 * 60 * 1000;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const ESCAPED_IN_PATH: &AsciiSet = &ESCAPED.remove(b'/');

/// What a request says of its own signature.
pub struct Claim<'a> {
    pub access_key_id: &'a str,
    /// The day, region, service and terminator.
    scope: [&'a str; 4],
    signed_headers: &'a str,
    signature: &'a str,
    date: &'a str,
}

/// The region that a request says it is signed for, whether or not the signature holds.
pub fn claimed_region(request: &Request) -> Option<&str> {
    let (_, credential) = request.header("authorization")?.split_once("Credential=")?;
    credential.split([',', ' ']).next()?.rsplit('/').nth(2)
}

fn incomplete(message: impl Into<String>) -> Error {
    Error::new(Class::IncompleteSignature, message)
}

impl<'a> Claim<'a> {
    pub fn parse(request: &'a Request) -> Result<Self, Error> {
        let header = request.header("authorization").ok_or_else(|| {
            Error::new(Class::MissingAuthenticationToken, "Request is missing Authentication Token")
        })?;
        let (algorithm, parameters) = header.split_once(' ').unwrap_or((header, ""));
        let mut faults = Vec::new();
        let [credential, signature, signed_headers] =
            ["Credential", "Signature", "SignedHeaders"].map(|name| {
                let value =
                    parameters.split([',', ' ']).find_map(|part| part.strip_prefix(name)?.strip_prefix('='));
                faults.extend(
                    value.is_none().then(|| format!("Authorization header requires '{name}' parameter.")),
                );
                value.unwrap_or_default()
            });
        let date = request.header("x-amz-date").or(request.header("date"));
        if date.is_none() {
            let fault =
                "Authorization header requires existence of either a 'X-Amz-Date' or a 'Date' header.";
            faults.push(fault.into());
        }
        let Some(date) = date.filter(|_| faults.is_empty()) else { return Err(incomplete(faults.join(" "))) };
        if algorithm != ALGORITHM {
            return Err(incomplete(format!("The only supported signing algorithm is {ALGORITHM}.")));
        }
        let [access_key_id, day, region, service, terminator] = credential.split('/').collect::<Vec<_>>()[..]
        else {
            return Err(incomplete("Credential must have exactly 5 slash-delimited elements."));
        };
        let names: Vec<&str> = signed_headers.split(';').collect();
        // A name that repeats would let a small request make a large text to hash.
        if !names.is_sorted_by(|a, b| a < b) || signed_headers.bytes().any(|byte| byte.is_ascii_uppercase()) {
            return Err(incomplete("SignedHeaders must be distinct, sorted and in lower case."));
        }
        // Unless the target is signed, an overheard GetItem could be sent again as a DeleteItem.
        let mut needed =
            std::iter::once("host").chain(request.header("x-amz-target").map(|_| "x-amz-target"));
        if let Some(name) = needed.find(|name| !names.contains(name)) {
            return Err(incomplete(format!("'{name}' must be a 'SignedHeader' in the AWS Authorization.")));
        }
        Ok(Self { access_key_id, scope: [day, region, service, terminator], signed_headers, signature, date })
    }

    /// `scope` is the region and the service that it must be for.
    pub fn verify(
        &self,
        request: &Request,
        body: &[u8],
        secret: &str,
        scope: [&str; 2],
        now_ms: u64,
    ) -> Result<(), Error> {
        self.check_date(now_ms)?;
        self.check_scope(scope)?;
        if bool::from(self.sign(request, body, secret).as_bytes().ct_eq(self.signature.as_bytes())) {
            return Ok(());
        }
        let message = "The request signature we calculated does not match the signature you provided. \
                       The secret access key is this server's root token, or the one that came with your access key.";
        Err(Error::new(Class::InvalidSignature, message))
    }

    fn check_date(&self, now_ms: u64) -> Result<(), Error> {
        let signed_at = DateTime::strptime(DATE_FORMAT, self.date)
            .and_then(|date| Offset::UTC.to_timestamp(date))
            .map_err(|_| incomplete("Date must be in ISO-8601 'basic format'."))?;
        let now = Timestamp::from_millisecond(now_ms as i64).unwrap_or(Timestamp::MAX);
        let fault = match signed_at.as_millisecond() - now.as_millisecond() {
            ahead_ms if ahead_ms > MAX_SKEW_MS => "Signature not yet current",
            ahead_ms if ahead_ms < -MAX_SKEW_MS => "Signature expired",
            _ => return Ok(()),
        };
        let message = format!("{fault}: {} is over 15 minutes from {}", self.date, now.strftime(DATE_FORMAT));
        Err(Error::new(Class::InvalidSignature, message))
    }

    fn check_scope(&self, [our_region, our_service]: [&str; 2]) -> Result<(), Error> {
        let wrong_service = format!("Credential should be scoped to correct service: '{our_service}'. ");
        let [day, region, service, terminator] = self.scope;
        let checks = [
            (region == our_region, "Credential should be scoped to a valid region. "),
            (service == our_service, &wrong_service),
            (
                terminator == "aws4_request",
                "Credential should be scoped with a valid terminator: 'aws4_request'. ",
            ),
            (self.date.get(..8) == Some(day), "Date in Credential scope does not match the request's date. "),
        ];
        let faults: String = checks.iter().filter(|(holds, _)| !holds).map(|(_, fault)| *fault).collect();
        if faults.is_empty() { Ok(()) } else { Err(Error::new(Class::InvalidSignature, faults)) }
    }

    /// The signature that this request should have.
    fn sign(&self, request: &Request, body: &[u8], secret: &str) -> String {
        let mut canonical = Sha256::new();
        canonical.update(format!(
            "{}\n{}\n{}\n",
            request.method,
            // It is encoded already, and is so once more.
            percent_encode(request.sent_path().as_bytes(), ESCAPED_IN_PATH),
            canonical_query(&request.query)
        ));
        for name in self.signed_headers.split(';') {
            canonical.update([name.as_bytes(), b":", &canonical_value(request, name), b"\n"].concat());
        }
        canonical.update(format!("\n{}\n{}", self.signed_headers, hex::encode(Sha256::digest(body))));
        let (scope, digest) = (self.scope.join("/"), hex::encode(canonical.finalize()));
        let text = format!("{ALGORITHM}\n{}\n{scope}\n{digest}", self.date);

        let root_key = format!("AWS4{secret}").into_bytes();
        let key = self.scope.iter().fold(root_key, |key, part| mac(&key, &[part.as_bytes()]).into());
        hex::encode(mac(&key, &[text.as_bytes()]))
    }
}

fn canonical_query(query: &str) -> String {
    let recode = |text| percent_encode(&percent_decode_str(text).collect::<Vec<_>>(), ESCAPED).to_string();
    let pairs = query.split('&').filter(|pair| !pair.is_empty());
    let pairs = pairs.map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    let mut pairs: Vec<_> = pairs.map(|(name, value)| [recode(name), recode(value)]).collect();
    pairs.sort();
    pairs.iter().map(|pair| pair.join("=")).collect::<Vec<_>>().join("&")
}

fn canonical_value(request: &Request, name: &str) -> Vec<u8> {
    if name == "host" {
        return request.authority.clone().into_bytes();
    }
    let values = request.headers.get_all(name).iter().map(|value| {
        let words = value.as_bytes().split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        words.collect::<Vec<_>>().join(&b' ')
    });
    values.collect::<Vec<_>>().join(&b',')
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2026-10-23T14:00:00Z.
    const SIGNED_AT_MS: u64 = 1_792_764_000_000;
    /// As botocore signed it, with the secret `secret`.
    const REQUEST: &str = "\
        /?b=x%201&a\n\
        localhost:3000\n\
        x-amz-date: 20261023T140000Z\n\
        x-amz-target: DynamoDBStreams_20120810.ListStreams\n\
        x-note: two   words\n\
        authorization: AWS4-HMAC-SHA256 Credential=tailrace/20261023/us-east-1/dynamodb/aws4_request, \
        SignedHeaders=host;x-amz-date;x-amz-target;x-note, \
        Signature=ba977ff066810dfc2751647926d70cc667d789178482c22978309b26701c6d3d\n\
        {}";

    fn check(text: &str, secret: &str, now_ms: u64) -> Result<(), Error> {
        let lines: Vec<&str> = text.lines().collect();
        let [path, authority, headers @ .., body] = &lines[..] else { panic!("too few lines") };
        let headers = headers.iter().map(|line| line.split_once(": ").unwrap());
        let headers = headers.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        let request = Request::new(http::Method::POST, (*authority).into(), path, headers);
        let settings = crate::Settings::parse([("root_token", secret)]).unwrap();
        let server = crate::testing::Native { settings, ..Default::default() };
        server.clock.set(now_ms);
        crate::api::aws::door::identify(&server.env(), &request, body.as_bytes(), "dynamodb").map(drop)
    }

    #[test]
    fn a_signature_holds_for_fifteen_minutes_either_way() {
        for now_ms in [SIGNED_AT_MS - 900_000, SIGNED_AT_MS, SIGNED_AT_MS + 900_000] {
            assert_eq!(check(REQUEST, "secret", now_ms), Ok(()));
        }
        let message = |now_ms| check(REQUEST, "secret", now_ms).unwrap_err().message().to_owned();
        assert!(message(SIGNED_AT_MS + 900_001).starts_with("Signature expired"));
        assert!(message(SIGNED_AT_MS - 900_001).starts_with("Signature not yet current"));
    }

    #[test]
    fn a_request_that_differs_from_the_signed_one_is_refused() {
        use Class::*;
        const MISMATCH: &str = "The request signature we calculated does not match";
        assert_eq!(check(REQUEST, "other", SIGNED_AT_MS).unwrap_err().class(), InvalidSignature);
        for (from, to, class, start) in [
            ("{}", "{ }", InvalidSignature, MISMATCH),
            ("ListStreams", "GetRecords", InvalidSignature, MISMATCH),
            (":3000", ":3001", InvalidSignature, MISMATCH),
            ("&a", "&c", InvalidSignature, MISMATCH),
            ("T140000Z", "T140001Z", InvalidSignature, MISMATCH),
            ("Signature=", "Signature=0", InvalidSignature, MISMATCH),
            (
                "authorization:",
                "other:",
                MissingAuthenticationToken,
                "Request is missing Authentication Token",
            ),
            (
                "=tailrace",
                "=other",
                UnrecognizedClient,
                "The security token included in the request is invalid.",
            ),
            (
                "Credential=",
                "X=",
                IncompleteSignature,
                "Authorization header requires 'Credential' parameter.",
            ),
            ("Signature=", "X=", IncompleteSignature, "Authorization header requires 'Signature' parameter."),
            ("x-amz-date: ", "other: ", IncompleteSignature, "Authorization header requires existence"),
            ("T140000Z", "T14", IncompleteSignature, "Date must be"),
            ("AWS4-HMAC", "AWS3-HMAC", IncompleteSignature, "The only supported"),
            ("/aws4_request", "", IncompleteSignature, "Credential must have"),
            (";x-amz-target", "", IncompleteSignature, "'x-amz-target' must be"),
            (";x-note", ";x-note;x-note", IncompleteSignature, "SignedHeaders must be"),
            ("/20261023/", "/20261022/", InvalidSignature, "Date in Credential scope"),
            (
                "us-east-1/dynamodb",
                "eu-west-1/kinesis",
                InvalidSignature,
                "Credential should be scoped to a valid region. \
                 Credential should be scoped to correct service: 'dynamodb'. ",
            ),
        ] {
            let error = check(&REQUEST.replace(from, to), "secret", SIGNED_AT_MS).unwrap_err();
            assert!(error.class() == class && error.message().starts_with(start), "{from} as {to}: {error}");
        }
    }
}
