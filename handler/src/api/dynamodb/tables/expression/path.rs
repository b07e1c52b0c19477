//! Document paths, and projections, which are sets of them.

use std::fmt;

use crate::api::dynamodb::tables::value::{Item, Value};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Member(String),
    Element(usize),
}

/// An attribute, and the steps down into its value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Path {
    pub attribute: String,
    pub steps: Vec<Step>,
}

impl Step {
    fn find<'a>(&self, parent: &'a Value) -> Option<&'a Value> {
        match (self, parent) {
            (Self::Member(name), Value::Map(members)) => members.get(name),
            (Self::Element(index), Value::List(elements)) => elements.get(*index),
            _ => None,
        }
    }

    fn find_mut<'a>(&self, parent: &'a mut Value) -> Option<&'a mut Value> {
        match (self, parent) {
            (Self::Member(name), Value::Map(members)) => members.get_mut(name),
            (Self::Element(index), Value::List(elements)) => elements.get_mut(*index),
            _ => None,
        }
    }
}

/// Where a path ends, whether or not something is there.
pub enum Slot<'a> {
    Member(&'a mut Item, &'a str),
    Element(&'a mut Vec<Value>, usize),
}

impl Path {
    pub fn to(attribute: String) -> Self {
        Self { attribute, steps: Vec::new() }
    }

    pub fn find<'a>(&self, item: &'a Item) -> Option<&'a Value> {
        self.steps.iter().try_fold(item.get(&self.attribute)?, |value, step| step.find(value))
    }

    /// `None` unless the path's parent exists and is the map or the list that the last step needs.
    pub fn slot<'a>(&'a self, item: &'a mut Item) -> Option<Slot<'a>> {
        let Some((last, before)) = self.steps.split_last() else {
            return Some(Slot::Member(item, &self.attribute));
        };
        let parent =
            before.iter().try_fold(item.get_mut(&self.attribute)?, |value, step| step.find_mut(value))?;
        match (last, parent) {
            (Step::Member(name), Value::Map(members)) => Some(Slot::Member(members, name)),
            (Step::Element(index), Value::List(elements)) => Some(Slot::Element(elements, *index)),
            _ => None,
        }
    }

    /// How two paths get in each other's way, as the verb of the error message.
    fn clash(&self, other: &Self) -> Option<&'static str> {
        if self.attribute != other.attribute {
            return None;
        }
        match self.steps.iter().zip(&other.steps).find(|(ours, theirs)| ours != theirs) {
            None => Some("overlap"),
            Some((Step::Member(_), Step::Member(_)) | (Step::Element(_), Step::Element(_))) => None,
            Some(_) => Some("conflict"),
        }
    }
}

/// The message for the first two of `paths` that cannot stand in one expression.
pub fn first_clash(paths: &[&Path]) -> Option<String> {
    // If any two clash, two neighbours in this order do. So only a faulty request pays for the search.
    let mut sorted = paths.to_vec();
    sorted.sort_unstable();
    sorted.windows(2).find_map(|pair| pair[0].clash(pair[1]))?;
    paths.iter().enumerate().find_map(|(at, second)| {
        let (first, verb) = paths[..at].iter().find_map(|first| Some((first, first.clash(second)?)))?;
        Some(format!(
            "Two document paths {verb} with each other; must remove or rewrite one of these paths; \
             path one: {first}, path two: {second}"
        ))
    })
}

impl fmt::Display for Path {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "[{}", self.attribute)?;
        for step in &self.steps {
            match step {
                Step::Member(name) => write!(out, ", {name}")?,
                Step::Element(index) => write!(out, ", [{index}]")?,
            }
        }
        out.write_str("]")
    }
}

/// Paths, in order, of which no two clash.
#[derive(Clone, Debug)]
pub struct Projection(Vec<Path>);

impl Projection {
    pub fn new(mut paths: Vec<Path>) -> Self {
        paths.sort_unstable();
        Self(paths)
    }

    pub fn paths(&self) -> &[Path] {
        &self.0
    }

    /// The parts of `item` that the paths lead to. The chosen elements of a list close ranks.
    pub fn apply(&self, item: &Item) -> Item {
        let groups = self.0.chunk_by(|a, b| a.attribute == b.attribute);
        let picked = groups.filter_map(|paths| {
            let name = &paths.first()?.attribute;
            Some((name.clone(), pick(item.get(name)?, paths, 0)?))
        });
        picked.collect()
    }
}

/// What `paths`, which share their first `depth` steps, choose of the value that those steps lead to.
fn pick(value: &Value, paths: &[Path], depth: usize) -> Option<Value> {
    let (mut members, mut elements) = (Item::new(), Vec::new());
    for group in paths.chunk_by(|a, b| a.steps.get(depth) == b.steps.get(depth)) {
        let Some(step) = group.first()?.steps.get(depth) else { return Some(value.clone()) };
        match (step, step.find(value).and_then(|child| pick(child, group, depth + 1))) {
            (Step::Member(name), Some(child)) => drop(members.insert(name.clone(), child)),
            (Step::Element(_), Some(child)) => elements.push(child),
            (_, None) => {}
        }
    }
    if members.is_empty() {
        (!elements.is_empty()).then_some(Value::List(elements))
    } else {
        Some(Value::Map(members))
    }
}
