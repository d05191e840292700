//! Tells from an error's codes and words whether a tool result can have made the request invalid.
//!
//! Providers give few of these errors a code of their own, so most are known by a part of their
//! message. An error that matches nothing here has no verdict, and reaches the client as it is.

use super::errors::Report;
use crate::{BlockKind, Rejection, RejectionKind};

/// An error with one of these words may be a filter's, and a refusal is never answered by
/// reshaping the request.
const POLICY_WORDS: &[&str] = &["policy", "safety", "moderation", "inappropriate", "flagged"];

const TOO_MANY_TOKENS: &[&str] = &[
    "prompt is too long",
    "input is too long",
    "input token count",
    "exceed context limit",
    "maximum context length",
    "maximum prompt length",
    "model token limit",
    "range of input length",
    "exceeds the context",
    "exceeds the available context",
    "reduce the length of the messages",
    "context_length_exceeded",
    "context_window_exceeded",
];

const TOO_MANY_BLOCKS: &[&str] = &[
    "too many images",
    "too much media",
    "images, exceeding the maximum",
    "maximum number of images",
];

/// The last of these are OpenAI's codes, such as `invalid_image_format` and `image_too_large`.
const BAD_IMAGE: &[&str] = &[
    "process image",
    "process input image",
    "valid image",
    "image is not valid",
    "unsupported image",
    "support image",
    "image cannot be empty",
    "image exceeds",
    "image dimensions exceed",
    "match the provided media type",
    "media_type: input should be",
    ".image.source",
    "mime type: image/",
    "image_url",
    "invalid_image",
    "invalid_base64_image",
    "image_too_",
    "image_file",
    "image_parse_error",
    "unsupported_image",
    "download_image",
];

const BAD_DOCUMENT: &[&str] = &[
    "pdf specified",
    "process pdf",
    "pdf pages",
    "document has no pages",
    ".pdf.source",
    ".document.source",
    ".file_data",
    "badly formatted or corrupted",
];

const BAD_BLOCK: &[&str] = &[
    "all content must be type",
    "cannot be mixed with other content",
    "unsupported mime type",
    "match any of the expected tags",
];

const BAD_TEXT: &[&str] = &[
    "surrogate",
    "content cannot be empty if",
    "all blocks must be of that type",
];

const TOO_MANY_BYTES: &[&str] = &[
    "request_too_large",
    "string_above_max_length",
    "payload size exceeds",
    "too many total text bytes",
];

/// The messages that say no more than the status 400 does.
const BARE_MESSAGES: &[&str] = &[
    "",
    "bad request",
    "invalid request",
    "request contains an invalid argument",
];

/// The members of a request at which the path to a result starts.
const PATH_ROOTS: &[&str] = &["messages.", "messages[", "input[", "contents["];

/// The rejection that `report` is, if it is one.
pub(super) fn find(report: &Report) -> Option<Rejection> {
    let is_about_the_request = matches!(report.status, None | Some(400 | 413 | 422));
    let words = [&*report.message, &report.codes.join(" "), &report.param].join(" ");
    let may_be_a_refusal = POLICY_WORDS.iter().any(|word| words.contains(word));
    if !is_about_the_request || (may_be_a_refusal && report.status != Some(413)) {
        return None;
    }

    let kind = kind_of(report, &words)?;
    if matches!(kind, RejectionKind::Block(_)) && names_a_tool(&words) {
        return None;
    }
    // When a request has many images, each must be smaller. The image that this error names may be
    // an old one, which was fine until the newest were added.
    let path = if words.contains("many-image") {
        None
    } else {
        path_in(&report.param).or_else(|| path_in(&report.message))
    };
    Some(Rejection { kind, path })
}

fn kind_of(report: &Report, words: &str) -> Option<RejectionKind> {
    let says = |wordings: &[&str]| wordings.iter().any(|wording| words.contains(wording));
    let message = &report.message;
    let is_bare = BARE_MESSAGES.contains(&message.trim_end_matches('.'))
        || message.contains("400 bad request</");

    if says(TOO_MANY_TOKENS) {
        let excess = token_excess(message);
        Some(RejectionKind::TooManyTokens { excess })
    } else if says(TOO_MANY_BLOCKS) {
        Some(too_many_blocks(message))
    } else if says(BAD_DOCUMENT) {
        // A wrong media type has the same words for both kinds, so documents come first.
        Some(RejectionKind::Block(BlockKind::Document))
    } else if says(BAD_IMAGE) {
        Some(RejectionKind::Block(BlockKind::Image))
    } else if says(BAD_BLOCK) {
        Some(RejectionKind::Block(BlockKind::Other))
    } else if says(BAD_TEXT) {
        Some(RejectionKind::Text)
    } else if says(TOO_MANY_BYTES) || report.status == Some(413) {
        Some(RejectionKind::TooManyBytes)
    } else if is_bare && report.status == Some(400) {
        Some(RejectionKind::Unexplained)
    } else {
        None
    }
}

/// By how many tokens a request is too long, if `message` gives the count and the maximum.
fn token_excess(message: &str) -> Option<u64> {
    let message = from_wording(message, TOO_MANY_TOKENS);
    if let Some((count, max)) = inequality(message) {
        return count.checked_sub(max);
    }
    // Either the maximum comes first and the count is the largest of the rest, or the count comes
    // first and the maximum follows.
    let mut numbers = numbers(message);
    let first = numbers.next()?;
    Some(first.abs_diff(numbers.max()?))
}

fn too_many_blocks(message: &str) -> RejectionKind {
    let (count, max) = match inequality(from_wording(message, TOO_MANY_BLOCKS)) {
        Some((count, max)) => (Some(count), Some(max)),
        // As in "contains 51 images, exceeding the maximum of 50".
        None => match message.split_once("maximum") {
            Some((before, after)) => (numbers(before).last(), numbers(after).next()),
            None => (None, None),
        },
    };
    let excess = count
        .zip(max)
        .and_then(|(count, max)| count.checked_sub(max));
    RejectionKind::TooManyBlocks {
        max: max.map(|max| max as usize),
        excess: excess.map(|excess| excess as usize),
    }
}

/// `message` from the first of `wordings` on. What comes before may hold other numbers.
fn from_wording<'m>(message: &'m str, wordings: &[&str]) -> &'m str {
    let starts = wordings.iter().filter_map(|wording| message.find(wording));
    &message[starts.min().unwrap_or(0)..]
}

/// The two sides of an inequality such as "7 pages + 98 images > 100".
fn inequality(message: &str) -> Option<(u64, u64)> {
    let (left, right) = message.split_once(" > ")?;
    let sum = numbers(left).reduce(u64::saturating_add)?;
    Some((sum, numbers(right).next()?))
}

/// The whole numbers in `text` that are words of their own, unlike those in `gpt-4` or `req_01`.
fn numbers(text: &str) -> impl Iterator<Item = u64> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-.,".contains(c));
    words.filter_map(|word| word.trim_end_matches('.').replace(',', "").parse().ok())
}

/// Whether `text` has the path of a tool's definition, such as `tools.3` or `tools[3]`.
fn names_a_tool(text: &str) -> bool {
    let mut rests = text.split("tools").skip(1);
    rests.any(|rest| matches!(rest.as_bytes(), [b'.' | b'[', b'0'..=b'9', ..]))
}

/// The first path into a request's history that `text` holds.
fn path_in(text: &str) -> Option<String> {
    let start = PATH_ROOTS.iter().filter_map(|root| text.find(root)).min()?;
    let is_in_path = |c: char| c.is_ascii_alphanumeric() || "_.[]".contains(c);
    let path = text[start..].split(|c| !is_in_path(c)).next()?;
    Some(path.to_owned())
}
