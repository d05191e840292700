//! What `generateContent` and Interactions share: their vendor, and results that are JSON objects.

use toolspool_json::Json;

use crate::content::Content;
use crate::edit::Slot;
use crate::reader::Reader;

pub(super) const VENDOR: &str = "https://generativelanguage.googleapis.com";

/// Clients often make a tool's output the only member of an object, under one of these names.
const OUTPUT_MEMBERS: [&str; 4] = ["output", "error", "result", "content"];

/// The result of a computer action is invalid without those of these members that it came with.
const COMPUTER_MEMBERS: [&str; 3] = ["url", "current_url", "safety_acknowledgement"];

/// Whether `tool` is the provider's own, and so is not among the functions that the request defines.
pub(super) fn is_built_in(tool: &str, reader: &Reader) -> bool {
    reader.request.definition_of(tool).is_empty()
}

/// Reads the tool's output within the object `response`. A replacement leaves it an object.
pub(super) fn read_output<'a>(
    response: Json<'_, 'a>,
    failed: bool,
    is_computer_action: bool,
) -> Content<'a> {
    let member_count = response.members().count();
    let mut outputs = OUTPUT_MEMBERS.iter().map(|name| response.get(name));
    let output = outputs.find(|output| output.exists());
    let alone = |output: Json<'_, 'a>| Content::of_data(output, Slot::Values(vec![output.span()]));
    if let (1, Some(output)) = (member_count, output) {
        return alone(output);
    }

    let slot = Slot::Wrapped {
        span: response.span(),
        prefix: object_prefix(response, failed, is_computer_action),
        suffix: "}",
    };
    let whole = Content::of_data(response, slot);

    // The AI SDK puts the tool's name beside its output.
    let content = response.get("content");
    if member_count == 2 && response.get("name").is_string() && content.exists() {
        return alone(content).formerly(whole);
    }
    whole
}

/// The start of the object that replaces `response`, up to the value of its last member.
pub(super) fn object_prefix(response: Json, failed: bool, is_computer_action: bool) -> String {
    let mut prefix = String::from("{");
    for name in COMPUTER_MEMBERS {
        let value = response.get(name);
        if is_computer_action && value.exists() {
            prefix += &format!("\"{name}\":{},", String::from_utf8_lossy(value.raw()));
        }
    }
    prefix + if failed { "\"error\":" } else { "\"output\":" }
}
