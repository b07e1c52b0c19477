//! What a log should be: a list of every record that it ever had, a trim point and a fencing token.

use std::ops::RangeInclusive;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    /// A label that no other record has.
    Data(String),
    Fence(String),
    Trim(u64),
}

#[derive(Clone, Debug, Default)]
pub struct Append {
    pub log: usize,
    /// Each with the client's timestamp, if it gives one.
    pub records: Vec<(Content, Option<u64>)>,
    pub match_seq_num: Option<u64>,
    pub fencing_token: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Appended { start: u64, end: u64, last_timestamp: u64 },
    WrongToken(String),
    WrongSeqNum(u64),
}

pub struct Record {
    pub content: Content,
    pub timestamp: u64,
    expires_at_ms: u64,
}

#[derive(Default)]
pub struct Log {
    pub records: Vec<Record>,
    pub fencing_token: String,
    trim_point: u64,
    retention_ms: u64,
    /// Records age from here, so that none expires before an older one when the clock has stepped back.
    last_append_ms: u64,
}

/// A log as a request found it.
#[derive(Clone, Copy, Debug)]
pub struct Before {
    pub tail: u64,
    trim_point: u64,
}

/// A page of records, and what is known of the request that got it.
#[derive(Debug)]
pub struct Page {
    pub before: Before,
    /// Where it started. A seek that raced with appends may have settled anywhere in a range.
    pub start: RangeInclusive<u64>,
    pub records: Vec<(u64, Content)>,
    /// No limit ended it, so it must reach the tail.
    pub is_last: bool,
    pub skips_commands: bool,
    pub earliest_ms: u64,
}

impl Log {
    pub fn new(retention_ms: u64, created_at_ms: u64) -> Self {
        Self { retention_ms, last_append_ms: created_at_ms, ..Self::default() }
    }

    pub fn tail(&self) -> u64 {
        self.records.len() as u64
    }

    pub fn before(&self) -> Before {
        Before { tail: self.tail(), trim_point: self.trim_point }
    }

    pub fn apply(&mut self, append: Append, now_ms: u64) -> Outcome {
        let start = self.tail();
        if append.fencing_token.is_some_and(|token| token != self.fencing_token) {
            return Outcome::WrongToken(self.fencing_token.clone());
        }
        if append.match_seq_num.is_some_and(|seq_num| seq_num != start) {
            return Outcome::WrongSeqNum(start);
        }
        self.last_append_ms = self.last_append_ms.max(now_ms);
        let mut timestamp = self.records.last().map_or(0, |record| record.timestamp);
        for (content, client_timestamp) in append.records {
            timestamp = timestamp.max(client_timestamp.unwrap_or(now_ms).min(now_ms));
            match &content {
                Content::Data(_) => {}
                Content::Fence(token) => self.fencing_token.clone_from(token),
                Content::Trim(seq_num) => {
                    self.trim_point = self.trim_point.max(*seq_num.min(&(self.tail() + 1)))
                }
            }
            self.records.push(Record {
                content,
                timestamp,
                expires_at_ms: self.last_append_ms + self.retention_ms,
            });
        }
        Outcome::Appended { start, end: self.tail(), last_timestamp: timestamp }
    }

    /// The first record at or after a time, or the tail.
    pub fn seek(&self, timestamp: u64) -> u64 {
        self.records.iter().take_while(|record| record.timestamp < timestamp).count() as u64
    }

    pub fn is_data(&self, seq_num: u64) -> bool {
        matches!(self.records[seq_num as usize].content, Content::Data(_))
    }

    /// Whether a record has been trimmed, or has expired at any time that the clock has shown.
    pub fn may_be_gone(&self, seq_num: u64, peak_wall_ms: u64) -> bool {
        let record = self.records.get(seq_num as usize);
        record.is_some_and(|record| seq_num < self.trim_point || record.expires_at_ms <= peak_wall_ms)
    }

    /// A page has the log's own records in order, none that was gone, and all that were there throughout.
    pub fn check(&self, page: &Page, peak_wall_ms: u64) {
        let check_gap = |from: u64, to: u64| {
            for seq_num in
                (from.max(*page.start.end())..to).filter(|n| !page.skips_commands || self.is_data(*n))
            {
                assert!(self.may_be_gone(seq_num, peak_wall_ms), "record {seq_num} is missing from {page:?}");
            }
        };
        let mut next = *page.start.start();
        for (seq_num, content) in &page.records {
            let record = self.records.get(*seq_num as usize).filter(|record| record.content == *content);
            let record = record.unwrap_or_else(|| panic!("record {seq_num} is not the model's in {page:?}"));
            assert!(*seq_num >= next, "record {seq_num} is repeated or before the start in {page:?}");
            let is_retained = *seq_num >= page.before.trim_point && record.expires_at_ms > page.earliest_ms;
            assert!(is_retained, "record {seq_num} should be hidden in {page:?}");
            check_gap(next, *seq_num);
            next = seq_num + 1;
        }
        if page.is_last {
            check_gap(next, page.before.tail);
        }
    }
}
