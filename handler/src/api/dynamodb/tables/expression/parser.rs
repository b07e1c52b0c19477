//! What the grammars share: the cursor, the bounds, paths, values and function calls.

use std::rc::Rc;

use super::lexer::{self, Kind, Token};
use super::path::{Step, first_clash};
use super::rules::{self, MAX_DEPTH, Parsed, too_deep};
use super::{Path, Placeholders, Projection, reserved};
use crate::api::aws::Error;
use crate::api::dynamodb::tables::value::Value;

const MAX_EXPRESSION_BYTES: usize = 4096;

/// Words of the grammar, which are a syntax error as names, and not merely reserved.
const KEYWORDS: [&str; 8] = ["AND", "OR", "NOT", "BETWEEN", "IN", "SET", "ADD", "DELETE"];
pub const UPDATE_FUNCTIONS: [&str; 2] = ["if_not_exists", "list_append"];

pub struct Parser<'a> {
    text: &'a str,
    tokens: Vec<Token<'a>>,
    at: usize,
    placeholders: &'a mut Placeholders,
    depth: usize,
    operators: usize,
    /// The first fault of meaning. The parse goes on, since a syntax error anywhere ranks above it.
    fault: Option<String>,
}

/// Parses all of `text` by `rule`.
pub fn parse<'a, T>(
    member: &str,
    text: &'a str,
    placeholders: &'a mut Placeholders,
    rule: fn(&mut Parser<'a>) -> Parsed<T>,
) -> Result<T, Error> {
    let parsed = match text.len() {
        0 => Err("The expression can not be empty;".into()),
        size if size > MAX_EXPRESSION_BYTES => {
            Err(format!("Expression size has exceeded the maximum allowed size; expression size: {size}"))
        }
        _ => {
            let tokens = lexer::tokens(text);
            Parser { text, tokens, at: 0, placeholders, depth: 0, operators: 0, fault: None }.whole(rule)
        }
    };
    parsed.map_err(|message| Error::validation(format!("Invalid {member}: {message}")))
}

impl<'a> Parser<'a> {
    fn whole<T>(mut self, rule: fn(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let tree = rule(&mut self)?;
        if self.peek(0).kind != Kind::End {
            return Err(self.syntax_error());
        }
        self.noted(rules::check_operators(self.operators));
        self.fault.map_or(Ok(tree), Err)
    }

    pub fn peek(&self, ahead: usize) -> Token<'a> {
        let end = Token { kind: Kind::End, text: "", start: self.text.trim_ascii_end().len() };
        self.tokens.get(self.at + ahead).copied().unwrap_or(end)
    }

    pub fn advance(&mut self) -> Token<'a> {
        let token = self.peek(0);
        self.at += 1;
        token
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.peek(0).is(text);
        self.at += usize::from(found);
        found
    }

    /// As `eat`, and counts towards the limit on operators.
    pub fn eat_operator(&mut self, text: &str) -> bool {
        let found = self.eat(text);
        self.operators += usize::from(found);
        found
    }

    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(self.syntax_error()) }
    }

    /// Blames the next token, and quotes it with its neighbours.
    pub fn syntax_error(&self) -> String {
        let token = self.peek(0);
        let before = self.at.checked_sub(1).and_then(|at| self.tokens.get(at)).unwrap_or(&token);
        let near = self.text.get(before.start..self.peek(1).end()).unwrap_or_default();
        let shown = if token.kind == Kind::End { "<EOF>" } else { token.text };
        format!("Syntax error; token: \"{shown}\", near: \"{near}\"")
    }

    pub fn note(&mut self, fault: impl Into<String>) {
        self.fault.get_or_insert(fault.into());
    }

    /// Notes the fault of a rule that is broken.
    pub fn noted<T>(&mut self, checked: Parsed<T>) -> Option<T> {
        checked.map_err(|fault| self.note(fault)).ok()
    }

    /// Every rule that recurses does so through this.
    fn nested<T>(&mut self, rule: fn(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_DEPTH {
            return Err(too_deep(MAX_DEPTH));
        }
        self.depth += 1;
        let tree = rule(self);
        self.depth -= 1;
        tree
    }

    /// How far ahead the `)` is that closes the `(` which is `ahead` tokens away.
    pub fn closing(&self, ahead: usize) -> Option<usize> {
        let mut open = 0;
        let length = self.tokens.iter().skip(self.at + ahead).position(|token| {
            open += i32::from(token.text == "(") - i32::from(token.text == ")");
            open == 0
        });
        length.map(|length| ahead + length)
    }

    pub fn open_bracket(&mut self) -> Parsed<()> {
        if self.peek(1).is("(") && self.closing(1).is_some_and(|inner| self.peek(inner + 1).is(")")) {
            self.note("The expression has redundant parentheses;");
        }
        self.expect("(")
    }

    pub fn bracketed<T>(&mut self, rule: fn(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.open_bracket()?;
        let tree = self.nested(rule)?;
        self.expect(")").map(|()| tree)
    }

    /// One or more of `rule`, with commas between.
    pub fn list<T>(&mut self, rule: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut trees = vec![self.nested(rule)?];
        while self.eat(",") {
            trees.push(self.nested(rule)?);
        }
        Ok(trees)
    }

    /// The name of the function whose call comes next.
    pub fn function(&self) -> Option<&'a str> {
        (self.is_identifier() && self.peek(1).is("(")).then(|| self.peek(0).text)
    }

    /// Parses the call that comes next, and gives its operands.
    pub fn call<T>(&mut self, operand: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let name = self.advance().text;
        if !rules::is_predicate(name) && name != "size" && !UPDATE_FUNCTIONS.contains(&name) {
            self.note(format!("Invalid function name; function: {name}"));
        }
        self.eat_operator("(");
        let operands = self.list(operand)?;
        self.expect(")").map(|()| operands)
    }

    pub fn exactly<T, const N: usize>(&mut self, function: &str, operands: Vec<T>) -> Option<[T; N]> {
        let count = operands.len();
        self.noted(operands.try_into().map_err(|_| rules::wrong_count(function, count)))
    }

    pub fn value(&mut self) -> Parsed<Rc<Value>> {
        if self.peek(0).kind != Kind::Value {
            return Err(self.syntax_error());
        }
        let placeholder = self.advance().text;
        Ok(self.placeholders.value(placeholder).unwrap_or_else(|fault| {
            self.note(fault);
            Rc::new(Value::Null)
        }))
    }

    pub fn path(&mut self) -> Parsed<Path> {
        let mut path = Path::to(self.name()?);
        loop {
            if self.eat(".") {
                path.steps.push(Step::Member(self.name()?));
            } else if self.eat("[") {
                path.steps.push(Step::Element(self.index()?));
                self.expect("]")?;
            } else {
                break;
            }
        }
        self.noted(rules::check_path(&path));
        Ok(path)
    }

    fn is_identifier(&self) -> bool {
        let token = self.peek(0);
        token.kind == Kind::Word && !KEYWORDS.iter().any(|keyword| token.is(keyword))
    }

    fn name(&mut self) -> Parsed<String> {
        let token = self.peek(0);
        let name = match token.kind {
            Kind::Name => self.placeholders.name(token.text),
            _ if !self.is_identifier() => return Err(self.syntax_error()),
            _ if reserved::contains(token.text) => {
                Err(format!("Attribute name is a reserved keyword; reserved keyword: {}", token.text))
            }
            _ => Ok(token.text.to_owned()),
        };
        self.advance();
        Ok(name.map_err(|fault| self.note(fault)).unwrap_or_default())
    }

    fn index(&mut self) -> Parsed<usize> {
        if self.peek(0).kind != Kind::Digits {
            return Err(self.syntax_error());
        }
        let digits = self.advance().text;
        let index = digits.parse::<i32>().map_err(|_| {
            self.note(format!("List index is not within the allowable range; index: [{digits}]"));
        });
        Ok(index.unwrap_or(0) as usize)
    }

    pub fn note_clashes(&mut self, paths: &[&Path]) {
        if let Some(fault) = first_clash(paths) {
            self.note(fault);
        }
    }

    pub fn projection(&mut self) -> Parsed<Projection> {
        let paths = self.list(Self::path)?;
        self.note_clashes(&paths.iter().collect::<Vec<_>>());
        Ok(Projection::new(paths))
    }
}
