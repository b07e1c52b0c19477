//! Compressed bodies: requests in gzip or deflate, and large answers in gzip.

use std::borrow::Cow;
use std::io::Read;

use flate2::Compression;
use flate2::bufread::{GzEncoder, MultiGzDecoder, ZlibDecoder};
use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING};

use super::{Class, Error};
use crate::api::http::exchange::{BodyError, Content, Request, Response};
use crate::base::limits;

pub fn is_encoded(request: &Request) -> bool {
    request.headers.contains_key(CONTENT_ENCODING)
}

/// A request's body as its sender had it, which may be no larger than one that is sent plain.
pub fn decode<'b>(request: &Request, body: &'b [u8], max_bytes: usize) -> Result<Cow<'b, [u8]>, Error> {
    let Some(name) = request.headers.get(CONTENT_ENCODING) else { return Ok(body.into()) };
    let decoder: Box<dyn Read> = match name.as_bytes().trim_ascii().to_ascii_lowercase().as_slice() {
        b"" | b"identity" => return Ok(body.into()),
        b"gzip" | b"x-gzip" => Box::new(MultiGzDecoder::new(body)),
        b"deflate" => Box::new(ZlibDecoder::new(body)),
        other => {
            let name = String::from_utf8_lossy(other);
            return Err(Error::validation(format!(
                "Tailrace does not support the Content-Encoding {name:.64}"
            )));
        }
    };
    let mut decoded = Vec::new();
    decoder.take(max_bytes as u64 + 1).read_to_end(&mut decoded).map_err(|error| {
        Error::new(Class::Serialization, format!("The body is not in its Content-Encoding: {error}"))
    })?;
    if decoded.len() > max_bytes { Err(BodyError::TooLarge { max_bytes }.into()) } else { Ok(decoded.into()) }
}

pub fn encode(request: &Request, response: Response<'static>) -> Response<'static> {
    let Content::Whole(body) = &response.content else { return response };
    let mut packed = Vec::new();
    if body.len() < limits::COMPRESSED_ANSWER_BYTES
        || !accepts_gzip(request)
        || GzEncoder::new(&body[..], Compression::fast()).read_to_end(&mut packed).is_err()
    {
        return response;
    }
    Response { content: Content::Whole(packed), ..response }.with_static("content-encoding", "gzip")
}

fn accepts_gzip(request: &Request) -> bool {
    let lists = request.headers.get_all(ACCEPT_ENCODING).iter().filter_map(|list| list.to_str().ok());
    lists.flat_map(|list| list.split(',')).any(|coding| {
        let (name, weight) = coding.split_once(';').unwrap_or((coding, ""));
        let is_refused = weight.split_once('=').is_some_and(|(_, q)| q.trim().parse() == Ok(0.0));
        name.trim().eq_ignore_ascii_case("gzip") && !is_refused
    })
}
