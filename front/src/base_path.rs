//! The setting `base_path`: a path under which every route is served too, for a proxy that passes paths as they are.

/// The route of a request to `path`: what follows `base_path`, or else all of it.
pub fn route<'a>(base_path: &str, path: &'a str) -> &'a str {
    match path.strip_prefix(base_path) {
        Some("") => "/",
        Some(rest) if rest.starts_with('/') => rest,
        _ => path,
    }
}

/// The setting without a final slash. `None` if it would need escaping, or would hide a route.
pub fn parse(text: &str) -> Option<&str> {
    const ROUTES: [&str; 6] = ["v1", "console", "health", "ping", "metrics", "_tailrace"];
    let is_plain = |segment: &str| {
        segment.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte))
            && !matches!(segment, "" | "." | "..")
    };
    let path = text.strip_suffix('/').unwrap_or(text);
    let mut segments = path.split('/');
    let is_valid = segments.next() == Some("")
        && segments.clone().all(is_plain)
        && !segments.next().is_some_and(|first| ROUTES.contains(&first));
    is_valid.then_some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_segments_are_taken_off() {
        for (base_path, path, expected) in [
            ("/a/b", "/a/b/v1/streams/x%2Fy", "/v1/streams/x%2Fy"),
            ("/a/b", "/a/b/", "/"),
            ("/a/b", "/a/b", "/"),
            ("/a/b", "/a/bc/health", "/a/bc/health"),
            ("/a/b", "/health", "/health"),
            ("", "/health", "/health"),
        ] {
            assert_eq!(route(base_path, path), expected, "{path}");
        }
    }

    #[test]
    fn a_base_path_is_plain_and_hides_no_route() {
        assert_eq!(["/a/v1", "/a/", "/"].map(parse), [Some("/a/v1"), Some("/a"), Some("")]);
        for text in ["a", "https://x/a", "//a", "/a/../b", "/a b", "/a\"", "/v1", "/console/x", "/health"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
