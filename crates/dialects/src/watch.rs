//! Reading a copy of a response, as it arrives.

use std::num::NonZeroUsize;

use sse_core::{SseDecoder, SseEvent};

use crate::json::Document;
use crate::verdict::Findings;
use crate::{Api, Usage, Verdict};

/// A stream's last event can repeat the whole answer, images included. A larger one is not read.
const LARGEST_EVENT: NonZeroUsize = NonZeroUsize::new(128 << 20).unwrap();

/// Finds the first content, the verdict and the usage in one response, whatever its status and however it is cut.
pub struct Watch {
    api: Api,
    framing: Framing,
    findings: Findings,
}

/// The first byte tells these apart, which a content type does not always do.
enum Framing {
    Unknown,
    Events(Box<SseDecoder>),
    /// One JSON object, or Gemini's array of them.
    Objects(Objects),
}

#[derive(Default)]
struct Objects {
    in_array: bool,
    /// The object that has not ended yet.
    bytes: Vec<u8>,
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Watch {
    /// `opted_in` holds some of [`crate::OPT_IN_SIGNALS`].
    pub fn new(api: Api, opted_in: &[String]) -> Self {
        Self {
            api,
            framing: Framing::Unknown,
            findings: Findings::new(opted_in),
        }
    }

    pub fn feed(&mut self, mut bytes: &[u8]) {
        let (api, findings) = (self.api, &mut self.findings);
        if let Framing::Unknown = self.framing {
            bytes = bytes.trim_ascii_start();
            self.framing = match bytes.first() {
                None => return,
                Some(&first @ (b'{' | b'[')) => Framing::Objects(Objects {
                    in_array: first == b'[',
                    ..Objects::default()
                }),
                Some(_) => Framing::Events(Box::new(SseDecoder::with_limit(LARGEST_EVENT))),
            };
        }
        match &mut self.framing {
            Framing::Unknown => {}
            Framing::Events(decoder) => {
                while let Some(event) = decoder.next(&mut bytes) {
                    match event {
                        Ok(SseEvent::Message(message)) if message.data == "[DONE]" => {
                            findings.close()
                        }
                        Ok(SseEvent::Message(message)) => {
                            read(api, message.data.as_bytes(), findings)
                        }
                        Ok(_) | Err(_) => {}
                    }
                }
            }
            Framing::Objects(objects) => {
                for &byte in bytes {
                    if objects.push(byte) {
                        read(api, &std::mem::take(&mut objects.bytes), findings);
                        if !objects.in_array {
                            // A whole answer has no "before" and "after" its content.
                            findings.content = false;
                            findings.close();
                        }
                    }
                }
            }
        }
    }

    /// The response has ended in good order.
    pub fn end(&mut self) {
        // Some servers leave out the blank line after the last event.
        self.feed(b"\n\n");
        self.findings.close();
    }

    /// Whether a stream gave a non-empty delta or a tool call before any verdict.
    pub fn has_content(&self) -> bool {
        self.findings.content
    }

    /// Nothing for an unfinished answer or an ordinary error. Once there is one, it does not change.
    pub fn verdict(&self) -> Option<&Verdict> {
        self.findings.verdict.as_ref()
    }

    pub fn usage(&self) -> Usage {
        self.findings.usage
    }
}

fn read(api: Api, json: &[u8], findings: &mut Findings) {
    if let Some(document) = Document::parse(json) {
        (api.dialect().read_response)(document.root(), findings);
    }
}

impl Objects {
    /// Says whether the byte ends an object.
    fn push(&mut self, byte: u8) -> bool {
        if self.depth == 0 && byte != b'{' {
            return false;
        }
        if self.bytes.len() < LARGEST_EVENT.get() {
            self.bytes.push(byte);
        }
        match byte {
            _ if self.escaped => self.escaped = false,
            b'\\' => self.escaped = true,
            b'"' => self.in_string = !self.in_string,
            b'{' if !self.in_string => self.depth += 1,
            b'}' if !self.in_string => self.depth -= 1,
            _ => {}
        }
        self.depth == 0
    }
}
