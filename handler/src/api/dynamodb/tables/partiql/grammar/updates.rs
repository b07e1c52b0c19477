//! The grammar of an `UPDATE`'s actions: any number of `SET` and `REMOVE` clauses.

use super::lexer::ill_formed;
use super::parser::{Parser, is_arithmetic};
use crate::api::dynamodb::tables::expression::rules::{self, MAX_DEPTH, Parsed};
use crate::api::dynamodb::tables::expression::{Action, Path, Term, Update, first_clash};
use crate::api::dynamodb::tables::value::Type;

pub const NO_NAME: &str = "Expected identifier for simple path";

impl Parser<'_> {
    pub fn update(&mut self) -> Parsed<Update> {
        let mut actions = Vec::new();
        loop {
            if self.eat("SET") {
                actions.extend(self.list(Self::assignment)?);
            } else if self.eat("REMOVE") {
                actions.extend(self.list(|parser| Ok((parser.changed()?, Action::Remove)))?);
            } else if actions.is_empty() {
                return Err(ill_formed("Expected data manipulation"));
            } else {
                let clash = first_clash(&actions.iter().map(|(path, _)| path).collect::<Vec<_>>());
                return clash.map_or_else(|| Ok(Update::new(actions)), Err);
            }
        }
    }

    fn changed(&mut self) -> Parsed<Path> {
        if self.peek(0).is_name() { self.path() } else { Err(ill_formed(NO_NAME)) }
    }

    fn assignment(&mut self) -> Parsed<(Path, Action)> {
        let (path, earlier_operators) = (self.changed()?, self.operators);
        self.expect("=")?;
        let action = match self.function().as_deref() {
            Some("set_add" | "set_delete") => self.change_of_set(&path)?,
            _ => Action::Set(self.arithmetic()?),
        };
        // Each operator of a chain makes the tree deeper, without any bracket.
        if self.operators - earlier_operators > MAX_DEPTH {
            return Err(rules::too_deep(MAX_DEPTH));
        }
        Ok((path, action))
    }

    /// `set_add` or `set_delete`, which must be assigned to the set that it changes.
    fn change_of_set(&mut self, assigned: &Path) -> Parsed<Action> {
        let (function, first) = (self.peek(0), self.peek(2));
        let name = function.text.to_ascii_uppercase();
        let Ok([set, members]) = <[Term; 2]>::try_from(self.call(Self::arithmetic)?) else {
            return Err(self.at(function, &format!("{name} must have exactly two arguments")));
        };
        if !matches!(set, Term::Path(path) if path == *assigned) {
            return Err(
                self.at(function, &format!("The first argument to {name} must equal the assignment value"))
            );
        }
        match members {
            Term::Value(members) if members.kind().is_set() => {
                Ok(if function.is("set_add") { Action::Add(members) } else { Action::Delete(members) })
            }
            _ => Err(self.at(first, &format!("The second argument to {name} must be a value with type SET"))),
        }
    }

    fn arithmetic(&mut self) -> Parsed<Term> {
        let mut left = self.term()?;
        while let Some(symbol) = ["+", "-"].into_iter().find(|symbol| self.eat_operator(symbol)) {
            rules::check_operators(self.operators)?;
            let terms = Box::new([left, self.term()?]);
            rules::check_terms(symbol, &terms, Type::N)?;
            left = if symbol == "+" { Term::Sum(terms) } else { Term::Difference(terms) };
        }
        match self.peek(0) {
            next if is_arithmetic(next) => {
                Err(format!("Unsupported operator in Update Expression. Operator: {}", next.text))
            }
            _ => Ok(left),
        }
    }

    fn term(&mut self) -> Parsed<Term> {
        match self.function().as_deref() {
            Some(name @ "list_append") => {
                let terms = self.two_terms(name)?;
                rules::check_terms(name, &terms, Type::L).map(|()| Term::ListAppend(Box::new(terms)))
            }
            Some(name @ "if_not_exists") => match self.two_terms(name)? {
                [Term::Path(path), fallback] => Ok(Term::IfNotExists(path, Box::new(fallback))),
                _ => Err(rules::path_needed(name)),
            },
            Some(name) => Err(self.unrecognized(name)),
            None if self.peek(0).is("(") => self.bracketed(Self::arithmetic),
            None if self.is_value() => self.value().map(Term::Value),
            None if matches!(self.peek(0).text, "+" | "-") => Err(rules::wrong_count(self.peek(0).text, 1)),
            None => self.path().map(Term::Path),
        }
    }

    fn two_terms(&mut self, function: &str) -> Parsed<[Term; 2]> {
        let terms = self.call(Self::arithmetic)?;
        let count = terms.len();
        terms.try_into().map_err(|_| rules::wrong_count(function, count))
    }
}
