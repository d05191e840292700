//! Builds streamed responses, as server-sent events in each API's own format.

use serde_json::{Value, json};

use super::answers::OUTPUT_TOKENS;
use super::{Api, Outcome};

/// A stream in three parts, so that a test can pause between them. Each part consists of whole events.
pub struct Events {
    pub before_content: String,
    /// The one event that carries the model's text. It is empty if the model said nothing.
    pub content: String,
    pub after_content: String,
}

impl Events {
    fn new(before_content: &[Value], content: &Value, after_content: &[Value]) -> Self {
        Self {
            before_content: before_content.iter().map(event).collect(),
            content: event(content),
            after_content: after_content.iter().map(event).collect(),
        }
    }

    /// Returns the whole stream.
    pub fn joined(&self) -> String {
        [&*self.before_content, &self.content, &self.after_content].concat()
    }
}

/// Formats one server-sent event. The `type` member of `data`, if there is one, names the event.
pub fn event(data: &Value) -> String {
    let name_line = match data["type"].as_str() {
        Some(name) => format!("event: {name}\n"),
        None => String::new(),
    };
    match data {
        // A string, such as `[DONE]`, is sent without quotes.
        Value::String(text) => format!("{name_line}data: {text}\n\n"),
        json => format!("{name_line}data: {json}\n\n"),
    }
}

impl Outcome {
    /// Returns the body of a streamed response.
    pub fn events(&self, api: Api) -> Events {
        let document = self.document(api);
        let mut events = match api {
            Api::Anthropic => anthropic_events(&document, &self.text),
            Api::Chat => chat_events(&document, &self.text),
            Api::Responses => responses_events(&document, &self.text),
            Api::Gemini => gemini_events(document, &self.text),
            Api::Interactions => interaction_events(&document, &self.text),
        };
        if self.text.is_empty() {
            events.content.clear();
        }
        events
    }
}

fn anthropic_events(document: &Value, text: &str) -> Events {
    let unfinished = json!({"content": [], "stop_reason": null, "stop_details": null});
    let before = [
        json!({"type": "message_start", "message": merged(document, unfinished)}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
        json!({"type": "ping"}),
    ];

    let delta = json!({"type": "text_delta", "text": text});
    let content = json!({"type": "content_block_delta", "index": 0, "delta": delta});

    let after = [
        json!({"type": "content_block_stop", "index": 0}),
        json!({
            "type": "message_delta",
            "usage": {"output_tokens": OUTPUT_TOKENS},
            "delta": {"stop_reason": document["stop_reason"], "stop_details": document["stop_details"]},
        }),
        json!({"type": "message_stop"}),
    ];
    Events::new(&before, &content, &after)
}

fn chat_events(document: &Value, text: &str) -> Events {
    let chunk = |choices: Value, usage: &Value| {
        let members =
            json!({"object": "chat.completion.chunk", "choices": choices, "usage": usage});
        merged(document, members)
    };
    let choice_chunk = |choice: Value| chunk(json!([choice]), &Value::Null);

    let opening = json!({"index": 0, "delta": {"role": "assistant", "content": ""}});
    let before = [choice_chunk(opening)];

    let content = choice_chunk(json!({"index": 0, "delta": {"content": text}}));

    let finish_reason = &document["choices"][0]["finish_reason"];
    let after = [
        choice_chunk(json!({"index": 0, "delta": {}, "finish_reason": finish_reason})),
        chunk(json!([]), &document["usage"]),
        json!("[DONE]"),
    ];
    Events::new(&before, &content, &after)
}

fn responses_events(document: &Value, text: &str) -> Events {
    let item = &document["output"][0];
    let position = json!({"item_id": "msg_1", "output_index": 0, "content_index": 0});

    let unfinished =
        json!({"status": "in_progress", "incomplete_details": null, "output": [], "usage": null});
    let empty_item = merged(item, json!({"content": []}));
    let empty_part = merged(&item["content"][0], json!({"text": ""}));
    let part_added = json!({"type": "response.content_part.added", "part": empty_part});
    let before = [
        json!({"type": "response.created", "response": merged(document, unfinished)}),
        json!({"type": "response.output_item.added", "output_index": 0, "item": empty_item}),
        merged(&position, part_added),
    ];

    let delta = json!({"type": "response.output_text.delta", "delta": text});
    let content = merged(&position, delta);

    let status = document["status"].as_str().unwrap();
    let after = [
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": format!("response.{status}"), "response": document}),
    ];
    Events::new(&before, &content, &after)
}

fn gemini_events(mut document: Value, text: &str) -> Events {
    let content =
        json!({"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}}]});

    // The last event is the whole document, without the text that has already been sent.
    if let Some(sent_text) = document.pointer_mut("/candidates/0/content/parts/0/text") {
        *sent_text = "".into();
    }
    Events::new(&[], &content, &[document])
}

fn interaction_events(document: &Value, text: &str) -> Events {
    let started = json!({"id": document["id"], "status": "in_progress"});
    let before = [
        json!({"event_type": "interaction.created", "interaction": started}),
        json!({"event_type": "step.start", "index": 0, "step": {"type": "model_output"}}),
    ];

    let delta = json!({"type": "text", "text": text});
    let content = json!({"event_type": "step.delta", "index": 0, "delta": delta});

    let mut after = vec![json!({"event_type": "step.stop", "index": 0})];
    if let Some(error) = document.pointer("/errors/0") {
        after.push(json!({"event_type": "error", "error": error}));
    }
    let ended = merged(
        &started,
        json!({"status": document["status"], "usage": document["usage"]}),
    );
    after.push(json!({"event_type": "interaction.completed", "interaction": ended}));
    Events::new(&before, &content, &after)
}

/// Returns a copy of the object `base` in which the members of `overrides` are replaced or added.
fn merged(base: &Value, overrides: Value) -> Value {
    let Value::Object(overrides) = overrides else {
        panic!("not an object: {overrides}")
    };
    let mut object = base.as_object().unwrap().clone();
    object.extend(overrides);
    Value::Object(object)
}
