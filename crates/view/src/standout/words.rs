//! What the name of a field says about its values, and which values speak of failure.

use std::collections::HashMap;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

use crate::records::patterns::digest;

/// A phrase is this many bytes at most from a word of failure on, and is routine after this many
/// finds. Only this many phrases are remembered.
const MAX_PHRASE_BYTES: usize = 48;
const MAX_FINDS: u8 = 64;
const MAX_PHRASES: usize = 4096;

const FAILURE_WORDS: &str = "error fail fatal panic exception crash critical denied refused \
    timeout timed abort killed unhealthy invalid reject backoff";

/// Spelling out the cases keeps the vector search that ignoring case would turn off.
static FAILURE: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let spellings = FAILURE_WORDS.split(' ').flat_map(|word| {
        let upper = word.to_ascii_uppercase();
        [word.to_string(), [&upper[..1], &word[1..]].concat(), upper]
    });
    AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostFirst)
        .build(spellings)
        .expect("a few short words")
});

/// Where the first word of failure starts.
pub(crate) fn find_failure(text: &[u8]) -> Option<usize> {
    FAILURE.find(text).map(|found| found.start())
}

/// Searches a large output for the records that are worth parsing.
#[derive(Default)]
pub(crate) struct Scout {
    finds: HashMap<u64, u8>,
}

impl Scout {
    /// How much of `text` precedes a word of failure. A routine phrase such as `error":null` is none.
    pub fn quiet_length(&mut self, text: &[u8]) -> usize {
        for found in FAILURE.find_iter(text) {
            let near = &text[found.start()..text.len().min(found.start() + MAX_PHRASE_BYTES)];
            let end = memchr::memchr3(b',', b'}', b'\n', near).unwrap_or(near.len());
            if self.finds.len() == MAX_PHRASES {
                self.finds.clear();
            }
            let finds = self.finds.entry(digest(&near[..end])).or_default();
            if *finds < MAX_FINDS {
                *finds += 1;
                return found.start();
            }
        }
        text.len()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Empty or zero when all is well.
    Error,
    /// True when all is well.
    Success,
    Status,
    Prose,
    /// Tells one record from another.
    Name,
    Other,
}

/// How surely a value reports a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Alarm {
    None,
    Maybe,
    Surely,
}

/// The names of each role, in the order in which they are tried. A star stands for any start.
const NAMES: [(Role, &str); 5] = [
    (
        Role::Error,
        "err errors errno failed failure failures panic *error *exception *traceback \
         *exitcode *returncode *errormessage *failuremessages",
    ),
    (
        Role::Success,
        "ok success successful succeeded passed pass healthy ready valid",
    ),
    (
        Role::Status,
        "type action event code *status *statuscode *state *result *outcome *conclusion \
         *level *severity *phase *reason *health",
    ),
    (
        Role::Prose,
        "*message *messages *msg *detail *details *output *stderr *log *logs *lines",
    ),
    (
        Role::Name,
        "id number key path file login test *name *title",
    ),
];

impl Role {
    /// Goes by the letters of the name, in any style: `exit_code`, `buildStatus`, `Error Message`.
    pub fn of(name: &[u8]) -> Role {
        static ROLES: LazyLock<Vec<(Role, &str)>> = LazyLock::new(|| {
            let names = NAMES.map(|(role, names)| names.split(' ').map(move |name| (role, name)));
            names.into_iter().flatten().collect()
        });
        let mut letters = name.to_ascii_lowercase();
        letters.retain(u8::is_ascii_lowercase);
        let found = ROLES.iter().find(|(_, known)| match known.as_bytes() {
            [b'*', end @ ..] => letters.last() == end.last() && letters.ends_with(end),
            known => letters == known,
        });
        found.map_or(Role::Other, |&(role, _)| role)
    }

    #[inline]
    pub(super) fn alarm(self, value: &[u8]) -> Alarm {
        let is = |words: &[&str]| {
            words
                .iter()
                .any(|it| value.eq_ignore_ascii_case(it.as_bytes()))
        };
        let is_http_error = matches!(value, [b'4' | b'5', b'0'..=b'2', b'0'..=b'9']);
        match self {
            Role::Error if !is(&["", "0", "null", "false", "none", "no", "[]", "{}"]) => {
                Alarm::Surely
            }
            Role::Success if is(&["false", "no"]) => Alarm::Surely,
            Role::Status if is_http_error || find_failure(value).is_some() => Alarm::Surely,
            Role::Prose | Role::Other if is_failure_report(value) => Alarm::Surely,
            Role::Prose if find_failure(value).is_some() => Alarm::Maybe,
            _ => Alarm::None,
        }
    }
}

/// `FAILED` or `error: no space`, but not `errors.rs` or `Error handling`.
#[inline]
fn is_failure_report(value: &[u8]) -> bool {
    if !matches!(value, [b'e' | b'E' | b'f' | b'F', ..]) {
        return false;
    }
    let letters = value.iter().take_while(|it| it.is_ascii_alphabetic());
    let (word, rest) = value.split_at(letters.count());
    let words = ["error", "fail", "failed", "failure", "fatal"];
    let is_failure = words
        .iter()
        .any(|it| word.eq_ignore_ascii_case(it.as_bytes()));
    is_failure
        && (matches!(rest, [] | [b':', ..]) || rest[0] == b' ' && word[1].is_ascii_uppercase())
}
