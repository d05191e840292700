//! Bytes produced, shown and read back, by tool and by day.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};
use toolspool_records::{Usage, now_ms};
use toolspool_store::Store;
use toolspool_view::{Budget, note};
use unicode_width::UnicodeWidthStr;

use crate::Result;
use crate::words::{brief, count, date, day_of, number, percent, signed_size, size};

/// The usual rule of thumb. No tokenizer is run, so tokens are always called estimates.
pub(crate) const BYTES_PER_TOKEN: i64 = 4;

/// A longer tool name would push the numbers off a terminal.
const NAME_CHARACTERS: usize = 40;

/// What some answers moved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub answers: u64,
    pub produced: u64,
    /// Views, receipts and results that were passed on whole.
    pub shown: u64,
    /// Pages and searches.
    pub read_back: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct ToolTally {
    pub tool: String,
    #[serde(flatten)]
    pub tally: Tally,
}

#[derive(Clone, Debug, Serialize)]
pub struct DayTally {
    /// Days since the Unix epoch, in UTC. In JSON it is a date.
    #[serde(serialize_with = "as_date")]
    pub day: u64,
    #[serde(flatten)]
    pub tally: Tally,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Stats {
    /// Of every tool and day, listed or not.
    pub total: Tally,
    /// The one that produced most comes first.
    pub tools: Vec<ToolTally>,
    /// Oldest first.
    pub days: Vec<DayTally>,
    pub tools_cut: usize,
    pub days_cut: usize,
}

impl Tally {
    /// All that reached a reader.
    pub fn received(&self) -> u64 {
        self.shown + self.read_back
    }

    /// Negative when receipts and reading back cost more than views left out.
    pub fn saved(&self) -> i64 {
        self.produced as i64 - self.received() as i64
    }

    pub fn estimated_tokens_saved(&self) -> i64 {
        self.saved() / BYTES_PER_TOKEN
    }

    /// The saving as a share of what was produced, if anything was.
    pub(crate) fn saved_share(&self) -> Option<String> {
        let sign = if self.saved() < 0 { "-" } else { "" };
        let share = percent(self.saved().unsigned_abs(), self.produced);
        (self.produced > 0).then(|| {
            if share.starts_with('<') {
                share
            } else {
                format!("{sign}{share}")
            }
        })
    }

    fn add(&mut self, usage: &Usage) {
        self.answers += usage.answers;
        self.produced += usage.produced;
        self.shown += usage.shown;
        self.read_back += usage.read_back;
    }
}

impl Serialize for Tally {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Tally", 6)?;
        fields.serialize_field("answers", &self.answers)?;
        fields.serialize_field("produced_bytes", &self.produced)?;
        fields.serialize_field("shown_bytes", &self.shown)?;
        fields.serialize_field("read_back_bytes", &self.read_back)?;
        fields.serialize_field("saved_bytes", &self.saved())?;
        fields.serialize_field("estimated_tokens_saved", &self.estimated_tokens_saved())?;
        fields.end()
    }
}

fn as_date<S: Serializer>(day: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    date(*day).serialize(serializer)
}

impl Stats {
    /// Of the last `days` days in UTC, today among them, or of all time.
    pub fn of(store: &Store, days: Option<u32>) -> Result<Self> {
        let first = days.map_or(0, |days| (day_of(now_ms()) + 1).saturating_sub(days.into()));
        let (mut total, mut tools, mut days) = (Tally::default(), BTreeMap::new(), BTreeMap::new());
        for usage in store.usage()?.iter().filter(|usage| usage.day >= first) {
            let tallies = [
                &mut total,
                tools.entry(usage.tool.clone()).or_default(),
                days.entry(usage.day).or_default(),
            ];
            tallies.into_iter().for_each(|tally| tally.add(usage));
        }
        let mut tools: Vec<_> = tools
            .into_iter()
            .map(|(tool, tally)| ToolTally { tool, tally })
            .collect();
        tools.sort_by_key(|tool| Reverse(tool.tally.produced));
        let days = days
            .into_iter()
            .map(|(day, tally)| DayTally { day, tally })
            .collect();
        Ok(Self {
            total,
            tools,
            days,
            ..Self::default()
        })
    }

    /// Two tables and the net saving, within the budget.
    pub fn text(&self, budget: Budget) -> String {
        self.within(budget, Self::tables)
    }

    /// One line of JSON, within the budget.
    pub fn json(&self, budget: Budget) -> String {
        self.within(budget, |stats| {
            serde_json::to_string(stats).expect("stats are plain data") + "\n"
        })
    }

    /// Only the `most` largest tools and newest days.
    pub(crate) fn cut_to(&self, most: usize) -> Self {
        let (tools_cut, days_cut) = (
            self.tools.len().saturating_sub(most),
            self.days.len().saturating_sub(most),
        );
        let tools = self.tools.iter().take(most).cloned().collect();
        Self {
            total: self.total,
            tools,
            days: self.days[days_cut..].to_vec(),
            tools_cut,
            days_cut,
        }
    }

    fn within(&self, budget: Budget, write: impl Fn(&Self) -> String) -> String {
        let rows: Vec<usize> = (1..=self.tools.len().max(self.days.len())).collect();
        write(&self.cut_to(
            rows.partition_point(|&most| budget.holds(write(&self.cut_to(most)).as_bytes())),
        ))
    }

    fn tables(&self) -> String {
        if self.total.answers == 0 {
            return "Nothing has been counted yet. Try: toolspool run -- seq 100000\n".into();
        }
        let heading = |name: &str| {
            [
                name,
                "answers",
                "produced",
                "shown",
                "read back",
                "net saved",
                "",
            ]
            .map(Into::into)
        };
        let mut rows = vec![heading("tool")];
        rows.extend(
            self.tools
                .iter()
                .map(|tool| cells(brief(&tool.tool, NAME_CHARACTERS), tool.tally)),
        );
        rows.extend([Default::default(), heading("day (UTC)")]);
        rows.extend(self.days.iter().map(|day| cells(date(day.day), day.tally)));
        rows.extend([Default::default(), cells("total".into(), self.total)]);

        let mut text = align(&rows);
        if self.tools_cut + self.days_cut > 0 {
            let tools = count(self.tools_cut as u64, "smaller tool", "smaller tools");
            let days = count(self.days_cut as u64, "older day", "older days");
            text += &note(format_args!(
                "{tools} and {days} are only in the total; raise --budget"
            ));
        }
        let (bytes, tokens) = (
            self.total.saved().unsigned_abs(),
            self.total.estimated_tokens_saved().unsigned_abs(),
        );
        let amount = format!(
            "{}, an estimated {} tokens at {BYTES_PER_TOKEN} bytes each",
            size(bytes),
            number(tokens)
        );
        match self.total.saved() {
            0.. => format!("{text}\nSaved {amount}.\n"),
            _ => format!(
                "{text}\nNothing was saved. Receipts and reading back cost an extra {amount}.\n"
            ),
        }
    }
}

type Cells = [String; 7];

fn cells(name: String, tally: Tally) -> Cells {
    let Tally {
        answers,
        produced,
        shown,
        read_back,
    } = tally;
    let share = tally.saved_share().unwrap_or_default();
    [
        name,
        number(answers),
        size(produced),
        size(shown),
        size(read_back),
        signed_size(tally.saved()),
        share,
    ]
}

/// The first column to the left, and the numbers to the right.
fn align(rows: &[Cells]) -> String {
    let widths: [usize; 7] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].width()).max().unwrap_or(0));
    let line = |[name, numbers @ ..]: &Cells| {
        let numbers = numbers
            .iter()
            .zip(&widths[1..])
            .map(|(cell, &width)| format!("  {cell:>width$}"));
        let line = [
            name.clone(),
            " ".repeat(widths[0] - name.width()),
            numbers.collect(),
        ]
        .concat();
        format!("{}\n", line.trim_end())
    };
    rows.iter().map(line).collect()
}
