//! Ranges of paths, in the byte order in which the ledger sorts them.

use std::ops::Range;

/// This sorts after every path. A later path would have to start with a longer name than any file
/// system allows.
const AFTER_EVERY_PATH: [u8; 1025] = [0xff; 1025];

pub(super) type PathRange = Range<Vec<u8>>;

/// The range that holds only `path`.
pub(super) fn exactly(path: &[u8]) -> PathRange {
    path.to_vec()..[path, &[0]].concat()
}

/// The range of the paths below `directory`. The empty path is the root of the mount.
pub(super) fn below(directory: &[u8]) -> PathRange {
    if directory.is_empty() {
        return vec![0]..AFTER_EVERY_PATH.to_vec();
    }
    let start = [directory, b"/"].concat();
    let end = [directory, &[b'/' + 1]].concat();
    start..end
}
