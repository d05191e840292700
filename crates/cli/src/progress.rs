//! A progress line. It is drawn only if stderr is a terminal, and is erased when it is dropped.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A spinner with the elapsed time and a message. Nothing is drawn until the first update.
pub(crate) fn spinner() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}")
        .expect("the template is valid");
    ProgressBar::new_spinner()
        .with_style(style)
        .with_finish(ProgressFinish::AndClear)
}
