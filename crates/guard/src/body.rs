//! The guard for a host that has the JSON body of a request to a model API, as the gateway does.

use toolspool_dialects::{self as dialects, Api, Call, Endpoint, Operation, Replacement};
use toolspool_records::batches::{Identity, Sighting};
use toolspool_results::is_read_tool;

use crate::history::is_from_format_1;
use crate::plan::PlannedResult;
use crate::{Form, Guard, Ledger, Plan, Purpose, Reach, Request, Result, ToolResult, identity};

impl<L: Ledger> Guard<L> {
    /// Like [`Self::prepare`], for a parsed body. `reach` is how the agent reads an original if the
    /// body offers no `read_result` tool.
    pub fn prepare_body(
        &self,
        endpoint: Endpoint,
        body: &dialects::Request,
        reach: Reach,
    ) -> Result<Plan> {
        let calls = self.calls_of_unnamed(body)?;
        let results: Vec<ToolResult> = body
            .results
            .iter()
            .map(|result| tool_result(result, &calls))
            .collect();
        self.prepare(&Request {
            api: endpoint.api.name(),
            results: &results,
            answered: body.answered,
            round_start: Some(body.round_start),
            // Only this API has a model's calls as items of their own.
            interleaves: endpoint.api == Api::Responses,
            signed: body.signed,
            keeps_results: true,
            bounds_old: false,
            conversation: body.opening.as_deref().unwrap_or_default(),
            former_conversation: body.former_opening.as_deref(),
            withheld_before: 0,
            purpose: purpose(body, endpoint.operation),
            reach: read_tool(body).map_or(reach, Reach::Tool),
        })
    }

    /// `text` with the true media type on each of its results' images that claims another, or `None`
    /// if there is nothing to correct. `body` must have been parsed from `text`.
    ///
    /// Anthropic rejects such an image, although the model could see it. The correction is the same
    /// every time and loses nothing, so it needs no record. Make it before preparing the body.
    pub fn relabel_images(
        &self,
        api: Api,
        text: &[u8],
        body: &dialects::Request,
    ) -> Option<Vec<u8>> {
        if api != Api::Anthropic || !self.policy.withhold {
            return None;
        }
        let mut corrected = Vec::new();
        let mut position = 0;
        for block in body.results.iter().flat_map(|result| &result.attachments) {
            if let Some(relabelled) = dialects::relabelled(block) {
                let start = block.as_ptr().addr() - text.as_ptr().addr();
                corrected.extend_from_slice(text.get(position..start)?);
                corrected.extend_from_slice(relabelled.as_bytes());
                position = start + block.len();
            }
        }
        if corrected.is_empty() {
            return None;
        }
        corrected.extend_from_slice(&text[position..]);
        Some(corrected)
    }

    /// Remembers the tool calls of a response that the provider stores. A request that continues it
    /// has the results, but not the names of their tools.
    pub fn remember_calls(&self, calls: &[Call]) -> Result<()> {
        if calls.is_empty() {
            return Ok(());
        }
        let sighting = |call: &Call| Sighting {
            identity: identity::of_call(&call.id),
            tool: call.tool.clone(),
            for_code: call.for_code,
        };
        let sightings: Vec<Sighting> = calls.iter().map(sighting).collect();
        self.ledger.record_sightings(&sightings)
    }

    /// The remembered calls of the results whose tool the body does not name.
    fn calls_of_unnamed(&self, body: &dialects::Request) -> Result<Vec<Sighting>> {
        let unnamed: Vec<Identity> = body.results[body.round_start..]
            .iter()
            .filter(|result| result.tool.is_empty() && !result.call_id.is_empty())
            .map(|result| identity::of_call(&result.call_id))
            .collect();
        if unnamed.is_empty() {
            return Ok(Vec::new());
        }
        self.ledger.sightings(&unnamed)
    }
}

impl Plan {
    /// The text of `body` with this plan's forms, or `None` if every result goes whole. The plan
    /// must have been made for that body.
    pub fn edit(&self, body: &dialects::Request) -> Option<String> {
        body.replace(self.results.iter().map(replacement))
    }
}

fn replacement(result: &PlannedResult) -> Option<Replacement<'_>> {
    let is_former = result.known.as_ref().is_some_and(is_from_format_1);
    match &result.form {
        Form::Whole => None,
        Form::View(view) if is_former => Some(Replacement::FormerText(view)),
        Form::View(view) => Some(Replacement::Text(view)),
        Form::Mended { view, notes } => Some(Replacement::Mended {
            text: view.as_deref(),
            notes,
        }),
        Form::Stub(stub) if is_former => Some(Replacement::FormerEverything(stub)),
        Form::Stub(stub) => Some(Replacement::Everything(stub)),
    }
}

fn tool_result<'a>(result: &'a dialects::ToolResult, calls: &'a [Sighting]) -> ToolResult<'a> {
    let mut call = None;
    if result.tool.is_empty() {
        let identity = identity::of_call(&result.call_id);
        call = calls.iter().find(|call| call.identity == identity);
    }
    ToolResult {
        call_id: &result.call_id,
        tool: call.map_or(&result.tool, |call| &call.tool),
        text: &result.text,
        canonical: result.canonical.as_deref(),
        former_text: result.former_text.as_deref(),
        has_text_in_blocks: result.has_text_in_blocks,
        attachments: &result.attachments,
        failed: result.failed,
        running: result.running,
        for_code: result.for_code || call.is_some_and(|call| call.for_code),
        keep_when_withheld: &[],
    }
}

fn purpose(body: &dialects::Request, operation: Operation) -> Purpose {
    if operation == Operation::Inspect || body.warms_cache {
        Purpose::Inspect
    } else if body.repeats_a_body {
        Purpose::Repeat
    } else {
        Purpose::Generate
    }
}

/// The name under which the body offers `read_result`.
fn read_tool<'a>(body: &'a dialects::Request) -> Option<&'a str> {
    // Another server may have a tool of the same name, so a name that says "toolspool" comes first.
    let mut read_tools = body
        .tools
        .iter()
        .filter(|name| is_read_tool(name, body.definition_of(name)));
    let ours = read_tools.clone().find(|name| name.contains("toolspool"));
    ours.or(read_tools.next()).map(AsRef::as_ref)
}
