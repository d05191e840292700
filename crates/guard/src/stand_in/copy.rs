//! What a plan keeps of a result, so that a verdict can give the result a new stand-in.
//!
//! A plan outlives its request, so it owns a [`ResultCopy`]. To make a stand-in, the guard loads the
//! copy, and then has a [`ToolResult`] again.

use std::borrow::Cow;

use toolspool_dialects::Api;
use toolspool_records::ResultId;

use super::draft::valid_text;
use crate::{Ledger, Result, ToolResult};

/// The parts of a [`ToolResult`] that a stand-in is made from.
#[derive(Debug)]
pub(crate) struct ResultCopy {
    call_id: String,
    tool: String,
    text: Text,
    is_data: bool,
    pub has_text_in_blocks: bool,
    pub attachments: Vec<String>,
    failed: bool,
    running: bool,
    keep_when_withheld: Vec<String>,
}

#[derive(Debug)]
enum Text {
    Copied(Vec<u8>),
    /// The ledger has the text, so it is not copied.
    Stored(ResultId),
}

/// A copy with its text at hand, and with its lists in the shape that a [`ToolResult`] borrows.
pub(crate) struct Loaded<'a> {
    copy: &'a ResultCopy,
    text: Cow<'a, [u8]>,
    attachments: Vec<&'a str>,
    keep_when_withheld: Vec<&'a str>,
}

impl ResultCopy {
    /// `original` is the id of the result's text, if that is stored.
    pub fn of(result: &ToolResult, original: Option<&ResultId>) -> Self {
        let owned = |list: &[&str]| list.iter().map(|&item| item.to_owned()).collect();
        let text = match original {
            Some(id) => Text::Stored(id.clone()),
            None => Text::Copied(result.text.into()),
        };
        Self {
            call_id: result.call_id.into(),
            tool: result.tool.into(),
            text,
            is_data: result.canonical.is_some(),
            has_text_in_blocks: result.has_text_in_blocks,
            attachments: owned(result.attachments),
            failed: result.failed,
            running: result.running,
            keep_when_withheld: owned(result.keep_when_withheld),
        }
    }

    pub fn load(&self, ledger: &impl Ledger) -> Result<Loaded<'_>> {
        let text = match &self.text {
            Text::Copied(text) => Cow::Borrowed(&text[..]),
            Text::Stored(id) => Cow::Owned(ledger.read(id)?),
        };
        Ok(self.with_text(text))
    }

    /// Whether some provider may reject the text. A stored text is not read to find out.
    pub fn may_have_invalid_text(&self) -> bool {
        let Text::Copied(text) = &self.text else {
            return true;
        };
        let loaded = self.with_text(Cow::Borrowed(text));
        // Anthropic rejects every text that any provider is known to reject.
        self.has_text_in_blocks || valid_text(&loaded.result(), Some(Api::Anthropic)).is_some()
    }

    fn with_text<'a>(&'a self, text: Cow<'a, [u8]>) -> Loaded<'a> {
        Loaded {
            copy: self,
            text,
            attachments: self.attachments.iter().map(String::as_str).collect(),
            keep_when_withheld: self.keep_when_withheld.iter().map(String::as_str).collect(),
        }
    }
}

impl Loaded<'_> {
    /// The result again. It serves to make a stand-in, but not to make the result's keys.
    pub fn result(&self) -> ToolResult<'_> {
        let copy = self.copy;
        ToolResult {
            call_id: &copy.call_id,
            tool: &copy.tool,
            text: &self.text,
            // A stand-in depends on whether the result is data, but not on that data's spelling.
            canonical: if copy.is_data { Some("") } else { None },
            has_text_in_blocks: copy.has_text_in_blocks,
            attachments: &self.attachments,
            failed: copy.failed,
            running: copy.running,
            keep_when_withheld: &self.keep_when_withheld,
            ..ToolResult::default()
        }
    }
}
