//! The parts of a result that a model may be shown, and whether they fit the budget.
//!
//! A result can carry its content twice: as text blocks, and as structured data. These are called
//! its two copies.

use std::borrow::Cow;

use toolspool_dialects::text_file;
use toolspool_json::{self as json, Json};
use toolspool_results::MAX_MESSAGE_BYTES;
use toolspool_view::Budget;

use crate::message;

/// The key in a result's `_meta` under which a server lists the names of the kept fields.
pub(super) const MARKS_KEY: &str = "toolspool/keep_when_withheld";

/// The bytes that are set aside for the receipt and the notes, before a summary or an embedded
/// resource takes its share of the budget.
pub(super) const FRAME_BYTES: usize = 640;

/// The longest escape, such as `\u001b`, takes this many bytes for one byte of text.
const MAX_ESCAPE_BYTES: usize = 6;

/// The content of a tool result or of a JSON-RPC error.
pub(super) struct Payload<'a> {
    /// The text blocks, joined by line feeds.
    pub text: Cow<'a, [u8]>,
    /// How many line feeds were added to join the blocks.
    separators: usize,
    /// The JSON of a result's `structuredContent` or an error's `data`, or else empty.
    pub data: &'a [u8],
    /// The name of the member that `data` came from.
    pub data_name: &'static str,
    /// The URIs of the embedded resources whose text is part of `text`.
    pub resources: Vec<String>,
    /// The JSON of the blocks that go to the client as they are, such as images.
    pub passing_blocks: Vec<&'a [u8]>,
    /// How many of the passing blocks come before the view.
    pub view_position: usize,
    /// Whether this is an error, or a result with `isError`.
    pub failed: bool,
    /// The kept fields, as a JSON object.
    pub kept_fields: Option<String>,
    /// The part of the budget that the passing blocks leave.
    pub budget: Budget,
}

impl<'a> Payload<'a> {
    /// If the result `feeds_widget`, its structured content is not for a model and does not count.
    pub fn of_result(result: Json<'_, 'a>, budget: Budget, feeds_widget: bool) -> Self {
        let failed = result.get("isError").is_true();
        let mut payload = Self::without_text(result, "structuredContent", failed, budget);
        payload.add_blocks(result.get("content"));
        payload.kept_fields = payload.find_kept_fields(result.get("_meta").get(MARKS_KEY));
        if feeds_widget {
            payload.data = &[];
        }
        payload
    }

    pub fn of_error(error: Json<'_, 'a>, budget: Budget) -> Self {
        Self {
            text: error.get("message").bytes(),
            ..Self::without_text(error, "data", true, budget)
        }
    }

    /// Whether the result must be stored and answered with a view. The gateway finds kept fields
    /// through a receipt, so a result that marks some needs a view at any size.
    pub fn needs_view(&self) -> bool {
        self.kept_fields.is_some() || !self.fits()
    }

    /// The size that counts in the statistics. Most clients show only one of the two copies.
    pub fn larger_copy_bytes(&self) -> usize {
        self.text.len().max(self.data.len())
    }

    /// Whether the text says all that the data does. That is so if the text is the same JSON, or is
    /// the only value inside the data.
    pub fn text_repeats_data(&self) -> bool {
        // Even with every byte escaped, the text could not fill longer data, so such data is not
        // read.
        if self.data.len() > MAX_ESCAPE_BYTES * self.text.len() + FRAME_BYTES {
            return false;
        }
        if without_whitespace(self.data).eq(without_whitespace(&self.text)) {
            return true;
        }

        let data = message::parse(self.data);
        let mut children = data.root().children();
        let Some(first) = children.next() else {
            return false;
        };
        let is_only_child = children.next().is_none();
        is_only_child && first.value.is_string() && first.value.bytes() == self.text
    }

    fn without_text(
        outcome: Json<'_, 'a>,
        data_name: &'static str,
        failed: bool,
        mut budget: Budget,
    ) -> Self {
        if failed {
            let excess = budget.bytes().saturating_sub(MAX_MESSAGE_BYTES);
            budget = budget.less(excess, 0);
        }
        let data = outcome.get(data_name);
        Self {
            text: Cow::default(),
            separators: 0,
            data: if data.is_set() { data.raw() } else { &[] },
            data_name,
            resources: Vec::new(),
            passing_blocks: Vec::new(),
            view_position: 0,
            failed,
            kept_fields: None,
            budget,
        }
    }

    /// Sorts the blocks of `content` into the text and the blocks that pass.
    ///
    /// A model reads an embedded resource as text too. Resources pass for as long as they fit in a
    /// quarter of the budget, and what they take is no longer available to the view.
    fn add_blocks(&mut self, content: Json<'_, 'a>) {
        let mut resource_budget = self.budget.less(FRAME_BYTES, 0).share(1, 4);
        let mut texts = Vec::new();
        for block in content.items() {
            let Some(text) = text_of_block(block) else {
                self.passing_blocks.push(block.raw());
                continue;
            };

            if block.get("type").is("resource") {
                if resource_budget.holds(&text) {
                    let text = String::from_utf8_lossy(&text);
                    resource_budget = resource_budget.after(&text);
                    self.budget = self.budget.after(&text);
                    self.passing_blocks.push(block.raw());
                    continue;
                }
                let uri = block.get("resource").get("uri").text();
                self.resources.push(uri.into_owned());
            }

            if texts.is_empty() {
                self.view_position = self.passing_blocks.len();
            }
            texts.push(text);
        }

        if texts.len() > 1 {
            self.separators = texts.len() - 1;
            self.text = Cow::Owned(texts.join(&b'\n'));
        } else {
            self.text = texts.pop().unwrap_or_default();
        }
    }

    /// Whether the payload fits the budget. Both copies count, since some clients show both.
    fn fits(&self) -> bool {
        let bytes = self.text.len() - self.separators + self.data.len();
        if bytes > self.budget.bytes() {
            return false;
        }
        let text = self.text.strip_suffix(b"\n").unwrap_or(&self.text);
        let lines = memchr::memchr_iter(b'\n', text).count() + 1;
        lines <= self.budget.lines()
    }

    /// The members that `marks` names, as a JSON object. They come from the data or, if there is no
    /// data, from the text.
    fn find_kept_fields(&self, marks: Json) -> Option<String> {
        if self.failed || !marks.is_array() {
            return None;
        }
        let source = if self.data.is_empty() {
            message::parse(&self.text)
        } else {
            message::parse(self.data)
        };

        let names: Vec<_> = marks.items().map(Json::text).collect();
        let mut fields: Vec<(&str, &[u8])> = Vec::new();
        for name in &names {
            let value = source.root().get(name);
            if value.exists() && fields.iter().all(|(earlier, _)| earlier != name) {
                fields.push((name, value.raw()));
            }
        }
        if fields.is_empty() {
            return None;
        }
        Some(String::from_utf8_lossy(&json::object(&fields)).into_owned())
    }
}

/// Whether `block` names its audience, and the model is not in it.
pub(super) fn is_for_user_only(block: Json) -> bool {
    let audience = block.get("annotations").get("audience");
    let names_user = audience.items().any(|role| role.is("user"));
    names_user && !audience.items().any(|role| role.is("assistant"))
}

/// The JSON of a block that holds `text`.
pub(super) fn text_block(text: &str) -> Vec<u8> {
    let text = json::quoted(text);
    json::object(&[("type", b"\"text\""), ("text", text.as_bytes())])
}

/// The text that a model reads in a text block or an embedded resource. Any other block has none.
fn text_of_block<'a>(block: Json<'_, 'a>) -> Option<Cow<'a, [u8]>> {
    if is_for_user_only(block) {
        return None;
    }
    let text = match &*block.get("type").bytes() {
        b"text" => block.get("text"),
        b"resource" => block.get("resource").get("text"),
        _ => return None,
    };
    if text.is_string() {
        return Some(text.bytes());
    }
    text_file(block).map(Cow::Owned)
}

fn without_whitespace(bytes: &[u8]) -> impl Iterator<Item = &u8> {
    bytes.iter().filter(|byte| !byte.is_ascii_whitespace())
}
