//! What a plan keeps of its request, so that a verdict can give a result a new stand-in.

use crate::{Reach, ToolResult};

/// An owned [`ToolResult`].
#[derive(Debug)]
pub(crate) struct ResultCopy {
    call_id: String,
    tool: String,
    /// This is `None` if the ledger has the text.
    pub text: Option<Vec<u8>>,
    is_data: bool,
    /// Whether a part of the text is in blocks of other types, such as documents.
    pub has_text_in_blocks: bool,
    pub attachments: Vec<String>,
    failed: bool,
    running: bool,
    keep_when_withheld: Vec<String>,
}

/// The lists of a [`ResultCopy`], in the shape that a [`ToolResult`] borrows.
pub(crate) struct Lists<'a> {
    attachments: Vec<&'a str>,
    keep_when_withheld: Vec<&'a str>,
}

impl ResultCopy {
    pub fn of(result: &ToolResult, is_stored: bool) -> Self {
        let owned = |list: &[&str]| list.iter().map(|&item| item.to_owned()).collect();
        Self {
            call_id: result.call_id.into(),
            tool: result.tool.into(),
            text: if is_stored {
                None
            } else {
                Some(result.text.into())
            },
            is_data: result.canonical.is_some(),
            has_text_in_blocks: result.former_text.is_some(),
            attachments: owned(result.attachments),
            failed: result.failed,
            running: result.running,
            keep_when_withheld: owned(result.keep_when_withheld),
        }
    }

    pub fn lists(&self) -> Lists<'_> {
        Lists {
            attachments: self.attachments.iter().map(String::as_str).collect(),
            keep_when_withheld: self.keep_when_withheld.iter().map(String::as_str).collect(),
        }
    }

    /// The result again, for making a stand-in. It cannot be used to make its keys.
    pub fn borrow<'a>(&'a self, text: &'a [u8], lists: &'a Lists) -> ToolResult<'a> {
        ToolResult {
            call_id: &self.call_id,
            tool: &self.tool,
            text,
            canonical: if self.is_data { Some("") } else { None },
            attachments: &lists.attachments,
            failed: self.failed,
            running: self.running,
            keep_when_withheld: &lists.keep_when_withheld,
            ..ToolResult::default()
        }
    }
}

/// An owned [`Reach`].
#[derive(Clone, Debug, Default)]
pub(crate) enum OwnedReach {
    Tool(String),
    Files,
    #[default]
    Operator,
}

impl OwnedReach {
    pub fn of(reach: Reach) -> Self {
        match reach {
            Reach::Tool(name) => Self::Tool(name.into()),
            Reach::Files => Self::Files,
            Reach::Operator => Self::Operator,
        }
    }

    pub fn borrow(&self) -> Reach<'_> {
        match self {
            Self::Tool(name) => Reach::Tool(name),
            Self::Files => Reach::Files,
            Self::Operator => Reach::Operator,
        }
    }
}
