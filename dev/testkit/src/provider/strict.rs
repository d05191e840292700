//! What the provider checks in a request. It shares no code with the product's own reading of one.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::Value;

use super::Api;

/// A tool result as the provider received it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Received {
    pub call_id: String,
    pub text: String,
}

/// For each conversation, the results that the model has answered, by their place and their call id.
#[derive(Default)]
pub(super) struct Prefixes(HashMap<(String, usize, String), String>);

pub(super) struct History {
    opening: String,
    pub results: Vec<Received>,
}

impl History {
    /// Fails for a result without a call, and for a call without a result.
    pub fn read(api: Api, body: &Value) -> Result<Self, String> {
        let turns = body[api.history()]
            .as_array()
            .map_or(&[][..], Vec::as_slice);
        let blocks = turns.iter().flat_map(|turn| {
            let inside = ["content", "parts", "tool_calls"]
                .into_iter()
                .filter_map(|name| turn[name].as_array());
            std::iter::once(turn).chain(inside.flatten())
        });
        let (mut calls, mut results) = (HashMap::new(), Vec::new());
        for block in blocks {
            let kind = block["type"]
                .as_str()
                .or(block["role"].as_str())
                .unwrap_or_default();
            let (id, content) = match kind {
                "tool_use" | "function" => (text(&block["id"]), None),
                "function_call" => (text(&block["call_id"]), None),
                "tool_result" => (text(&block["tool_use_id"]), Some(&block["content"])),
                "tool" => (text(&block["tool_call_id"]), Some(&block["content"])),
                "function_call_output" => (text(&block["call_id"]), Some(&block["output"])),
                _ if let Some(call) = block.get("functionCall") => (text(&call["id"]), None),
                _ if let Some(result) = block.get("functionResponse") => {
                    let response = result["response"]
                        .as_object()
                        .ok_or("a function's response must be an object")?;
                    (
                        text(&result["id"]),
                        Some(response.get("output").unwrap_or(&result["response"])),
                    )
                }
                _ => continue,
            };
            let called = calls.insert(id.clone(), content.is_some()).is_some()
                || body.get("previous_response_id").is_some();
            match content {
                Some(content) if called => results.push(Received {
                    call_id: id,
                    text: text(content),
                }),
                Some(_) => return Err(format!("the result {id:?} has no call")),
                None => {}
            }
        }
        if let Some((id, _)) = calls.iter().find(|(_, answered)| !**answered) {
            return Err(format!("the call {id:?} has no result"));
        }
        Ok(Self {
            opening: format!("{api:?} {}", turns.first().unwrap_or(&Value::Null)),
            results,
        })
    }

    fn places(&self) -> impl Iterator<Item = ((String, usize, String), &String)> {
        let results = self.results.iter().enumerate();
        results.map(|(place, result)| {
            (
                (self.opening.clone(), place, result.call_id.clone()),
                &result.text,
            )
        })
    }
}

impl Prefixes {
    pub fn check(&self, history: &History) -> Result<(), String> {
        match history
            .places()
            .find(|(place, text)| self.0.get(place).is_some_and(|answered| answered != *text))
        {
            Some(((_, _, id), _)) => Err(format!(
                "the result {id:?} has changed since the model answered it"
            )),
            None => Ok(()),
        }
    }

    pub fn answered(&mut self, history: &History) {
        self.0
            .extend(history.places().map(|(place, text)| (place, text.clone())));
    }
}

/// A part that is not text shows as its JSON.
fn text(content: &Value) -> String {
    match content {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(parts) => Vec::from_iter(
            parts
                .iter()
                .map(|part| text(part.get("text").unwrap_or(part))),
        )
        .join("\n"),
        other => other.to_string(),
    }
}
