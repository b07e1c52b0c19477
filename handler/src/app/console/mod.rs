//! Serves the console: a page and its files, built in. They hold no data, so they need no token.

use http::header::LOCATION;
use http::{HeaderValue, Method, StatusCode};

use crate::api::http::exchange::{Request, Response};
use crate::base::Settings;

/// Only our own files run, they reach only this server, and no string can be assigned as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'; trusted-types 'none'";

const PAGE: &str = include_str!("index.html");

macro_rules! embed {
    ($($name:literal,)*) => { &[$((concat!("/console/", $name), include_str!($name))),*] };
}

/// Each file's path and text.
const FILES: &[(&str, &str)] = embed![
    "api/access.js",
    "api/appender.js",
    "api/aws.js",
    "api/bearer.js",
    "api/changes.js",
    "api/dynamodb.js",
    "api/histogram.js",
    "api/http.js",
    "api/mappings.js",
    "api/pages.js",
    "api/repeat.js",
    "api/s2.js",
    "api/sha256.js",
    "api/shards.js",
    "api/testing.js",
    "api/timeline.js",
    "api/watch.js",
    "dom.js",
    "icon.svg",
    "keyboard.js",
    "main.js",
    "parts/dialog.js",
    "parts/form.js",
    "parts/grid.js",
    "parts/heading.js",
    "parts/json.js",
    "parts/live.js",
    "parts/notice.js",
    "route.js",
    "styles/base.css",
    "styles/layout.css",
    "styles/panels.css",
    "styles/records.css",
    "text/bytes.js",
    "text/clip.js",
    "text/commands.js",
    "text/diff.js",
    "text/time.js",
    "text/units.js",
    "text/unseen.js",
    "text/value.js",
    "views/access/access.js",
    "views/access/forms.js",
    "views/changes/changes.js",
    "views/changes/history.js",
    "views/changes/lineage.js",
    "views/changes/shards.js",
    "views/credentials.js",
    "views/mappings.js",
    "views/records/change.js",
    "views/records/chart.js",
    "views/records/log.js",
    "views/records/place.js",
    "views/records/record.js",
    "views/records/rows.js",
    "views/records/search.js",
    "views/records/window.js",
    "views/shortcuts.js",
    "views/sidebar.js",
    "views/streams/basin.js",
    "views/streams/forms.js",
    "views/streams/settings.js",
    "views/streams/stream.js",
    "views/tables/editor.js",
    "views/tables/forms.js",
    "views/tables/item-grid.js",
    "views/tables/items.js",
    "views/tables/partiql.js",
    "views/tables/table.js",
];

pub fn handle(settings: &Settings, request: &Request) -> Response<'static> {
    let path = request.path.as_str();
    match (&request.method, path, FILES.iter().find(|(name, _)| *name == path)) {
        (&Method::GET | &Method::HEAD, "/", _) => redirect(settings, request),
        (&Method::GET | &Method::HEAD, "/console" | "/console/", _) => file(path, page(settings, request)),
        (&Method::GET | &Method::HEAD, _, Some((_, text))) => file(path, *text),
        (method, ..) => {
            Response::problem(StatusCode::NOT_FOUND, "not_found", &format!("no route for {method} {path}"))
        }
    }
}

/// Links are relative, since a proxy may serve all this under a path that the server is not told of.
fn page(settings: &Settings, request: &Request) -> String {
    let base_path = if request.sent_path() == request.path { "" } else { &settings.base_path };
    // Neither setting can hold a character that needs escaping.
    PAGE.replace("{root}", if request.path.ends_with('/') { ".." } else { "." })
        .replace("{base_path}", base_path)
        .replace("{region}", &settings.region)
}

fn redirect(settings: &Settings, request: &Request) -> Response<'static> {
    let folder = if request.sent_path().ends_with('/') { "." } else { &settings.base_path };
    let mut response = Response::empty(StatusCode::FOUND);
    let location = HeaderValue::try_from(format!("{folder}/console"));
    response.headers.extend(location.ok().map(|location| (LOCATION, location)));
    response
}

fn file(path: &str, text: impl Into<Vec<u8>>) -> Response<'static> {
    let content_type = match path.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    Response::whole(StatusCode::OK, content_type, text)
        .with_static("content-security-policy", POLICY)
        .with_static("x-content-type-options", "nosniff")
        // After an upgrade, a browser must not mix old modules with new ones.
        .with_static("cache-control", "no-cache")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::app::testing::Native;

    fn call(server: &Native, method: Method, path: &str) -> http::Response<Vec<u8>> {
        server.call(http::Request::builder().method(method).uri(path).body("").unwrap())
    }

    #[test]
    fn the_page_needs_no_token_and_names_the_region() {
        let settings = Settings::parse([("root_token", "secret"), ("region", "eu-west-3")]).unwrap();
        let page = call(&Native { settings, ..Native::default() }, Method::GET, "/console");
        assert_eq!(page.headers()["content-security-policy"], POLICY);
        assert!(String::from_utf8_lossy(page.body()).contains(r#"data-region="eu-west-3""#));
    }

    #[test]
    fn only_the_built_in_files_are_served() {
        for (method, path, status) in [
            (Method::GET, "/", 302),
            (Method::GET, "/console/", 200),
            (Method::HEAD, "/console/api/s2.js", 200),
            (Method::POST, "/console/api/s2.js", 404),
            (Method::GET, "/console/mod.rs", 404),
            (Method::GET, "/console/api/../main.js", 404),
        ] {
            assert_eq!(call(&Native::default(), method, path).status(), status, "{path}");
        }
    }
}
