//! The grammar of updates: the sections `SET`, `REMOVE`, `ADD` and `DELETE`, each at most once.

use std::rc::Rc;

use super::lexer::Kind;
use super::parser::{Parser, UPDATE_FUNCTIONS};
use super::rules::{self, Parsed};
use super::{Action, Path, Term, Update};
use crate::api::dynamodb::tables::value::{Type, Value};

impl Parser<'_> {
    pub fn update(&mut self) -> Parsed<Update> {
        let (mut actions, mut seen) = (Vec::new(), Vec::new());
        while seen.is_empty() || self.peek(0).kind != Kind::End {
            let section = ["SET", "REMOVE", "ADD", "DELETE"].into_iter().find(|section| self.eat(section));
            let section = section.ok_or_else(|| self.syntax_error())?;
            if seen.contains(&section) {
                self.note(format!(
                    "The \"{section}\" section can only be used once in an update expression;"
                ));
            }
            seen.push(section);
            actions.extend(self.list(match section {
                "SET" => Self::assignment,
                "REMOVE" => |parser| Ok((parser.path()?, Action::Remove)),
                "ADD" => |parser| Ok((parser.path()?, Action::Add(parser.amount("ADD")?))),
                _ => |parser| Ok((parser.path()?, Action::Delete(parser.amount("DELETE")?))),
            })?);
        }
        self.note_clashes(&actions.iter().map(|(path, _)| path).collect::<Vec<_>>());
        Ok(Update::new(actions))
    }

    fn assignment(&mut self) -> Parsed<(Path, Action)> {
        let path = self.path()?;
        self.expect("=")?;
        Ok((path, Action::Set(self.arithmetic()?)))
    }

    /// The value of an `ADD` or a `DELETE`.
    fn amount(&mut self, section: &str) -> Parsed<Rc<Value>> {
        let value = self.value()?;
        let kind = match value.kind() {
            Type::Ss | Type::Ns | Type::Bs => return Ok(value),
            Type::N if section == "ADD" => return Ok(value),
            Type::N => "NUMBER",
            Type::S => "STRING",
            Type::B => "BINARY",
            Type::Bool => "BOOLEAN",
            Type::Null => "NULL",
            Type::L => "LIST",
            Type::M => "MAP",
        };
        self.note(format!(
            "Incorrect operand type for operator or function; operator: {section}, operand type: {kind}, \
             typeSet: ALLOWED_FOR_{section}_OPERAND"
        ));
        Ok(value)
    }

    fn arithmetic(&mut self) -> Parsed<Term> {
        let left = self.term()?;
        let Some(symbol) = ["+", "-"].into_iter().find(|symbol| self.eat_operator(symbol)) else {
            return Ok(left);
        };
        let terms = Box::new([left, self.term()?]);
        self.noted(rules::check_terms(symbol, &terms, Type::N));
        Ok(if symbol == "+" { Term::Sum(terms) } else { Term::Difference(terms) })
    }

    fn term(&mut self) -> Parsed<Term> {
        if let Some(name) = self.function() {
            let terms = self.call(Self::term)?;
            Ok(self.computed(name, terms).unwrap_or(Term::Value(Rc::new(Value::Null))))
        } else if self.peek(0).is("(") {
            self.bracketed(Self::arithmetic)
        } else if self.peek(0).kind == Kind::Value {
            self.value().map(Term::Value)
        } else {
            self.path().map(Term::Path)
        }
    }

    /// `None` follows a noted fault.
    fn computed(&mut self, function: &str, terms: Vec<Term>) -> Option<Term> {
        if !UPDATE_FUNCTIONS.contains(&function) {
            self.note(format!("The function is not allowed in an update expression; function: {function}"));
            return None;
        }
        match (function, self.exactly(function, terms)?) {
            ("list_append", terms) => {
                self.noted(rules::check_terms(function, &terms, Type::L));
                Some(Term::ListAppend(Box::new(terms)))
            }
            (_, [Term::Path(path), fallback]) => Some(Term::IfNotExists(path, Box::new(fallback))),
            _ => {
                self.note(rules::path_needed(function));
                None
            }
        }
    }
}
