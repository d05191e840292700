//! Bar charts. They are SVG in percentages, so a chart fits any width while its text keeps its
//! size.

use maud::{Markup, html};

use crate::words::{count, date, signed_size, size};
use crate::{DayTally, Tally};

/// The chart by day spans at least a week and at most a month, up to the last day that had any use.
const MIN_DAYS: u64 = 7;
pub(super) const MAX_DAYS: u64 = 30;

/// This many dates fit under the chart on a phone.
const MAX_DATE_LABELS: u64 = 4;

/// The number of grid lines above the baseline.
const GRID_LINES: u64 = 4;

/// The distance between two grid lines is one of these numbers, in bytes, KiB, MiB and so on.
const ROUND_STEPS: [u64; 21] = [
    1, 2, 3, 4, 5, 8, 10, 15, 20, 25, 30, 40, 50, 75, 100, 150, 200, 256, 384, 512, 768,
];

/// The units from bytes to PiB.
const UNITS: [u64; 6] = [1, 1 << 10, 1 << 20, 1 << 30, 1 << 40, 1 << 50];

/// Each of a day's two bars takes this share of the day's width.
const BAR_WIDTH_SHARE: f64 = 0.36;

/// A bar takes at least this percentage of the scale. A view is often a thousandth of its original,
/// and its bar must still be visible.
const MIN_BAR_PERCENT: f64 = 0.6;

/// Writes a length for an SVG attribute.
pub(super) fn percentage(value: f64) -> String {
    format!("{value:.3}%")
}

/// Returns the number of bytes that the longest bar stands for, in a chart of these tallies.
pub(super) fn scale_for(rows: impl Iterator<Item = Tally>) -> u64 {
    let longer_bars = rows.map(|tally| tally.produced.max(tally.received()));
    longer_bars.max().unwrap_or(0)
}

/// Returns the length of a bar, as a percentage of `scale`.
fn bar_length(bytes: u64, scale: u64) -> f64 {
    if bytes == 0 {
        return 0.0;
    }
    (bytes as f64 * 100.0 / scale as f64).max(MIN_BAR_PERCENT)
}

pub(super) fn legend() -> Markup {
    html! {
        ul.legend {
            li.produced { "produced" }
            li.shown { "sent" }
            li.read-back { "read back" }
        }
    }
}

/// Draws two bars for a table's row: what was produced, above what was shown and read back.
pub(super) fn bars(tally: &Tally, scale: u64) -> Markup {
    let produced = percentage(bar_length(tally.produced, scale));
    let shown = percentage(bar_length(tally.shown, scale));
    let read_back = percentage(bar_length(tally.read_back, scale));
    html! {
        svg.bars aria-hidden="true" {
            rect.produced height="7" rx="1.5" width=(produced) {}
            rect.shown y="9" height="7" rx="1.5" width=(shown) {}
            rect.read-back x=(shown) y="9" height="7" rx="1.5" width=(read_back) {}
        }
    }
}

/// Draws the chart by day. `days` are in order, oldest first.
pub(super) fn by_day(days: &[DayTally]) -> Markup {
    let Some(axis) = DayAxis::of(days) else {
        return html! {};
    };
    let days_before_axis = days.partition_point(|day| day.day < axis.first_day);
    let days = &days[days_before_axis..];
    let step = grid_step(scale_for(days.iter().map(|day| day.tally)));

    let description = "Bytes produced, sent and read back on each day. The table has them too.";
    html! {
        div.plot {
            svg role="img" aria-label=(description) {
                (grid(step))
                (date_labels(&axis))
                @for day in days { (column(day, &axis, step * GRID_LINES)) }
            }
        }
        @if days_before_axis > 0 {
            p.fine.earlier {
                "The chart has the last " (MAX_DAYS) " days. "
                "It leaves out " (count(days_before_axis as u64, "earlier day", "earlier days"))
                ", which the totals include and " code { "toolspool stats" } " lists."
            }
        }
    }
}

/// The horizontal axis of the chart by day. Its lengths are percentages of the chart's width.
struct DayAxis {
    first_day: u64,
    last_day: u64,
    day_count: u64,
}

impl DayAxis {
    /// Returns `None` if there are no days.
    fn of(days: &[DayTally]) -> Option<Self> {
        let oldest_day = days.first()?.day;
        let last_day = days.last()?.day;
        let day_count = (last_day - oldest_day + 1).clamp(MIN_DAYS, MAX_DAYS);
        Some(Self {
            first_day: (last_day + 1).saturating_sub(day_count),
            last_day,
            day_count,
        })
    }

    fn day_width(&self) -> f64 {
        100.0 / self.day_count as f64
    }

    fn left_of(&self, day: u64) -> f64 {
        (day - self.first_day) as f64 * self.day_width()
    }

    fn middle_of(&self, day: u64) -> f64 {
        self.left_of(day) + self.day_width() / 2.0
    }
}

/// Returns the smallest round distance between grid lines at which the grid reaches `max_bytes`.
fn grid_step(max_bytes: u64) -> u64 {
    for unit in UNITS {
        for number in ROUND_STEPS {
            let step = number * unit;
            if step * GRID_LINES >= max_bytes {
                return step;
            }
        }
    }
    max_bytes / GRID_LINES
}

fn grid(step: u64) -> Markup {
    html! {
        @for index in 0..=GRID_LINES {
            @let y = percentage(100.0 - (index * 100) as f64 / GRID_LINES as f64);
            @let label = size(index * step).replace(".0 ", " ");
            line x2="100%" y1=(y) y2=(y) {}
            text x="-8" y=(y) dy="4" text-anchor="end" { (label) }
        }
    }
}

/// Labels evenly spaced days. It counts back from the last day, so that day always has a label.
fn date_labels(axis: &DayAxis) -> Markup {
    let days_apart = axis.day_count.div_ceil(MAX_DATE_LABELS) as usize;
    let days = (axis.first_day..=axis.last_day).rev().step_by(days_apart);
    html! {
        @for day in days {
            text x=(percentage(axis.middle_of(day))) y="100%" dy="20" text-anchor="middle" {
                (date(day)["YYYY-".len()..])
            }
        }
    }
}

/// Draws one day: a bar for what was produced, and beside it what was read back on top of what was
/// shown.
fn column(day: &DayTally, axis: &DayAxis, scale: u64) -> Markup {
    let tally = &day.tally;
    let produced = bar_length(tally.produced, scale);
    let shown = bar_length(tally.shown, scale);
    let read_back = bar_length(tally.read_back, scale);

    let left = axis.left_of(day.day);
    let middle = axis.middle_of(day.day);
    let bar_width = axis.day_width() * BAR_WIDTH_SHARE;
    let bar = |class: &str, x: f64, base: f64, height: f64| {
        html! {
            rect class=(class) x=(percentage(x)) y=(percentage(100.0 - base - height))
                width=(percentage(bar_width)) height=(percentage(height)) {}
        }
    };
    html! {
        g.day {
            title {
                (date(day.day))
                "\nproduced " (size(tally.produced))
                "\nsent " (size(tally.shown))
                "\nread back " (size(tally.read_back))
                "\nnet saved " (signed_size(tally.saved()))
            }
            rect.band x=(percentage(left)) width=(percentage(axis.day_width())) height="100%" {}
            (bar("produced", middle - bar_width, 0.0, produced))
            (bar("shown", middle, 0.0, shown))
            (bar("read-back", middle, shown, read_back))
        }
    }
}
