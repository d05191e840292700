//! The errors with which the provider rejects a request, in each API's own shape and words.

use serde_json::{Value, json};

use super::{Api, Reply};

/// What is wrong with a request.
pub(super) enum Violation {
    /// Any API says this in these words.
    Plain(String),
    /// The image at `path` cannot be decoded. `why` is Anthropic's wording.
    Image {
        path: String,
        why: String,
    },
    Pdf {
        path: String,
    },
    /// The ChatGPT backend gives no cause.
    Unexplained,
    LongString {
        path: String,
    },
    TooManyBytes,
    TooManyTokens {
        count: usize,
        max: usize,
    },
}

impl Violation {
    pub fn plain(message: impl Into<String>) -> Self {
        Self::Plain(message.into())
    }

    pub fn reply(&self, api: Api, streamed: bool) -> Reply {
        let status = match self {
            Self::TooManyBytes => 413,
            _ => 400,
        };
        let body = match api {
            Api::Anthropic => self.anthropic(),
            Api::Chat | Api::Responses => self.openai(),
            Api::Gemini => {
                let message = self.gemini_message();
                let error = json!({"error": {"code": status, "message": message, "status": "INVALID_ARGUMENT"}});
                if streamed { json!([error]) } else { error }
            }
            Api::Interactions => {
                json!({"error": {"code": "invalid_request", "message": self.gemini_message()}})
            }
        };
        Reply::json(status, &body)
    }

    fn anthropic(&self) -> Value {
        let message = match self {
            Self::Image { path, why } => format!("{}.image.source.base64: {why}", dotted(path)),
            Self::Pdf { path } => {
                let path = dotted(path);
                format!("{path}.pdf.source.base64.data: The PDF specified was not valid.")
            }
            Self::TooManyTokens { count, max } => {
                format!("prompt is too long: {count} tokens > {max} maximum")
            }
            _ => self.common_message(),
        };
        let kind = match self {
            Self::TooManyBytes => "request_too_large",
            _ => "invalid_request_error",
        };
        json!({"type": "error", "error": {"type": kind, "message": message}})
    }

    fn openai(&self) -> Value {
        let (code, param, message) = match self {
            Self::Unexplained => return json!({"detail": "Bad Request"}),
            Self::Image { .. } => (
                "invalid_value",
                "input",
                "The image data you provided does not represent a valid image.".into(),
            ),
            Self::Pdf { .. } => (
                "invalid_file",
                "input",
                "The file you uploaded is badly formatted or corrupted.".into(),
            ),
            Self::LongString { path } => (
                "string_above_max_length",
                path.as_str(),
                format!("Invalid '{path}': string too long."),
            ),
            Self::TooManyTokens { .. } => (
                "context_length_exceeded",
                "input",
                "Your input exceeds the context window of this model.".into(),
            ),
            _ => ("invalid_value", "input", self.common_message()),
        };
        json!({"error": {"type": "invalid_request_error", "code": code, "param": param, "message": message}})
    }

    fn gemini_message(&self) -> String {
        match self {
            Self::Image { .. } => "Unable to process input image.".into(),
            Self::Pdf { .. } => "The document has no pages.".into(),
            Self::TooManyTokens { count, max } => format!(
                "The input token count ({count}) exceeds the maximum number of tokens allowed ({max})."
            ),
            _ => self.common_message(),
        }
    }

    fn common_message(&self) -> String {
        match self {
            Self::Plain(message) => message.clone(),
            Self::TooManyBytes => "Request exceeds the maximum size".into(),
            _ => "Bad Request".into(),
        }
    }
}

/// Spells `messages[3].content[1]` as Anthropic does: `messages.3.content.1`.
fn dotted(path: &str) -> String {
    path.replace('[', ".").replace(']', "")
}
