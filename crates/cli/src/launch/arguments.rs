//! Finding and editing a client's own options among its arguments.

use std::ffi::OsString;
use std::ops::Range;

/// The words that follow the client's program.
pub(super) struct Arguments(Vec<OsString>);

/// One use of an option that takes a value.
pub(super) struct Occurrence {
    pub value: String,
    /// The positions of the words that the option and its value take up.
    pub words: Range<usize>,
}

impl Arguments {
    pub fn new(words: Vec<OsString>) -> Self {
        Self(words)
    }

    pub fn words(&self) -> &[OsString] {
        &self.0
    }

    /// Whether `flag` is given, alone or as `flag=value`.
    pub fn has(&self, flag: &str) -> bool {
        self.options()
            .any(|(_, word)| match word.strip_prefix(flag) {
                Some(rest) => rest.is_empty() || rest.starts_with('='),
                None => false,
            })
    }

    /// Each use of the option that has these `names`, in any of the forms `--name value`,
    /// `--name=value`, `-n value` and `-nvalue`.
    pub fn all(&self, names: &[&str]) -> Vec<Occurrence> {
        self.options()
            .filter_map(|(index, word)| self.occurrence_at(index, word, names))
            .collect()
    }

    /// The last use of the option that has these `names`.
    pub fn last(&self, names: &[&str]) -> Option<Occurrence> {
        self.all(names).pop()
    }

    pub fn insert(&mut self, index: usize, words: impl IntoIterator<Item = String>) {
        self.replace(index..index, words);
    }

    pub fn replace(&mut self, range: Range<usize>, words: impl IntoIterator<Item = String>) {
        self.0.splice(range, words.into_iter().map(OsString::from));
    }

    /// The use of the option that starts with `word`, which is at `index`.
    fn occurrence_at(&self, index: usize, word: &str, names: &[&str]) -> Option<Occurrence> {
        let name = names.iter().find(|name| word.starts_with(**name))?;
        let rest = &word[name.len()..];
        if rest.is_empty() {
            let next_word = self.0.get(index + 1)?.to_str()?;
            return Some(Occurrence {
                value: next_word.to_owned(),
                words: index..index + 2,
            });
        }

        let value = match rest.strip_prefix('=') {
            Some(value) => value,
            // The word is another long option whose name starts in the same way.
            None if name.starts_with("--") => return None,
            None => rest,
        };
        Some(Occurrence {
            value: value.to_owned(),
            words: index..index + 1,
        })
    }

    /// The words that may be options, with their positions: those before `--` that are UTF-8.
    fn options(&self) -> impl Iterator<Item = (usize, &str)> {
        self.0
            .iter()
            .take_while(|word| *word != "--")
            .enumerate()
            .filter_map(|(index, word)| Some((index, word.to_str()?)))
    }
}
