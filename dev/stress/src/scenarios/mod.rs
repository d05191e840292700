//! The scenarios. Each is a module that lists its checks.

mod crashes;
mod faults;
mod leaks;
mod limits;
mod load;

use crate::check::Check;

/// Returns every check. The slowest come first, so that the workers finish at about the same time.
pub fn all() -> Vec<Check> {
    [
        crashes::CHECKS,
        load::CHECKS,
        faults::CHECKS,
        limits::CHECKS,
        leaks::CHECKS,
    ]
    .concat()
}
