//! The tool results in a request.

use std::borrow::Cow;

use toolspool_json::{Document, Json};

use crate::edit::{self, Original, Replacement, Slot};
use crate::reader::Reader;
use crate::{Api, Block, BlockKind, Rejection, RejectionKind};

/// The parts of a request that concern tool results. They borrow from the request's body.
#[derive(Default)]
pub struct Request<'a> {
    pub(crate) body: &'a str,
    /// Every tool result in the request, oldest first.
    pub results: Vec<ToolResult<'a>>,
    /// How many of the results are followed by an assistant turn. The others are the newest batch.
    pub answered: usize,
    /// How many of the answered results are followed by a user's text, or by a model's text or
    /// reasoning. Between the later ones there are only calls.
    pub round_start: usize,
    /// How many of the results are followed by thinking whose signature covers them.
    pub signed: usize,
    /// The text of the first user message, without the reminders that its client may change. If the
    /// provider holds the history, this is instead the id that stands for the history.
    pub opening: Option<Cow<'a, [u8]>>,
    /// The opening with its reminders, as a store of format 1 has it, if it has any.
    pub former_opening: Option<Cow<'a, [u8]>>,
    /// The names of the tools that the model is offered.
    pub tools: Vec<Cow<'a, str>>,
    /// The JSON that defines each of `tools`.
    pub(crate) definitions: Vec<&'a str>,
    /// Whether the body asks for a stream. A request to `generateContent` asks in its path instead.
    pub streamed: bool,
    /// Whether the request only warms the prompt cache, so that the model generates nothing.
    pub warms_cache: bool,
    /// Whether the provider stores this request's input, so that it must not be sent twice.
    pub held_by_provider: bool,
    /// Whether the provider may store the response, so that a later request can have results
    /// without their calls.
    pub may_be_continued: bool,
    /// Whether the request carries a token that is valid only for a body that was sent before.
    pub repeats_a_body: bool,
}

/// One result of one tool call. A call that ran several commands has one result for each.
pub struct ToolResult<'a> {
    /// The id of the call. It is empty if the request gives none.
    pub call_id: Cow<'a, str>,
    /// The name of the tool. It is empty if neither the result nor a call in the request gives it.
    pub tool: Cow<'a, str>,
    /// The result's text, with that of its documents, search results and resources. It is UTF-8,
    /// except that it may hold lone surrogates.
    pub text: Cow<'a, [u8]>,
    /// If the result is JSON data and not a string, this is a spelling of the data that does not
    /// depend on key order or whitespace.
    pub canonical: Option<String>,
    /// What stood for the result in its identity in a store of format 1, if that was neither
    /// `canonical` nor `text`.
    pub former_text: Option<Cow<'a, [u8]>>,
    /// Whether a part of `text` is in blocks of other types, such as documents.
    pub has_text_in_blocks: bool,
    /// The JSON of each image, file or other block that is not text.
    pub attachments: Vec<&'a str>,
    /// Whether the request marks the result as an error.
    pub failed: bool,
    /// Whether the request marks the call as still running.
    pub running: bool,
    /// Whether the result belongs to code that the model wrote, and is not for the model to read.
    pub for_code: bool,
    pub(crate) slot: Slot,
}

impl<'a> Request<'a> {
    /// Reads the body of a request to `api`, or returns `None` if the body is not JSON.
    pub fn parse(api: Api, body: &'a [u8]) -> Option<Self> {
        let body = str::from_utf8(body).ok()?;
        let document = Document::strict(body)?;
        let mut reader = Reader::new(Self {
            body,
            streamed: document.root().get("stream").is_true(),
            ..Self::default()
        });
        (api.dialect().read_request)(document.root(), &mut reader);
        Some(reader.finish())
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
                let original = Original {
                    body: self.body,
                    text: &result.text,
                };
                result.slot.fill(original, replacement.into(), &mut edits);
            }
        }
        if edits.is_empty() {
            return None;
        }
        Some(edit::apply(self.body, edits))
    }

    /// The JSON that defines the tool `name`. It is empty if the model is offered no such tool.
    pub fn definition_of(&self, name: &str) -> &'a str {
        match self.tools.iter().position(|tool| tool == name) {
            Some(index) => self.definitions[index],
            None => "",
        }
    }

    /// The attachment that `rejection` names: the index of its result, and its own index there.
    ///
    /// A provider may count messages and blocks in its own way. So a path counts only if every
    /// index in it exists, and it ends in an attachment of the kind that was rejected.
    pub fn named_block(&self, rejection: &Rejection) -> Option<(usize, usize)> {
        let RejectionKind::Block(kind) = rejection.kind else {
            return None;
        };
        let document = Document::strict(self.body)?;
        let values = follow(document.root(), rejection.path.as_deref()?)?;
        let address = values.last()?.raw().as_ptr();

        for (result_index, result) in self.results.iter().enumerate() {
            for (index, json) in result.attachments.iter().enumerate() {
                let is_named = json.as_bytes().as_ptr_range().contains(&address);
                if is_named && (kind == BlockKind::Other || Block::read(json).kind == kind) {
                    return Some((result_index, index));
                }
            }
        }
        None
    }

    /// Whether `rejection` names a block, such as a document, that is all text and so is no attachment.
    pub fn names_text(&self, rejection: &Rejection) -> bool {
        let (RejectionKind::Block(_), Some(path)) = (rejection.kind, &rejection.path) else {
            return false;
        };
        let Some(document) = Document::strict(self.body) else {
            return false;
        };
        let mut values = follow(document.root(), path).into_iter().flatten();
        values.any(|value| edit::embedded_text(value).is_some())
    }
}

/// The values along a path such as `input[3].output[1]` or `messages.3.content.1`.
fn follow<'i, 'a>(root: Json<'i, 'a>, path: &str) -> Option<Vec<Json<'i, 'a>>> {
    let mut values = Vec::new();
    let mut value = root;
    for step in path.split(['.', '[', ']']) {
        if let Ok(index) = step.parse() {
            value = value.items().nth(index)?;
            values.push(value);
            continue;
        }
        // A path spells names in snake case, and also has steps that only name a block's type.
        let name = step.replace('_', "");
        let mut members = value.members();
        let is_named = |own: &str| own.replace('_', "").eq_ignore_ascii_case(&name);
        if let Some(member) = members.find(|member| is_named(&member.name.text())) {
            value = member.value;
            values.push(value);
        }
    }
    Some(values)
}
