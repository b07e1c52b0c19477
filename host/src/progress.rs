//! The progress bar of the commands that read a whole database. It is drawn only on a terminal.

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub fn progress(step: &'static str, entries: Option<u64>) -> Result<ProgressBar> {
    let style =
        ProgressStyle::with_template("{msg:9} {wide_bar} {human_pos}/{human_len} entries, {eta} left")?;
    let bar = entries.map_or_else(ProgressBar::no_length, ProgressBar::new);
    Ok(bar.with_style(style).with_message(step).with_finish(ProgressFinish::AndClear))
}
