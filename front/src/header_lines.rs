//! Headers as they cross between our host and the handler: in one piece, with a line for each.

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};

/// Room for the usual headers, so that they take one allocation.
const USUAL_HEADERS: usize = 6;
const USUAL_BYTES: usize = 192;

pub fn join(headers: &HeaderMap) -> Vec<u8> {
    let mut lines = Vec::with_capacity(USUAL_BYTES);
    headers.iter().for_each(|(name, value)| push(&mut lines, name.as_str(), value));
    lines
}

/// No name has a colon, and no value a line feed.
pub fn push(lines: &mut Vec<u8>, name: &str, value: &HeaderValue) {
    for part in [name.as_bytes(), b":", value.as_bytes(), b"\n"] {
        lines.extend_from_slice(part);
    }
}

pub fn parse(lines: Bytes) -> Option<HeaderMap> {
    let mut headers = HeaderMap::with_capacity(USUAL_HEADERS);
    for line in lines.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()) {
        let (name, value) = line.split_at(line.iter().position(|byte| *byte == b':')?);
        let value = HeaderValue::from_maybe_shared(lines.slice_ref(&value[1..])).ok()?;
        headers.try_append(HeaderName::from_bytes(name).ok()?, value).ok()?;
    }
    Some(headers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_come_back_as_they_were() {
        let pairs: [(_, &[u8]); 4] = [("a", b"x: y"), ("empty", b""), ("a", b"again"), ("raw", b"\xff\t")];
        let pairs = pairs
            .map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_bytes(value).unwrap()));
        let headers = HeaderMap::from_iter(pairs);
        assert_eq!(parse(join(&headers).into()), Some(headers));
    }
}
