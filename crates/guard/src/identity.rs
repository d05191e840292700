//! The keys by which a result is recognised from one request to the next.
//!
//! Keys are stored, and live conversations depend on them. What is hashed must never change.

use std::collections::HashMap;

use blake3::{Hash, Hasher};
use toolspool_dialects::{Block, BlockKind};
use toolspool_records::batches::Identity;

use crate::{Request, ToolResult};

/// A run of this many letters is taken to be random. An id that is shorter than this is always
/// taken to be a counter.
const MIN_RANDOM_LETTERS: usize = 16;

/// A number with this many digits is taken to be a timestamp, or random.
const MIN_RANDOM_DIGITS: usize = 10;

/// A longer call id is hashed to make a place, since a database limits the size of a key.
const MAX_PLACE_BYTES: usize = 128;

/// The keys of one result.
pub(crate) struct Keys {
    /// No two results of a request have the same identity.
    pub identity: Identity,
    /// The identity under which format 1 of the store has the result. It covers less of the
    /// content, and is the same as `identity` for a result that is plain text.
    pub former_identity: Identity,
    /// Stands for the call, whatever its result holds.
    pub place: String,
    pub attachments_hash: Option<Identity>,
    /// How many of the attachments are images. They are counted here, so that each is read once.
    pub image_count: usize,
    /// Whether other conversations with the same opening have the same place.
    pub has_counter_id: bool,
}

/// The keys of each result in `request`.
pub(crate) fn keys(request: &Request) -> Vec<Keys> {
    let conversation = blake3::hash(request.conversation);
    let former_conversation = request.former_conversation.map(blake3::hash);
    let mut same_contents = Occurrences::default();
    let mut same_calls = Occurrences::default();

    let mut keys = Vec::with_capacity(request.results.len());
    for result in request.results {
        let call_id = blake3::hash(result.call_id.as_bytes());
        let has_counter_id = is_counter_like(result.call_id);
        // Other conversations have the same counters, but not the same random ids.
        let scope = if has_counter_id {
            &conversation.as_bytes()[..]
        } else {
            &[]
        };

        // One call id can come twice with the same text, and each occurrence needs its own verdict
        // and its own original.
        let text = blake3::hash(former_content(result));
        let content = [call_id.as_bytes(), text.as_bytes(), scope];
        let earlier = same_contents.count(hash_of(&content)).to_le_bytes();
        let identity_in = |scope| hash_of(&[call_id.as_bytes(), text.as_bytes(), scope, &earlier]);
        let text_identity = identity_in(scope);
        let former_identity = match &former_conversation {
            Some(former_scope) if has_counter_id => identity_in(former_scope.as_bytes()),
            _ => text_identity,
        };

        let earlier = same_calls.count(call_id);
        let is_unique = !has_counter_id && earlier == 0;
        let place = if is_unique && result.call_id.len() <= MAX_PLACE_BYTES {
            result.call_id.to_owned()
        } else {
            hash_of(&[call_id.as_bytes(), scope, &earlier.to_le_bytes()]).to_string()
        };

        let blocks: Vec<Block> = result
            .attachments
            .iter()
            .map(|json| Block::read(json))
            .collect();
        let images = blocks.iter().filter(|block| block.kind == BlockKind::Image);
        let attachments_hash = attachments_hash(&blocks);
        keys.push(Keys {
            identity: whole_identity(text_identity, result, attachments_hash),
            former_identity: Identity(former_identity.into()),
            place,
            attachments_hash,
            image_count: images.count(),
            has_counter_id,
        });
    }
    keys
}

/// The identity of the sighting of a conversation's opening.
pub(crate) fn of_opening(conversation: &[u8]) -> Identity {
    Identity(hash_of(&[b"opening ", conversation]).into())
}

/// The identity of the sighting of a tool call.
pub(crate) fn of_call(call_id: &str) -> Identity {
    Identity(hash_of(&[b"call ", call_id.as_bytes()]).into())
}

#[derive(Default)]
struct Occurrences(HashMap<Hash, u64>);

impl Occurrences {
    /// Counts one occurrence of `hash`, and returns how many came before it.
    fn count(&mut self, hash: Hash) -> u64 {
        let count = self.0.entry(hash).or_default();
        *count += 1;
        *count - 1
    }
}

fn hash_of(parts: &[&[u8]]) -> Hash {
    let mut hasher = Hasher::new();
    for part in parts {
        hasher.update(part);
    }
    hasher.finalize()
}

fn former_content<'a>(result: &ToolResult<'a>) -> &'a [u8] {
    result.former_text.unwrap_or(content(result))
}

fn content<'a>(result: &ToolResult<'a>) -> &'a [u8] {
    result.canonical.map_or(result.text, str::as_bytes)
}

/// Adds to `text_identity` the content that it does not cover.
fn whole_identity(
    text_identity: Hash,
    result: &ToolResult,
    attachments_hash: Option<Identity>,
) -> Identity {
    if attachments_hash.is_none() && result.former_text.is_none() {
        return Identity(text_identity.into());
    }
    let attachments = attachments_hash.map(|hash| hash.0).unwrap_or_default();
    let text = match result.former_text {
        Some(_) => content(result),
        None => &[],
    };
    Identity(hash_of(&[text_identity.as_bytes(), &attachments, text]).into())
}

fn attachments_hash(attachments: &[Block]) -> Option<Identity> {
    if attachments.is_empty() {
        return None;
    }
    let mut hasher = Hasher::new();
    for attachment in attachments {
        hasher.update(blake3::hash(&attachment.content).as_bytes());
    }
    Some(Identity(hasher.finalize().into()))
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
        let found = keys(&Request {
            results: &results,
            conversation: b"go",
            ..Request::default()
        });
        let starts: Vec<u32> = found
            .iter()
            .map(|keys| u32::from_be_bytes(*keys.identity.0.first_chunk().unwrap()))
            .collect();
        assert_eq!(starts, [3877336897, 534962406, 728332130]);
    }
}
