//! The ranges of keys that a `SELECT` reads.
//!
//! Its clause is split into *branches* at each `OR` and `IN` that involves a key attribute. If every branch
//! names a partition, each is a query. Otherwise the statement is a scan.

use super::statement::Select;
use crate::api::aws::Error;
use crate::api::dynamodb::tables::data::key_condition::{Test, keys_with};
use crate::api::dynamodb::tables::data::source::{Source, check_paths};
use crate::api::dynamodb::tables::expression::{Comparator, Condition, Operand, Path};
use crate::api::dynamodb::tables::stored::key_schema::{Attribute, KeySchema};
use crate::api::dynamodb::tables::stored::keys;
use crate::api::dynamodb::tables::stored::table::Table;
use crate::api::dynamodb::tables::value::Value;
use crate::base::store::Range;

const MAX_BRANCHES: usize = 50;

pub struct Plan<'a> {
    /// In the order that they are read. No two overlap.
    pub ranges: Vec<Range>,
    pub reverse: bool,
    /// The whole clause, unless all that is in the ranges meets it.
    pub filter: Option<&'a Condition>,
}

/// Tests that must all pass.
#[derive(Clone, Default)]
struct Branch<'a> {
    on_partition: Vec<Test<'a>>,
    on_sort: Vec<Test<'a>>,
    /// Whether it has a test that no range stands for, and whether such a test looks at the key.
    filters: bool,
    filters_key: bool,
}

pub fn wrong_key_type(Attribute { name, .. }: &Attribute) -> Error {
    Error::validation(format!(
        "Key attribute's data type should match its data type in table's schema: Key {name}"
    ))
}

/// The table or the index that a statement reads.
pub fn check_source<'a>(table: &'a Table, select: &Select) -> Result<Source<'a>, Error> {
    match Source::find(table, select.index.as_deref()) {
        None => Err(Error::validation("The table does not have the specified index")),
        Some(source) if source.key.is_composite() => Err(Error::validation(
            "PartiQL statements cannot be executed on tables with multi-attribute HASH keys or multi-attribute \
             RANGE keys.",
        )),
        Some(source) => Ok(source),
    }
}

impl<'a> Plan<'a> {
    pub fn new(source: Source, select: &'a Select) -> Result<Self, Error> {
        let (filter, key) = (select.filter.as_ref(), source.key);
        source.check_projection(select.paths())?;
        check_paths(source.table, filter)?;
        let branches = match filter.filter(|clause| names_partition(clause, key)) {
            Some(clause) => split(clause, key)
                .ok_or_else(|| Error::validation("Too many decomposed read operations for a given query."))?,
            None => Vec::new(),
        };
        // The service scans for the others, and so has none of its objections to them. Here they are queries.
        let is_plain = !branches.is_empty() && branches.iter().all(Branch::is_plain);
        if is_plain {
            branches.iter().try_for_each(|branch| branch.check(key))?;
            source.check_filter(filter)?;
        }
        let mut reads: Vec<_> = branches.iter().filter_map(|branch| branch.read(source)).collect();
        reads.sort_by(|a, b| (a.0, &a.1.start).cmp(&(b.0, &b.1.start)));
        let (count, partitions) = (reads.len(), reads.chunk_by(|a, b| a.0 == b.0).count());
        let [partitions_descend, reverse] = directions(select, key, is_plain.then_some(partitions))?;
        if branches.is_empty() {
            return Ok(Self { ranges: vec![keys::rows(source.id).range()], reverse, filter });
        }
        reads.dedup_by(|(partition, next), (earlier_partition, earlier)| {
            let overlaps = partition == earlier_partition && next.start < earlier.end;
            if overlaps && next.end > earlier.end {
                earlier.end.clone_from(&next.end);
            }
            overlaps
        });
        if is_plain && reads.len() < count {
            return Err(Error::validation(
                "Overlapping conditions with range keys are not supported in where clause",
            ));
        }
        if partitions_descend != reverse {
            reads.chunk_by_mut(|a, b| a.0 == b.0).for_each(<[_]>::reverse);
        }
        if partitions_descend {
            reads.reverse();
        }
        let filter = filter.filter(|_| !is_plain || branches.iter().any(|branch| branch.filters));
        Ok(Self { ranges: reads.into_iter().map(|(_, range)| range).collect(), reverse, filter })
    }
}

/// Whether the partitions descend, and whether the items in each do. Only plain branches can be ordered.
fn directions(select: &Select, key: &KeySchema, partitions: Option<usize>) -> Result<[bool; 2], Error> {
    let direction = |part: &[Attribute]| {
        let ordering =
            select.order.iter().find(|ordering| part.iter().any(|one| one.name == ordering.attribute));
        ordering.map(|ordering| ordering.descending)
    };
    let (by_partition, by_sort) = (direction(key.partition()), direction(key.sort()));
    let refuse = |why: &str| Err(Error::validation(why));
    match (select.order.iter().find(|ordering| !key.has(&ordering.attribute)), partitions) {
        _ if select.order.is_empty() => Ok([false; 2]),
        _ if select.filter.is_none() => {
            refuse("Must have WHERE clause in the statement when using ORDER BY clause.")
        }
        (Some(other), _) => refuse(&format!(
            "Attribute {} in ORDER BY clause must be part of the primary key",
            other.attribute
        )),
        (_, None) => refuse(
            "Must have at least one non-optional hash key condition in WHERE clause when using ORDER BY clause.",
        ),
        (_, Some(2..)) if by_partition.is_none() => refuse(
            "Must have hash key in ORDER BY clause when more than one hash key condition specified in WHERE clause.",
        ),
        // The service has been recorded to descend where the order leaves the sort key out.
        _ => Ok([by_partition == Some(true), by_sort != Some(false)]),
    }
}

/// The tests of one attribute of which a condition asks any one, if ranges can stand for them.
fn alternatives(condition: &Condition) -> Option<(&Path, Vec<Test<'_>>)> {
    let Condition::In(Operand::Path(path), choices) = condition else {
        return Test::of(condition).ok().map(|(path, test)| (path, vec![test]));
    };
    let tests = choices.iter().map(|choice| match choice {
        Operand::Value(value) => Some(Test::Compare(Comparator::Equal, value)),
        _ => None,
    });
    Some((path, tests.collect::<Option<_>>()?))
}

/// Whether each branch has a value that the partition key must equal.
fn names_partition(condition: &Condition, key: &KeySchema) -> bool {
    match condition {
        Condition::All(parts) => parts.iter().any(|part| names_partition(part, key)),
        Condition::Any(parts) => parts.iter().all(|part| names_partition(part, key)),
        test => alternatives(test).is_some_and(|(path, tests)| {
            path.attribute == key.partition()[0].name && tests.iter().all(|test| test.equals().is_some())
        }),
    }
}

/// `None` if there are too many branches.
fn split<'a>(condition: &'a Condition, key: &KeySchema) -> Option<Vec<Branch<'a>>> {
    let involves_key = || condition.paths().iter().any(|path| key.has(&path.attribute));
    let mut branches = Vec::new();
    match condition {
        Condition::All(parts) => {
            branches.push(Branch::default());
            for part in parts {
                let others =
                    split(part, key).filter(|others| branches.len() * others.len() <= MAX_BRANCHES)?;
                branches =
                    branches.iter().flat_map(|branch| others.iter().map(|other| branch.and(other))).collect();
            }
        }
        Condition::Any(parts) if involves_key() => {
            for part in parts {
                branches.extend(split(part, key)?);
            }
        }
        other => match alternatives(other).filter(|(path, _)| key.has(&path.attribute)) {
            Some((path, tests)) => branches.extend(tests.into_iter().map(|test| {
                match path.attribute == key.partition()[0].name {
                    true => Branch { on_partition: vec![test], ..Branch::default() },
                    false => Branch { on_sort: vec![test], ..Branch::default() },
                }
            })),
            None => branches.push(Branch { filters: true, filters_key: involves_key(), ..Branch::default() }),
        },
    }
    Some(branches).filter(|branches| branches.len() <= MAX_BRANCHES)
}

impl<'a> Branch<'a> {
    fn and(&self, other: &Self) -> Self {
        let joined = |ours: &[Test<'a>], theirs: &[Test<'a>]| {
            ours.iter().chain(theirs.iter().filter(|test| !ours.contains(test))).copied().collect()
        };
        Self {
            on_partition: joined(&self.on_partition, &other.on_partition),
            on_sort: joined(&self.on_sort, &other.on_sort),
            filters: self.filters || other.filters,
            filters_key: self.filters_key || other.filters_key,
        }
    }

    /// Whether Query would take its tests of the key as a key condition.
    fn is_plain(&self) -> bool {
        self.on_partition.len() == 1 && self.on_sort.len() <= 1 && !self.filters_key
    }

    fn check(&self, key: &KeySchema) -> Result<(), Error> {
        let mut tests =
            self.on_sort.iter().zip(key.sort()).chain(self.on_partition.iter().zip(key.partition()));
        tests.try_for_each(|(test, attribute)| test.check(key, attribute, || wrong_key_type(attribute)))
    }

    /// Its partition, and a range of it outside which no item passes. `None` if none can.
    fn read(&self, Source { id, key, .. }: Source) -> Option<(&'a Value, Range)> {
        let fits =
            |test: &&Test, part: &[Attribute]| test.check(key, &part[0], || wrong_key_type(&part[0])).is_ok();
        let equality = self.on_partition.iter().find(|test| test.equals().is_some());
        let partition = equality.filter(|test| fits(test, key.partition()))?.equals()?;
        let narrowed = self
            .on_sort
            .iter()
            .filter(|test| fits(test, key.sort()))
            .map(|test| test.range(id, &[partition], &[]));
        let range = narrowed.fold(keys_with(id, &[partition], &[]), |range, other| {
            range.from(&other.start).before(&other.end)
        });
        (range.start < range.end).then_some((partition, range))
    }
}
