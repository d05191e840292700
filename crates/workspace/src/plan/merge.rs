//! The three-way merge of lines.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, Hunk, InternedInput};

const OPENING: &str = "<<<<<<< workspace\n";
const MIDDLE: &str = "=======\n";
const CLOSING: &str = ">>>>>>> disk\n";

enum Region<'a> {
    Agreed(&'a [u8]),
    Contested([&'a [u8]; 2]),
}

/// A place where both sides are shown, with their markers.
pub(crate) struct Clash {
    pub first_line: usize,
    pub bytes: Range<u64>,
}

/// Both sides' changes to `base`, unless two of them touch. As in git, an unchanged line must lie between them.
pub(crate) fn merge(base: &[u8], sides: [&[u8]; 2]) -> Option<Vec<u8>> {
    let agreed = |region| {
        if let Region::Agreed(text) = region {
            Some(text)
        } else {
            None
        }
    };
    Some(
        regions(base, sides)
            .into_iter()
            .map(agreed)
            .collect::<Option<Vec<_>>>()?
            .concat(),
    )
}

/// The merge of the workspace's side and disk's, with both between markers wherever they clash.
pub(crate) fn both_sides(base: &[u8], sides: [&[u8]; 2]) -> (Vec<u8>, Vec<Clash>) {
    let mut regions = regions(base, sides);
    // A conflict stays one when disk moves on to something that would merge.
    if regions
        .iter()
        .all(|region| matches!(region, Region::Agreed(_)))
    {
        regions = vec![Region::Contested(sides)];
    }
    let (mut text, mut clashes, mut line) = (Vec::new(), Vec::new(), 1);
    for region in regions {
        let start = text.len();
        match region {
            Region::Agreed(agreed) => text.extend(agreed),
            Region::Contested([ours, theirs]) => {
                for (before, marker) in [(&b""[..], OPENING), (ours, MIDDLE), (theirs, CLOSING)] {
                    text.extend(before);
                    text.extend(
                        text.last()
                            .is_some_and(|&last| last != b'\n')
                            .then_some(b'\n'),
                    );
                    text.extend(marker.as_bytes());
                }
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

/// `old` with those of the changes towards `new` that show in a part of `new`. A change that runs past the part is
/// taken as far as it shows, so that parts which follow each other add up to `new`.
pub(crate) fn with_changes_in(old: &[u8], new: &[u8], part: Range<usize>) -> Vec<u8> {
    let old = Lines::of(old);
    let Side {
        lines: new, hunks, ..
    } = Side::of(&old, new);
    let line_at = |offset| new.starts.partition_point(|&start| start <= offset) as u32 - 1;
    let shown =
        memchr::memchr_iter(b'\n', &new.text[..part.start]).count() as u32..line_at(part.end);
    let (mut text, mut done) = (Vec::new(), 0);
    for Hunk { before, after } in hunks
        .into_iter()
        .rev()
        .filter(|hunk| shown.contains(&hunk.after.start))
    {
        text.extend(old.get(done..before.start));
        text.extend(new.get(after.start..after.end.min(shown.end)));
        done = before.end;
    }
    text.extend(old.from(done));
    text
}

fn regions<'a>(base: &'a [u8], sides: [&'a [u8]; 2]) -> Vec<Region<'a>> {
    let base = Lines::of(base);
    let mut sides = sides.map(|side| Side::of(&base, side));
    let (mut regions, mut done) = (Vec::new(), 0);
    while let Some(start) = sides
        .iter()
        .filter_map(|side| Some(side.hunks.last()?.before.start))
        .min()
    {
        regions.push(Region::Agreed(base.get(done..start)));
        let starts = sides.each_ref().map(|side| side.line_for(start));
        let mut changed = [false; 2];
        done = start;
        while let Some((index, end)) =
            (0..2).find_map(|index| Some((index, sides[index].take_until(done)?)))
        {
            changed[index] = true;
            done = done.max(end);
        }
        let [ours, theirs] = [0, 1].map(|index| {
            sides[index]
                .lines
                .get(starts[index]..sides[index].line_for(done))
        });
        regions.push(match changed {
            [true, true] if ours != theirs => Region::Contested([ours, theirs]),
            [true, _] => Region::Agreed(ours),
            _ => Region::Agreed(theirs),
        });
    }
    regions.push(Region::Agreed(base.from(done)));
    regions
}

struct Lines<'a> {
    text: &'a [u8],
    /// Where each line starts, and then the text's end.
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    fn of(text: &'a [u8]) -> Self {
        let after_ends = memchr::memchr_iter(b'\n', text).map(|end| end + 1);
        Self {
            text,
            starts: [0]
                .into_iter()
                .chain(after_ends)
                .chain([text.len()])
                .collect(),
        }
    }

    fn from(&self, line: u32) -> &'a [u8] {
        &self.text[self.starts[line as usize]..]
    }

    fn get(&self, lines: Range<u32>) -> &'a [u8] {
        &self.text[self.starts[lines.start as usize]..self.starts[lines.end as usize]]
    }
}

/// One side's changes, taken from first to last.
struct Side<'a> {
    lines: Lines<'a>,
    /// Those still to take, the next one last.
    hunks: Vec<Hunk>,
    /// How far the changes taken so far have moved the lines after them.
    shift: i32,
}

impl<'a> Side<'a> {
    fn of(base: &Lines, text: &'a [u8]) -> Self {
        // Git's own choices, so that a change among repeated lines is placed where git places it.
        let input = InternedInput::new(base.text, text);
        let mut diff = Diff::compute(Algorithm::Myers, &input);
        diff.postprocess_no_heuristic(&input);
        let mut hunks: Vec<_> = diff.hunks().collect();
        hunks.reverse();
        Self {
            lines: Lines::of(text),
            hunks,
            shift: 0,
        }
    }

    /// Takes the next change if it starts no later than this line of the base, and says where in the base it ends.
    fn take_until(&mut self, line: u32) -> Option<u32> {
        let hunk = self.hunks.pop_if(|hunk| hunk.before.start <= line)?;
        self.shift = hunk.after.end.cast_signed() - hunk.before.end.cast_signed();
        Some(hunk.before.end)
    }

    fn line_for(&self, line_of_base: u32) -> u32 {
        line_of_base.saturating_add_signed(self.shift)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_that_follow_each_other_add_up_however_often_lines_repeat() {
        for seed in 0..500 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let kinds = rng.u8(2..30);
            let mut lines: Vec<_> = (0..40).map(|_| format!("{}\n", rng.u8(..kinds))).collect();
            let mut known = lines.concat().into_bytes();
            for _ in 0..4 {
                let at = rng.usize(..lines.len() - 3);
                lines.splice(
                    at..at + rng.usize(..4),
                    (0..rng.u8(..4)).map(|_| format!("{}\n", rng.u8(..kinds))),
                );
            }
            let (new, step) = (lines.concat().into_bytes(), rng.usize(5..40));
            for start in (0..new.len()).step_by(step) {
                known = with_changes_in(&known, &new, start..new.len().min(start + step));
            }
            assert_eq!(known, new, "seed {seed}");
        }
    }
}
