//! The four APIs, one to a file.

mod anthropic;
mod chat;
mod gemini;
mod responses;

use serde_json::Value;

use crate::Request;
use crate::json::Json;
use crate::verdict::Findings;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Api {
    Anthropic,
    Chat,
    Responses,
    Gemini,
}

/// What a request with a conversation in its body asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Generate,
    /// Generation whose path asks for a stream.
    Stream,
    /// Token counting or compaction.
    Inspect,
}

/// A path that takes a conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub api: Api,
    pub operation: Operation,
}

pub(crate) struct Dialect {
    name: &'static str,
    vendor: &'static str,
    /// Whether a path is this API's at its vendor, and no other's.
    owns: fn(&str) -> bool,
    /// How its paths end, at its vendor and at any host that speaks it.
    endpoints: &'static [(&'static str, Operation)],
    pub read_request: for<'a> fn(Json<'_, 'a>, &mut Request<'a>),
    /// Reads a whole body, or one event of a stream.
    pub read_response: fn(Json, &mut Findings),
    error: fn(u16, &str) -> Value,
}

impl Api {
    pub const ALL: [Self; 4] = [Self::Anthropic, Self::Chat, Self::Responses, Self::Gemini];

    pub(crate) fn dialect(self) -> &'static Dialect {
        match self {
            Self::Anthropic => &anthropic::DIALECT,
            Self::Chat => &chat::DIALECT,
            Self::Responses => &responses::DIALECT,
            Self::Gemini => &gemini::DIALECT,
        }
    }

    /// Its name in settings, records and metrics.
    pub fn name(self) -> &'static str {
        self.dialect().name
    }

    /// The base URL of its vendor.
    pub fn vendor(self) -> &'static str {
        self.dialect().vendor
    }

    /// The API whose vendor alone serves `path`. Azure's paths, Vertex's and `/v1/models` have none.
    pub fn owning(path: &str) -> Option<Self> {
        let path = plain(path);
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
    pub fn at(path: &str) -> Option<Self> {
        let path = plain(path);
        Api::ALL.into_iter().find_map(|api| {
            let (_, operation) = api
                .dialect()
                .endpoints
                .iter()
                .find(|(ending, _)| path.ends_with(ending))?;
            Some(Self {
                api,
                operation: *operation,
            })
        })
    }
}

/// One spelling for the paths that servers take to be the same.
fn plain(path: &str) -> String {
    let segments = path.split('/').filter(|segment| !segment.is_empty());
    segments
        .flat_map(|segment| ["/", segment])
        .collect::<String>()
        .replace("%3A", ":")
        .replace("%3a", ":")
}

/// Whether `path` is `root` or lies under it.
fn under(path: &str, root: &str) -> bool {
    path.strip_prefix(root)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
