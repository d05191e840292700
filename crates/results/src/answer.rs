use serde::Serialize;

use crate::Receipt;

/// One response, within its budget.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Answer {
    pub receipt: Receipt,
    /// The receipt's line, then the view or page.
    pub text: String,
}

impl Answer {
    pub fn new(receipt: Receipt, body: &str) -> Self {
        Self {
            text: receipt.line() + body,
            receipt,
        }
    }
}
