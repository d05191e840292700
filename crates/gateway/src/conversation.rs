//! Between a request's JSON and the guard's words.

use std::io::ErrorKind;

use axum::http::HeaderMap;
use bytes::Bytes;
use toolspool_dialects::{self as dialects, Api, Endpoint, Operation, Replacement};
use toolspool_guard::{Form, Guard, Plan, Purpose, Reach, Request, ToolResult};

use crate::coding::Decoder;
use crate::fault::Fault;

/// Clients put the server's name in front of it.
const READ_TOOL: &str = "read_result";

/// A request that holds tool results, all on record.
pub(crate) struct Conversation {
    pub plan: Plan,
    /// As the client sent it, decoded.
    pub body: Bytes,
    /// Absent if the client's bytes go on as they came.
    pub edited: Option<Bytes>,
    pub streamed: bool,
    pub may_be_sent_twice: bool,
}

impl Conversation {
    /// Gives nothing for a body without results, or one that cannot be read: that is for the provider to answer.
    pub fn prepare(
        guard: &Guard,
        Endpoint { api, operation }: Endpoint,
        headers: &HeaderMap,
        body: &Bytes,
        local_client: bool,
    ) -> Result<Option<Self>, Fault> {
        let body = match Decoder::new(headers).and_then(|mut decoder| decoder.decode(body)) {
            Ok(body) => body,
            Err(error) if error.kind() == ErrorKind::FileTooLarge => return Err(Fault::TooLarge),
            Err(_) => return Ok(None),
        };
        let Some(request) =
            dialects::Request::parse(api, &body).filter(|request| !request.results.is_empty())
        else {
            return Ok(None);
        };
        let results = request.results.iter().map(|result| ToolResult {
            call_id: &result.call_id,
            tool: &result.tool,
            text: &result.text,
            canonical: result.canonical.as_deref(),
            attachments: &result.attachments,
            failed: result.failed,
            keep_when_withheld: &[],
        });
        let plan = guard.prepare(&Request {
            api: api.name(),
            results: &Vec::from_iter(results),
            answered: request.answered,
            conversation: request.opening.as_deref().unwrap_or_default(),
            withheld_before: 0,
            purpose: match operation {
                Operation::Inspect => Purpose::Inspect,
                _ if request.repeats_a_body => Purpose::Repeat,
                _ => Purpose::Generate,
            },
            reach: reach(&request, local_client),
        })?;
        Ok(Some(Self {
            edited: apply(&plan, &request),
            streamed: request.streamed || operation == Operation::Stream,
            may_be_sent_twice: !request.held_by_provider,
            body: body.clone(),
            plan,
        }))
    }

    /// Brings the edits in line with a plan that has changed.
    pub fn edit_again(&mut self, api: Api) {
        let request = dialects::Request::parse(api, &self.body).expect("it was parsed before");
        self.edited = apply(&self.plan, &request);
    }
}

fn apply(plan: &Plan, request: &dialects::Request) -> Option<Bytes> {
    let replacements = plan.forms().map(|form| match form {
        Form::Whole => None,
        Form::View(view) => Some(Replacement::Text(view)),
        Form::Stub(stub) => Some(Replacement::Everything(stub)),
    });
    request.replace(replacements).map(Bytes::from)
}

fn reach<'a>(request: &'a dialects::Request, local_client: bool) -> Reach<'a> {
    let readers = request
        .tools
        .iter()
        .filter(|name| name.ends_with(READ_TOOL));
    // Another server may have a tool of that name.
    match readers.min_by_key(|name| !name.contains("toolspool")) {
        Some(name) => Reach::Tool(name),
        None if local_client => Reach::Files,
        None => Reach::Operator,
    }
}
