//! Responses in each API's own form, and a strict reading of them.

use serde_json::{Value, json};

use super::Api;

/// What the model said, and how it ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub text: String,
    pub refused: bool,
}

/// A stream in three stretches, each of whole events.
pub struct Events {
    pub before_content: String,
    pub content: String,
    pub after_content: String,
}

/// What every response reports as its input.
pub const INPUT_TOKENS: u64 = 11;

impl Outcome {
    pub fn clean() -> Self {
        Self {
            text: "All done.".into(),
            refused: false,
        }
    }

    pub fn refusal() -> Self {
        Self {
            text: String::new(),
            refused: true,
        }
    }

    pub fn late_refusal() -> Self {
        Self {
            text: "Let me".into(),
            refused: true,
        }
    }

    /// The body of a response that is not streamed.
    pub fn document(&self, api: Api) -> Value {
        let Self { text, refused } = self;
        let ending =
            |clean: &'static str, refusal: &'static str| if *refused { refusal } else { clean };
        match api {
            Api::Anthropic => json!({
                "type": "message", "id": "msg_1", "role": "assistant", "model": "mock",
                "content": [{"type": "text", "text": text}],
                "stop_reason": ending("end_turn", "refusal"),
                "stop_details": refused.then(|| json!({"type": "refusal", "category": "cyber"})),
                "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 3},
            }),
            Api::Chat => json!({
                "object": "chat.completion", "id": "chat_1", "created": 1, "model": "mock",
                "choices": [{
                    "index": 0, "message": {"role": "assistant", "content": text},
                    "finish_reason": ending("stop", "content_filter"),
                }],
                "usage": {"prompt_tokens": INPUT_TOKENS, "completion_tokens": 3, "total_tokens": INPUT_TOKENS + 3},
            }),
            Api::Responses => json!({
                "object": "response", "id": "resp_1", "created_at": 1, "model": "mock",
                "status": ending("completed", "incomplete"),
                "incomplete_details": refused.then(|| json!({"reason": "content_filter"})),
                "output": [{
                    "type": "message", "id": "msg_1", "role": "assistant", "status": "completed",
                    "content": [{"type": "output_text", "text": text, "annotations": []}],
                }],
                "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 3, "total_tokens": INPUT_TOKENS + 3},
            }),
            Api::Gemini if *refused && text.is_empty() => json!({
                "promptFeedback": {"blockReason": "PROHIBITED_CONTENT"},
                "usageMetadata": {"promptTokenCount": INPUT_TOKENS},
            }),
            Api::Gemini => json!({
                "candidates": [{"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": ending("STOP", "SAFETY")}],
                "usageMetadata": {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": 3},
            }),
        }
    }

    pub fn events(&self, api: Api) -> Events {
        let (text, mut whole) = (&self.text, self.document(api));
        let changed = |value: &Value, changes: Value| {
            let mut value = value.clone();
            value
                .as_object_mut()
                .unwrap()
                .extend(changes.as_object().unwrap().clone());
            value
        };
        let (before, content, after) = match api {
            Api::Anthropic => (
                json!([
                    {"type": "message_start", "message": changed(&whole, json!({"content": [], "stop_reason": null, "stop_details": null}))},
                    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
                    {"type": "ping"},
                ]),
                json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}}),
                json!([
                    {"type": "content_block_stop", "index": 0},
                    {
                        "type": "message_delta", "usage": {"output_tokens": 3},
                        "delta": {"stop_reason": whole["stop_reason"], "stop_details": whole["stop_details"]},
                    },
                    {"type": "message_stop"},
                ]),
            ),
            Api::Chat => {
                let chunk = |choices, usage: &Value| {
                    changed(
                        &whole,
                        json!({"object": "chat.completion.chunk", "choices": choices, "usage": usage}),
                    )
                };
                let delta = |delta| chunk(json!([{"index": 0, "delta": delta}]), &Value::Null);
                let last = json!([{"index": 0, "delta": {}, "finish_reason": whole["choices"][0]["finish_reason"]}]);
                (
                    json!([delta(json!({"role": "assistant", "content": ""}))]),
                    delta(json!({"content": text})),
                    json!([
                        chunk(last, &Value::Null),
                        chunk(json!([]), &whole["usage"]),
                        "[DONE]"
                    ]),
                )
            }
            Api::Responses => {
                let (item, place) = (
                    &whole["output"][0],
                    json!({"item_id": "msg_1", "output_index": 0, "content_index": 0}),
                );
                let begun = json!({"status": "in_progress", "incomplete_details": null, "output": [], "usage": null});
                let part = changed(&item["content"][0], json!({"text": ""}));
                (
                    json!([
                        {"type": "response.created", "response": changed(&whole, begun)},
                        {"type": "response.output_item.added", "output_index": 0, "item": changed(item, json!({"content": []}))},
                        changed(&place, json!({"type": "response.content_part.added", "part": part})),
                    ]),
                    changed(
                        &place,
                        json!({"type": "response.output_text.delta", "delta": text}),
                    ),
                    json!([
                        {"type": "response.output_item.done", "output_index": 0, "item": item},
                        {"type": format!("response.{}", whole["status"].as_str().unwrap()), "response": whole},
                    ]),
                )
            }
            Api::Gemini => {
                let content = json!({"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}}]});
                whole
                    .pointer_mut("/candidates/0/content/parts/0/text")
                    .into_iter()
                    .for_each(|text| *text = "".into());
                (json!([]), content, json!([whole]))
            }
        };
        let all = |events: Value| events.as_array().unwrap().iter().map(event).collect();
        let content = if text.is_empty() {
            String::new()
        } else {
            event(&content)
        };
        Events {
            before_content: all(before),
            content,
            after_content: all(after),
        }
    }

    /// Gives nothing unless `body` is, byte for byte, one whole response of this provider: not a part of one, and not
    /// two that were joined.
    pub fn read(api: Api, streamed: bool, body: &str) -> Option<Self> {
        let spelled = |outcome: &Self| {
            if streamed {
                outcome.events(api).joined()
            } else {
                outcome.document(api).to_string()
            }
        };
        [Self::clean(), Self::refusal(), Self::late_refusal()]
            .into_iter()
            .find(|outcome| spelled(outcome) == body)
    }
}

impl Events {
    pub fn joined(&self) -> String {
        [&*self.before_content, &self.content, &self.after_content].concat()
    }
}

/// One server-sent event.
pub fn event(data: &Value) -> String {
    let name = data["type"]
        .as_str()
        .map(|name| format!("event: {name}\n"))
        .unwrap_or_default();
    format!(
        "{name}data: {}\n\n",
        data.as_str().map_or_else(|| data.to_string(), String::from)
    )
}
