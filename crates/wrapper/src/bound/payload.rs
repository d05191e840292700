//! The parts of a result that a model may be shown, and whether they are too much.

use std::borrow::Cow;

use toolspool_results::MAX_MESSAGE_BYTES;
use toolspool_view::Budget;

use crate::json::Json;

pub(super) const MARKS_KEY: &str = "toolspool/keep_when_withheld";

/// Whatever else takes a share of the budget leaves this much for the receipt and the notes.
pub(super) const FRAME_BYTES: usize = 640;

pub(super) struct Payload<'a> {
    /// The text blocks, with a line end between two.
    pub text: Cow<'a, [u8]>,
    /// How many line ends were put between blocks.
    separators: usize,
    /// `structuredContent` or an error's `data`, as JSON. Empty if there is none.
    pub data: &'a [u8],
    /// What the protocol calls `data`.
    pub data_name: &'static str,
    /// The embedded resources whose text is in `text`.
    pub resources: Vec<String>,
    /// The blocks that go on as they are.
    pub passing: Vec<&'a [u8]>,
    /// How many of those come before the view.
    pub place: usize,
    pub failed: bool,
    /// The kept fields, as a JSON object.
    pub kept: Option<String>,
    /// What the passing blocks leave of the budget.
    pub room: Budget,
}

impl<'a> Payload<'a> {
    pub fn of_result(result: &Json<'a>, budget: Budget) -> Self {
        let failed = result.get("isError").raw() == b"true";
        let mut payload = Self::new(
            &result.get("structuredContent"),
            "structuredContent",
            failed,
            budget,
        );
        let blocks = Some(result.get("content"))
            .filter(Json::is_array)
            .unwrap_or_default()
            .inside();
        let (mut texts, mut place) = (Vec::new(), None);
        // An embedded resource is text to a model too. Small ones pass, at the view's expense.
        let mut spare = payload.room.less(FRAME_BYTES, 0).share(1, 4);
        for block in blocks.iter() {
            let (kind, resource) = (block.get("type"), block.get("resource"));
            let text = if kind.is("resource") {
                resource.get("text")
            } else {
                block.get("text")
            };
            let text = (text.is_string() && (kind.is("text") || kind.is("resource")))
                .then(|| text.bytes());
            match text {
                None => payload.passing.push(block.raw()),
                Some(text) if kind.is("resource") && spare.holds(&text) => {
                    (spare, payload.room) = (after(spare, &text), after(payload.room, &text));
                    payload.passing.push(block.raw());
                }
                Some(text) => {
                    payload
                        .resources
                        .extend(kind.is("resource").then(|| resource.get("uri").word()));
                    place.get_or_insert(payload.passing.len());
                    texts.push(text);
                }
            }
        }
        payload.separators = texts.len().saturating_sub(1);
        payload.place = place.unwrap_or(0);
        payload.text = if payload.separators == 0 {
            texts.pop().unwrap_or_default()
        } else {
            texts.join(&b'\n').into()
        };
        payload.kept = payload.kept_fields(&result.get("_meta").get(MARKS_KEY));
        payload
    }

    /// Of a JSON-RPC error.
    pub fn of_error(error: &Json<'a>, budget: Budget) -> Self {
        Self {
            text: error.get("message").bytes(),
            ..Self::new(&error.get("data"), "data", true, budget)
        }
    }

    fn new(data: &Json<'a>, data_name: &'static str, failed: bool, budget: Budget) -> Self {
        Self {
            text: Cow::default(),
            separators: 0,
            data: if data.is_set() { data.raw() } else { &[] },
            data_name,
            resources: Vec::new(),
            passing: Vec::new(),
            place: 0,
            failed,
            kept: None,
            room: if failed {
                budget.less(budget.bytes().saturating_sub(MAX_MESSAGE_BYTES), 0)
            } else {
                budget
            },
        }
    }

    /// The gateway finds kept fields through a receipt, so a result that marks some gets one at any size.
    pub fn needs_view(&self) -> bool {
        self.kept.is_some() || !self.fits()
    }

    /// Its length. Most clients show only one of the two.
    pub fn larger_copy(&self) -> usize {
        self.text.len().max(self.data.len())
    }

    /// Both copies count, since some clients show both. The line ends that were put between blocks take no bytes.
    fn fits(&self) -> bool {
        let bytes = self.text.len() - self.separators + self.data.len();
        let ended = self.text.strip_suffix(b"\n").unwrap_or(&self.text);
        bytes <= self.room.bytes() && memchr::memchr_iter(b'\n', ended).count() < self.room.lines()
    }

    fn kept_fields(&self, marks: &Json) -> Option<String> {
        if self.failed || !marks.is_array() {
            return None;
        }
        let data = Json::parse(if self.data.is_empty() {
            &self.text
        } else {
            self.data
        });
        let mut fields: Vec<(String, Json)> = Vec::new();
        for name in marks.inside().iter().map(Json::word) {
            let value = data.get(&name);
            if value.exists() && fields.iter().all(|(known, _)| *known != name) {
                fields.push((name, value));
            }
        }
        let fields: Vec<_> = fields
            .iter()
            .map(|(name, value)| (name.as_str(), Some(value.raw())))
            .collect();
        (!fields.is_empty())
            .then(|| String::from_utf8_lossy(&Json::default().with(&fields)).into_owned())
    }

    /// Whether the text says all that the data does: as the same JSON, or as its only member.
    pub fn text_repeats_data(&self) -> bool {
        fn visible(bytes: &[u8]) -> impl Iterator<Item = &u8> {
            bytes.iter().filter(|byte| !byte.is_ascii_whitespace())
        }
        // No escape is longer than six bytes, which spares a look into large data.
        self.data.len() <= 6 * self.text.len() + FRAME_BYTES
            && (visible(self.data).eq(visible(&self.text))
                || matches!(&*Json::parse(self.data).inside(), [only] if only.is_string() && only.bytes() == self.text))
    }
}

fn after(budget: Budget, text: &[u8]) -> Budget {
    budget.after(&String::from_utf8_lossy(text))
}
