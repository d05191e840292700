//! What the name of a field says about its values, and which values speak of failure.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

const FAILURE_WORDS: [&str; 17] = [
    "error",
    "fail",
    "fatal",
    "panic",
    "exception",
    "crash",
    "critical",
    "denied",
    "refused",
    "timeout",
    "timed",
    "abort",
    "killed",
    "unhealthy",
    "invalid",
    "reject",
    "backoff",
];

/// Spelling out the cases keeps the vector search that ignoring case would turn off.
static FAILURE: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let spellings = FAILURE_WORDS.iter().flat_map(|word| {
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

fn speaks_of_failure(text: &[u8]) -> bool {
    find_failure(text).is_some()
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

impl Role {
    /// Goes by the last word of the name, in any style: `exit_code`, `buildStatus`, `Error Message`.
    pub fn of(name: &[u8]) -> Role {
        let mut letters = [0; 16];
        let mut start = letters.len();
        for byte in name
            .iter()
            .rev()
            .filter(|byte| byte.is_ascii_alphabetic())
            .take(letters.len())
        {
            start -= 1;
            letters[start] = byte.to_ascii_lowercase();
        }
        let name = &letters[start..];
        let is = |words: &[&str]| words.iter().any(|word| name == word.as_bytes());
        let ends = |words: &[&str]| words.iter().any(|word| name.ends_with(word.as_bytes()));
        if is(&[
            "err", "errors", "errno", "failed", "failure", "failures", "panic",
        ]) || ends(&[
            "error",
            "exception",
            "traceback",
            "exitcode",
            "returncode",
            "errormessage",
            "failuremessages",
        ]) {
            Role::Error
        } else if is(&[
            "ok",
            "success",
            "successful",
            "succeeded",
            "passed",
            "pass",
            "healthy",
            "ready",
            "valid",
        ]) {
            Role::Success
        } else if is(&["type", "action", "event", "code"])
            || ends(&[
                "status",
                "statuscode",
                "state",
                "result",
                "outcome",
                "conclusion",
                "level",
                "severity",
                "phase",
                "reason",
                "health",
            ])
        {
            Role::Status
        } else if ends(&[
            "message", "messages", "msg", "detail", "details", "output", "stderr", "log", "logs",
            "lines",
        ]) {
            Role::Prose
        } else if is(&["id", "number", "key", "path", "file", "login", "test"])
            || ends(&["name", "title"])
        {
            Role::Name
        } else {
            Role::Other
        }
    }

    #[inline]
    pub(super) fn alarm(self, value: &[u8]) -> Alarm {
        let is = |words: &[&str]| {
            words
                .iter()
                .any(|word| value.eq_ignore_ascii_case(word.as_bytes()))
        };
        match self {
            Role::Error if !is(&["", "0", "null", "false", "none", "no", "[]", "{}"]) => {
                Alarm::Surely
            }
            Role::Success if is(&["false", "no"]) => Alarm::Surely,
            Role::Status
                if speaks_of_failure(value)
                    || matches!(value, [b'4' | b'5', b'0'..=b'2', b'0'..=b'9']) =>
            {
                Alarm::Surely
            }
            Role::Prose | Role::Other if is_failure_report(value) => Alarm::Surely,
            Role::Prose if speaks_of_failure(value) => Alarm::Maybe,
            _ => Alarm::None,
        }
    }
}

/// `FAILED` or `error: no space`, but not `errors.rs` or `Error handling`.
#[inline]
fn is_failure_report(value: &[u8]) -> bool {
    matches!(value.first(), Some(b'e' | b'E' | b'f' | b'F'))
        && ["error", "fail", "failed", "failure", "fatal"]
            .iter()
            .any(|word| {
                value
                    .split_at_checked(word.len())
                    .is_some_and(|(start, rest)| {
                        start.eq_ignore_ascii_case(word.as_bytes())
                            && (matches!(rest, [] | [b':', ..])
                                || (rest[0] == b' ' && start[1].is_ascii_uppercase()))
                    })
            })
}
