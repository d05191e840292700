//! One file a scenario.

mod crashes;
mod faults;
mod leaks;
mod limits;
mod load;
mod peers;

use crate::check::Check;

/// The longest come first.
pub fn all() -> Vec<Check> {
    [
        crashes::CHECKS,
        load::CHECKS,
        faults::CHECKS,
        peers::CHECKS,
        limits::CHECKS,
        leaks::CHECKS,
    ]
    .concat()
}
