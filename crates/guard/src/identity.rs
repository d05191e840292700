//! The hash by which a result is recognised from one request to the next.
//!
//! Identities are stored, and live conversations depend on them. What is hashed must never change.

use std::collections::HashMap;

use toolspool_records::batches::Identity;

use crate::Request;

/// A run of this many letters is taken to be random. An id that is shorter than this is always
/// taken to be a counter.
const MIN_RANDOM_LETTERS: usize = 16;

/// A number with this many digits is taken to be a timestamp, or random.
const MIN_RANDOM_DIGITS: usize = 10;

/// The identity of each result in `request`. No two are equal.
pub(crate) fn identities(request: &Request) -> Vec<Identity> {
    let conversation = blake3::hash(request.conversation);
    let mut occurrences: HashMap<blake3::Hash, u64> = HashMap::new();
    let mut identities = Vec::with_capacity(request.results.len());
    for result in request.results {
        let content = result.canonical.map_or(result.text, str::as_bytes);
        let mut hasher = blake3::Hasher::new();
        hasher.update(blake3::hash(result.call_id.as_bytes()).as_bytes());
        hasher.update(blake3::hash(content).as_bytes());

        // Other conversations have the same counters, but not the same random ids.
        if is_counter_like(result.call_id) {
            hasher.update(conversation.as_bytes());
        }

        // One call id can come twice with the same text, and each occurrence needs its own verdict
        // and its own original.
        let earlier = occurrences.entry(hasher.finalize()).or_default();
        hasher.update(&earlier.to_le_bytes());
        *earlier += 1;

        identities.push(Identity(hasher.finalize().into()));
    }
    identities
}

/// Whether a call id is short, or has only words and small numbers, as `functions.Bash:3` does.
fn is_counter_like(call_id: &str) -> bool {
    let mut parts = call_id.split(|character: char| !character.is_ascii_alphanumeric());
    call_id.len() < MIN_RANDOM_LETTERS || parts.all(is_word_and_number)
}

/// Whether `part` is a short word followed by a small number. Either may be empty.
fn is_word_and_number(part: &str) -> bool {
    let word = part.trim_end_matches(|character: char| character.is_ascii_digit());
    let number = part[word.len()..].trim_start_matches('0');
    let is_word = word.bytes().all(|byte| byte.is_ascii_alphabetic());
    is_word && word.len() < MIN_RANDOM_LETTERS && number.len() < MIN_RANDOM_DIGITS
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ToolResult;

    #[test]
    fn counters_are_told_from_random_ids() {
        let counters = [
            "",
            "call_0",
            "call_a1b",
            "toolu_01A",
            "functions.Bash:3",
            "call_0000000000000007",
            "run_shell",
        ];
        for id in counters {
            assert!(is_counter_like(id), "{id}");
        }
        let random = [
            "toolu_01A09q90qw90lq917835lq9",
            "call_aBcDeFgHiJkLmNoPqRsT",
            "ls-1767225600000",
            "9f2c1b7e-4d3a-8c55",
        ];
        for id in random {
            assert!(!is_counter_like(id), "{id}");
        }
    }

    #[test]
    fn identities_are_the_same_in_every_version() {
        let results = ["call_0", "call_0", "call_9x7QmT2bLw4z"].map(|call_id| ToolResult {
            call_id,
            text: b"ok",
            ..ToolResult::default()
        });
        let found = identities(&Request {
            results: &results,
            conversation: b"go",
            ..Request::default()
        });
        let starts: Vec<u32> = found
            .iter()
            .map(|identity| u32::from_be_bytes(*identity.0.first_chunk().unwrap()))
            .collect();
        assert_eq!(starts, [3877336897, 534962406, 728332130]);
    }
}
