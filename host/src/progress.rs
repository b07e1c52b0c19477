//! How commands show their progress, on standard error.

use std::cell::Cell;
use std::io::{IsTerminal, Read, Write, stderr};
use std::rc::Rc;
use std::time::Instant;

use anyhow::Result;
use indicatif::{
    HumanCount, ProgressBar, ProgressBarIter, ProgressDrawTarget, ProgressFinish, ProgressStyle,
};

use crate::limits;

/// The bar of a command that reads a whole database. It is drawn only on a terminal.
pub fn progress(step: &'static str, entries: Option<u64>) -> Result<ProgressBar> {
    let style =
        ProgressStyle::with_template("{msg:9} {wide_bar} {human_pos}/{human_len} entries, {eta} left")?;
    let bar = entries.map_or_else(ProgressBar::no_length, ProgressBar::new);
    Ok(bar.with_style(style).with_message(step).with_finish(ProgressFinish::AndClear))
}

/// Counts what an export or an import has moved: in a bar on a terminal, and otherwise in a line now and then.
#[derive(Clone)]
pub struct Tally {
    bar: ProgressBar,
    verb: &'static str,
    unit: &'static str,
    count: Rc<Cell<u64>>,
    logged_at: Rc<Cell<Instant>>,
}

impl Tally {
    /// With `input_bytes`, the bar shows how much of that has been read through `reading`.
    pub fn new(verb: &'static str, unit: &'static str, input_bytes: Option<u64>) -> Result<Self> {
        let (bar, template) = match input_bytes {
            Some(bytes) => (ProgressBar::new(bytes), "{msg} {wide_bar} {percent}%, {eta} left"),
            None => (ProgressBar::no_length(), "{msg} in {elapsed}"),
        };
        let bar =
            bar.with_style(ProgressStyle::with_template(template)?).with_finish(ProgressFinish::AndClear);
        Ok(Self { bar, verb, unit, count: Rc::default(), logged_at: Rc::new(Instant::now().into()) })
    }

    pub fn reading<R: Read>(&self, input: R) -> ProgressBarIter<R> {
        self.bar.wrap_read(input)
    }

    pub fn hide(&self) {
        self.bar.set_draw_target(ProgressDrawTarget::hidden());
    }

    pub fn add(&self, count: usize) {
        self.count.set(self.count.get() + count as u64);
        self.bar.set_message(self.text());
        if !stderr().is_terminal() && self.logged_at.get().elapsed() >= limits::PROGRESS_LINE {
            self.logged_at.set(Instant::now());
            self.note(&format!("{} so far", self.text()));
        }
    }

    /// Prints a line on standard error, which need not have a reader.
    pub fn note(&self, text: &str) {
        self.bar.suspend(|| _ = writeln!(stderr(), "{text}"));
    }

    pub fn finish(&self, rest: &str) {
        self.bar.finish_and_clear();
        self.note(&format!("{} {rest}", self.text()));
    }

    fn text(&self) -> String {
        format!("{} {}", self.verb, counted(self.count.get(), self.unit))
    }
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}
