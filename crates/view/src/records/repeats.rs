//! Tells when further records of a long list would only repeat the ones that are shown.

use std::collections::HashSet;

/// This many repeats in a row show the nature of a list. More would only fill the budget.
const MAX_REPEATS: usize = 19;

/// A record repeats an earlier one if the two differ only in their numbers.
#[derive(Default)]
pub(crate) struct Repeats {
    wordings: HashSet<Vec<u8>>,
    in_a_row: usize,
}

impl Repeats {
    /// Counts the record with these lines, and returns whether enough repeats are now shown.
    pub fn are_enough_after<'a>(&mut self, lines: impl IntoIterator<Item = &'a str>) -> bool {
        let mut wording = Vec::new();
        for line in lines {
            wording.extend(line.bytes().filter(|byte| !byte.is_ascii_digit()));
        }
        if self.wordings.insert(wording) {
            self.in_a_row = 0;
        } else {
            self.in_a_row += 1;
        }
        self.in_a_row >= MAX_REPEATS
    }
}
