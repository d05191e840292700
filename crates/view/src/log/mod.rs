//! The view of a log: how it began, how it ended, and the evidence wherever it is.

use std::io;

use crate::{Budget, Subject, View};

/// Whether an output that is shown whole is a log. `sample` is its uncleaned start. Every short output comes here.
pub(crate) fn is_log(_sample: &[u8], _failed: bool) -> bool {
    false
}

/// Views an output that does not fit and has no other structure. `None` when it is not a log.
pub(crate) fn render(_subject: &Subject, _budget: Budget) -> io::Result<Option<View>> {
    Ok(None)
}
