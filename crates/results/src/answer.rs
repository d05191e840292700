//! One response to a tool call.

use serde::Serialize;
use toolspool_records::Shown;

use crate::Receipt;

/// One response, within its budget.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Answer {
    /// The facts of the result.
    pub receipt: Receipt,
    /// What the model reads: the receipt's line, and then the view or the page.
    pub text: String,
    /// The bytes of the original that `text` shows.
    #[serde(skip)]
    pub shown: Shown,
}

impl Answer {
    /// An answer of the receipt's line and then `body`, which shows nothing of an original.
    pub fn new(receipt: Receipt, body: &str) -> Self {
        Self::showing(receipt, body, Shown::default())
    }

    /// An answer of the receipt's line and then `body`, which shows these bytes of the original.
    pub fn showing(receipt: Receipt, body: &str, shown: Shown) -> Self {
        let text = receipt.line() + body;
        Self {
            receipt,
            text,
            shown,
        }
    }

    /// Whether the text, apart from a receipt line, is only the bytes that it shows.
    ///
    /// Cleaning, reformatting and notes all change the length, so comparing lengths is enough, and
    /// the original need not be read again.
    pub(crate) fn is_verbatim(&self) -> bool {
        if self.receipt.elided {
            return false;
        }
        let ranges = self.shown.ranges.iter();
        let shown_bytes: u64 = ranges.map(|range| range.end - range.start).sum();

        let body = match self.text.split_once('\n') {
            Some((_receipt, body)) => body,
            None => "",
        };
        // Text that fits the budget may come without a receipt line.
        shown_bytes == body.len() as u64 || shown_bytes == self.text.len() as u64
    }
}
