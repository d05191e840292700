//! The failures shown, the conversations recovered, and the bytes moved by tool and by day.

mod table;
mod tally;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
pub use tally::Tally;
use toolspool_records::now_ms;
use toolspool_store::Store;
use toolspool_view::Budget;

use crate::Result;
use crate::words::{DAY_MS, date, day_of};

/// What a store's answers have moved and saved.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Stats {
    /// How often a conversation went on after a provider had refused or rejected a result.
    pub conversations_recovered: u64,
    /// The sum over all tools and days, including those that were cut from the lists.
    pub total: Tally,
    /// The tally of each tool. The tool that produced most comes first.
    pub tools: Vec<ToolTally>,
    /// The tally of each day that had any use, oldest first.
    pub days: Vec<DayTally>,
    /// How many tools were cut from the end of `tools` to fit a budget.
    pub tools_cut: usize,
    /// How many days were cut from the start of `days` to fit a budget.
    pub days_cut: usize,
}

/// The tally of one tool.
#[derive(Clone, Debug, Serialize)]
pub struct ToolTally {
    /// The tool's name.
    pub tool: String,
    /// What the answers about that tool's results moved.
    #[serde(flatten)]
    pub tally: Tally,
}

/// The tally of one day.
#[derive(Clone, Debug, Serialize)]
pub struct DayTally {
    /// Days since the Unix epoch, in UTC. In JSON it is a date.
    #[serde(serialize_with = "serialize_as_date")]
    pub day: u64,
    /// What the answers of that day moved.
    #[serde(flatten)]
    pub tally: Tally,
}

fn serialize_as_date<S: Serializer>(day: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    date(*day).serialize(serializer)
}

impl Stats {
    /// Sums up the last `days` days in UTC, today among them. With `None` it sums up all time.
    pub fn of(store: &Store, days: Option<u32>) -> Result<Self> {
        let tomorrow = day_of(now_ms()) + 1;
        let first_day = match days {
            Some(days) => tomorrow.saturating_sub(days.into()),
            None => 0,
        };

        let mut total = Tally::default();
        let mut by_tool: BTreeMap<String, Tally> = BTreeMap::new();
        let mut by_day: BTreeMap<u64, Tally> = BTreeMap::new();
        for usage in store.usage()? {
            if usage.day < first_day {
                continue;
            }
            total.add(&usage);
            by_tool.entry(usage.tool.clone()).or_default().add(&usage);
            by_day.entry(usage.day).or_default().add(&usage);
        }

        let mut tools: Vec<_> = by_tool
            .into_iter()
            .map(|(tool, tally)| ToolTally { tool, tally })
            .collect();
        tools.sort_by_key(|tool| Reverse(tool.tally.produced));
        let days = by_day
            .into_iter()
            .map(|(day, tally)| DayTally { day, tally })
            .collect();
        Ok(Self {
            conversations_recovered: store.count_recoveries(first_day * DAY_MS)?,
            total,
            tools,
            days,
            ..Self::default()
        })
    }

    /// Returns the outcomes, a table by tool and a table by day, within the budget.
    pub fn text(&self, budget: Budget) -> String {
        self.write_within(budget, table::text)
    }

    /// Returns one line of JSON, within the budget.
    pub fn json(&self, budget: Budget) -> String {
        self.write_within(budget, |stats| {
            serde_json::to_string(stats).expect("stats are plain data") + "\n"
        })
    }

    /// Returns a copy that lists only the `max_rows` largest tools and the `max_rows` newest days.
    pub(crate) fn cut_to(&self, max_rows: usize) -> Self {
        let tools_cut = self.tools.len().saturating_sub(max_rows);
        let days_cut = self.days.len().saturating_sub(max_rows);
        Self {
            conversations_recovered: self.conversations_recovered,
            total: self.total,
            tools: self.tools.iter().take(max_rows).cloned().collect(),
            days: self.days[days_cut..].to_vec(),
            tools_cut,
            days_cut,
        }
    }

    /// Writes the stats with as many rows as the budget holds, which a binary search finds.
    fn write_within(&self, budget: Budget, write: impl Fn(&Self) -> String) -> String {
        let fits = |&rows: &usize| {
            let text = write(&self.cut_to(rows));
            budget.holds(text.as_bytes())
        };
        let all_rows = self.tools.len().max(self.days.len());
        let row_counts: Vec<usize> = (1..=all_rows).collect();

        let max_rows = row_counts.partition_point(fits);
        write(&self.cut_to(max_rows))
    }
}
