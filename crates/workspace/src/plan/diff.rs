//! The changes between two texts, in time that grows no faster than the texts.
//!
//! Git's algorithm takes minutes on megabytes of repeated lines, and a merge holds its mount's lock.
//! So long texts are first cut into pairs of slices that correspond, and each pair is compared alone.

use gix_imara_diff::{Algorithm, Diff, Hunk, InternedInput};
use memchr::{memchr_iter, memmem};

/// Up to this many lines in both texts together, git's algorithm spends a fixed effort on a line.
const MAX_SLICE_LINES: u32 = 60_000;

/// A text of up to this many lines is quickly compared with any other, and is never cut.
const MIN_CUT_LINES: u32 = 1000;

/// The lengths, in lines, of the passages that are tried as a place to cut. A long passage is the
/// better evidence, and a short one is still found among dense changes.
const ANCHOR_LINES: [usize; 3] = [32, 4, 1];

/// Where those passages are taken from, in eighths of the text.
const ANCHOR_EIGHTHS: [usize; 3] = [4, 3, 5];

/// Whole lines of a text.
#[derive(Clone, Copy)]
struct Slice<'a> {
    text: &'a [u8],
    /// The number of lines before the slice.
    first_line: u32,
}

/// The changes from `before` to `after`, in order.
pub(super) fn diff(before: &[u8], after: &[u8]) -> Vec<Hunk> {
    let whole = |text| Slice {
        text,
        first_line: 0,
    };
    let mut hunks = Vec::new();
    add_hunks(whole(before), whole(after), &mut hunks);
    hunks
}

fn add_hunks(before: Slice, after: Slice, hunks: &mut Vec<Hunk>) {
    if before.text == after.text {
        return;
    }
    let before_lines = count_lines(before.text);
    let after_lines = count_lines(after.text);
    let are_short_together = before_lines + after_lines <= MAX_SLICE_LINES;
    if are_short_together || before_lines.min(after_lines) <= MIN_CUT_LINES {
        return add_hunks_as_git(before, after, hunks);
    }

    // Texts with no passage in common have no better place to be cut than their middles.
    let (before_cut, after_cut) = find_anchor(before.text, after.text).unwrap_or_else(|| {
        (
            line_at_eighth(before.text, 4),
            line_at_eighth(after.text, 4),
        )
    });
    let (before_head, before_tail) = before.split_at(before_cut);
    let (after_head, after_tail) = after.split_at(after_cut);
    add_hunks(before_head, after_head, hunks);
    add_hunks(before_tail, after_tail, hunks);
}

fn add_hunks_as_git(before: Slice, after: Slice, hunks: &mut Vec<Hunk>) {
    // These are git's own choices, so a change among repeated lines is placed where git places it.
    let input = InternedInput::new(before.text, after.text);
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_no_heuristic(&input);
    for hunk in diff.hunks() {
        hunks.push(Hunk {
            before: before.first_line + hunk.before.start..before.first_line + hunk.before.end,
            after: after.first_line + hunk.after.start..after.first_line + hunk.after.end,
        });
    }
}

/// The offsets in both texts of a passage near the middle that each has exactly once.
fn find_anchor(before: &[u8], after: &[u8]) -> Option<(usize, usize)> {
    let starts = ANCHOR_EIGHTHS.map(|eighths| line_at_eighth(before, eighths));
    ANCHOR_LINES.into_iter().find_map(|lines| {
        let anchors = starts.into_iter().filter_map(|start| {
            // The passage begins with the line end before it, so that it matches only whole lines.
            let end = start + memchr_iter(b'\n', &before[start..]).nth(lines - 1)?;
            let passage = &before[start - 1..=end];
            let in_after = find_only(after, passage)?;
            find_only(before, passage)?;
            Some((start, in_after + 1))
        });
        // A passage that lies far from where it was has probably been moved.
        anchors.min_by_key(|&(start, in_after)| start.abs_diff(in_after))
    })
}

/// The offset of `passage`, if `text` has it exactly once.
fn find_only(text: &[u8], passage: &[u8]) -> Option<usize> {
    let start = memmem::find(text, passage)?;
    match memmem::find(&text[start + 1..], passage) {
        Some(_) => None,
        None => Some(start),
    }
}

/// The offset of the line that follows this many eighths of a long text's lines.
fn line_at_eighth(text: &[u8], eighths: usize) -> usize {
    let line = count_lines(text) as usize * eighths / 8;
    let line_end = memchr_iter(b'\n', text).nth(line);
    line_end.expect("the text has that many lines") + 1
}

fn count_lines(text: &[u8]) -> u32 {
    memchr_iter(b'\n', text).count() as u32
}

impl Slice<'_> {
    fn split_at(self, offset: usize) -> (Self, Self) {
        let (head, tail) = self.text.split_at(offset);
        let tail = Self {
            text: tail,
            first_line: self.first_line + count_lines(head),
        };
        (Self { text: head, ..self }, tail)
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    const LINES: usize = 70_000;

    fn random_lines(rng: &mut Rng, count: usize, kinds: u32) -> Vec<String> {
        (0..count)
            .map(|_| format!("{}\n", rng.u32(..kinds)))
            .collect()
    }

    /// Checks that the hunks turn `before` into `after`, and returns how many lines they touch.
    fn count_changed_lines(before: &[String], after: &[String]) -> usize {
        let mut patched = before.to_vec();
        let mut count = 0;
        for hunk in diff(before.concat().as_bytes(), after.concat().as_bytes())
            .iter()
            .rev()
        {
            let added = &after[hunk.after.start as usize..hunk.after.end as usize];
            let removed = hunk.before.start as usize..hunk.before.end as usize;
            count += added.len() + removed.len();
            patched.splice(removed, added.iter().cloned());
        }
        assert!(patched == after);
        count
    }

    #[test]
    fn cutting_long_texts_finds_no_more_changes_than_were_made() {
        for kinds in [2, 200, u32::MAX] {
            let mut rng = Rng::with_seed(kinds.into());
            let before = random_lines(&mut rng, LINES, kinds);
            let mut after = before.clone();
            for _ in 0..20 {
                let start = rng.usize(..LINES);
                after.splice(start..start + 1, random_lines(&mut rng, 3, kinds));
            }
            after.splice(0..0, vec!["new\n".to_owned(); 20_000]);
            let changed = count_changed_lines(&before, &after);
            assert!(changed <= 20_000 + 20 * 4, "{kinds} kinds: {changed}");
        }
    }

    #[test]
    fn texts_with_no_passage_to_cut_at_are_still_compared() {
        let before = vec!["0\n".to_owned(); LINES];
        let mut after = before.clone();
        after[10] = "1\n".into();
        after[LINES - 10] = "1\n".into();
        assert_eq!(count_changed_lines(&before, &after), 4);
    }
}
