//! The tool results in a request.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::Api;
use crate::json::{Document, Json};
use crate::slot::{Content, Replacement, Slot};

/// What a request holds that concerns tool results. It borrows from the body.
#[derive(Default)]
pub struct Request<'a> {
    body: &'a str,
    /// Oldest first.
    pub results: Vec<ToolResult<'a>>,
    /// How many of the results an assistant turn follows. The others are the newest batch.
    pub answered: usize,
    /// The text of the first user message or, where the provider holds the history, the id that stands for it.
    pub opening: Option<Cow<'a, [u8]>>,
    /// The names of the tools that the model is offered.
    pub tools: Vec<Cow<'a, str>>,
    /// The body asks for a stream. Gemini asks in the path instead.
    pub streamed: bool,
    /// The provider keeps this request's input, so it must not be sent twice.
    pub held_by_provider: bool,
    /// It carries a token that is valid only for a body that was sent before.
    pub repeats_a_body: bool,
    /// Tool names by call id.
    calls: HashMap<Cow<'a, str>, Cow<'a, str>>,
}

/// One result of one tool call.
pub struct ToolResult<'a> {
    /// Empty where the request gives none.
    pub call_id: Cow<'a, str>,
    /// Empty where the request does not hold the call.
    pub tool: Cow<'a, str>,
    /// UTF-8, but for lone surrogates.
    pub text: Cow<'a, [u8]>,
    /// For a result that is JSON data and not a string: a spelling that key order and white space do not change.
    pub canonical: Option<String>,
    /// The JSON of each image, file or other block that is not text.
    pub attachments: Vec<&'a str>,
    pub failed: bool,
    slot: Slot,
}

impl<'a> Request<'a> {
    /// Gives nothing for a body that is not JSON.
    pub fn parse(api: Api, body: &'a [u8]) -> Option<Self> {
        let document = Document::parse(body)?;
        let mut request = Self {
            body: document.text(),
            ..Self::default()
        };
        request.streamed = document.root().get("stream").is_true();
        (api.dialect().read_request)(document.root(), &mut request);
        Some(request)
    }

    /// The body with some results replaced, and every other byte as it came. `replacements` follow
    /// [`Self::results`]. Gives nothing when there is nothing to replace.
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
        edits.sort_by_key(|(span, _)| span.start);
        let (mut pieces, mut at) = (Vec::new(), 0);
        for (span, new) in &edits {
            pieces.extend([&self.body[at..span.start], new]);
            at = span.end;
        }
        pieces.push(&self.body[at..]);
        Some(pieces.concat())
    }

    pub(crate) fn assistant_turn(&mut self) {
        self.answered = self.results.len();
    }

    pub(crate) fn user_turn(&mut self, content: Json<'_, 'a>) {
        self.opening
            .get_or_insert_with(|| crate::slot::text_of(content));
    }

    /// Where the provider holds the history, the id of its end names the conversation.
    pub(crate) fn continues(&mut self, id: Json<'_, 'a>) {
        if id.has_text() {
            self.opening = Some(id.bytes());
        }
    }

    pub(crate) fn call(&mut self, id: Json<'_, 'a>, tool: Cow<'a, str>) {
        self.calls.insert(id.word(), tool);
    }

    pub(crate) fn offer(&mut self, name: Json<'_, 'a>) {
        self.tools.extend(name.has_text().then(|| name.word()));
    }

    /// `name` is the tool's, where the result itself gives it.
    pub(crate) fn result(
        &mut self,
        id: Json<'_, 'a>,
        name: Json<'_, 'a>,
        content: Content<'a>,
    ) -> &mut ToolResult<'a> {
        let call_id = id.word();
        let tool = if name.has_text() {
            name.word()
        } else {
            self.calls.get(&call_id).cloned().unwrap_or_default()
        };
        let Content {
            text,
            attachments,
            slot,
        } = content;
        self.results.push_mut(ToolResult {
            call_id,
            tool,
            text,
            canonical: None,
            attachments,
            failed: false,
            slot,
        })
    }
}
