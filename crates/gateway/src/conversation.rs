//! Taking the tool results of a request's JSON to the guard, and putting the guard's edits back.

use std::io::ErrorKind;

use axum::http::HeaderMap;
use bytes::Bytes;
use toolspool_dialects::{self as dialects, Api, Endpoint, Operation, Replacement};
use toolspool_guard::{Form, Guard, Plan, Purpose, Reach, Request, ToolResult};
use toolspool_results::is_read_result;

use crate::coding::Decoder;
use crate::fault::Fault;

/// A request that holds tool results, and whose new results are on record.
pub(crate) struct Conversation {
    pub plan: Plan,
    /// The body as the client sent it, but decompressed.
    body: Bytes,
    /// The body with the plan's views and stubs. It is `None` if the plan changes nothing.
    pub edited_body: Option<Bytes>,
    /// Whether the client asked for a streamed response.
    pub streamed: bool,
    /// This is false if the provider stores the request, so that a retry would duplicate it.
    pub may_be_sent_twice: bool,
}

impl Conversation {
    /// Stages the new results in `body`, and makes the edited body.
    ///
    /// Returns `None` if the body has no results or cannot be read. Such a body is forwarded, so
    /// that the provider answers it with its own error.
    pub fn prepare(
        guard: &Guard,
        endpoint: Endpoint,
        headers: &HeaderMap,
        body: &Bytes,
        is_local_client: bool,
    ) -> Result<Option<Self>, Fault> {
        let decoded = Decoder::new(headers).and_then(|mut decoder| decoder.decode(body));
        let body = match decoded {
            Ok(body) => body,
            Err(error) if error.kind() == ErrorKind::FileTooLarge => return Err(Fault::TooLarge),
            Err(_) => return Ok(None),
        };
        let Some(request) = dialects::Request::parse(endpoint.api, &body) else {
            return Ok(None);
        };
        if request.results.is_empty() {
            return Ok(None);
        }

        let plan = guard.prepare(&Request {
            api: endpoint.api.name(),
            results: &tool_results(&request),
            answered: request.answered,
            conversation: request.opening.as_deref().unwrap_or_default(),
            withheld_before: 0,
            purpose: purpose(&request, endpoint.operation),
            reach: reach(&request, is_local_client),
        })?;
        Ok(Some(Self {
            edited_body: edit(&request, &plan),
            streamed: request.streamed || endpoint.operation == Operation::Stream,
            may_be_sent_twice: !request.held_by_provider,
            body: body.clone(),
            plan,
        }))
    }

    /// Makes the edited body again, after the plan has changed.
    pub fn edit_again(&mut self, api: Api) {
        let request = dialects::Request::parse(api, &self.body).expect("it was parsed before");
        self.edited_body = edit(&request, &self.plan);
    }
}

fn tool_results<'a>(request: &'a dialects::Request) -> Vec<ToolResult<'a>> {
    let results = request.results.iter().map(|result| ToolResult {
        call_id: &result.call_id,
        tool: &result.tool,
        text: &result.text,
        canonical: result.canonical.as_deref(),
        attachments: &result.attachments,
        failed: result.failed,
        keep_when_withheld: &[],
    });
    results.collect()
}

fn purpose(request: &dialects::Request, operation: Operation) -> Purpose {
    if operation == Operation::Inspect {
        Purpose::Inspect
    } else if request.repeats_a_body {
        Purpose::Repeat
    } else {
        Purpose::Generate
    }
}

/// The best way that this agent has to read an original.
fn reach<'a>(request: &'a dialects::Request, is_local_client: bool) -> Reach<'a> {
    // Another server may have a tool of the same name, so a name that says "toolspool" comes first.
    let mut read_tools = request.tools.iter().filter(|name| is_read_result(name));
    let ours = read_tools.clone().find(|name| name.contains("toolspool"));
    match ours.or(read_tools.next()) {
        Some(name) => Reach::Tool(name),
        None if is_local_client => Reach::Files,
        None => Reach::Operator,
    }
}

/// The request's body with the plan's views and stubs, or `None` if the plan has neither.
fn edit(request: &dialects::Request, plan: &Plan) -> Option<Bytes> {
    let replacements = plan.forms().map(|form| match form {
        Form::Whole => None,
        Form::View(view) => Some(Replacement::Text(view)),
        Form::Stub(stub) => Some(Replacement::Everything(stub)),
    });
    request.replace(replacements).map(Bytes::from)
}
