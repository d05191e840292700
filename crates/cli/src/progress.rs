//! One line that shows that work goes on. It is drawn only if stderr is a terminal, and leaves no trace.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Draws nothing until its first message is set.
pub fn line() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}")
        .expect("the template is valid");
    ProgressBar::new_spinner()
        .with_style(style)
        .with_finish(ProgressFinish::AndClear)
}
