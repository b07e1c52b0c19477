//! Splits a statement into tokens, and drops its comments.

use super::keywords;
use crate::api::dynamodb::tables::expression::rules::Parsed;

const PAIRS: [&str; 7] = ["<<", ">>", "<>", "!=", "<=", ">=", "||"];
const SYMBOLS: &str = "(){}[],.:;?=<>+-*/%";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Word,
    Keyword,
    /// `"name"`
    Quoted,
    /// `'text'`
    Text,
    Number,
    Symbol,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    /// As written, with any quotes.
    pub text: &'a str,
    /// The byte offset in the statement.
    pub start: usize,
}

impl Token<'_> {
    /// Whether this is the symbol, or the word in any case.
    pub fn is(&self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text)
    }

    pub fn is_name(&self) -> bool {
        matches!(self.kind, Kind::Word | Kind::Quoted)
    }

    /// The name or the text that this stands for.
    pub fn content(&self) -> String {
        let inner = || &self.text[1..self.text.len() - 1];
        match self.kind {
            Kind::Quoted => inner().replace("\"\"", "\""),
            Kind::Text => inner().replace("''", "'"),
            _ => self.text.into(),
        }
    }
}

pub fn ill_formed(why: &str) -> String {
    format!("Statement wasn't well formed, can't be processed: {why}")
}

pub fn tokens(statement: &str) -> Parsed<Vec<Token<'_>>> {
    // The service says no more than this of what it cannot split.
    let unreadable = || ill_formed("");
    let mut tokens = Vec::new();
    let mut rest = statement.trim_start_matches('\u{feff}').trim_start();
    while let Some(first) = rest.chars().next() {
        let (kind, len) = match first {
            '-' if rest.starts_with("--") => (None, rest.find(['\r', '\n']).unwrap_or(rest.len())),
            '/' if rest.starts_with("/*") => (None, rest[2..].find("*/").ok_or_else(unreadable)? + 4),
            '"' => (Some(Kind::Quoted), quoted_len(rest, first).ok_or_else(unreadable)?),
            '\'' => (Some(Kind::Text), quoted_len(rest, first).ok_or_else(unreadable)?),
            '`' => return Err("Ion Literals are not supported".into()),
            'a'..='z' | 'A'..='Z' | '_' | '$' => {
                let len = run(rest, |byte| byte.is_ascii_alphanumeric() || b"_$".contains(byte));
                (Some(if keywords::contains(&rest[..len]) { Kind::Keyword } else { Kind::Word }), len)
            }
            _ if digits(rest.strip_prefix('.').unwrap_or(rest)) > 0 => (Some(Kind::Number), number_len(rest)),
            _ if PAIRS.iter().any(|pair| rest.starts_with(pair)) => (Some(Kind::Symbol), 2),
            _ if SYMBOLS.contains(first) => (Some(Kind::Symbol), 1),
            _ => return Err(unreadable()),
        };
        let (text, after) = rest.split_at(len);
        tokens.extend(kind.map(|kind| Token { kind, text, start: statement.len() - rest.len() }));
        rest = after.trim_start();
    }
    Ok(tokens)
}

fn run(text: &str, accepts: fn(&u8) -> bool) -> usize {
    text.bytes().take_while(accepts).count()
}

fn digits(text: &str) -> usize {
    run(text, u8::is_ascii_digit)
}

/// Up to the quote that closes the first. Two quotes in a row stand for one.
fn quoted_len(text: &str, quote: char) -> Option<usize> {
    let mut len = 0;
    while text[len..].starts_with(quote) {
        len += text[len + 1..].find(quote)? + 2;
    }
    Some(len)
}

fn number_len(text: &str) -> usize {
    let whole = digits(text);
    let mantissa = text[whole..].strip_prefix('.').map_or(whole, |fraction| whole + 1 + digits(fraction));
    let exponent =
        text[mantissa..].strip_prefix(['e', 'E']).map(|rest| rest.strip_prefix(['+', '-']).unwrap_or(rest));
    exponent.filter(|rest| digits(rest) > 0).map_or(mantissa, |rest| text.len() - rest.len() + digits(rest))
}
