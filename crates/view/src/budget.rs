//! The bound on one response.

/// Clients cut a response at 2,000 lines, so one stays under that.
const MAX_LINES: usize = 1999;

/// All the text of one response: UTF-8 bytes, and lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Budget {
    bytes: usize,
    lines: usize,
}

/// A budget below [`Budget::LEAST`] was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a budget of {0} bytes is too small: the least is 1 KiB")]
pub struct BudgetTooSmall(pub usize);

impl Budget {
    /// Room for a receipt, the notes and a few lines.
    pub const LEAST: Budget = Budget::exactly(1024);

    /// Makes a budget of this many bytes, which must be no less than [`Budget::LEAST`] has.
    pub const fn new(bytes: usize) -> Result<Budget, BudgetTooSmall> {
        if bytes < Self::LEAST.bytes {
            Err(BudgetTooSmall(bytes))
        } else {
            Ok(Budget::exactly(bytes))
        }
    }

    /// A budget that may be below [`Budget::LEAST`], such as one result's share of a batch.
    pub const fn exactly(bytes: usize) -> Budget {
        Budget {
            bytes,
            lines: MAX_LINES,
        }
    }

    /// The same bytes in any number of lines, for text that no client cuts afterwards.
    #[must_use]
    pub const fn with_any_lines(self) -> Budget {
        Budget {
            bytes: self.bytes,
            lines: usize::MAX,
        }
    }

    /// The same lines in another number of bytes.
    pub(crate) const fn with_bytes(self, bytes: usize) -> Budget {
        Budget { bytes, ..self }
    }

    /// The maximum number of bytes that the text may have.
    pub const fn bytes(self) -> usize {
        self.bytes
    }

    /// The maximum number of lines that the text may have.
    pub const fn lines(self) -> usize {
        self.lines
    }

    /// What is left after a receipt or a note. It may be below [`Budget::LEAST`].
    #[must_use]
    pub fn less(self, bytes: usize, lines: usize) -> Budget {
        Budget {
            bytes: self.bytes.saturating_sub(bytes),
            lines: self.lines.saturating_sub(lines),
        }
    }

    /// What is left after `text`.
    #[must_use]
    pub fn after(self, text: &str) -> Budget {
        self.less(text.len(), line_count(text.as_bytes()))
    }

    /// `parts` out of `whole` of the bytes and of the lines.
    #[must_use]
    pub fn share(self, parts: usize, whole: usize) -> Budget {
        Budget {
            bytes: self.bytes / whole * parts,
            lines: self.lines * parts / whole,
        }
    }

    /// Whether `text` fits, both in bytes and in lines.
    pub fn holds(self, text: &[u8]) -> bool {
        text.len() <= self.bytes && line_count(text) <= self.lines
    }
}

impl Default for Budget {
    fn default() -> Budget {
        Budget::exactly(24 * 1024)
    }
}

/// Counts lines, including an unfinished last one.
fn line_count(text: &[u8]) -> usize {
    let is_unfinished = text.last().is_some_and(|&last| last != b'\n');
    memchr::memchr_iter(b'\n', text).count() + usize::from(is_unfinished)
}
