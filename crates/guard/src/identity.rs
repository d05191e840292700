//! What a result is known by. Live conversations depend on every byte of this, so it must never change.

use std::collections::HashMap;

use toolspool_records::batches::Identity;

use crate::Request;

/// A run of letters this long is taken to be random, and an id shorter than this never is.
const RANDOM_LETTERS: usize = 16;

/// A number this long is a time or is random.
const RANDOM_DIGITS: usize = 10;

/// One for each result, all different.
pub(crate) fn identities(request: &Request) -> Vec<Identity> {
    let conversation = blake3::hash(request.conversation);
    let mut repeats: HashMap<blake3::Hash, u64> = HashMap::new();
    let identity = |result: &crate::ToolResult| {
        let mut hasher = blake3::Hasher::new();
        hasher.update(blake3::hash(result.call_id.as_bytes()).as_bytes());
        hasher.update(blake3::hash(result.canonical.map_or(result.text, str::as_bytes)).as_bytes());
        if is_counter_like(result.call_id) {
            hasher.update(conversation.as_bytes());
        }
        // The same call can give the same text twice, and each has its own verdict and its own place.
        let earlier = repeats.entry(hasher.finalize()).or_default();
        hasher.update(&earlier.to_le_bytes());
        *earlier += 1;
        Identity(hasher.finalize().into())
    };
    request.results.iter().map(identity).collect()
}

/// Whether an id is short, or only words and small numbers, as `functions.Bash:3` is.
fn is_counter_like(id: &str) -> bool {
    id.len() < RANDOM_LETTERS
        || id
            .split(|letter: char| !letter.is_ascii_alphanumeric())
            .all(|run| {
                let (word, number) = run.split_at(
                    run.trim_end_matches(|letter: char| letter.is_ascii_digit())
                        .len(),
                );
                word.len() < RANDOM_LETTERS
                    && word.bytes().all(|letter| letter.is_ascii_alphabetic())
                    && number.trim_start_matches('0').len() < RANDOM_DIGITS
            })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ToolResult;

    #[test]
    fn counters_are_told_from_random_ids() {
        for id in [
            "",
            "call_0",
            "call_a1b",
            "toolu_01A",
            "functions.Bash:3",
            "call_0000000000000007",
            "run_shell",
        ] {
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
            ..<_>::default()
        });
        let found = identities(&Request {
            results: &results,
            conversation: b"go",
            ..<_>::default()
        });
        let starts: Vec<u32> = found
            .iter()
            .map(|identity| u32::from_be_bytes(*identity.0.first_chunk().unwrap()))
            .collect();
        assert_eq!(starts, [3877336897, 534962406, 728332130]);
    }
}
