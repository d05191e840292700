//! The reasons for which a model stops, in the words of every API and host.

use super::Findings;
use super::verdict::GUARDRAIL;
use crate::Remedy;

/// After one of these, the provider has read the request and let the model answer it.
const ANSWERED: &[&str] = &[
    "stop",
    "end_turn",
    "stop_sequence",
    "eos",
    "eos_token",
    "completed",
    "tool_use",
    "tool_call",
    "tool_calls",
    "function_call",
    "requires_action",
    "length",
    "model_length",
    "max_tokens",
    "max_output_tokens",
    "max_messages",
    "model_context_window_exceeded",
    "reasoning_deadline_exceeded",
    "pause_turn",
    "compaction",
    "continuation",
    "requires_continuation",
    "steered",
    "schema_enforcement_failed",
    "malformed_function_call",
    "unexpected_tool_call",
    "too_many_tool_calls",
];

/// A filter objected to content, which may be a tool's.
const FILTERED: &[&str] = &[
    "refusal",
    "content_filter",
    "content_filtered",
    "content_blocked",
    "sensitive",
    "safety",
    "blocklist",
    "prohibited_content",
    "spii",
    "model_armor",
    "jailbreak",
    "image_safety",
    "image_prohibited_content",
];

/// The provider stopped the model for a cause that taking results out does not cure.
const STOPPED: &[&str] = &[
    "recitation",
    "image_recitation",
    "language",
    "image_other",
    "pup_limited_disabled",
    "escalation",
];

impl Findings {
    /// Records why the model stopped. An unknown reason means nothing: it is neither a refusal nor
    /// an answer.
    pub fn record_finish_reason(&mut self, reason: &str) {
        if let Some(remedy) = self.remedy_for_reason(reason) {
            self.record_refusal(reason, remedy);
        } else if ANSWERED.contains(&&*normalize(reason)) {
            self.record_model_finished();
        }
    }

    /// The remedy for a finish reason or an error code, if it is a refusal.
    pub fn remedy_for_reason(&self, reason: &str) -> Option<Remedy> {
        // Gemini's endpoint for OpenAI's clients gives its own reason after a colon.
        if let Some(("content_filter", own_reason)) = reason.split_once(':') {
            let own_remedy = self.remedy_for_reason(own_reason.trim());
            return Some(own_remedy.unwrap_or(Remedy::PassOn));
        }

        let reason = normalize(reason);
        if FILTERED.contains(&&*reason) {
            Some(Remedy::Withhold)
        } else if STOPPED.contains(&&*reason) {
            Some(Remedy::PassOn)
        } else if reason == GUARDRAIL {
            Some(self.remedy_for(GUARDRAIL))
        } else {
            None
        }
    }
}

fn normalize(reason: &str) -> String {
    reason.to_ascii_lowercase().replace('-', "_")
}
