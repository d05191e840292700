//! What a host tells the guard of a request that it is about to send.

/// A host that keeps stubs and views in its own history gives only the new batch. A gateway gives every result.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request<'a> {
    /// Who it goes to, for the operator's log.
    pub api: &'a str,
    /// Oldest first.
    pub results: &'a [ToolResult<'a>],
    /// How many of the results an assistant turn follows. The others are the newest batch.
    pub answered: usize,
    /// Tells results apart whose call ids may repeat in other conversations: the first user message will do. A host
    /// that gives only the new batch, with such ids, also names the turn here.
    pub conversation: &'a [u8],
    /// The withheld batches that it carries apart from `results`.
    pub withheld_before: usize,
    pub purpose: Purpose,
    pub reach: Reach<'a>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ToolResult<'a> {
    /// Empty if there is none.
    pub call_id: &'a str,
    pub tool: &'a str,
    pub text: &'a [u8],
    /// What it is known by in place of `text`, if one result can be spelt in several ways.
    pub canonical: Option<&'a str>,
    /// Its images and other blocks, in any form. A view leaves them in, and a stub stands for them too.
    pub attachments: &'a [&'a str],
    pub failed: bool,
    /// Fields of `text`, which is then a JSON object, that say what the tool acted on. Losses go first.
    pub keep_when_withheld: &'a [&'a str],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    #[default]
    Generate,
    /// Token counting or compaction. It gets the same edits, and settles nothing.
    Inspect,
    /// Generation that must repeat an earlier body, so it gets no new edit.
    Repeat,
}

/// The route to an original that this agent really has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reach<'a> {
    /// `read_result`, under this name.
    Tool(&'a str),
    /// It shares a machine with the store.
    Files,
    #[default]
    Operator,
}
