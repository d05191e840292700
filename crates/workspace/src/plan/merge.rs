//! The three-way merge of lines.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, Hunk, InternedInput};

const OPENING_MARKER: &str = "<<<<<<< workspace\n";
const MIDDLE_MARKER: &str = "=======\n";
const CLOSING_MARKER: &str = ">>>>>>> disk\n";

/// A stretch of a merged text.
enum Region<'a> {
    /// At most one side changed these lines, or both changed them in the same way.
    Agreed(&'a [u8]),
    /// The two sides changed the same lines in different ways.
    Contested { ours: &'a [u8], theirs: &'a [u8] },
}

/// A place in a text from [`with_markers`] where both sides are shown.
pub(crate) struct Clash {
    /// The number of the line with the opening marker, counted from 1.
    pub first_line: usize,
    /// The bytes of both sides and their markers.
    pub bytes: Range<u64>,
}

/// Applies both sides' changes to `base`, or returns `None` if two of the changes touch. As in git,
/// an unchanged line must lie between them.
pub(crate) fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let mut parts = Vec::new();
    for region in regions(base, ours, theirs) {
        match region {
            Region::Agreed(text) => parts.push(text),
            Region::Contested { .. } => return None,
        }
    }
    Some(parts.concat())
}

/// Merges the workspace's side with disk's, and shows both between markers wherever they clash.
pub(crate) fn with_markers(base: &[u8], ours: &[u8], theirs: &[u8]) -> (Vec<u8>, Vec<Clash>) {
    let mut regions = regions(base, ours, theirs);
    // A conflict lasts even after disk has changed to something that would merge. The two texts
    // are then shown whole.
    let is_agreed = |region: &Region| matches!(region, Region::Agreed(_));
    if regions.iter().all(is_agreed) {
        regions = vec![Region::Contested { ours, theirs }];
    }

    let mut text = Vec::new();
    let mut clashes = Vec::new();
    let mut line = 1;
    for region in regions {
        let start = text.len();
        match region {
            Region::Agreed(agreed) => text.extend(agreed),
            Region::Contested { ours, theirs } => {
                push_marker(&mut text, OPENING_MARKER);
                text.extend(ours);
                push_marker(&mut text, MIDDLE_MARKER);
                text.extend(theirs);
                push_marker(&mut text, CLOSING_MARKER);
                clashes.push(Clash {
                    first_line: line,
                    bytes: start as u64..text.len() as u64,
                });
            }
        }
        line += memchr::memchr_iter(b'\n', &text[start..]).count();
    }
    (text, clashes)
}

/// Appends a marker on a line of its own.
fn push_marker(text: &mut Vec<u8>, marker: &str) {
    if !text.is_empty() && !text.ends_with(b"\n") {
        text.push(b'\n');
    }
    text.extend(marker.as_bytes());
}

/// Applies to `old` only those changes towards `new` that start within the bytes `page` of `new`.
///
/// A change that runs past the page is applied up to the page's end. Applying one page after
/// another therefore ends in `new`.
pub(crate) fn with_changes_in(old: &[u8], new: &[u8], page: Range<usize>) -> Vec<u8> {
    let old = Lines::of(old);
    let hunks = diff(old.text, new);
    let new = Lines::of(new);
    let first_line = memchr::memchr_iter(b'\n', &new.text[..page.start]).count() as u32;
    let shown_lines = first_line..new.index_at(page.end);

    let mut text = Vec::new();
    let mut copied_to = 0;
    for Hunk { before, after } in hunks {
        if shown_lines.contains(&after.start) {
            text.extend(old.get(copied_to..before.start));
            text.extend(new.get(after.start..after.end.min(shown_lines.end)));
            copied_to = before.end;
        }
    }
    text.extend(old.rest(copied_to));
    text
}

/// Divides the merge into regions, in the order of the text.
fn regions<'a>(base: &'a [u8], ours: &'a [u8], theirs: &'a [u8]) -> Vec<Region<'a>> {
    let mut ours = Side::of(base, ours);
    let mut theirs = Side::of(base, theirs);
    let base = Lines::of(base);

    let mut regions = Vec::new();
    let mut merged_to = 0;
    loop {
        let next_starts = [ours.next_start(), theirs.next_start()];
        let Some(start) = next_starts.into_iter().flatten().min() else {
            break;
        };
        regions.push(Region::Agreed(base.get(merged_to..start)));
        let (region, end) = take_changed_region(&mut ours, &mut theirs, start);
        regions.push(region);
        merged_to = end;
    }
    regions.push(Region::Agreed(base.rest(merged_to)));
    regions
}

/// Takes the change at line `start` of the base, and all changes of either side that touch it or
/// each other. Returns their region, and the line of the base at which it ends.
fn take_changed_region<'a>(
    ours: &mut Side<'a>,
    theirs: &mut Side<'a>,
    start: u32,
) -> (Region<'a>, u32) {
    let our_start = ours.line_for(start);
    let their_start = theirs.line_for(start);

    let mut ours_changed = false;
    let mut theirs_changed = false;
    let mut end = start;
    loop {
        if let Some(hunk_end) = ours.take_starting_by(end) {
            ours_changed = true;
            end = end.max(hunk_end);
        } else if let Some(hunk_end) = theirs.take_starting_by(end) {
            theirs_changed = true;
            end = end.max(hunk_end);
        } else {
            break;
        }
    }

    let ours = ours.lines.get(our_start..ours.line_for(end));
    let theirs = theirs.lines.get(their_start..theirs.line_for(end));
    let region = if ours_changed && theirs_changed && ours != theirs {
        Region::Contested { ours, theirs }
    } else if ours_changed {
        Region::Agreed(ours)
    } else {
        Region::Agreed(theirs)
    };
    (region, end)
}

/// The changes from `before` to `after`, in order.
fn diff(before: &[u8], after: &[u8]) -> Vec<Hunk> {
    // These are git's own choices, so a change among repeated lines is placed where git places it.
    let input = InternedInput::new(before, after);
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_no_heuristic(&input);
    diff.hunks().collect()
}

/// A text that can be sliced by lines, which are counted from 0.
struct Lines<'a> {
    text: &'a [u8],
    /// The offset at which each line starts, and then the length of the text.
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    fn of(text: &'a [u8]) -> Self {
        let mut starts = vec![0];
        starts.extend(memchr::memchr_iter(b'\n', text).map(|end| end + 1));
        starts.push(text.len());
        Self { text, starts }
    }

    fn get(&self, lines: Range<u32>) -> &'a [u8] {
        let start = self.starts[lines.start as usize];
        let end = self.starts[lines.end as usize];
        &self.text[start..end]
    }

    /// The text from this line to the end.
    fn rest(&self, line: u32) -> &'a [u8] {
        &self.text[self.starts[line as usize]..]
    }

    /// The line that contains `offset`. The end of the text lies past every line.
    fn index_at(&self, offset: usize) -> u32 {
        self.starts.partition_point(|&start| start <= offset) as u32 - 1
    }
}

/// One side of a merge, whose changes are taken from first to last.
struct Side<'a> {
    lines: Lines<'a>,
    /// The changes that have not been taken yet, with the next one last.
    remaining: Vec<Hunk>,
    /// How far the changes taken so far have moved the lines after them.
    shift: i32,
}

impl<'a> Side<'a> {
    fn of(base: &[u8], text: &'a [u8]) -> Self {
        let mut remaining = diff(base, text);
        remaining.reverse();
        Self {
            lines: Lines::of(text),
            remaining,
            shift: 0,
        }
    }

    /// The line of the base at which the next change starts.
    fn next_start(&self) -> Option<u32> {
        Some(self.remaining.last()?.before.start)
    }

    /// Takes the next change if it starts no later than this line of the base. Returns the line of
    /// the base at which the change ends.
    fn take_starting_by(&mut self, line: u32) -> Option<u32> {
        let hunk = self.remaining.pop_if(|hunk| hunk.before.start <= line)?;
        self.shift = hunk.after.end.cast_signed() - hunk.before.end.cast_signed();
        Some(hunk.before.end)
    }

    /// The line of this side that corresponds to a line of the base.
    fn line_for(&self, line_of_base: u32) -> u32 {
        line_of_base.saturating_add_signed(self.shift)
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    /// Makes `count` lines, each of which is one of `kinds` different lines.
    fn random_lines(rng: &mut Rng, count: u8, kinds: u8) -> Vec<String> {
        (0..count)
            .map(|_| format!("{}\n", rng.u8(..kinds)))
            .collect()
    }

    #[test]
    fn pages_that_follow_each_other_add_up_however_often_lines_repeat() {
        for seed in 0..500 {
            let mut rng = Rng::with_seed(seed);
            let kinds = rng.u8(2..30);
            let mut lines = random_lines(&mut rng, 40, kinds);
            let mut known = lines.concat().into_bytes();
            for _ in 0..4 {
                let start = rng.usize(..lines.len() - 3);
                let end = start + rng.usize(..4);
                let count = rng.u8(..4);
                lines.splice(start..end, random_lines(&mut rng, count, kinds));
            }

            let new = lines.concat().into_bytes();
            let page_bytes = rng.usize(5..40);
            for start in (0..new.len()).step_by(page_bytes) {
                let end = new.len().min(start + page_bytes);
                known = with_changes_in(&known, &new, start..end);
            }
            assert_eq!(known, new, "seed {seed}");
        }
    }
}
