//! The three-way merge of lines.

use std::collections::HashMap;
use std::ops::Range;

use gix_imara_diff::Hunk;

use super::diff::diff;

const OPENING_MARKER: &str = "<<<<<<< workspace\n";
const MIDDLE_MARKER: &str = "=======\n";
const CLOSING_MARKER: &str = ">>>>>>> disk\n";

/// A stretch of a merge, as each of the three texts has it.
struct Region<'a> {
    base: &'a [u8],
    ours: &'a [u8],
    theirs: &'a [u8],
}

/// The result of [`rebase`].
pub(crate) struct RebasedText {
    pub merged: Vec<u8>,
    /// Their text without the changes that ours has too, if there are any such changes.
    pub base: Option<Vec<u8>>,
}

/// A place in a text from [`with_markers`] where both sides are shown.
pub(crate) struct Clash {
    /// The number of the line with the opening marker, counted from 1.
    pub first_line: usize,
}

/// Applies both sides' changes to `base`, or returns `None` if two of the changes touch. As in git,
/// an unchanged line must lie between them.
fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    join(&regions(base, ours, theirs), Region::merged)
}

/// Like [`merge`], and also finds the base against which the result still has all of our changes.
pub(crate) fn rebase(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<RebasedText> {
    let regions = regions(base, ours, theirs);
    let merged = join(&regions, Region::merged)?;
    let unshared = join(&regions, |region| Some(region.theirs_unless_shared()))?;

    // Among repeated lines, a diff from the new base may place a change elsewhere.
    let is_usable = unshared != theirs
        && merge(&unshared, &merged, theirs).is_some_and(|again| again == merged);
    let base = if is_usable { Some(unshared) } else { None };
    Some(RebasedText { merged, base })
}

/// Like [`merge`], for a text of ours whose writer may have known their changes. Where two changes
/// touch, ours is taken if it includes theirs.
pub(crate) fn merge_written(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    join(&regions(base, ours, theirs), |region| {
        match region.merged() {
            None if region.ours_includes_theirs() => Some(region.ours),
            merged => merged,
        }
    })
}

/// Joins what `choose` takes from each region. Returns `None` if it takes nothing from one.
fn join<'a>(
    regions: &[Region<'a>],
    choose: impl Fn(&Region<'a>) -> Option<&'a [u8]>,
) -> Option<Vec<u8>> {
    let parts: Option<Vec<_>> = regions.iter().map(choose).collect();
    Some(parts?.concat())
}

impl<'a> Region<'a> {
    fn unchanged(text: &'a [u8]) -> Self {
        Self {
            base: text,
            ours: text,
            theirs: text,
        }
    }

    /// The merged lines, or `None` if the two sides changed them in different ways.
    fn merged(&self) -> Option<&'a [u8]> {
        if self.ours == self.base {
            Some(self.theirs)
        } else if self.theirs == self.base || self.theirs == self.ours {
            Some(self.ours)
        } else {
            None
        }
    }

    fn theirs_unless_shared(&self) -> &'a [u8] {
        if self.theirs == self.ours {
            self.base
        } else {
            self.theirs
        }
    }

    /// Whether ours has every line that they added and none that they removed. They must have added
    /// some text, since only that shows that our writer knew of their change.
    fn ours_includes_theirs(&self) -> bool {
        let mut counts: HashMap<&[u8], [usize; 3]> = HashMap::new();
        for (side, text) in [self.base, self.ours, self.theirs].into_iter().enumerate() {
            for line in text.split_inclusive(|&byte| byte == b'\n') {
                counts.entry(line).or_default()[side] += 1;
            }
        }

        let mut has_new_text = false;
        for (line, [in_base, in_ours, in_theirs]) in counts {
            let lacks_added = in_theirs > in_base && in_ours < in_theirs;
            let has_removed = in_theirs < in_base && in_ours > in_theirs;
            if lacks_added || has_removed {
                return false;
            }
            if in_base == 0 && in_theirs > 0 && line.iter().any(u8::is_ascii_alphanumeric) {
                has_new_text = true;
            }
        }
        has_new_text
    }
}

/// Merges the workspace's side with disk's, and shows both between markers wherever they clash.
pub(crate) fn with_markers(base: &[u8], ours: &[u8], theirs: &[u8]) -> (Vec<u8>, Vec<Clash>) {
    let regions = regions(base, ours, theirs);
    let mut parts: Vec<_> = regions
        .iter()
        .map(|region| (region, region.merged()))
        .collect();
    // A conflict lasts even after disk has changed to something that would merge. The two texts
    // are then shown whole.
    let whole = Region { base, ours, theirs };
    if parts.iter().all(|(_, merged)| merged.is_some()) {
        parts = vec![(&whole, None)];
    }

    let mut text = Vec::new();
    let mut clashes = Vec::new();
    let mut line = 1;
    for (region, merged) in parts {
        let start = text.len();
        if let Some(merged) = merged {
            text.extend(merged);
        } else {
            push_marker(&mut text, OPENING_MARKER);
            text.extend(region.ours);
            push_marker(&mut text, MIDDLE_MARKER);
            text.extend(region.theirs);
            push_marker(&mut text, CLOSING_MARKER);
            clashes.push(Clash { first_line: line });
        }
        line += memchr::memchr_iter(b'\n', &text[start..]).count();
    }
    (text, clashes)
}

/// Whether a text has the markers that [`with_markers`] puts around a clash.
pub(crate) fn has_markers(text: &[u8]) -> bool {
    let has_line = |marker: &str| {
        let mut lines = text.split_inclusive(|&byte| byte == b'\n');
        lines.any(|line| line.trim_ascii_end() == marker.trim_end().as_bytes())
    };
    has_line(OPENING_MARKER) && has_line(CLOSING_MARKER)
}

/// Appends a marker on a line of its own.
fn push_marker(text: &mut Vec<u8>, marker: &str) {
    if !text.is_empty() && !text.ends_with(b"\n") {
        text.push(b'\n');
    }
    text.extend(marker.as_bytes());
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
        regions.push(Region::unchanged(base.get(merged_to..start)));
        let (region, end) = take_changed_region(&base, &mut ours, &mut theirs, start);
        regions.push(region);
        merged_to = end;
    }
    regions.push(Region::unchanged(base.rest(merged_to)));
    regions
}

/// Takes the change at line `start` of the base, and all changes of either side that touch it or
/// each other. Returns their region, and the line of the base at which it ends.
fn take_changed_region<'a>(
    base: &Lines<'a>,
    ours: &mut Side<'a>,
    theirs: &mut Side<'a>,
    start: u32,
) -> (Region<'a>, u32) {
    let our_start = ours.line_for(start);
    let their_start = theirs.line_for(start);

    let mut end = start;
    while let Some(hunk_end) = ours
        .take_starting_by(end)
        .or_else(|| theirs.take_starting_by(end))
    {
        end = end.max(hunk_end);
    }

    let region = Region {
        base: base.get(start..end),
        ours: ours.lines.get(our_start..ours.line_for(end)),
        theirs: theirs.lines.get(their_start..theirs.line_for(end)),
    };
    (region, end)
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
