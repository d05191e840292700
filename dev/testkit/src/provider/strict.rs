//! The checks that the provider makes on a conversation. Like its other checks, they share no code with the product, so
//! they do not share its bugs.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::Value;

use super::Api;

/// A tool result, as the provider received it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Received {
    pub call_id: String,
    pub text: String,
}

/// The tool results of one request.
pub(super) struct History {
    /// The API and the first turn, which together identify the conversation.
    opening: String,
    pub results: Vec<Received>,
}

impl History {
    /// Reads a request's body. It fails if a result has no call, or if a call has no result.
    pub fn read(api: Api, body: &Value) -> Result<Self, String> {
        let turns: &[Value] = match body[api.history_key()].as_array() {
            Some(turns) => turns,
            None => &[],
        };
        // When a request continues a stored response, the calls are in that response and not in the request.
        let continues_response = ["previous_response_id", "previous_interaction_id", "thread"]
            .iter()
            .any(|name| body.get(name).is_some());

        let mut has_result_by_id = HashMap::new();
        let mut results = Vec::new();
        for block in blocks(turns) {
            match Block::read(block)? {
                Block::Call { id } => {
                    has_result_by_id.insert(id, false);
                }
                Block::Result(result) => {
                    let id = &result.call_id;
                    if !has_result_by_id.contains_key(id) && !continues_response {
                        return Err(format!("the result {id:?} has no call"));
                    }
                    has_result_by_id.insert(id.clone(), true);
                    results.push(result);
                }
                Block::Other => {}
            }
        }

        for (id, has_result) in has_result_by_id {
            if !has_result {
                return Err(format!("the call {id:?} has no result"));
            }
        }

        let first_turn = turns.first().unwrap_or(&Value::Null);
        Ok(Self {
            opening: format!("{api:?} {first_turn}"),
            results,
        })
    }

    fn key_of(&self, index: usize) -> ResultKey {
        ResultKey {
            opening: self.opening.clone(),
            index,
            call_id: self.results[index].call_id.clone(),
        }
    }
}

/// Returns each turn, followed by the blocks inside it. The APIs put calls and results at either level.
fn blocks(turns: &[Value]) -> Vec<&Value> {
    let mut blocks = Vec::new();
    for turn in turns {
        blocks.push(turn);
        for key in ["content", "parts", "tool_calls"] {
            if let Some(inner) = turn[key].as_array() {
                blocks.extend(inner);
            }
        }
    }
    blocks
}

enum Block {
    Call { id: String },
    Result(Received),
    Other,
}

impl Block {
    fn read(block: &Value) -> Result<Self, String> {
        let kind = block["type"].as_str().or(block["role"].as_str());
        let parsed = match kind {
            Some("tool_use" | "function") => Self::call(&block["id"]),
            Some(kind) if kind.ends_with("_call") => {
                Self::call(block.get("call_id").unwrap_or(&block["id"]))
            }
            Some("tool_result") => Self::result(&block["tool_use_id"], &block["content"]),
            Some("tool") => Self::result(&block["tool_call_id"], &block["content"]),
            Some(kind) if kind.ends_with("_call_output") => {
                Self::result(&block["call_id"], &block["output"])
            }
            Some("function_result") => Self::result(&block["call_id"], &block["result"]),
            _ => Self::read_gemini(block)?,
        };
        Ok(parsed)
    }

    /// Reads one of Gemini's parts, which have no `type` member.
    fn read_gemini(part: &Value) -> Result<Self, String> {
        if let Some(call) = part.get("functionCall") {
            return Ok(Self::call(&call["id"]));
        }
        let Some(result) = part.get("functionResponse") else {
            return Ok(Self::Other);
        };

        let response = &result["response"];
        if !response.is_object() {
            return Err("a function's response must be an object".to_owned());
        }
        let content = response.get("output").unwrap_or(response);
        Ok(Self::result(&result["id"], content))
    }

    fn call(id: &Value) -> Self {
        Self::Call { id: text_of(id) }
    }

    fn result(id: &Value, content: &Value) -> Self {
        Self::Result(Received {
            call_id: text_of(id),
            text: text_of(content),
        })
    }
}

/// Flattens content to text. A part that is not text appears as its JSON.
fn text_of(content: &Value) -> String {
    match content {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(parts) => {
            let texts: Vec<String> = parts
                .iter()
                .map(|part| text_of(part.get("text").unwrap_or(part)))
                .collect();
            texts.join("\n")
        }
        other => other.to_string(),
    }
}

/// Identifies a result by its conversation, its index among the conversation's results, and its call.
#[derive(PartialEq, Eq, Hash)]
struct ResultKey {
    opening: String,
    index: usize,
    call_id: String,
}

/// The text of every result that the model has answered. Later requests must repeat each text exactly, because a
/// change would break a real provider's prompt cache.
#[derive(Default)]
pub(super) struct Prefixes {
    answered: HashMap<ResultKey, String>,
    /// The results of the latest request that was answered or refused. A token is valid only for those.
    latest: Option<Vec<Received>>,
}

impl Prefixes {
    /// Fails if a result differs from the one that the model answered earlier.
    pub fn check(&self, history: &History) -> Result<(), String> {
        for (index, result) in history.results.iter().enumerate() {
            let answered = self.answered.get(&history.key_of(index));
            if answered.is_some_and(|text| *text != result.text) {
                let id = &result.call_id;
                return Err(format!(
                    "the result {id:?} has changed since the model answered it"
                ));
            }
        }
        Ok(())
    }

    pub fn differs_from_latest(&self, history: &History) -> bool {
        self.latest
            .as_ref()
            .is_some_and(|latest| *latest != history.results)
    }

    /// Records that the model has answered these results, or has `refused` them.
    pub fn remember(&mut self, history: &History, refused: bool) {
        self.latest = Some(history.results.clone());
        if refused {
            return;
        }
        for (index, result) in history.results.iter().enumerate() {
            self.answered
                .insert(history.key_of(index), result.text.clone());
        }
    }
}
