//! A bound on what parsing a request may allocate, checked before it is parsed.
//!
//! The body's size is no such bound: `{}` is two bytes of JSON, and may be hundreds once parsed.

use crate::api::aws::Error;

/// A map of attributes takes much more memory than another value, however few its members.
const MAP_WEIGHT: usize = 4;

/// Refuses JSON with more than about `max_values` values. An attribute value is two, and a map of them six.
pub fn check(json: &[u8], max_values: usize) -> Result<(), Error> {
    // No byte counts for more than two, so most requests need no look.
    if json.len() * 2 > max_values && count(json) > max_values {
        return Err(Error::validation(format!(
            "Tailrace does not support a request of more than {max_values} JSON values for this operation"
        )));
    }
    Ok(())
}

fn count(json: &[u8]) -> usize {
    let (mut values, mut bytes) = (0, json.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'{' | b'[' | b',' => values += 1,
            b'"' => {
                if [&br#"M""#[..], br#"\u004d""#, br#"\u004D""#]
                    .iter()
                    .any(|tag| bytes.as_slice().starts_with(tag))
                {
                    values += MAP_WEIGHT;
                }
                while bytes.find(|byte| matches!(byte, b'"' | b'\\')) == Some(&b'\\') {
                    bytes.next();
                }
            }
            _ => {}
        }
    }
    values
}

#[cfg(test)]
mod tests {
    #[test]
    fn values_are_counted_and_the_content_of_strings_is_not() {
        for (json, values) in [
            (r#"[{"N":"1"},{"N":"2"}]"#, 4),
            (r#"["{[,\",\\",1]"#, 2),
            (r#"{"M":{"Ms":1}}"#, 6),
            (r#"{"\u004d":{}}"#, 6),
            (r#"["unended\"#, 1),
        ] {
            assert_eq!(super::count(json.as_bytes()), values, "{json}");
        }
    }
}
