//! What a host tells the guard about a request that it is going to send.

/// The tool results of one request to a model.
///
/// A host that saves stubs and views in its own history gives only the new batch. A gateway gives
/// every result.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request<'a> {
    /// The name of the API that the request goes to. For `anthropic`, `chat`, `responses` and the
    /// other names of `Api`, the guard also mends what only that API rejects.
    pub api: &'a str,
    /// The results, oldest first.
    pub results: &'a [ToolResult<'a>],
    /// How many of the results an assistant turn follows. The others are the newest batch.
    pub answered: usize,
    /// Where the newest round may start, if that is before `answered`. It is the number of results
    /// that anything but tool calls and their results follows.
    pub round_start: Option<usize>,
    /// Whether clients of this API put each result of a round straight after its own call.
    pub interleaves: bool,
    /// How many of the results signed thinking follows. A change to one would void the signature,
    /// so only an operator may make it.
    pub signed: usize,
    /// Whether the host keeps each result in its history, and gives it again with every request.
    /// If so, a result is stored only once something stands in its place, and a plan has no
    /// placeholders for the others.
    pub keeps_results: bool,
    /// Whether a result that is not on record gets a view even if the model has answered it. This
    /// is for a host whose history may have been sent through a guard with another ledger. Otherwise
    /// such a result is left alone, because the provider has it whole.
    pub bounds_old: bool,
    /// Bytes that identify the conversation, such as its first user message. Some call ids are only
    /// counters, which repeat in other conversations, and these bytes tell such results apart. A
    /// host that has such ids and gives only the new batch must identify the turn here too.
    pub conversation: &'a [u8],
    /// What identified the conversation in a store of format 1, if that was not `conversation`.
    pub former_conversation: Option<&'a [u8]>,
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
    /// What format 1 of the store hashed for the result, if `dialects` now reads other text.
    #[doc(hidden)]
    pub former_text: Option<&'a [u8]>,
    /// Whether a part of `text` is in blocks of other types, such as documents. If the provider
    /// rejects those, a view that has all of the text replaces them.
    pub has_text_in_blocks: bool,
    /// The result's images and other blocks, in any encoding. A view leaves them in the request,
    /// and a stub replaces them too. The guard checks those that are JSON, in the shape of a model
    /// API or of MCP.
    pub attachments: &'a [&'a str],
    /// Whether the tool reported an error.
    pub failed: bool,
    /// Whether the tool is still running, so that this result is not its last.
    pub running: bool,
    /// Whether the result goes to code that the model wrote. Such a result is left whole.
    pub for_code: bool,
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
    /// The request counts tokens, compacts the history or warms a cache. It gets the same edits as
    /// any other, and its response is no verdict.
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

/// A [`Reach`] that outlives its request.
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
