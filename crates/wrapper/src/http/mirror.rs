//! The headers that repeat parts of a request, from revision 2026-07-28 on.

use std::collections::HashMap;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use crate::json::{self, Json};
use crate::message;

pub(super) const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");

const MARK: &str = "x-mcp-header";

/// The keywords other than `properties` that hold schemas.
const OTHER_SCHEMAS: [&str; 13] = [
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
    /// Takes note of a page of `tools/list`. A client of this transport must not offer a tool that marks an argument
    /// wrongly, so if there is one, this returns the list without it.
    pub fn learn(&mut self, list: &Json) -> Option<Vec<u8>> {
        let (tools, mut sound) = (list.inside(), Vec::new());
        for tool in tools.iter() {
            let (name, mut arguments) = (tool.get("name").word(), Vec::new());
            match find_marks(&tool.get("inputSchema"), &[], &mut arguments) {
                Ok(()) => sound.push(tool.raw().into()),
                Err(fault) => tracing::warn!(
                    "the tool {name:?} is left out, since an {MARK} of its schema {fault}"
                ),
            }
            self.0.insert(name, arguments);
        }
        (sound.len() < tools.len()).then(|| json::array(sound))
    }

    /// None for a message of an earlier revision.
    pub fn headers(&self, request: &Json) -> HeaderMap {
        let (revision, method, params) = (
            message::revision(request),
            request.get("method"),
            request.get("params"),
        );
        if !revision.exists() {
            return HeaderMap::new();
        }
        let name = match &*method.bytes() {
            b"tools/call" | b"prompts/get" => params.get("name"),
            b"resources/read" => params.get("uri"),
            b"tasks/get" | b"tasks/update" | b"tasks/cancel" => params.get("taskId"),
            _ => Json::default(),
        };
        let arguments = self
            .0
            .get(&name.word())
            .filter(|_| method.is("tools/call"))
            .into_iter()
            .flatten();
        let arguments = arguments.map(|Argument { path, header }| {
            (
                header.clone(),
                path.iter()
                    .fold(params.get("arguments"), |value, step| value.get(step)),
            )
        });
        let usual = [
            (VERSION, revision),
            (HeaderName::from_static("mcp-method"), method.clone()),
            (HeaderName::from_static("mcp-name"), name),
        ];
        usual
            .into_iter()
            .chain(arguments)
            .filter_map(|(header, value)| Some((header, encoded(&value)?)))
            .collect()
    }
}

fn find_marks(
    schema: &Json,
    path: &[String],
    found: &mut Vec<Argument>,
) -> Result<(), &'static str> {
    let mentions =
        |value: Json, word: &str| memchr::memmem::find(value.raw(), &json::quoted(word)).is_some();
    let (mark, kind) = (schema.get(MARK), schema.get("type"));
    if path.is_empty() && mark.exists()
        || OTHER_SCHEMAS
            .iter()
            .any(|keyword| mentions(schema.get(keyword), MARK))
    {
        return Err("is not on a plain property");
    }
    if mark.exists() {
        let header = format!("mcp-param-{}", mark.word())
            .parse()
            .ok()
            .filter(|_| !mark.bytes().is_empty());
        let header = header.ok_or("is no name for a header")?;
        if kind.exists()
            && !["string", "integer", "boolean"]
                .iter()
                .any(|plain| mentions(kind.clone(), plain))
        {
            return Err("is on a type that a header cannot hold");
        }
        if found.iter().any(|other| other.header == header) {
            return Err("comes twice");
        }
        found.push(Argument {
            path: path.to_vec(),
            header,
        });
    }
    schema
        .get("properties")
        .inside()
        .iter()
        .filter(|_| path.len() < DEEPEST)
        .try_for_each(|property| {
            find_marks(
                property,
                &[
                    path,
                    &[String::from_utf8_lossy(&property.name()).into_owned()],
                ]
                .concat(),
                found,
            )
        })
}

/// Text that a header would change or misread goes as Base64.
fn encoded(value: &Json) -> Option<HeaderValue> {
    if !value.is_set() || value.is_array() || value.is_object() {
        return None;
    }
    let text = if value.is_string() {
        value.bytes()
    } else {
        value.raw().into()
    };
    let (start, end) = ENCODED;
    let looks_encoded = text.starts_with(start.as_bytes()) && text.ends_with(end.as_bytes());
    if text.iter().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim_ascii().len() == text.len()
        && !looks_encoded
    {
        return HeaderValue::from_bytes(&text).ok();
    }
    format!("{start}{}{end}", data_encoding::BASE64.encode(&text))
        .parse()
        .ok()
}
