//! Builds a [`Request`] from what an API's dialect finds, in the order of the conversation.

use std::borrow::Cow;
use std::collections::HashMap;

use memchr::memmem;
use toolspool_json::Json;

use crate::content::{Content, has_words, text_of};
use crate::edit::{Slot, TextPart, string_of_part};
use crate::{Request, ToolResult};

/// Where a result cannot hold images, opencode and pi put them in a user message that follows the
/// results, under a line such as "Attached image(s) from tool result:".
const MOVED_MEDIA_HEADING: (&str, &str) = ("Attached ", " from tool result:");

/// Claude Code puts reminders between these tags. When the model is switched, it moves them into or
/// out of the first user message.
const REMINDER_TAGS: (&[u8], &[u8]) = (b"<system-reminder>", b"</system-reminder>");

/// A request that is being read.
pub(crate) struct Reader<'a> {
    pub request: Request<'a>,
    calls: HashMap<Cow<'a, str>, KnownCall<'a>>,
}

#[derive(Clone, Default)]
struct KnownCall<'a> {
    tool: Cow<'a, str>,
    for_code: bool,
}

impl<'a> Reader<'a> {
    pub fn new(request: Request<'a>) -> Self {
        Self {
            request,
            calls: HashMap::new(),
        }
    }

    pub fn finish(mut self) -> Request<'a> {
        self.request.round_start = self.request.round_start.min(self.request.answered);
        self.request
    }

    /// Records that the model has answered every result so far.
    pub fn add_assistant_turn(&mut self) {
        self.request.answered = self.request.results.len();
    }

    /// Records text of the user's or the model's, or the model's reasoning.
    pub fn add_words(&mut self) {
        self.request.round_start = self.request.results.len();
    }

    /// Records an assistant's message that has this content.
    pub fn add_assistant_message(&mut self, content: Json) {
        self.add_assistant_turn();
        if has_words(content) {
            self.add_words();
        }
    }

    /// Records a user message. The first one is the opening, unless a history id has been set.
    pub fn add_user_message(&mut self, content: Json<'_, 'a>, text_part: TextPart) {
        if self.request.opening.is_none() {
            self.set_opening(text_of(content));
        }
        if holds_moved_media(content) {
            let blocks = content.items();
            self.attach(blocks.filter(|part| is_media(*part)), text_part);
        } else if has_words(content) {
            self.add_words();
        }
    }

    fn set_opening(&mut self, text: Cow<'a, [u8]>) {
        match without_reminders(&text) {
            Some(own_words) => {
                self.request.opening = Some(Cow::Owned(own_words));
                self.request.former_opening = Some(text);
            }
            None => self.request.opening = Some(text),
        }
    }

    /// Records the id under which the provider holds the history, if `id` has any text.
    pub fn set_history_id(&mut self, id: Json<'_, 'a>) {
        if id.has_text() {
            self.request.opening = Some(id.bytes());
        }
    }

    /// Records a tool that the model is offered, if its definition has a name.
    pub fn add_tool(&mut self, definition: Json<'_, 'a>) {
        let name = definition.get("name");
        if name.has_text() {
            let request = &mut self.request;
            request.tools.push(name.text());
            request.definitions.push(&request.body[definition.span()]);
        }
    }

    /// Records a tool call, so that its result can be given the tool's name and its caller.
    pub fn add_call(&mut self, id: Json<'_, 'a>, tool: Cow<'a, str>, for_code: bool) {
        self.calls.insert(id.text(), KnownCall { tool, for_code });
    }

    /// The tool of the call that has this id. It is empty if the request has no such call.
    pub fn tool_of(&self, call_id: Json) -> &str {
        self.calls
            .get(&*call_id.text())
            .map_or("", |call| &call.tool)
    }

    /// Records a result. If `tool` has no text, the name comes from the call that has this id.
    pub fn add_result(
        &mut self,
        call_id: Json<'_, 'a>,
        tool: Json<'_, 'a>,
        content: Content<'a>,
    ) -> &mut ToolResult<'a> {
        let call_id = call_id.text();
        let call = self.calls.get(&call_id).cloned().unwrap_or_default();
        let tool = if tool.has_text() {
            tool.text()
        } else {
            call.tool
        };
        let body = self.request.body;
        let attachments = content.attachments.into_iter().map(|span| &body[span]);

        self.request.results.push_mut(ToolResult {
            call_id,
            tool,
            text: content.text,
            canonical: content.canonical,
            former_text: content.former_text,
            has_text_in_blocks: content.has_text_in_blocks,
            attachments: attachments.collect(),
            failed: false,
            running: false,
            for_code: call.for_code,
            slot: content.slot,
        })
    }

    /// Records `blocks`, which follow the results of a round, as attachments of its last result.
    pub fn attach<'i>(&mut self, blocks: impl Iterator<Item = Json<'i, 'a>>, text_part: TextPart) {
        let request = &mut self.request;
        let Some(result) = request.results[request.answered..].last_mut() else {
            return;
        };
        let first_index = result.attachments.len();
        let mut spans = Vec::new();
        for block in blocks {
            result.attachments.push(&request.body[block.span()]);
            spans.push(block.span());
        }

        if let Slot::Followed { blocks, .. } = &mut result.slot {
            blocks.extend(spans);
            return;
        }
        let own_slot = std::mem::replace(&mut result.slot, Slot::Values(Vec::new()));
        result.slot = Slot::Followed {
            result: Box::new(own_slot),
            first_index,
            blocks: spans,
            text_part,
        };
    }
}

/// `text` without its reminders and the whitespace around them, or `None` if it has none.
pub fn without_reminders(text: &[u8]) -> Option<Vec<u8>> {
    let (start_tag, end_tag) = REMINDER_TAGS;
    let mut own_words = Vec::new();
    let mut rest = text;
    while let Some(start) = memmem::find(rest, start_tag)
        && let Some(length) = memmem::find(&rest[start..], end_tag)
    {
        own_words.extend_from_slice(rest[..start].trim_ascii());
        rest = &rest[start + length + end_tag.len()..];
    }
    if rest.len() == text.len() {
        return None;
    }
    own_words.extend_from_slice(rest.trim_ascii());
    Some(own_words)
}

fn holds_moved_media(content: Json) -> bool {
    let (start, end) = MOVED_MEDIA_HEADING;
    content.items().any(|part| {
        let heading = string_of_part(part).raw();
        let [b'"', heading @ .., b'"'] = heading else {
            return false;
        };
        heading.starts_with(start.as_bytes()) && heading.ends_with(end.as_bytes())
    })
}

fn is_media(part: Json) -> bool {
    !string_of_part(part).is_string() && !part.get("type").is("tool_result")
}
