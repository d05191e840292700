//! The view of a diff: every file's name with its counts, and then whole hunks in fair shares.

mod parse;
mod syntax;

use std::io;

use parse::{Diff, parse};
pub(crate) use syntax::is_diff;

use crate::records::files::{Counts, File};
use crate::records::shares::COMMIT_START_BYTES;
use crate::text::{Cost, ReadyCall, Sheet};
use crate::{Budget, Kind, Subject, View, note};

/// The list of files leaves this much for the notes that follow it.
const MIN_SHEET_BYTES: usize = 400;

/// Returns `None` if too much of the subject is something else.
pub(crate) fn render(subject: &Subject, budget: Budget) -> io::Result<Option<View>> {
    let Some(diff) = parse(subject)? else {
        return Ok(None);
    };
    let list = list_files(&diff, budget);
    let mut sheet = Sheet::new(subject, budget.after(&list))?;
    diff.strays.add_to(&mut sheet, subject.source)?;
    add_commits(&mut sheet, subject, &diff)?;
    let first_missed = diff
        .shares
        .add_to(&mut sheet, subject.source, budget.bytes())?;
    // Every cut reaches line 0, so with no record missed the call reads the first cut.
    sheet.set_ready_call(ReadyCall::CutAt(first_missed.unwrap_or(0)));
    diff.strays
        .add_rest(&mut sheet, subject.source, Cost::default())?;

    let mut view = sheet.finish(Kind::Diff);
    view.text.insert_str(0, &list);
    Ok(Some(view))
}

/// The total, and then a note for each file, with its lines in the diff if there is room to spare.
fn list_files(diff: &Diff, mut budget: Budget) -> String {
    let mut total = Counts::default();
    for file in &diff.files.all {
        total.add(file.counts);
    }
    let mut words = String::new();
    if diff.commit_count > 1 {
        words = format!("{} commits, ", diff.commit_count);
        // A history is read for its commits as much as for its files.
        budget = budget.share(1, 2);
    }
    if diff.files.has_merged {
        words += &format!("{} patches", total.entries);
    } else {
        words += &format!("{} files changed", diff.files.all.len());
    }
    let text = note(format_args!("{words}: +{} -{}", total.added, total.removed));

    let with_lines = |file: &File| match file.counts.entries {
        1 => format!(
            "{}, lines {}-{}",
            describe(file),
            file.lines.0,
            file.lines.1
        ),
        _ => describe(file),
    };
    let room = budget.after(&text).less(MIN_SHEET_BYTES, 4);
    let list = diff.files.list_all(room.share(1, 2), with_lines);
    let list = list.or_else(|| diff.files.list_all(room, describe));
    text + &list.unwrap_or_else(|| diff.files.list_top(room.share(2, 3), describe))
}

fn describe(file: &File) -> String {
    let Counts {
        entries,
        added,
        removed,
    } = file.counts;
    match entries {
        1 => format!("+{added} -{removed}{}", file.change),
        _ => format!("+{added} -{removed} in {entries} patches"),
    }
}

/// The first commits get up to a third of the sheet.
fn add_commits(sheet: &mut Sheet, subject: &Subject, diff: &Diff) -> io::Result<()> {
    let spare = Cost::from(sheet.left().share(2, 3));
    let share = sheet.left().bytes() / 4 / diff.commits.len().max(1);
    let room = share.max(COMMIT_START_BYTES);
    for commit in &diff.commits {
        if !sheet.add_leaving(spare, commit.start(subject.source, room - 1, room)?) {
            break;
        }
    }
    Ok(())
}
