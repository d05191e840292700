//! The model APIs. Each has a file that defines its [`Dialect`]. `openai` and `google` hold what the
//! two APIs of one vendor share.

mod anthropic;
mod chat;
mod gemini;
mod google;
mod interactions;
mod openai;
mod responses;

use serde_json::Value;
use toolspool_json::Json;

use crate::blocks::Limits;
use crate::reader::Reader;
use crate::response::Findings;

/// A model API whose requests and responses can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Api {
    /// Anthropic Messages.
    Anthropic,
    /// OpenAI Chat Completions, which many other hosts copy.
    Chat,
    /// OpenAI Responses.
    Responses,
    /// Google's Gemini `generateContent`.
    Gemini,
    /// Google's Gemini Interactions.
    Interactions,
}

/// What a request with a conversation in its body asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// The model's next turn. The body says whether it is streamed.
    Generate,
    /// The model's next turn, at a path that always streams.
    Stream,
    /// A count of tokens, or a compaction.
    Inspect,
}

/// A path that takes a conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// The API that the path belongs to.
    pub api: Api,
    /// What a request to the path asks for.
    pub operation: Operation,
}

/// Everything that is particular to one API.
pub(crate) struct Dialect {
    /// See [`Api::name`].
    name: &'static str,
    /// See [`Api::vendor`].
    vendor: &'static str,
    /// Says whether this API's vendor, and no other vendor, serves a path.
    owns: fn(&str) -> bool,
    /// The endings of the paths that take a conversation, at the vendor or at any other host.
    endpoints: &'static [(&'static str, Operation)],
    /// Reports the tools, turns, calls and results in a request's body.
    pub read_request: for<'a> fn(Json<'_, 'a>, &mut Reader<'a>),
    /// Reports the content, refusals and usage in a whole response, or in one event of a stream.
    pub read_response: fn(Json, &mut Findings),
    /// What the API demands of a block. There is none if its hosts differ in that.
    pub limits: Option<Limits>,
    /// Whether an error result must have some text, and may have nothing else.
    pub errors_must_be_text: bool,
    /// Makes an error body from an HTTP status and a message.
    error: fn(u16, &str) -> Value,
}

impl Api {
    /// Every API, in the order in which they are tried against a path.
    pub const ALL: [Self; 5] = [
        Self::Anthropic,
        Self::Chat,
        Self::Responses,
        Self::Interactions,
        Self::Gemini,
    ];

    /// The API that has this [name](Self::name).
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|api| api.name() == name)
    }

    pub(crate) fn dialect(self) -> &'static Dialect {
        match self {
            Self::Anthropic => &anthropic::DIALECT,
            Self::Chat => &chat::DIALECT,
            Self::Responses => &responses::DIALECT,
            Self::Gemini => &gemini::DIALECT,
            Self::Interactions => &interactions::DIALECT,
        }
    }

    /// The API's name in settings, records and metrics.
    pub fn name(self) -> &'static str {
        self.dialect().name
    }

    /// The base URL of the API's vendor.
    pub fn vendor(self) -> &'static str {
        self.dialect().vendor
    }

    /// Whether an error result may have nothing but plain text.
    pub fn takes_only_text_in_errors(self) -> bool {
        self.dialect().errors_must_be_text
    }

    /// The API whose vendor alone serves `path`. There is none for the paths of Azure and Vertex,
    /// or for a path that several vendors serve, such as `/v1/models`.
    pub fn owning(path: &str) -> Option<Self> {
        let path = normalize(path);
        Self::ALL
            .into_iter()
            .find(|api| (api.dialect().owns)(&path))
    }

    /// An error body in this API's own shape.
    pub fn error(self, status: u16, message: &str) -> String {
        (self.dialect().error)(status, message).to_string()
    }
}

impl Endpoint {
    /// The endpoint at `path`, or `None` if the path takes no conversation. Only the end of the
    /// path counts, since hosts put different prefixes before it.
    pub fn at(path: &str) -> Option<Self> {
        let path = normalize(path);
        for api in Api::ALL {
            for &(ending, operation) in api.dialect().endpoints {
                if path.ends_with(ending) {
                    return Some(Self { api, operation });
                }
            }
        }
        None
    }
}

/// Removes extra slashes and decodes colons, since servers treat such spellings as the same path.
fn normalize(path: &str) -> String {
    let mut normalized = String::new();
    for segment in path.split('/').filter(|segment| !segment.is_empty()) {
        normalized.push('/');
        normalized.push_str(segment);
    }
    normalized.replace("%3A", ":").replace("%3a", ":")
}

/// Whether `path` is `root` or lies under it.
fn is_under(path: &str, root: &str) -> bool {
    path.strip_prefix(root)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Whether any of the members `names` of `object` is a string that is not empty.
fn has_text_in(object: Json, names: &[&str]) -> bool {
    names.iter().any(|name| object.get(name).has_text())
}
