//! Builds requests in each API's own format.

use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Anthropic,
    Chat,
    Responses,
    Gemini,
    Interactions,
}

/// The history that a client holds. Every result in it is as its tool returned it.
#[derive(Clone, Debug)]
pub struct Conversation {
    pub api: Api,
    pub streamed: bool,
    pub turns: Vec<Value>,
    /// An object with further members of the request's body.
    pub more: Value,
}

impl Api {
    pub const ALL: [Self; 5] = [
        Self::Anthropic,
        Self::Chat,
        Self::Responses,
        Self::Gemini,
        Self::Interactions,
    ];

    /// Returns each API twice: with `false` for a plain response, and with `true` for a streamed one.
    pub fn every_way() -> impl Iterator<Item = (Self, bool)> {
        Self::ALL
            .into_iter()
            .flat_map(|api| [(api, false), (api, true)])
    }

    /// Returns the API that serves a request path.
    pub(super) fn for_path(path: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|api| path.contains(api.path_fragment()))
    }

    fn path_fragment(self) -> &'static str {
        match self {
            Self::Anthropic => "/v1/messages",
            Self::Chat => "/chat/completions",
            Self::Responses => "/responses",
            Self::Gemini => "/models/mock:",
            Self::Interactions => "/interactions",
        }
    }

    /// Returns the name of the body's member that holds the turns.
    pub(super) fn history_key(self) -> &'static str {
        match self {
            Self::Anthropic | Self::Chat => "messages",
            Self::Responses | Self::Interactions => "input",
            Self::Gemini => "contents",
        }
    }

    fn tool_call(self, tool: &str, id: &str) -> Value {
        match self {
            Self::Anthropic => json!({"type": "tool_use", "id": id, "name": tool, "input": {}}),
            Self::Chat => {
                json!({"type": "function", "id": id, "function": {"name": tool, "arguments": "{}"}})
            }
            Self::Responses => {
                json!({"type": "function_call", "call_id": id, "name": tool, "arguments": "{}"})
            }
            Self::Gemini => json!({"functionCall": {"id": id, "name": tool, "args": {}}}),
            Self::Interactions => {
                json!({"type": "function_call", "id": id, "name": tool, "arguments": {}})
            }
        }
    }

    fn tool_result(self, tool: &str, id: &str, text: &str) -> Value {
        match self {
            Self::Anthropic => json!({"type": "tool_result", "tool_use_id": id, "content": text}),
            Self::Chat => json!({"role": "tool", "tool_call_id": id, "content": text}),
            Self::Responses => {
                json!({"type": "function_call_output", "call_id": id, "output": text})
            }
            Self::Gemini => {
                json!({"functionResponse": {"id": id, "name": tool, "response": {"output": text}}})
            }
            Self::Interactions => {
                json!({"type": "function_result", "call_id": id, "name": tool, "result": text})
            }
        }
    }

    /// Returns the block of an image or a PDF in this API's shape.
    pub fn media(self, media_type: &str, base64: &str) -> Value {
        let is_pdf = media_type == "application/pdf";
        let kind = if is_pdf { "document" } else { "image" };
        let url = format!("data:{media_type};base64,{base64}");
        match self {
            Self::Anthropic => {
                json!({"type": kind, "source": {"type": "base64", "media_type": media_type, "data": base64}})
            }
            Self::Chat if is_pdf => json!({"type": "file", "file": {"file_data": url}}),
            Self::Chat => json!({"type": "image_url", "image_url": {"url": url}}),
            Self::Responses if is_pdf => json!({"type": "input_file", "file_data": url}),
            Self::Responses => json!({"type": "input_image", "image_url": url}),
            Self::Gemini => json!({"inlineData": {"mimeType": media_type, "data": base64}}),
            Self::Interactions => json!({"type": kind, "mime_type": media_type, "data": base64}),
        }
    }
}

impl Conversation {
    /// Starts a conversation with one user message. The provider tells conversations apart by this `opening`.
    pub fn new(api: Api, streamed: bool, opening: &str) -> Self {
        let empty = Self {
            api,
            streamed,
            turns: Vec::new(),
            more: json!({}),
        };
        empty.user(opening)
    }

    #[must_use]
    pub fn user(self, text: &str) -> Self {
        self.message("user", text)
    }

    #[must_use]
    pub fn assistant(self, text: &str) -> Self {
        let role = match self.api {
            Api::Gemini => "model",
            _ => "assistant",
        };
        self.message(role, text)
    }

    fn message(mut self, role: &str, text: &str) -> Self {
        let turn = match self.api {
            Api::Gemini => json!({"role": role, "parts": [{"text": text}]}),
            Api::Interactions => {
                let kind = if role == "user" {
                    "user_input"
                } else {
                    "model_output"
                };
                json!({"type": kind, "content": [{"type": "text", "text": text}]})
            }
            _ => json!({"role": role, "content": text}),
        };
        self.turns.push(turn);
        self
    }

    /// Appends one round of calls to the tool `shell`. Each pair is a call's id and the text of its result.
    #[must_use]
    pub fn round(self, results: &[(&str, &str)]) -> Self {
        self.round_of("shell", results)
    }

    /// Appends one round of calls to `tool`. Each pair is a call's id and the text of its result.
    #[must_use]
    pub fn round_of(mut self, tool: &str, results: &[(&str, &str)]) -> Self {
        let mut calls = Vec::new();
        let mut outputs = Vec::new();
        for (id, text) in results {
            calls.push(self.api.tool_call(tool, id));
            outputs.push(self.api.tool_result(tool, id, text));
        }

        let turns = &mut self.turns;
        match self.api {
            Api::Anthropic => {
                turns.push(json!({"role": "assistant", "content": calls}));
                turns.push(json!({"role": "user", "content": outputs}));
            }
            Api::Chat => {
                turns.push(json!({"role": "assistant", "tool_calls": calls}));
                turns.extend(outputs);
            }
            Api::Responses | Api::Interactions => {
                turns.extend(calls);
                turns.extend(outputs);
            }
            Api::Gemini => {
                turns.push(json!({"role": "model", "parts": calls}));
                turns.push(json!({"role": "user", "parts": outputs}));
            }
        }
        self
    }

    /// Adds `blocks`, such as [`Api::media`] makes, to the last result. That must end the history, and be only text.
    #[must_use]
    pub fn attaching(mut self, blocks: &[Value]) -> Self {
        let last_of = |list: &Value| list.as_array().unwrap().len() - 1;
        let turn = self.turns.last_mut().unwrap();
        let (content, text_type) = match self.api {
            Api::Anthropic => {
                let last = last_of(&turn["content"]);
                (&mut turn["content"][last]["content"], "text")
            }
            Api::Chat => (&mut turn["content"], "text"),
            Api::Responses => (&mut turn["output"], "input_text"),
            Api::Interactions => (&mut turn["result"], "text"),
            Api::Gemini => {
                let last = last_of(&turn["parts"]);
                turn["parts"][last]["functionResponse"]["parts"] = blocks.into();
                return self;
            }
        };
        let text = json!({"type": text_type, "text": content});
        *content = [&[text], blocks].concat().into();
        self
    }

    /// Offers the model one tool.
    #[must_use]
    pub fn offering(self, tool: &str) -> Self {
        let tool = match self.api {
            Api::Anthropic | Api::Responses | Api::Interactions => json!({"name": tool}),
            Api::Chat => json!({"type": "function", "function": {"name": tool}}),
            Api::Gemini => json!({"functionDeclarations": [{"name": tool}]}),
        };
        self.with("tools", json!([tool]))
    }

    /// Sets a member of the request's body.
    #[must_use]
    pub fn with(mut self, member: &str, value: Value) -> Self {
        self.more[member] = value;
        self
    }

    pub fn path(&self) -> &'static str {
        match self.api {
            Api::Anthropic => "/v1/messages?beta=true",
            Api::Chat => "/v1/chat/completions",
            Api::Responses => "/v1/responses",
            Api::Gemini if self.streamed => "/v1beta/models/mock:streamGenerateContent?alt=sse",
            Api::Gemini => "/v1beta/models/mock:generateContent",
            Api::Interactions => "/v1beta/interactions",
        }
    }

    pub fn body(&self) -> String {
        let mut body = self.more.clone();
        // Gemini names the model, and asks for a stream, in the path.
        if self.api != Api::Gemini {
            body["model"] = "mock".into();
            body["stream"] = self.streamed.into();
        }
        body[self.api.history_key()] = self.turns.clone().into();
        body.to_string()
    }
}
