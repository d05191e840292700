//! What a host tells the guard about a request that it is going to send.

/// The tool results of one request to a model.
///
/// A host that saves stubs and views in its own history gives only the new batch. A gateway gives
/// every result.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request<'a> {
    /// The name of the API that the request goes to, for the operator's log.
    pub api: &'a str,
    /// The results, oldest first.
    pub results: &'a [ToolResult<'a>],
    /// How many of the results an assistant turn follows. The others are the newest batch.
    pub answered: usize,
    /// Bytes that identify the conversation, such as its first user message. Some call ids are only
    /// counters, which repeat in other conversations, and these bytes tell such results apart. A
    /// host that has such ids and gives only the new batch must identify the turn here too.
    pub conversation: &'a [u8],
    /// How many withheld batches the request carries apart from `results`.
    pub withheld_before: usize,
    /// What the request asks of the provider.
    pub purpose: Purpose,
    /// How the agent can read an original. Stubs and views name this route.
    pub reach: Reach<'a>,
}

/// The result of one tool call.
#[derive(Clone, Copy, Debug, Default)]
pub struct ToolResult<'a> {
    /// The id of the call. It is empty if the API has no call ids.
    pub call_id: &'a str,
    /// The tool's name, by which the [`Policy`](crate::Policy) chooses a budget.
    pub tool: &'a str,
    /// The result's text.
    pub text: &'a [u8],
    /// The spelling by which the guard recognises the result, in place of `text`. It is needed if a
    /// client can spell one result in several ways.
    pub canonical: Option<&'a str>,
    /// The result's images and other blocks, in any encoding. A view leaves them in the request,
    /// and a stub replaces them too.
    pub attachments: &'a [&'a str],
    /// Whether the tool reported an error.
    pub failed: bool,
    /// The names of the fields that say what the tool acted on, if `text` is a JSON object. The
    /// last fields are cut first, so start with those that report a loss.
    pub keep_when_withheld: &'a [&'a str],
}

/// What a request asks of the provider.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    /// The request asks for the model's next turn.
    #[default]
    Generate,
    /// The request counts tokens or compacts the history. It gets the same edits as any other, and
    /// its response is no verdict.
    Inspect,
    /// The request asks for a turn but must repeat an earlier body, so it gets no new edit.
    Repeat,
}

/// The way in which an agent can read an original.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reach<'a> {
    /// The agent has the tool `read_result`, under this name.
    Tool(&'a str),
    /// The agent runs on the store's machine, and can open the original's file.
    Files,
    /// The agent has no way. Only an operator can read the original.
    #[default]
    Operator,
}
