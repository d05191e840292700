//! What became of each byte of an original.

use std::ops::Range;

use crate::ranges::{length, merged, overlapping};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    /// A view showed the bytes, or they were passed on as they are.
    Shown,
    /// No view showed the bytes, but a page or a search did.
    ReadBack,
    NeverSent,
    /// The ledger does not say whether the bytes were sent, as for an answer from its format 1.
    Unrecorded,
}

impl Fate {
    pub const ALL: [Self; 4] = [
        Self::Shown,
        Self::ReadBack,
        Self::NeverSent,
        Self::Unrecorded,
    ];

    pub fn is_sent(self) -> bool {
        matches!(self, Self::Shown | Self::ReadBack)
    }
}

/// Bytes that share a fate.
#[derive(Clone)]
pub(crate) struct Span {
    pub range: Range<u64>,
    pub fate: Fate,
}

/// The spans of an original. They are in order and cover all of it.
pub(crate) struct Marks {
    pub spans: Vec<Span>,
    /// The fate of the bytes that were neither shown nor read back.
    pub rest: Fate,
}

impl Marks {
    /// Marks an original of `len` bytes. `rest` is the fate of what is in neither list.
    pub fn new(len: u64, shown: Vec<Range<u64>>, read_back: Vec<Range<u64>>, rest: Fate) -> Self {
        let shown = merged(shown);
        let read_back = merged(read_back);
        let mut edges = vec![0, len];
        for range in shown.iter().chain(&read_back) {
            edges.extend([range.start.min(len), range.end.min(len)]);
        }
        edges.sort_unstable();
        edges.dedup();

        let mut spans: Vec<Span> = Vec::new();
        for pair in edges.windows(2) {
            let range = pair[0]..pair[1];
            let fate = if !overlapping(&shown, &range).is_empty() {
                Fate::Shown
            } else if !overlapping(&read_back, &range).is_empty() {
                Fate::ReadBack
            } else {
                rest
            };
            match spans.last_mut() {
                Some(last) if last.fate == fate => last.range.end = range.end,
                _ => spans.push(Span { range, fate }),
            }
        }
        Self { spans, rest }
    }

    /// Returns the spans that overlap `range`, cut to it.
    pub fn within(&self, range: Range<u64>) -> impl Iterator<Item = Span> {
        let first = self
            .spans
            .partition_point(|span| span.range.end <= range.start);
        self.spans[first..]
            .iter()
            .take_while(move |span| span.range.start < range.end)
            .map(move |span| Span {
                range: span.range.start.max(range.start)..span.range.end.min(range.end),
                fate: span.fate,
            })
    }

    /// How many bytes of the original have this fate.
    pub fn bytes(&self, fate: Fate) -> u64 {
        self.bytes_within(0..u64::MAX, fate)
    }

    /// The fate of most of the bytes in `range`.
    pub fn fate_of(&self, range: &Range<u64>) -> Fate {
        let fates = Fate::ALL.into_iter();
        let commonest = fates.max_by_key(|&fate| self.bytes_within(range.clone(), fate));
        commonest.expect("there are several fates")
    }

    /// The ranges that reached the reader in any way.
    pub fn sent(&self) -> Vec<Range<u64>> {
        let sent = self.spans.iter().filter(|span| span.fate.is_sent());
        sent.map(|span| span.range.clone()).collect()
    }

    fn bytes_within(&self, range: Range<u64>, fate: Fate) -> u64 {
        let spans = self.within(range).filter(|span| span.fate == fate);
        spans.map(|span| length(&span.range)).sum()
    }
}
