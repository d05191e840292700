//! The view of a diff: every file's name with its counts, then whole hunks, shared fairly among the files.

mod parse;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::{fmt, io};

use bstr::ByteSlice;
use parse::{Counts, Diff, File, is_statistic, parse, starts_commit};

use crate::text::{Cost, Piece, Sheet};
use crate::{Budget, Kind, Subject, View, ends, note};

/// How the names of files that a tool writes end. Their hunks come last.
const GENERATED: [&str; 9] = [
    ".lock",
    ".lockb",
    ".lockfile",
    "-lock.json",
    ".lock.json",
    "-lock.yaml",
    "shrinkwrap.json",
    "go.sum",
    ".min.js",
];

/// What is shown of each of several commits: its id, author, date and subject.
const COMMIT_START: usize = 280;

/// What the list of files leaves for the notes that follow it.
const LEAST_SHEET: usize = 300;

/// After this many hunks that were read and did not fit, the sheet counts as full.
const MOST_MISSES: usize = 64;

/// Whether `sample`, which is cleaned, starts a diff. A log that quotes one further on does not.
pub(crate) fn is_diff(sample: &[u8]) -> bool {
    let first = sample
        .lines()
        .find(|line| !line.is_empty())
        .unwrap_or_default();
    let starts = ["diff ", "--- ", "Index: ", "Only in "]
        .iter()
        .any(|start| first.starts_with(start.as_bytes()));
    (starts || starts_commit(first) || is_statistic(first))
        && (sample.contains_str("\n@@ -") || sample.contains_str("\ndiff --"))
}

pub(crate) fn render(subject: &Subject, budget: Budget) -> io::Result<Option<View>> {
    let Some(diff) = parse(subject)? else {
        return Ok(None);
    };
    // A history is read for its commits as much as for its files.
    let list = list_files(
        &diff,
        if diff.commit_count > 1 {
            budget.share(1, 2)
        } else {
            budget
        },
    );
    let left = budget.after(&list);
    let mut sheet = Sheet::new(subject, left)?;
    diff.strays.add_to(&mut sheet, subject.source)?;
    add_commits(&mut sheet, subject, &diff)?;
    let mut view = match add_hunks(&mut sheet, subject, &diff)? {
        // One huge hunk is better seen in part than not at all.
        0 if !diff.patches.is_empty() && left > budget.share(1, 2) => ends::render(subject, left)?,
        _ => sheet.finish(Kind::Diff),
    };
    view.text.insert_str(0, &list);
    Ok(Some(View {
        kind: Kind::Diff,
        ..view
    }))
}

fn is_generated(file: &File) -> bool {
    GENERATED.iter().any(|end| file.name.ends_with(end))
}

/// The total, then a note for each file: with its lines in the diff if there is room to spare.
fn list_files(diff: &Diff, budget: Budget) -> String {
    let more = if diff.further_patches > 0 {
        "over "
    } else {
        ""
    };
    let commits = if diff.commit_count > 1 {
        format!("{} commits, ", diff.commit_count)
    } else {
        String::new()
    };
    let total = note(format_args!(
        "{commits}{more}{} files changed: {}",
        diff.files.len(),
        diff.counts
    ));
    let mut files: Vec<&File> = diff.files.iter().collect();
    files.sort_by_key(|file| is_generated(file));
    let entries = |with_lines| files.iter().map(move |file| entry(file, with_lines));
    for (with_lines, room) in [
        (true, budget.share(1, 2)),
        (false, budget.less(LEAST_SHEET, 4)),
    ] {
        let list: String = [total.clone()]
            .into_iter()
            .chain(entries(with_lines))
            .collect();
        if room.holds(list.as_bytes()) && diff.further_patches == 0 {
            return list;
        }
    }

    // Not every name fits, so those with the most changes are listed, and some room stays for hunks.
    let mut by_size: Vec<usize> = (0..files.len()).collect();
    by_size.sort_by_key(|&at| {
        (
            is_generated(files[at]),
            Reverse(files[at].counts.added + files[at].counts.removed),
        )
    });
    let rest = |count, counts| note(format_args!("{more}{count} more files: {counts}"));
    let mut left = budget
        .less(LEAST_SHEET, 4)
        .share(3, 4)
        .after(&total)
        .after(&rest(files.len(), diff.counts));
    let (mut listed, mut unlisted) = (vec![String::new(); files.len()], (files.len(), diff.counts));
    for at in by_size {
        let entry = entry(files[at], false);
        if !left.holds(entry.as_bytes()) {
            break;
        }
        left = left.after(&entry);
        listed[at] = entry;
        unlisted.0 -= 1;
        unlisted.1.added -= files[at].counts.added;
        unlisted.1.removed -= files[at].counts.removed;
    }
    total + &listed.concat() + &rest(unlisted.0, unlisted.1)
}

fn entry(file: &File, with_lines: bool) -> String {
    let mut words = format!("{} {}", file.name, file.counts);
    words.extend(
        file.change
            .iter()
            .filter(|_| file.patches == 1)
            .map(|change| format!(", {change}")),
    );
    words.extend((file.patches > 1).then(|| format!(" in {} patches", file.patches)));
    words.extend(
        (with_lines && file.patches == 1)
            .then(|| format!(", lines {}-{}", file.lines.start(), file.lines.end())),
    );
    note(words)
}

/// The first commits get up to a third of the sheet.
fn add_commits(sheet: &mut Sheet, subject: &Subject, diff: &Diff) -> io::Result<()> {
    let others = sheet.left().share(2, 3);
    let each = (sheet.left().bytes() / 4 / diff.commits.len().max(1)).max(COMMIT_START);
    for commit in &diff.commits {
        if !sheet.add_leaving(
            Cost::from(others),
            commit.start(subject.source, each, each)?,
        ) {
            break;
        }
    }
    Ok(())
}

/// Each turn goes to the patch that would then have had the fewest bytes. Returns how many hunks are shown.
fn add_hunks(sheet: &mut Sheet, subject: &Subject, diff: &Diff) -> io::Result<usize> {
    let turn = |at: usize, hunk: usize, had: u64| {
        let patch = &diff.patches[at];
        // Of many commits, those at the start come first: they are the latest.
        let order = (is_generated(&diff.files[patch.file]), patch.commit);
        patch
            .hunks
            .get(hunk)
            .map(|next| Reverse((order, had + next.size(), at, hunk)))
    };
    let mut turns: BinaryHeap<_> = (0..diff.patches.len())
        .filter_map(|at| turn(at, 0, 0))
        .collect();
    let (mut shown, mut misses) = (0, 0);
    while misses < MOST_MISSES
        && let Some(Reverse((_, had, at, index))) = turns.pop()
    {
        let (patch, room) = (&diff.patches[at], sheet.left().bytes());
        let hunk = &patch.hunks[index];
        let mut is_added = false;
        if let Some(mut pieces) = hunk.whole(subject.source, room)? {
            pieces.extend(heading(subject, diff, at)?);
            is_added = sheet.add_all(pieces);
            misses += usize::from(!is_added);
        }
        shown += usize::from(is_added);
        turns.extend(turn(
            at,
            index + 1,
            if is_added { had } else { had - hunk.size() },
        ));
    }
    Ok(shown)
}

/// The lines that say whose hunks these are.
fn heading(subject: &Subject, diff: &Diff, at: usize) -> io::Result<Vec<Piece>> {
    let patch = &diff.patches[at];
    let mut pieces = patch
        .header
        .start(subject.source, 2 * COMMIT_START, usize::MAX)?;
    if let Some(commit) = patch.commit {
        pieces.extend(diff.commits[commit].start(subject.source, COMMIT_START, COMMIT_START)?);
    }
    Ok(pieces)
}

impl fmt::Display for Counts {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "+{} -{}", self.added, self.removed)
    }
}
