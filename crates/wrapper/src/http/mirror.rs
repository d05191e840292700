//! The headers that repeat parts of a request, from revision 2026-07-28 on.

use std::collections::HashMap;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use crate::json::Json;
use crate::message;

pub(super) const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");

const ENCODED: (&str, &str) = ("=?base64?", "?=");

/// No real schema nests its properties this deep.
const DEEPEST: usize = 32;

/// The arguments that each tool wants in headers.
#[derive(Default)]
pub(super) struct Mirror(HashMap<String, Vec<Argument>>);

struct Argument {
    path: Vec<String>,
    header: HeaderName,
}

impl Mirror {
    /// Takes note of a page of `tools/list`.
    pub fn learn(&mut self, page: &Json) {
        for tool in page.get("tools").inside().iter() {
            self.0.insert(tool.get("name").word(), marked(&tool.get("inputSchema"), &[]));
        }
    }

    /// None for a message of an earlier revision.
    pub fn headers(&self, request: &Json) -> HeaderMap {
        let (revision, method, params) = (message::revision(request), request.get("method"), request.get("params"));
        if !revision.exists() {
            return HeaderMap::new();
        }
        let name = match &*method.bytes() {
            b"tools/call" | b"prompts/get" => params.get("name"),
            b"resources/read" => params.get("uri"),
            b"tasks/get" | b"tasks/update" | b"tasks/cancel" => params.get("taskId"),
            _ => Json::default(),
        };
        let arguments = self.0.get(&name.word()).filter(|_| method.is("tools/call")).into_iter().flatten();
        let arguments = arguments.map(|Argument { path, header }| {
            (header.clone(), path.iter().fold(params.get("arguments"), |value, step| value.get(step)))
        });
        let usual = [
            (VERSION, revision),
            (HeaderName::from_static("mcp-method"), method.clone()),
            (HeaderName::from_static("mcp-name"), name),
        ];
        usual.into_iter().chain(arguments).filter_map(|(header, value)| Some((header, encoded(&value)?))).collect()
    }
}

fn marked(schema: &Json, path: &[String]) -> Vec<Argument> {
    let mut found = Vec::new();
    for property in schema.get("properties").inside().iter().filter(|_| path.len() < DEEPEST) {
        let path = [path, &[String::from_utf8_lossy(&property.name()).into_owned()]].concat();
        found.extend(marked(property, &path));
        let name = Some(property.get("x-mcp-header").word()).filter(|name| !name.is_empty());
        found.extend(
            name.and_then(|name| format!("mcp-param-{name}").parse().ok()).map(|header| Argument { path, header }),
        );
    }
    found
}

/// Text that a header would change or misread goes as Base64.
fn encoded(value: &Json) -> Option<HeaderValue> {
    if !value.is_set() || value.is_array() || value.is_object() {
        return None;
    }
    let text = if value.is_string() { value.bytes() } else { value.raw().into() };
    let (start, end) = ENCODED;
    let looks_encoded = text.starts_with(start.as_bytes()) && text.ends_with(end.as_bytes());
    if text.iter().all(|byte| matches!(byte, b' '..=b'~')) && text.trim_ascii().len() == text.len() && !looks_encoded {
        return HeaderValue::from_bytes(&text).ok();
    }
    format!("{start}{}{end}", data_encoding::BASE64.encode(&text)).parse().ok()
}
