//! Splits an expression into tokens. It never fails: what it does not know is a symbol that no rule takes.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Word,
    /// `#name`
    Name,
    /// `:value`
    Value,
    Digits,
    Symbol,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    /// The byte offset in the expression.
    pub start: usize,
}

impl Token<'_> {
    /// Whether this is the symbol, or the keyword in any case.
    pub fn is(&self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text)
    }

    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

pub fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

pub fn tokens(expression: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut rest = expression.trim_ascii_start();
    while let Some(first) = rest.chars().next() {
        let run =
            |accepts: fn(u8) -> bool| 1 + rest.bytes().skip(1).take_while(|byte| accepts(*byte)).count();
        let (kind, len) = match first {
            'a'..='z' | 'A'..='Z' => (Kind::Word, run(is_word_byte)),
            '#' if run(is_word_byte) > 1 => (Kind::Name, run(is_word_byte)),
            ':' if run(is_word_byte) > 1 => (Kind::Value, run(is_word_byte)),
            '0' => (Kind::Digits, 1),
            '1'..='9' => (Kind::Digits, run(|byte| byte.is_ascii_digit())),
            _ if ["<>", "<=", ">="].iter().any(|symbol| rest.starts_with(symbol)) => (Kind::Symbol, 2),
            _ => (Kind::Symbol, first.len_utf8()),
        };
        let (text, after) = rest.split_at(len);
        tokens.push(Token { kind, text, start: expression.len() - rest.len() });
        rest = after.trim_ascii_start();
    }
    tokens
}
