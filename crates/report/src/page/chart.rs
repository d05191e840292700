//! Bars, as SVG in percentages, so that a chart fits any width while its text keeps its size.

use maud::{Markup, html};

use crate::words::{date, signed_size, size};
use crate::{DayTally, Tally};

/// The chart ends on the last day that has any use, and spans at least a week and at most a month.
const FEWEST_DAYS: u64 = 7;
pub const MAX_DAYS: u64 = 30;

/// As many dates as fit under the chart on a phone.
const DATES: u64 = 5;
const GRID_LINES: u64 = 4;

/// The share of its day's width that each of two bars takes.
const BAR_WIDTH: f64 = 0.36;

/// Percent of the scale. A view is often a thousandth of its original, and must still be seen to exist.
const LEAST_BAR: f64 = 0.6;

pub fn percentage(value: f64) -> String {
    format!("{value:.3}%")
}

fn bar_length(bytes: u64, scale: u64) -> f64 {
    if bytes == 0 {
        0.0
    } else {
        (bytes as f64 * 100.0 / scale as f64).max(LEAST_BAR)
    }
}

/// The longer of a tally's two bars.
pub fn extent(tally: &Tally) -> u64 {
    tally.produced.max(tally.received())
}

pub fn legend() -> Markup {
    html! { ul.legend { li.produced { "produced" } li.shown { "shown" } li.read-back { "read back" } } }
}

/// What was produced, above what was shown and read back.
pub fn bars(tally: &Tally, scale: u64) -> Markup {
    let length = |bytes| percentage(bar_length(bytes, scale));
    html! {
        svg.bars aria-hidden="true" {
            rect.produced height="7" rx="1.5" width=(length(tally.produced)) {}
            rect.shown y="9" height="7" rx="1.5" width=(length(tally.shown)) {}
            rect.read-back x=(length(tally.shown)) y="9" height="7" rx="1.5" width=(length(tally.read_back)) {}
        }
    }
}

pub fn by_day(days: &[DayTally]) -> Markup {
    let (Some(oldest), Some(newest)) = (days.first(), days.last()) else {
        return html! {};
    };
    let span = (newest.day - oldest.day + 1).clamp(FEWEST_DAYS, MAX_DAYS);
    let first = (newest.day + 1).saturating_sub(span);
    let days = &days[days.partition_point(|day| day.day < first)..];
    let step = grid_step(days.iter().map(|day| extent(&day.tally)).max().unwrap_or(0));
    let width = 100.0 / span as f64;
    let left = |day: u64| (day - first) as f64 * width;
    html! {
        div.plot {
            svg role="img" aria-label="Bytes produced, shown and read back on each day. The table has them too." {
                @for line in 0..=GRID_LINES {
                    @let y = percentage(100.0 - (line * 100) as f64 / GRID_LINES as f64);
                    line x2="100%" y1=(y) y2=(y) {}
                    text x="-8" y=(y) dy="4" text-anchor="end" { (size(line * step).replace(".0 ", " ")) }
                }
                @for day in (first..=newest.day).rev().step_by(span.div_ceil(DATES) as usize) {
                    text x=(percentage(left(day) + width / 2.0)) y="100%" dy="20" text-anchor="middle" {
                        (date(day)["YYYY-".len()..])
                    }
                }
                @for day in days { (column(day, left(day.day), width, step * GRID_LINES)) }
            }
        }
    }
}

fn column(DayTally { day, tally }: &DayTally, left: f64, width: f64, scale: u64) -> Markup {
    let [produced, shown, read_back] =
        [tally.produced, tally.shown, tally.read_back].map(|bytes| bar_length(bytes, scale));
    let (middle, bar) = (left + width / 2.0, width * BAR_WIDTH);
    let bars = [
        ("produced", middle - bar, 0.0, produced),
        ("shown", middle, 0.0, shown),
        ("read-back", middle, shown, read_back),
    ];
    html! {
        g.day {
            title {
                (date(*day)) "\nproduced " (size(tally.produced)) "\nshown " (size(tally.shown))
                "\nread back " (size(tally.read_back)) "\nnet saved " (signed_size(tally.saved()))
            }
            rect.band x=(percentage(left)) width=(percentage(width)) height="100%" {}
            @for (class, x, base, height) in bars {
                rect class=(class) x=(percentage(x)) y=(percentage(100.0 - base - height))
                    width=(percentage(bar)) height=(percentage(height)) {}
            }
        }
    }
}

/// The least round number of bytes, KiB or MiB whose grid holds `most`.
fn grid_step(most: u64) -> u64 {
    let round = [
        1, 2, 3, 4, 5, 8, 10, 15, 20, 25, 30, 40, 50, 75, 100, 150, 200, 256, 384, 512, 768,
    ];
    let mut steps = (0..6).flat_map(|unit| round.map(|step: u64| step << (10 * unit)));
    steps
        .find(|step| step * GRID_LINES >= most)
        .unwrap_or(most / GRID_LINES)
}
