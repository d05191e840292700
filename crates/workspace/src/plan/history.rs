//! The versions of one file that a reader has seen, and which of them a write is built on.
//!
//! Several agents may share a reader: the sub-agents of one MCP server, or all command lines. So a
//! later read does not replace an earlier one, whose agent may still write. Each version stays
//! *open* for as long as a write that names none may be built on it, however old it is.

use std::ops::Range;

use toolspool_records::ResultId;
use toolspool_records::drafts::{Seen, Version};

/// The record of one file is rewritten by every read, so it holds only this many versions, and only
/// this many receipts for each.
const MAX_REMEMBERED: usize = 64;

/// What one reader has seen of one file, oldest first.
pub(crate) struct History(pub Vec<Seen>);

/// The version that a write is built on.
pub(crate) struct Basis {
    pub seen: Seen,
    /// The versions that the writer may have, of which `seen` is the oldest.
    pub candidates: Vec<Seen>,
    /// The parts that were asked for after a whole reading. The writer is probably the agent that
    /// has read it all, but may be another, who has seen only one of these.
    second_looks: Vec<Seen>,
    /// The first and last pages of readings in several pages, of which the same holds.
    end_pages: Vec<Seen>,
    /// The last page of a reading in several pages, if the write names that page.
    pub named_page: Option<Seen>,
}

impl Basis {
    fn certain(seen: &Seen) -> Self {
        Self {
            seen: seen.clone(),
            candidates: vec![seen.clone()],
            second_looks: Vec::new(),
            end_pages: Vec::new(),
            named_page: None,
        }
    }

    /// The parts of the file that may be all that the writer of `written_bytes` has seen.
    pub fn partial_looks(&self, written_bytes: u64) -> impl Iterator<Item = &Seen> {
        // Paging is how one agent reads a long file, so a page is suspected only if the file shrinks.
        let shrinks = move |page: &&Seen| written_bytes < page.file_bytes;
        let pages = self.end_pages.iter().filter(shrinks);
        self.second_looks.iter().chain(pages)
    }

    /// Whether the writer may know more than the basis says.
    pub fn is_assumed(&self) -> bool {
        let differs = |other: &Seen| {
            !is_same_version(other, &self.seen) || is_whole(other) != is_whole(&self.seen)
        };
        self.candidates.iter().any(differs)
    }
}

impl History {
    /// The ids of the calls that start with `prefix`.
    pub fn receipts_starting_with(&self, prefix: &str) -> Vec<&ResultId> {
        let receipts = self.0.iter().flat_map(|seen| &seen.receipts);
        receipts
            .filter(|id| !prefix.is_empty() && id.as_str().starts_with(prefix))
            .collect()
    }

    /// The basis of a write that names the call `receipt`, or `None` if no version has that receipt.
    pub fn named(&self, receipt: &ResultId) -> Option<Basis> {
        let named = self.0.iter().find(|seen| seen.receipts.contains(receipt))?;
        // A second look at some lines takes nothing away from what the reader knows.
        let is_known_whole = |seen: &Seen| is_same_version(seen, named) && is_whole(seen);
        if !is_whole(named)
            && self.open().all(is_known_whole)
            && let Some(whole) = self.open().next()
        {
            return Some(Basis {
                second_looks: vec![named.clone()],
                ..Basis::certain(whole)
            });
        }
        // Whoever names the last page of a reading vouches for all of it, unless the write is just
        // that page. An earlier page may have been followed by another agent's.
        let mut basis = Basis::certain(named);
        if named.receipts.last() == Some(receipt) {
            basis.named_page = end_pages(named).last();
        } else {
            basis.end_pages.extend(end_pages(named));
        }
        Some(basis)
    }

    /// The basis of a write that names no call, or `None` if the file was never read. `current` is
    /// the version that the workspace has now.
    pub fn assumed(&self, current: Version) -> Option<Basis> {
        // Where there is no file, and the reader was told so, a write can erase nothing.
        if current.is_none()
            && let Some(missing) = self.open().rfind(|seen| seen.content.is_none())
        {
            return Some(Basis::certain(missing));
        }
        let candidates: Vec<_> = self.open().cloned().collect();
        let seen = candidates.first()?.clone();
        let from_first_whole = self.0.iter().skip_while(|seen| !is_whole(seen));
        let second_looks = from_first_whole.filter(|seen| seen.is_retired && !is_whole(seen));
        Some(Basis {
            seen,
            candidates,
            second_looks: second_looks.cloned().collect(),
            end_pages: self.0.iter().flat_map(end_pages).collect(),
            named_page: None,
        })
    }

    /// Adds a read. `is_part_asked` says that it named lines or an offset.
    pub fn add_read(&mut self, mut page: Seen, is_part_asked: bool) {
        if !is_part_asked || is_whole(&page) {
            return self.push(page);
        }
        let is_continued = |earlier: &&mut Seen| {
            is_same_version(earlier, &page)
                && overlap(&earlier.unshown, &page.unshown) != earlier.unshown
        };
        if let Some(earlier) = self.0.iter_mut().rev().find(is_continued) {
            add_page(earlier, page);
            return;
        }
        // After a whole reading this is a second look, which hinders no write that keeps the rest.
        page.is_retired = self.open().any(is_whole);
        self.push(page);
    }

    /// Adds the text of a write. It takes the place of its basis only if nobody else can have that.
    pub fn add_write(&mut self, basis: Option<&Basis>, written: Seen) {
        if self.open().count() == 1
            && let Some(basis) = basis
            && let Some(only) = self.0.iter_mut().find(|seen| **seen == basis.seen)
        {
            only.is_retired = true;
        }
        self.push(written);
    }

    fn open(&self) -> impl DoubleEndedIterator<Item = &Seen> {
        self.0.iter().filter(|seen| !seen.is_retired)
    }

    fn push(&mut self, new: Seen) {
        if self.0.len() == MAX_REMEMBERED {
            // The oldest open version must stay, since it protects all that came after it.
            let first_retired = self.0.iter().position(|seen| seen.is_retired);
            self.0.remove(first_retired.unwrap_or(1));
        }
        self.0.push(new);
    }
}

/// The first and the last page of a reading in several pages, each as if it were all that was read.
fn end_pages(reading: &Seen) -> impl Iterator<Item = Seen> {
    reading.unshown_by_end_pages.iter().map(|unshown| Seen {
        unshown: unshown.clone(),
        ..reading.clone()
    })
}

fn add_page(earlier: &mut Seen, page: Seen) {
    let unshown_by_first = earlier.unshown_by_end_pages.first();
    let unshown_by_first = unshown_by_first.unwrap_or(&earlier.unshown).clone();
    earlier.unshown_by_end_pages = vec![unshown_by_first, page.unshown.clone()];

    if earlier.receipts.len() == MAX_REMEMBERED {
        earlier.receipts.remove(1);
    }
    earlier.receipts.extend(page.receipts);
    earlier.unshown = overlap(&earlier.unshown, &page.unshown);
    earlier.file_bytes = page.file_bytes;
    earlier.at_ms = page.at_ms;
    earlier.has_escapes |= page.has_escapes;
    earlier.is_text_released = false;
    if is_whole(earlier) {
        earlier.is_retired = false;
    }
}

fn is_whole(seen: &Seen) -> bool {
    seen.unshown.is_empty()
}

fn is_same_version(one: &Seen, other: &Seen) -> bool {
    one.content == other.content && one.base == other.base && one.both_sides == other.both_sides
}

/// The bytes that are in both lists of ranges.
fn overlap(ranges: &[Range<u64>], others: &[Range<u64>]) -> Vec<Range<u64>> {
    let mut common = Vec::new();
    for range in ranges {
        for other in others {
            common.push(range.start.max(other.start)..range.end.min(other.end));
        }
    }
    common.retain(|range| !range.is_empty());
    common
}

#[cfg(test)]
mod tests {
    use toolspool_records::drafts::ContentId;

    use super::*;

    fn read(text: &str, at_ms: u64) -> Seen {
        Seen {
            content: Some(ContentId::of(text.as_bytes())),
            at_ms,
            ..Seen::default()
        }
    }

    #[test]
    fn the_oldest_read_outlasts_any_number_of_others_and_any_time() {
        let mut history = History(Vec::new());
        for number in 0..200 {
            history.add_read(read(&number.to_string(), number), false);
        }
        assert_eq!(history.0.len(), MAX_REMEMBERED);
        assert_eq!(history.assumed(None).unwrap().seen, read("0", 0));

        history.add_read(read("much later", u64::MAX), false);
        assert_eq!(history.assumed(None).unwrap().seen, read("0", 0));
    }
}
