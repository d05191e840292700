//! The tool results in a request.

use std::borrow::Cow;
use std::collections::HashMap;

use toolspool_json::{Document, Json};

use crate::Api;
use crate::content::{Content, text_of};
use crate::slot::{Replacement, Slot};

/// The parts of a request that concern tool results. They borrow from the request's body.
#[derive(Default)]
pub struct Request<'a> {
    body: &'a str,
    /// Every tool result in the request, oldest first.
    pub results: Vec<ToolResult<'a>>,
    /// How many of the results are followed by an assistant turn. The others are the newest batch.
    pub answered: usize,
    /// The text of the first user message. If the provider holds the history, this is instead the
    /// id that stands for the history.
    pub opening: Option<Cow<'a, [u8]>>,
    /// The names of the tools that the model is offered.
    pub tools: Vec<Cow<'a, str>>,
    /// Whether the body asks for a stream. A request to Gemini asks in its path instead.
    pub streamed: bool,
    /// Whether the provider stores this request's input, so that it must not be sent twice.
    pub held_by_provider: bool,
    /// Whether the request carries a token that is valid only for a body that was sent before.
    pub repeats_a_body: bool,
    /// The tool of each call, by call id.
    calls: HashMap<Cow<'a, str>, Cow<'a, str>>,
}

/// One result of one tool call.
pub struct ToolResult<'a> {
    /// The id of the call. It is empty if the request gives none.
    pub call_id: Cow<'a, str>,
    /// The name of the tool. It is empty if neither the result nor a call in the request gives it.
    pub tool: Cow<'a, str>,
    /// The result's text. It is UTF-8, except that it may hold lone surrogates.
    pub text: Cow<'a, [u8]>,
    /// If the result is JSON data and not a string, this is a spelling of the data that does not
    /// depend on key order or whitespace.
    pub canonical: Option<String>,
    /// The JSON of each image, file or other block that is not text.
    pub attachments: Vec<&'a str>,
    /// Whether the request marks the result as an error.
    pub failed: bool,
    slot: Slot,
}

impl<'a> Request<'a> {
    /// Reads the body of a request to `api`, or returns `None` if the body is not JSON.
    pub fn parse(api: Api, body: &'a [u8]) -> Option<Self> {
        let body = str::from_utf8(body).ok()?;
        let document = Document::strict(body)?;
        let mut request = Self {
            body,
            streamed: document.root().get("stream").is_true(),
            ..Self::default()
        };
        (api.dialect().read_request)(document.root(), &mut request);
        Some(request)
    }

    /// The body with some results replaced and every other byte as it came, or `None` if there is
    /// nothing to replace. `replacements` are in the order of [`Self::results`].
    pub fn replace<'t>(
        &self,
        replacements: impl IntoIterator<Item = Option<Replacement<'t>>>,
    ) -> Option<String> {
        let mut edits = Vec::new();
        for (result, replacement) in self.results.iter().zip(replacements) {
            if let Some(replacement) = replacement {
                result.slot.fill(self.body, replacement, &mut edits);
            }
        }
        if edits.is_empty() {
            return None;
        }

        edits.sort_by_key(|edit| edit.span.start);
        let mut pieces = Vec::new();
        let mut position = 0;
        for edit in &edits {
            pieces.push(&self.body[position..edit.span.start]);
            pieces.push(&edit.text);
            position = edit.span.end;
        }
        pieces.push(&self.body[position..]);
        Some(pieces.concat())
    }
}

/// The methods with which an API's reader reports what it finds, in the order of the conversation.
impl<'a> Request<'a> {
    /// Records that the model has answered every result so far.
    pub(crate) fn add_assistant_turn(&mut self) {
        self.answered = self.results.len();
    }

    /// Records a user message. The first one is the opening, unless a history id has been set.
    pub(crate) fn add_user_turn(&mut self, content: Json<'_, 'a>) {
        if self.opening.is_none() {
            self.opening = Some(text_of(content));
        }
    }

    /// Records the id under which the provider holds the history, if `id` has any text.
    pub(crate) fn set_history_id(&mut self, id: Json<'_, 'a>) {
        if id.has_text() {
            self.opening = Some(id.bytes());
        }
    }

    /// Records a tool that the model is offered, if `name` has any text.
    pub(crate) fn add_tool(&mut self, name: Json<'_, 'a>) {
        if name.has_text() {
            self.tools.push(name.text());
        }
    }

    /// Records a tool call, so that its result can be given the tool's name.
    pub(crate) fn add_call(&mut self, id: Json<'_, 'a>, tool: Cow<'a, str>) {
        self.calls.insert(id.text(), tool);
    }

    /// Records a result. If `tool` has no text, the name comes from the call that has this id.
    pub(crate) fn add_result(
        &mut self,
        call_id: Json<'_, 'a>,
        tool: Json<'_, 'a>,
        content: Content<'a>,
    ) -> &mut ToolResult<'a> {
        let call_id = call_id.text();
        let tool = if tool.has_text() {
            tool.text()
        } else {
            self.calls.get(&call_id).cloned().unwrap_or_default()
        };
        let body = self.body;
        let attachments = content.attachments.into_iter().map(|span| &body[span]);

        self.results.push_mut(ToolResult {
            call_id,
            tool,
            text: content.text,
            canonical: None,
            attachments: attachments.collect(),
            failed: false,
            slot: content.slot,
        })
    }
}
