//! Requests in each API's own form.

use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Anthropic,
    Chat,
    Responses,
    Gemini,
}

/// A history as a client keeps it, with every result as its tool gave it.
#[derive(Clone, Debug)]
pub struct Conversation {
    pub api: Api,
    pub streamed: bool,
    pub turns: Vec<Value>,
    /// Further members of the body.
    pub more: Value,
}

impl Api {
    pub const ALL: [Self; 4] = [Self::Anthropic, Self::Chat, Self::Responses, Self::Gemini];

    /// Each API, streamed and not.
    pub fn every_way() -> impl Iterator<Item = (Self, bool)> {
        Self::ALL
            .into_iter()
            .flat_map(|api| [(api, false), (api, true)])
    }

    pub(super) fn at(path: &str) -> Option<Self> {
        let marks = [
            "/v1/messages",
            "/chat/completions",
            "/responses",
            "/models/mock:",
        ];
        Self::ALL
            .into_iter()
            .zip(marks)
            .find(|(_, mark)| path.contains(mark))
            .map(|(api, _)| api)
    }

    /// The member that holds the history.
    pub(super) fn history(self) -> &'static str {
        match self {
            Self::Anthropic | Self::Chat => "messages",
            Self::Responses => "input",
            Self::Gemini => "contents",
        }
    }
}

impl Conversation {
    /// The provider tells conversations apart by their `opening`.
    pub fn new(api: Api, streamed: bool, opening: &str) -> Self {
        Self {
            api,
            streamed,
            turns: Vec::new(),
            more: json!({}),
        }
        .user(opening)
    }

    #[must_use]
    pub fn user(self, text: &str) -> Self {
        self.says("user", text)
    }

    #[must_use]
    pub fn assistant(self, text: &str) -> Self {
        let role = if self.api == Api::Gemini {
            "model"
        } else {
            "assistant"
        };
        self.says(role, text)
    }

    fn says(mut self, role: &str, text: &str) -> Self {
        self.turns.push(match self.api {
            Api::Gemini => json!({"role": role, "parts": [{"text": text}]}),
            _ => json!({"role": role, "content": text}),
        });
        self
    }

    /// One round of calls to the tool `shell`, each with its id and its result.
    #[must_use]
    pub fn round(self, results: &[(&str, &str)]) -> Self {
        self.round_of("shell", results)
    }

    #[must_use]
    pub fn round_of(mut self, tool: &str, results: &[(&str, &str)]) -> Self {
        let (calls, outputs): (Vec<Value>, Vec<Value>) = results
            .iter()
            .map(|(id, text)| self.pair(tool, id, text))
            .unzip();
        self.turns.extend(match self.api {
            Api::Anthropic => {
                vec![
                    json!({"role": "assistant", "content": calls}),
                    json!({"role": "user", "content": outputs}),
                ]
            }
            Api::Chat => [
                vec![json!({"role": "assistant", "tool_calls": calls})],
                outputs,
            ]
            .concat(),
            Api::Responses => [calls, outputs].concat(),
            Api::Gemini => vec![
                json!({"role": "model", "parts": calls}),
                json!({"role": "user", "parts": outputs}),
            ],
        });
        self
    }

    fn pair(&self, tool: &str, id: &str, text: &str) -> (Value, Value) {
        match self.api {
            Api::Anthropic => (
                json!({"type": "tool_use", "id": id, "name": tool, "input": {}}),
                json!({"type": "tool_result", "tool_use_id": id, "content": text}),
            ),
            Api::Chat => (
                json!({"type": "function", "id": id, "function": {"name": tool, "arguments": "{}"}}),
                json!({"role": "tool", "tool_call_id": id, "content": text}),
            ),
            Api::Responses => (
                json!({"type": "function_call", "call_id": id, "name": tool, "arguments": "{}"}),
                json!({"type": "function_call_output", "call_id": id, "output": text}),
            ),
            Api::Gemini => (
                json!({"functionCall": {"id": id, "name": tool, "args": {}}}),
                json!({"functionResponse": {"id": id, "name": tool, "response": {"output": text}}}),
            ),
        }
    }

    /// Offers the model one tool.
    #[must_use]
    pub fn offering(self, tool: &str) -> Self {
        let tool = match self.api {
            Api::Anthropic | Api::Responses => json!({"name": tool}),
            Api::Chat => json!({"type": "function", "function": {"name": tool}}),
            Api::Gemini => json!({"functionDeclarations": [{"name": tool}]}),
        };
        self.with("tools", json!([tool]))
    }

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
        }
    }

    pub fn body(&self) -> String {
        let mut body = self.more.clone();
        if self.api != Api::Gemini {
            (body["model"], body["stream"]) = ("mock".into(), self.streamed.into());
        }
        body[self.api.history()] = self.turns.clone().into();
        body.to_string()
    }
}
