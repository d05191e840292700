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
}
