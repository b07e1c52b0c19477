//! Gathers the measurements, and prints their medians, spreads and ratios as a Markdown table.

use std::collections::BTreeSet;
use std::fmt;

use crate::servers::Kind;

#[derive(Default)]
pub struct Report {
    /// In the order first measured. A row's first series is compared with each of the others.
    rows: Vec<(String, Vec<Series>)>,
    skipped: BTreeSet<String>,
}

struct Series {
    name: String,
    samples: Vec<f64>,
}

impl Report {
    pub fn add(&mut self, row: &str, series: impl ToString, sample: f64) {
        let name = series.to_string();
        eprintln!("  {row}: {name} {}", Figure(sample));
        if !self.rows.iter().any(|(title, _)| title == row) {
            self.rows.push((row.into(), Vec::new()));
        }
        for (_, all) in self.rows.iter_mut().filter(|(title, _)| title == row) {
            match all.iter_mut().find(|series| series.name == name) {
                Some(series) => series.samples.push(sample),
                None => all.push(Series { name: name.clone(), samples: vec![sample] }),
            }
        }
    }

    /// Those of `kinds` that can run here. The others are noted as skipped.
    pub fn available(&mut self, kinds: &[Kind]) -> Vec<Kind> {
        let mut available = kinds.to_vec();
        available.retain(|kind| kind.obstacle().map(|why| self.skip(kind, &why)).is_none());
        available
    }

    pub fn skip(&mut self, what: impl fmt::Display, why: &str) {
        self.skipped.insert(format!("SKIPPED {what}: {why}"));
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "| Measure | Of | Median | Spread | First ÷ this |\n|---|---|--:|--:|--:|")?;
        for (title, all) in &self.rows {
            let mut first = None;
            for Series { name, samples } in all {
                let [low, median, high] = [0, 50, 100].map(|rank| percentile(&mut samples.clone(), rank));
                let ratio = first.filter(|_| median > 0.0).map(|first: f64| format!("{:.2}", first / median));
                let (title, ratio) = (if first.is_none() { title } else { "" }, ratio.unwrap_or_default());
                let [low, middle, high] = [low, median, high].map(Figure);
                writeln!(out, "| {title} | {name} | {middle} | {low}–{high} | {ratio} |")?;
                first.get_or_insert(median);
            }
        }
        self.skipped.iter().try_for_each(|line| writeln!(out, "\n{line}"))
    }
}

/// A number with at least three digits that count.
struct Figure(f64);

impl fmt::Display for Figure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let decimals = [100.0, 10.0, 1.0].iter().filter(|bound| self.0 != 0.0 && self.0 < **bound).count();
        write!(out, "{:.decimals$}", self.0)
    }
}

pub fn percentile(samples: &mut [f64], rank: usize) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() * rank / 100).min(samples.len() - 1)]
}
