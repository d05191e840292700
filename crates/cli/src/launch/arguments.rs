//! Finding a client's own options among its arguments.

use std::ffi::OsString;
use std::ops::Range;

pub struct Arguments(pub Vec<OsString>);

/// One use of an option.
pub struct Given {
    pub value: String,
    /// The words that it takes up.
    pub words: Range<usize>,
}

impl Arguments {
    pub fn has(&self, flag: &str) -> bool {
        self.options().any(|(_, word)| {
            word == flag
                || word
                    .strip_prefix(flag)
                    .is_some_and(|rest| rest.starts_with('='))
        })
    }

    /// Each use of an option, in any of the forms `--name value`, `--name=value`, `-n value` and `-nvalue`.
    pub fn all(&self, names: &[&str]) -> Vec<Given> {
        let given = |(index, word): (usize, &str)| {
            let (name, rest) = names
                .iter()
                .find_map(|name| Some((name, word.strip_prefix(name)?)))?;
            let (value, words) = match rest.strip_prefix('=') {
                Some(value) => (value, 1),
                None if rest.is_empty() => (self.0.get(index + 1)?.to_str()?, 2),
                None if name.starts_with("--") => return None,
                None => (rest, 1),
            };
            Some(Given {
                value: value.to_owned(),
                words: index..index + words,
            })
        };
        self.options().filter_map(given).collect()
    }

    pub fn last(&self, names: &[&str]) -> Option<Given> {
        self.all(names).pop()
    }

    pub fn replace(&mut self, words: Range<usize>, with: impl IntoIterator<Item = String>) {
        self.0.splice(words, with.into_iter().map(OsString::from));
    }

    fn options(&self) -> impl Iterator<Item = (usize, &str)> {
        self.0
            .iter()
            .take_while(|word| *word != "--")
            .enumerate()
            .filter_map(|(index, word)| Some((index, word.to_str()?)))
    }
}
