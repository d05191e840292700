//! Builds whole responses in each API's own format, and recognises them again.

use serde_json::{Value, json};

use super::Api;

/// Every response reports this many input tokens.
pub const INPUT_TOKENS: u64 = 11;

pub(super) const OUTPUT_TOKENS: u64 = 3;

const TOTAL_TOKENS: u64 = INPUT_TOKENS + OUTPUT_TOKENS;

/// What the model said, and whether the response ended in a refusal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub text: String,
    pub refused: bool,
}

impl Outcome {
    /// Returns the outcome of an ordinary answer.
    pub fn clean() -> Self {
        Self {
            text: "All done.".into(),
            refused: false,
        }
    }

    /// Returns the outcome of a request that only warms the cache.
    pub fn warm_up() -> Self {
        Self {
            text: String::new(),
            refused: false,
        }
    }

    /// Returns a refusal that comes before any content.
    pub fn refusal() -> Self {
        Self {
            text: String::new(),
            refused: true,
        }
    }

    /// Returns a refusal that comes after some content.
    pub fn late_refusal() -> Self {
        Self {
            text: "Let me".into(),
            refused: true,
        }
    }

    /// Returns the outcome if `body` is, byte for byte, one whole response of the mock provider. A part of a response,
    /// or two responses joined together, give `None`.
    pub fn read(api: Api, streamed: bool, body: &str) -> Option<Self> {
        [
            Self::clean(),
            Self::warm_up(),
            Self::refusal(),
            Self::late_refusal(),
        ]
        .into_iter()
        .find(|outcome| outcome.body(api, streamed) == body)
    }

    /// Returns the text of the whole response.
    pub fn body(&self, api: Api, streamed: bool) -> String {
        if streamed {
            self.events(api).joined()
        } else {
            self.document(api).to_string()
        }
    }

    /// Returns the body of a response that is not streamed.
    pub fn document(&self, api: Api) -> Value {
        match api {
            Api::Anthropic => self.anthropic_document(),
            Api::Chat => self.chat_document(),
            Api::Responses => self.responses_document(),
            Api::Gemini => self.gemini_document(),
            Api::Interactions => self.interaction_document(),
        }
    }

    fn anthropic_document(&self) -> Value {
        let mut document = json!({
            "type": "message", "id": "msg_1", "role": "assistant", "model": "mock",
            "content": [{"type": "text", "text": self.text}],
            "stop_reason": "end_turn",
            "stop_details": null,
            "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
        });
        if self.refused {
            document["stop_reason"] = json!("refusal");
            document["stop_details"] = json!({"type": "refusal", "category": "cyber"});
        }
        document
    }

    fn chat_document(&self) -> Value {
        let finish_reason = if self.refused {
            "content_filter"
        } else {
            "stop"
        };
        json!({
            "object": "chat.completion", "id": "chat_1", "created": 1, "model": "mock",
            "choices": [{
                "index": 0, "message": {"role": "assistant", "content": self.text},
                "finish_reason": finish_reason,
            }],
            "usage": {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS, "total_tokens": TOTAL_TOKENS},
        })
    }

    fn responses_document(&self) -> Value {
        let mut document = json!({
            "object": "response", "id": "resp_1", "created_at": 1, "model": "mock",
            "status": "completed",
            "incomplete_details": null,
            "output": [{
                "type": "message", "id": "msg_1", "role": "assistant", "status": "completed",
                "content": [{"type": "output_text", "text": self.text, "annotations": []}],
            }],
            "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": TOTAL_TOKENS},
        });
        if self.refused {
            document["status"] = json!("incomplete");
            document["incomplete_details"] = json!({"reason": "content_filter"});
        }
        document
    }

    fn interaction_document(&self) -> Value {
        let mut document = json!({
            "id": "int_1", "model": "mock", "status": "completed",
            "steps": [{"type": "model_output", "content": [{"type": "text", "text": self.text}]}],
            "usage": {"total_input_tokens": INPUT_TOKENS, "total_output_tokens": OUTPUT_TOKENS},
        });
        if self.refused {
            document["status"] = json!("failed");
            document["errors"] = json!([{"code": "prohibited_content", "message": "Blocked."}]);
        }
        document
    }

    fn gemini_document(&self) -> Value {
        let is_prompt_blocked = self.refused && self.text.is_empty();
        if is_prompt_blocked {
            return json!({
                "promptFeedback": {"blockReason": "PROHIBITED_CONTENT"},
                "usageMetadata": {"promptTokenCount": INPUT_TOKENS},
            });
        }

        let finish_reason = if self.refused { "SAFETY" } else { "STOP" };
        json!({
            "candidates": [{
                "content": {"role": "model", "parts": [{"text": self.text}]},
                "finishReason": finish_reason,
            }],
            "usageMetadata": {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS},
        })
    }
}
