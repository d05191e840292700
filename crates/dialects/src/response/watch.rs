//! Reads a copy of a response as it arrives.

use std::num::NonZeroUsize;

use sse_core::{SseDecoder, SseEvent};
use toolspool_json::Document;

use super::Findings;
use super::objects::ObjectSplitter;
use crate::{Api, Call, Usage, Verdict};

/// A larger event is not read. The maximum is high because the last event of a stream can repeat
/// the whole answer, with its images.
const MAX_EVENT_BYTES: NonZeroUsize = NonZeroUsize::new(128 << 20).unwrap();

/// Only this much is read of an error that is not JSON, such as a proxy's page.
const MAX_ERROR_TEXT_BYTES: usize = 4 << 10;

/// Finds the first content, the verdict and the usage in one response. The response may have any
/// status, and may be cut into pieces anywhere.
pub struct Watch {
    api: Api,
    framing: Framing,
    findings: Findings,
    /// The start of the body, if the status is an error's.
    error_text: Vec<u8>,
}

/// How a response is divided. Its first byte tells this more reliably than its content type does.
enum Framing {
    /// Nothing but whitespace has arrived.
    Unknown,
    /// The response is a stream of server-sent events.
    Events(Box<SseDecoder>),
    /// The response is one JSON object that holds the whole answer.
    Object(ObjectSplitter),
    /// The response is a stream in the form of one array of objects, as Gemini can send it.
    Array(ObjectSplitter),
}

impl Watch {
    /// Starts on a response of `api`. `opted_in` holds those of the [`crate::OPT_IN_SIGNALS`] that
    /// should withhold a batch.
    pub fn new(api: Api, opted_in: &[String]) -> Self {
        Self {
            api,
            framing: Framing::Unknown,
            findings: Findings::new(opted_in),
            error_text: Vec::new(),
        }
    }

    /// Gives the response's status, which is otherwise taken to be 200.
    #[must_use]
    pub fn with_status(mut self, status: u16) -> Self {
        if !(200..300).contains(&status) {
            self.findings.error_status = Some(status);
        }
        self
    }

    /// Gives the name of the host that answers. One error code is a refusal only from OpenAI and
    /// Azure. From any other host, it is one only in OpenAI's own words.
    #[must_use]
    pub fn with_host(mut self, host: &str) -> Self {
        self.findings.host = host.to_ascii_lowercase();
        self
    }

    /// Reads the next piece of the response's body.
    pub fn feed(&mut self, mut bytes: &[u8]) {
        if self.findings.error_status.is_some() {
            let room = MAX_ERROR_TEXT_BYTES - self.error_text.len();
            self.error_text.extend(bytes.iter().take(room));
        }
        if let Framing::Unknown = self.framing {
            bytes = bytes.trim_ascii_start();
            self.framing = Framing::detect(bytes);
        }

        let findings = &mut self.findings;
        match &mut self.framing {
            Framing::Unknown => {}
            Framing::Events(decoder) => {
                while let Some(event) = decoder.next(&mut bytes) {
                    let Ok(SseEvent::Message(message)) = event else {
                        continue;
                    };
                    if message.data == "[DONE]" {
                        findings.conclude();
                    } else {
                        read(self.api, message.data.as_bytes(), findings);
                    }
                }
            }
            Framing::Object(splitter) => {
                for object in bytes.iter().filter_map(|&byte| splitter.push(byte)) {
                    read(self.api, &object, findings);
                    // A whole answer arrives with its verdict, so its content does not count as
                    // coming before the verdict.
                    findings.has_content = false;
                    findings.conclude();
                }
            }
            Framing::Array(splitter) => {
                for object in bytes.iter().filter_map(|&byte| splitter.push(byte)) {
                    read(self.api, &object, findings);
                }
            }
        }
    }

    /// Decides the verdict after the response has ended normally.
    pub fn end(&mut self) {
        // Some servers leave out the blank line after the last event.
        self.feed(b"\n\n");

        let is_json = matches!(self.framing, Framing::Object(_) | Framing::Array(_));
        if self.findings.error_status.is_some() && !is_json {
            let text = String::from_utf8_lossy(&self.error_text);
            self.findings.record_error_text(&text);
        }
        self.findings.conclude();
    }

    /// Whether a stream gave a delta with text, or a tool call, before any verdict.
    pub fn has_content(&self) -> bool {
        self.findings.has_content
    }

    /// The verdict, which never changes once there is one. An unfinished answer and an ordinary
    /// error have none.
    pub fn verdict(&self) -> Option<&Verdict> {
        self.findings.verdict.as_ref()
    }

    /// The tool calls so far, in an API whose later requests may leave the calls out. All of them
    /// have come by the time of the verdict.
    pub fn calls(&self) -> &[Call] {
        &self.findings.calls
    }

    /// The tokens that the response has reported so far.
    pub fn usage(&self) -> Usage {
        self.findings.usage
    }
}

impl Framing {
    fn detect(start: &[u8]) -> Self {
        match start.first() {
            None => Self::Unknown,
            Some(b'{') => Self::Object(ObjectSplitter::new(MAX_EVENT_BYTES.get())),
            Some(b'[') => Self::Array(ObjectSplitter::new(MAX_EVENT_BYTES.get())),
            Some(_) => Self::Events(Box::new(SseDecoder::with_limit(MAX_EVENT_BYTES))),
        }
    }
}

/// Hands one event or one whole answer to the API's reader, unless it is not JSON.
fn read(api: Api, json: &[u8], findings: &mut Findings) {
    if let Ok(json) = str::from_utf8(json)
        && let Some(document) = Document::strict(json)
    {
        let root = document.root();
        (api.dialect().read_response)(root, findings);

        let is_itself_an_error = findings.error_status.is_some() || root.get("type").is("error");
        let error = root.get("error");
        findings.record_error(if is_itself_an_error {
            error.or(root)
        } else {
            error
        });
    }
}
