//! What the parts of the grammar share: the cursor, the bounds, paths and function calls.

use std::rc::Rc;

use super::lexer::{self, Kind, Token, ill_formed};
use crate::api::dynamodb::tables::expression::rules::{self, MAX_DEPTH, Parsed};
use crate::api::dynamodb::tables::expression::{Path, Step};
use crate::api::dynamodb::tables::value::Value;

pub struct Parser<'a> {
    text: &'a str,
    tokens: Vec<Token<'a>>,
    /// For each token that is a `(`, where the `)` is that closes it.
    closings: Vec<Option<usize>>,
    next: usize,
    /// Those that no `?` has taken yet.
    pub parameters: std::slice::Iter<'a, Rc<Value>>,
    depth: usize,
    pub operators: usize,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, parameters: &'a [Rc<Value>]) -> Parsed<Self> {
        let tokens = lexer::tokens(text)?;
        let (mut closings, mut open) = (vec![None; tokens.len()], Vec::new());
        for (at, token) in tokens.iter().enumerate() {
            match token.text {
                "(" => open.push(at),
                ")" => open.pop().into_iter().for_each(|opening| closings[opening] = Some(at)),
                _ => {}
            }
        }
        Ok(Self { text, tokens, closings, next: 0, parameters: parameters.iter(), depth: 0, operators: 0 })
    }

    pub fn peek(&self, ahead: usize) -> Token<'a> {
        let end = Token { kind: Kind::End, text: "", start: self.text.len() };
        self.tokens.get(self.next + ahead).copied().unwrap_or(end)
    }

    /// What follows the `)` that closes the `(` which is `ahead` tokens away.
    pub fn after_brackets(&self, ahead: usize) -> Option<Token<'a>> {
        self.tokens.get((*self.closings.get(self.next + ahead)?)? + 1).copied()
    }

    pub fn advance(&mut self) -> Token<'a> {
        let token = self.peek(0);
        self.next += 1;
        token
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.peek(0).is(text);
        self.next += usize::from(found);
        found
    }

    /// As `eat`, and counts towards the limit on operators.
    pub fn eat_operator(&mut self, text: &str) -> bool {
        let found = self.eat(text);
        self.operators += usize::from(found);
        found
    }

    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        let name = match text {
            _ if self.eat(text) => return Ok(()),
            "(" => "LEFT_PAREN",
            ")" => "RIGHT_PAREN",
            "]" => "RIGHT_BRACKET",
            "}" => "RIGHT_CURLY",
            ">>" => "RIGHT_DOUBLE_ANGLE_BRACKET",
            ":" => "COLON",
            "=" => "'='",
            keyword => &format!("{keyword} keyword"),
        };
        Err(ill_formed(&format!("Expected {name}")))
    }

    /// Blames the next token, which cannot start a term.
    pub fn unexpected(&self) -> String {
        let is_operator = |token: Token| {
            let others = ["AND", "OR", "IS", "IN", "LIKE", "BETWEEN", "=", "<>", "!=", "<", "<=", ">", ">="];
            is_arithmetic(token) || others.iter().any(|operator| token.is(operator))
        };
        let follows_operator = self
            .next
            .checked_sub(1)
            .and_then(|at| self.tokens.get(at))
            .is_some_and(|last| is_operator(*last));
        ill_formed(match self.peek(0) {
            token if token.kind == Kind::End && follows_operator => {
                "Missing right-hand side expression of infix operator"
            }
            token if is_operator(token) => "Unexpected operator",
            token if token.kind == Kind::Keyword => "Unexpected keyword",
            _ => "Unexpected term",
        })
    }

    /// A message with the line, the column and the length of the token that it is about.
    pub fn at(&self, token: Token, message: &str) -> String {
        let before = &self.text[..token.start];
        let (line, column) =
            (before.split('\n').count(), before.chars().rev().take_while(|c| *c != '\n').count() + 1);
        format!("{message} at {line}:{column}:{}", token.text.chars().count())
    }

    /// Every rule that recurses does so through this, but for literals, which are bounded as values are.
    fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_DEPTH {
            return Err(rules::too_deep(MAX_DEPTH));
        }
        self.depth += 1;
        let tree = rule(self);
        self.depth -= 1;
        tree
    }

    pub fn bracketed<T>(&mut self, rule: fn(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.expect("(")?;
        let tree = self.nested(rule)?;
        self.expect(")").map(|()| tree)
    }

    /// One or more of `rule`, with commas between.
    pub fn list<T>(&mut self, mut rule: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut trees = vec![rule(self)?];
        while self.eat(",") {
            trees.push(rule(self)?);
        }
        Ok(trees)
    }

    /// Any number of `rule`, between the token that comes next and `closing`.
    pub fn enclosed<T>(&mut self, closing: &str, rule: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.advance();
        let trees = if self.peek(0).is(closing) { Vec::new() } else { self.list(rule)? };
        self.expect(closing).map(|()| trees)
    }

    /// The name, in lower case, of the function whose call comes next.
    pub fn function(&self) -> Option<String> {
        let is_call = matches!(self.peek(0).kind, Kind::Word | Kind::Keyword) && self.peek(1).is("(");
        is_call.then(|| self.peek(0).text.to_ascii_lowercase())
    }

    pub fn unrecognized(&self, function: &str) -> String {
        self.at(self.peek(0), &format!("Unrecognized function: {function}"))
    }

    /// Parses the call that comes next, and gives its operands.
    pub fn call<T>(&mut self, operand: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.advance();
        self.operators += 1;
        self.nested(|parser| parser.enclosed(")", operand))
    }

    pub fn path(&mut self) -> Parsed<Path> {
        if !self.peek(0).is_name() {
            return Err(self.unexpected());
        }
        let mut path = Path::to(self.name()?);
        loop {
            if self.eat(".") {
                if !self.peek(0).is_name() {
                    return Err(ill_formed("Invalid path dot component"));
                }
                path.steps.push(Step::Member(self.name()?));
            } else if self.eat("[") {
                path.steps.push(self.subscript()?);
                self.expect("]")?;
            } else {
                return rules::check_path(&path).map(|()| path);
            }
        }
    }

    fn name(&mut self) -> Parsed<String> {
        let name = Some(self.advance().content()).filter(|name| !name.is_empty());
        name.ok_or_else(|| "Path component cannot be an empty string".into())
    }

    /// In square brackets, a number is an index, and a name or a string is a member.
    fn subscript(&mut self) -> Parsed<Step> {
        if self.peek(0).is_name() || self.peek(0).kind == Kind::Text {
            return self.name().map(Step::Member);
        }
        let (sign, token) = (if self.eat("-") { "-" } else { "" }, self.advance());
        if token.kind != Kind::Number || !token.text.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(self.at(token, "Unexpected path component"));
        }
        let index = token.text.parse::<i32>().ok().filter(|_| sign.is_empty());
        index.map(|index| Step::Element(index as usize)).ok_or_else(|| {
            self.at(
                token,
                &format!("List index is not within the allowable range; index: [{sign}{}]", token.text),
            )
        })
    }
}

pub fn is_arithmetic(token: Token) -> bool {
    ["+", "-", "*", "/", "%", "||"].contains(&token.text)
}
