//! The grammar of statements. Its parts are in the modules below.

mod conditions;
mod keywords;
mod lexer;
mod literals;
mod parser;
mod updates;

use std::collections::BTreeSet;
use std::rc::Rc;

use self::lexer::{Kind, ill_formed};
use self::parser::Parser;
use self::updates::NO_NAME;
use super::statement::{Edit, Ordering, Select, Statement, Verb};
use crate::api::aws::{Constraints, Error};
use crate::api::dynamodb::tables::data::request::members::{ReturnValues, storable};
use crate::api::dynamodb::tables::expression::rules::{self, Parsed};
use crate::api::dynamodb::tables::expression::{Condition, Logic, Path, Step, first_clash};
use crate::api::dynamodb::tables::value::Value;

const ALIASING: &str = "Aliasing is not supported";

pub fn parse(text: &str, parameters: &[Rc<Value>]) -> Result<Statement, Error> {
    Parser::new(text, parameters).and_then(Parser::whole).map_err(Error::validation)
}

/// The table that a statement names, found without parsing the rest.
pub fn table_of(text: &str) -> Option<String> {
    let tokens = lexer::tokens(text).ok()?;
    let at = tokens.iter().position(|token| ["FROM", "INTO", "UPDATE"].iter().any(|word| token.is(word)))?;
    tokens.get(at + 1).filter(|token| token.is_name()).map(|token| token.content())
}

impl Parser<'_> {
    fn whole(mut self) -> Parsed<Statement> {
        let statement = if self.eat("SELECT") {
            Statement::Select(self.select()?)
        } else {
            Statement::Edit(self.edit()?)
        };
        self.eat(";");
        if self.peek(0).kind != Kind::End {
            return Err(ill_formed("Unexpected token after expression"));
        }
        rules::check_operators(self.operators).map(|()| statement)
    }

    fn select(&mut self) -> Parsed<Select> {
        let columns = if self.eat("*") { Vec::new() } else { self.list(Self::column)? };
        let mut names = BTreeSet::new();
        if let Some((name, _)) = columns.iter().find(|(name, _)| !names.insert(name)) {
            return Err(format!("Duplicate identifiers in select clause: {name}"));
        }
        first_clash(&columns.iter().map(|(_, path)| path).collect::<Vec<_>>()).map_or(Ok(()), Err)?;
        self.expect("FROM")?;
        if !self.peek(0).is_name() {
            return Err(self.unexpected());
        }
        let (table, index) = self.source()?;
        if self.peek(0).is(",") || self.peek(0).is("JOIN") {
            return Err("Only select from a single table or index is supported.".into());
        }
        let filter = self.filter()?;
        let order = match self.eat("ORDER") {
            true => self.expect("BY").and_then(|()| self.list(Self::ordering))?,
            false => Vec::new(),
        };
        if let Some(clause) =
            ["LIMIT", "OFFSET", "GROUP", "HAVING"].into_iter().find(|word| self.peek(0).is(word))
        {
            return Err(self.at(self.peek(0), &format!("Unsupported clause: {clause}")));
        }
        Ok(Select { table, index, columns, filter, order })
    }

    /// A path, which is named by its last member and the indexes after that.
    fn column(&mut self) -> Parsed<(String, Path)> {
        if self.function().is_some() || self.is_value() {
            return Err(self.at(self.peek(0), "Unexpected path component"));
        }
        let path = self.path()?;
        self.refuse_alias()?;
        let name = path.steps.iter().fold(path.attribute.clone(), |name, step| match step {
            Step::Member(member) => member.clone(),
            Step::Element(index) => format!("{name}[{index}]"),
        });
        Ok((name, path))
    }

    fn ordering(&mut self) -> Parsed<Ordering> {
        let (first, path) = (self.peek(0), self.path()?);
        if !path.steps.is_empty() {
            return Err(self.at(first, "Argument to ORDER BY must be of type VariableReference. Type: PATH"));
        }
        Ok(Ordering { attribute: path.attribute, descending: !self.eat("ASC") && self.eat("DESC") })
    }

    fn edit(&mut self) -> Parsed<Edit> {
        let (table, verb, filter) = if self.eat("INSERT") {
            self.expect("INTO")?;
            (self.target()?, self.insert()?, None)
        } else if self.eat("UPDATE") {
            (self.target()?, Verb::Update(self.update()?), self.filter()?)
        } else if self.eat("FROM") {
            let (table, filter) = (self.target()?, self.filter()?);
            (table, Verb::Update(self.update()?), filter)
        } else if self.eat("DELETE") {
            self.expect("FROM")?;
            (self.target()?, Verb::Delete, self.filter()?)
        } else if self.eat("EXISTS") {
            return self.exists();
        } else {
            return Err(ill_formed("Expected data manipulation"));
        };
        let returning = self.returning(&verb)?;
        Ok(Edit { table, verb, filter, returning })
    }

    fn insert(&mut self) -> Parsed<Verb> {
        if !self.eat("VALUE") {
            return Err(
                "Unsupported operation: Inserting multiple items in a single statement is not supported, \
                        use \"INSERT INTO tableName VALUE item\" instead"
                    .into(),
            );
        }
        storable(self.item()?).map(Verb::Insert).map_err(|error| error.message().into())
    }

    fn exists(&mut self) -> Parsed<Edit> {
        self.expect("(")?;
        self.expect("SELECT")?;
        let Select { table, index, filter, .. } = self.select()?;
        self.expect(")")?;
        match index {
            Some(_) => Err("Operations on indices are not supported in transactions".into()),
            None => Ok(Edit { table, verb: Verb::Exists, filter, returning: ReturnValues::None }),
        }
    }

    fn filter(&mut self) -> Parsed<Option<Condition>> {
        self.eat("WHERE").then(|| self.condition()).transpose()
    }

    fn returning(&mut self, verb: &Verb) -> Parsed<ReturnValues> {
        if !self.eat("RETURNING") {
            return Ok(ReturnValues::None);
        }
        let clause = [(); 3].map(|()| self.advance().text).join(" ").to_ascii_uppercase();
        let returning = match clause.as_str() {
            "ALL OLD *" => ReturnValues::AllOld,
            "ALL NEW *" => ReturnValues::AllNew,
            "MODIFIED OLD *" => ReturnValues::UpdatedOld,
            "MODIFIED NEW *" => ReturnValues::UpdatedNew,
            _ => return Err(ill_formed("Expected ( MODIFIED | ALL ) ( NEW | OLD ) * after RETURNING")),
        };
        match verb {
            Verb::Insert(_) => Err("RETURNING is not supported in INSERT".into()),
            Verb::Delete if returning != ReturnValues::AllOld => Err(format!(
                "Invalid returning clause: RETURNING {clause}. Only RETURNING ALL OLD * is allowed in DELETE \
                 statements."
            )),
            _ => Ok(returning),
        }
    }

    /// The table that is written.
    fn target(&mut self) -> Parsed<String> {
        if !self.peek(0).is_name() {
            return Err(ill_formed(NO_NAME));
        }
        match self.source()? {
            (table, None) => Ok(table),
            _ => Err("This operation is not supported on an index".into()),
        }
    }

    /// A table, and perhaps an index of it.
    fn source(&mut self) -> Parsed<(String, Option<String>)> {
        let Path { attribute: table, steps } = self.path()?;
        self.refuse_alias()?;
        let index = match &steps[..] {
            [] => None,
            [Step::Member(index)] => Some(index.clone()),
            _ => return Err("A path may contain at most 2 components in the FROM clause".into()),
        };
        let mut checks = Constraints::unquoted();
        checks.name("table", Some(&table));
        checks.name("index", index.as_deref());
        checks.finish().map(|()| (table, index)).map_err(|_| {
            "Table name should be within the length [3, 255] and only contain 'a-z', 'A-Z', '0-9', '-', '_', '.'."
                .into()
        })
    }

    fn refuse_alias(&self) -> Parsed<()> {
        if self.peek(0).is("AS") || self.peek(0).is_name() { Err(ALIASING.into()) } else { Ok(()) }
    }
}
