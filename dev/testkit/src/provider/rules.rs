//! The provider's checks on the size of a request, and on the shapes of its results.

use std::collections::HashMap;

use serde_json::Value;

use super::rejections::Violation;
use super::{Api, media_rules};

const MAX_OUTPUT_CHARS: usize = 10 << 20;

const TAB_TOOLS: [&str; 4] = ["list_tabs", "new_tab", "switch_tab", "close_tab"];

/// The limits that a test can lower.
#[derive(Clone, Copy)]
pub struct Limits {
    /// The model's window. A token is four bytes of the body, whatever they hold.
    pub max_tokens: usize,
    /// A larger body gets a 413. Anthropic takes at most 32 MB, whatever this says.
    pub max_body_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_tokens: usize::MAX,
            max_body_bytes: usize::MAX,
        }
    }
}

impl Limits {
    pub(super) fn check_bytes(self, api: Api, body_bytes: usize) -> Result<(), Violation> {
        let is_over_anthropics = api == Api::Anthropic && body_bytes > 32_000_000;
        if is_over_anthropics || body_bytes > self.max_body_bytes {
            return Err(Violation::TooManyBytes);
        }
        Ok(())
    }

    pub(super) fn check_tokens(self, count: usize) -> Result<(), Violation> {
        let max = self.max_tokens;
        if count > max {
            return Err(Violation::TooManyTokens { count, max });
        }
        Ok(())
    }
}

/// Checks every result and every image in a request's body.
pub(super) fn check(api: Api, body: &Value) -> Result<(), Violation> {
    let mut objects = Vec::new();
    collect_objects(
        api.history_key().into(),
        &body[api.history_key()],
        &mut objects,
    );
    let mut tools = body["tools"].as_array().into_iter().flatten();
    let uses_computer =
        tools.any(|tool| tool["computerUse"].is_object() || tool["type"] == "computer_use");

    let mut calls = HashMap::new();
    for (path, object) in &objects {
        let call_with = |id: &Value| calls.get(&id.to_string()).copied().unwrap_or(&Value::Null);
        let response = &object["functionResponse"];
        match object["type"].as_str().unwrap_or_default() {
            "tool_use" | "function_call" => {
                let id = object.get("call_id").unwrap_or(&object["id"]);
                calls.insert(id.to_string(), *object);
            }
            "tool_result" => check_anthropic_result(object, call_with(&object["tool_use_id"]))?,
            "function_result" if uses_computer => {
                let data = parsed(&object["result"]).unwrap_or(object["result"].clone());
                check_computer_action(&data, &call_with(&object["call_id"])["arguments"])?;
            }
            kind if kind.ends_with("_output") && api == Api::Responses => {
                check_output_item(path, object, call_with(&object["call_id"]))?;
            }
            _ if response.is_object() && uses_computer => {
                check_computer_action(&response["response"], &call_with(&response["id"])["args"])?;
            }
            _ => {
                if let Some(call) = object.get("functionCall") {
                    calls.insert(call["id"].to_string(), call);
                }
            }
        }
    }
    media_rules::check(api, &objects)
}

/// Adds each object in `value` to `objects`, with its path.
fn collect_objects<'a>(path: String, value: &'a Value, objects: &mut Vec<(String, &'a Value)>) {
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                collect_objects(format!("{path}[{index}]"), item, objects);
            }
        }
        Value::Object(members) => {
            objects.push((path.clone(), value));
            for (name, member) in members {
                collect_objects(format!("{path}.{name}"), member, objects);
            }
        }
        _ => {}
    }
}

fn check_anthropic_result(result: &Value, call: &Value) -> Result<(), Violation> {
    let content = &result["content"];
    let blocks = content.as_array().map_or(&[][..], Vec::as_slice);
    let has = |kind: &str| blocks.iter().any(|block| block["type"] == kind);
    let has_only = |kind: &str| blocks.iter().all(|block| block["type"] == kind);
    let is_error = result["is_error"] == true || result["status"] == "failed";
    let is_empty = blocks.iter().all(|block| block["text"] == "")
        && content.as_str().is_none_or(str::is_empty);

    let has_both_flags = result.get("is_error").is_some() && result.get("status").is_some();
    forbid(has_both_flags, "`status` cannot be sent with `is_error`")?;
    forbid(
        is_error && is_empty,
        "content cannot be empty if `is_error` is true",
    )?;
    forbid(
        is_error && !has_only("text"),
        "all content must be type `text` if `is_error` is true",
    )?;
    forbid(
        has("tool_reference") && !has_only("tool_reference"),
        "Tool definitions cannot be mixed with other content",
    )?;
    forbid(
        has("search_result") && !has_only("search_result"),
        "if any blocks in a tool result are of type `search_result`, all blocks must be of that type",
    )?;

    let is_tab_tool = TAB_TOOLS.iter().any(|name| call["name"] == *name);
    let is_one_state = blocks.len() == 1 && has("browser_state");
    forbid(
        is_tab_tool && !is_error && !is_one_state,
        "the result of a tab tool must be one `browser_state` block",
    )?;

    let caller = call["caller"]["type"].as_str().unwrap_or_default();
    if caller.starts_with("code_execution") {
        check_for_code(content)?;
    }
    Ok(())
}

fn check_output_item(path: &str, item: &Value, call: &Value) -> Result<(), Violation> {
    let output = &item["output"];
    if output
        .as_str()
        .is_some_and(|text| text.len() > MAX_OUTPUT_CHARS)
    {
        let path = format!("{path}.output");
        return Err(Violation::LongString { path });
    }
    forbid(
        item["type"] == "computer_call_output" && output["type"] != "computer_screenshot",
        "the output of a computer call must be a screenshot",
    )?;

    if item["type"] == "program_output" {
        check_for_code(&item["result"])?;
    } else if item["caller"]["type"] == "program" || call["caller"]["type"] == "program" {
        check_for_code(output)?;
    }
    Ok(())
}

/// Every tool that the mock's programs call has an output schema, and each program returns JSON.
fn check_for_code(content: &Value) -> Result<(), Violation> {
    let is_object = parsed(content).is_some_and(|data| data.is_object());
    forbid(!is_object, "a result for a program must be a JSON object")
}

fn check_computer_action(data: &Value, arguments: &Value) -> Result<(), Violation> {
    forbid(
        data["url"].is_null() && data["current_url"].is_null(),
        "Computer Use Model requires function response to contain the URL of the web page",
    )?;
    forbid(
        arguments["safety_decision"].is_object() && data["safety_acknowledgement"].is_null(),
        "the function response must acknowledge the decision",
    )
}

/// The JSON in a string, or in the first part of a list.
fn parsed(content: &Value) -> Option<Value> {
    let text = content.as_str().or(content[0]["text"].as_str())?;
    serde_json::from_str(text).ok()
}

fn forbid(is_so: bool, message: &str) -> Result<(), Violation> {
    if is_so {
        return Err(Violation::plain(message));
    }
    Ok(())
}
