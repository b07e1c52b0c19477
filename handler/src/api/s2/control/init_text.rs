//! Says why an init file is not JSON, in its writer's terms and not a parser's.

use serde::de::IgnoredAny;

/// The file's text, without a byte order mark, if that is JSON.
pub fn json_text(file: &[u8]) -> Result<&str, String> {
    if file.starts_with(b"\xFF\xFE") || file.starts_with(b"\xFE\xFF") || file.iter().take(2).any(|b| *b == 0)
    {
        return Err("the file is in UTF-16; save it as UTF-8".into());
    }
    let text = str::from_utf8(file).map_err(|error| {
        let line = file[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
        format!("the file is not UTF-8 at line {line}; save it as UTF-8")
    })?;
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    match serde_json::from_str::<IgnoredAny>(text) {
        Ok(_) => Ok(text),
        Err(error) => {
            Err(cause(text, &error).unwrap_or_else(|| format!("the file is not valid JSON: {error}")))
        }
    }
}

fn cause(text: &str, error: &serde_json::Error) -> Option<String> {
    let is_comment = |text: &str| ["//", "/*", "#"].iter().any(|start| text.starts_with(start));
    let Some(first) = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'))
    else {
        return Some(r#"the file holds no JSON; the least is `{}`"#.into());
    };
    let after_word = first.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_$\"'".contains(c));
    if ["---", "- ", "%YAML"].iter().any(|start| first.starts_with(start))
        || after_word.trim_start().starts_with(':')
    {
        return Some("the file is YAML, and must be JSON; convert it, as with `yq -o json`".into());
    }
    if first.starts_with("```") {
        return Some("the file is wrapped in a Markdown code fence; remove the lines of backticks".into());
    }
    if first.starts_with("[[") || after_word.trim_start().starts_with('=') {
        return Some("the file is TOML, and must be JSON".into());
    }
    if error.is_eof() {
        return Some(format!(
            "the file ends early, at line {}: a bracket or a quote is not closed",
            error.line()
        ));
    }
    // The parser stops on the first byte that it cannot take, and counts that from 1.
    let line_start: usize = text.split_inclusive('\n').take(error.line().checked_sub(1)?).map(str::len).sum();
    let (before, rest) = text.split_at_checked(line_start + error.column().checked_sub(1)?)?;
    let before = before.trim_end();
    let mistake = match rest.chars().next()? {
        _ if is_comment(rest) => "a comment",
        '}' | ']' if before.ends_with(',') => "a trailing comma",
        '\'' | '‘' | '’' | '“' | '”' | '„' => "quotes other than the straight \"",
        c if !c.is_ascii() && c.is_whitespace() => "a space that is not ASCII",
        c if c.is_ascii_alphabetic() && before.ends_with(['{', ',']) => "a name without quotes",
        _ => return None,
    };
    // A comma is on the line of what it follows.
    let line = if mistake.ends_with("comma") { before.split('\n').count() } else { error.line() };
    Some(format!("the file has {mistake} at line {line}, which JSON does not allow"))
}
