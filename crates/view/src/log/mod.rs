//! The view of a log: how it began, how it ended, and the evidence wherever it is.
//!
//! `gather` reads lines, `signals` and `outline` describe them, `worth` weighs them with the `model` and by rule, and
//! `select` spends the budget. docs/evidence.md has the method and the figures.

mod choose;
mod features;
mod gather;
mod messages;
mod model;
mod outline;
mod repeats;
mod search;
mod select;
pub(crate) mod signals;
mod streams;
pub mod training;
mod verdict;
mod worth;

use std::io;

use self::gather::Log;
use self::model::{Model, TRAINED};
use self::outline::Entry;
use crate::text::Sheet;
use crate::{Budget, Kind, Subject, View};

/// The lines and notes of a log with no failure. With the closing note and the receipt, that is under 2 KiB.
const QUIET_ROOM: usize = 1400;

/// The least share of the evidence for which a byte is shown: a line of 100 bytes needs one part in 5,000. This is
/// what makes the budget a ceiling and not a quota.
const PRICE: f32 = 2e-6;
/// The price in a log with no failure, where the shares are shares of nothing much.
const QUIET_PRICE: f32 = 2e-5;
/// A runner that stamps every line makes each far longer, and no less telling.
const STAMPED_PRICE: f32 = 4e-7;

/// Whether an output that is shown whole is a log. `sample` is its uncleaned start. Every short output comes here.
pub(crate) fn is_log(sample: &[u8], failed: bool) -> bool {
    Log::read(&sample, 0..sample.len() as u64)
        .is_ok_and(|log| verdict::is_log(&log.entries, failed))
}

/// Views an output that does not fit and has no other structure. `None` when it is not a log.
pub(crate) fn render(subject: &Subject, budget: Budget) -> io::Result<Option<View>> {
    render_with(subject, budget, &TRAINED)
}

fn render_with(subject: &Subject, budget: Budget, model: &Model) -> io::Result<Option<View>> {
    let log = Log::read(subject.source, subject.range.clone())?;
    if !verdict::is_log(&log.entries, subject.failed) {
        return Ok(None);
    }
    let mut sheet = Sheet::new(subject, budget)?;
    let empty = sheet.used().bytes;
    let Spending { room, price } =
        Spending::on(&log.entries, subject.failed, sheet.left().bytes() + empty);
    let mut worths = worth::weigh(&log.entries, model, price);
    if let Some(streams) = subject.streams {
        for piece in streams::pin(subject, streams, model, room, &log, &mut worths)? {
            sheet.add(piece);
        }
    }
    let room = (room + empty).saturating_sub(sheet.used().bytes);
    for piece in select::pieces(subject.source, &log, &worths, room, price)? {
        sheet.add(piece);
    }
    Ok(Some(sheet.finish(Kind::Log)))
}

/// How many bytes a view may take, and the least that each must be worth.
struct Spending {
    room: usize,
    price: f32,
}

impl Spending {
    fn on(entries: &[Entry], failed: bool, room: usize) -> Spending {
        if !failed && !verdict::holds_failure(entries) {
            return Spending {
                room: room.min(QUIET_ROOM),
                price: QUIET_PRICE,
            };
        }
        let is_stamped = entries
            .iter()
            .any(|entry| entry.fails_step() && entry.has(signals::marks::TIMED));
        // Whoever raises the budget above the default wants more than the default would give.
        let generosity = (room as f32 / Budget::default().bytes() as f32).max(1.0);
        Spending {
            room,
            price: if is_stamped { STAMPED_PRICE } else { PRICE } / generosity,
        }
    }
}
