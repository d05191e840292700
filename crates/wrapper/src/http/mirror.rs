//! The headers that repeat parts of a request, from revision 2026-07-28 on.
//!
//! Such a request repeats its revision, its method and the name of what it acts on. A tool can also
//! ask for an argument to be repeated, by marking the argument's schema with `x-mcp-header`.

use std::collections::HashMap;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use toolspool_json::{self as json, Json};

use crate::message;

/// The header that carries the protocol revision.
pub(super) const VERSION_HEADER: HeaderName = HeaderName::from_static("mcp-protocol-version");
const METHOD_HEADER: HeaderName = HeaderName::from_static("mcp-method");
const NAME_HEADER: HeaderName = HeaderName::from_static("mcp-name");

/// The schema keyword that marks an argument. Its value is the end of the header's name.
const MARK: &str = "x-mcp-header";

/// The keywords other than `properties` that hold schemas. A mark under one of them is invalid.
const OTHER_SCHEMA_KEYWORDS: [&str; 13] = [
    "items",
    "prefixItems",
    "additionalProperties",
    "patternProperties",
    "oneOf",
    "anyOf",
    "allOf",
    "not",
    "if",
    "then",
    "else",
    "$defs",
    "definitions",
];

/// The types that a marked argument may have.
const HEADER_TYPES: [&str; 3] = ["string", "integer", "boolean"];

const BASE64_PREFIX: &str = "=?base64?";
const BASE64_SUFFIX: &str = "?=";

/// Marks are looked for down to this depth. No real schema nests its properties so deeply.
const MAX_PROPERTY_DEPTH: usize = 32;

/// Makes the headers for a request, from what the tool lists have said.
#[derive(Default)]
pub(super) struct Mirror {
    /// The marked arguments of each tool, by tool name.
    arguments: HashMap<String, Vec<MarkedArgument>>,
}

struct MarkedArgument {
    /// The names of the properties that lead to the argument.
    path: Vec<String>,
    header: HeaderName,
}

impl Mirror {
    /// Records the marked arguments of the tools on one page of `tools/list`.
    ///
    /// A client of this transport must not offer a tool that has an invalid mark. If the list holds
    /// such a tool, this returns the list without it.
    pub fn learn(&mut self, list: Json) -> Option<Vec<u8>> {
        let mut valid_tools = Vec::new();
        let mut has_invalid_tool = false;
        for child in list.children() {
            let tool = child.value;
            let name = tool.get("name").text().into_owned();
            let mut arguments = Vec::new();
            match find_marks(tool.get("inputSchema"), &[], &mut arguments) {
                Ok(()) => valid_tools.push(tool.raw()),
                Err(fault) => {
                    has_invalid_tool = true;
                    tracing::warn!(
                        "the tool {name:?} is left out, since an {MARK} of its schema {fault}"
                    );
                }
            }
            self.arguments.insert(name, arguments);
        }

        if !has_invalid_tool {
            return None;
        }
        Some(json::array(&valid_tools))
    }

    /// The headers for `request`. A request of an earlier revision gets none.
    pub fn headers(&self, request: Json) -> HeaderMap {
        let mut headers = HeaderMap::new();
        let revision = message::revision(request);
        if !revision.exists() {
            return headers;
        }

        let method = request.get("method");
        let params = request.get("params");
        let name = match &*method.bytes() {
            b"tools/call" | b"prompts/get" => params.get("name"),
            b"resources/read" => params.get("uri"),
            b"tasks/get" | b"tasks/update" | b"tasks/cancel" => params.get("taskId"),
            _ => Json::ABSENT,
        };
        add_header(&mut headers, VERSION_HEADER, revision);
        add_header(&mut headers, METHOD_HEADER, method);
        add_header(&mut headers, NAME_HEADER, name);

        if method.is("tools/call")
            && let Some(arguments) = self.arguments.get(&*name.text())
        {
            for argument in arguments {
                let mut value = params.get("arguments");
                for property in &argument.path {
                    value = value.get(property);
                }
                add_header(&mut headers, argument.header.clone(), value);
            }
        }
        headers
    }
}

/// Adds the marked arguments of `schema`, which lies at `path`, to `found`. An error says what is
/// wrong with a mark, as the end of a sentence.
fn find_marks(
    schema: Json,
    path: &[String],
    found: &mut Vec<MarkedArgument>,
) -> Result<(), &'static str> {
    let is_marked = schema.get(MARK).exists();
    let is_marked_root = is_marked && path.is_empty();
    let has_mark_elsewhere = OTHER_SCHEMA_KEYWORDS
        .iter()
        .any(|keyword| mentions(schema.get(keyword), MARK));
    if is_marked_root || has_mark_elsewhere {
        return Err("is not on a plain property");
    }

    if is_marked {
        let header = marked_header(schema)?;
        if found.iter().any(|other| other.header == header) {
            return Err("comes twice");
        }
        let path = path.to_vec();
        found.push(MarkedArgument { path, header });
    }

    if path.len() < MAX_PROPERTY_DEPTH {
        for property in schema.get("properties").children() {
            let mut property_path = path.to_vec();
            property_path.push(property.name.text().into_owned());
            find_marks(property.value, &property_path, found)?;
        }
    }
    Ok(())
}

/// The header that the marked `schema` asks for.
fn marked_header(schema: Json) -> Result<HeaderName, &'static str> {
    let suffix = schema.get(MARK).text();
    let header = match format!("mcp-param-{suffix}").parse() {
        Ok(header) if !suffix.is_empty() => header,
        _ => return Err("is no name for a header"),
    };

    // `type` is one name or a list of names.
    let types = schema.get("type");
    let has_header_type = HEADER_TYPES.iter().any(|name| mentions(types, name));
    if types.exists() && !has_header_type {
        return Err("is on a type that a header cannot hold");
    }
    Ok(header)
}

/// Whether the JSON of `value` holds the string `word` anywhere, as a name or as a value.
fn mentions(value: Json, word: &str) -> bool {
    memchr::memmem::find(value.raw(), json::quoted(word).as_bytes()).is_some()
}

/// Adds a header if `value` is a string, a number or a boolean.
fn add_header(headers: &mut HeaderMap, name: HeaderName, value: Json) {
    let is_scalar = value.is_set() && !value.is_array() && !value.is_object();
    if is_scalar && let Some(value) = header_value(&value.bytes_or_raw()) {
        headers.append(name, value);
    }
}

/// Text that a header would change, or that a server would misread, is sent as Base64.
fn header_value(text: &[u8]) -> Option<HeaderValue> {
    let is_printable = text.iter().all(|byte| matches!(byte, b' '..=b'~'));
    let is_trimmed = text.trim_ascii().len() == text.len();
    let looks_encoded =
        text.starts_with(BASE64_PREFIX.as_bytes()) && text.ends_with(BASE64_SUFFIX.as_bytes());
    if is_printable && is_trimmed && !looks_encoded {
        return HeaderValue::from_bytes(text).ok();
    }

    let base64 = data_encoding::BASE64.encode(text);
    let encoded = format!("{BASE64_PREFIX}{base64}{BASE64_SUFFIX}");
    encoded.parse().ok()
}
