//! How much output a client passes to its model without a cut.

use toolspool_view::Budget;

/// One UTF-16 code unit takes at most this many bytes of UTF-8.
const MAX_BYTES_PER_CHARACTER: usize = 3;

/// What a client counts when it measures output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Bytes.
    Bytes,
    /// UTF-16 code units, which is what the length of a JavaScript string counts.
    Characters,
}

/// The most output that a client passes whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The maximum length, in `unit`.
    pub max_length: usize,
    /// What `max_length` counts.
    pub unit: Unit,
    /// The maximum number of pieces that splitting the output at each line end may give.
    pub max_lines: Option<usize>,
}

impl Limits {
    /// Output of more bytes than this is cut, whatever it holds.
    pub(crate) fn max_bytes(&self) -> usize {
        match self.unit {
            Unit::Bytes => self.max_length,
            Unit::Characters => self.max_length.saturating_mul(MAX_BYTES_PER_CHARACTER),
        }
    }

    /// Whether the client passes `output` whole.
    pub(crate) fn hold(&self, output: &[u8]) -> bool {
        let length = match self.unit {
            Unit::Bytes => output.len(),
            Unit::Characters => String::from_utf8_lossy(output).encode_utf16().count(),
        };
        let lines = output.split(|&byte| byte == b'\n').count();
        length <= self.max_length && self.max_lines.is_none_or(|max_lines| lines <= max_lines)
    }

    /// The part of `budget` that the client does not cut. Text never has more characters than
    /// bytes, so a budget in bytes serves both units.
    pub fn narrow(&self, budget: Budget) -> Budget {
        let excess_bytes = budget.bytes().saturating_sub(self.max_length);
        // The last line end makes one more piece than the text has lines.
        let excess_lines = match self.max_lines {
            Some(max_lines) => budget.lines().saturating_sub(max_lines.saturating_sub(1)),
            None => 0,
        };
        budget.less(excess_bytes, excess_lines)
    }
}
