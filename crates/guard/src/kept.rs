//! Kept fields: the part of a result that says what its tool acted on.

use std::collections::HashMap;

use serde_json::value::RawValue;
use serde_json::{Map, Value};

const LEAD: &str = "Kept from its result: ";

/// The member that counts what was cut from each field.
const CUT: &str = "items_cut";

/// The marked fields of one result, in order.
pub(crate) struct Kept(Vec<Field>);

/// Both parts are JSON, so that numbers and escapes stay as the tool wrote them.
struct Field {
    name: String,
    value: Items,
}

enum Items {
    List(Vec<String>),
    One(String),
}

impl Kept {
    /// The fields that `marks` names, if `data` is a JSON object that has any. A client's own words may follow it.
    pub fn of(data: &str, marks: &[impl AsRef<str>]) -> Option<Self> {
        let data = data.trim_start_matches('\u{feff}');
        let mut values =
            serde_json::Deserializer::from_str(data).into_iter::<HashMap<String, &RawValue>>();
        let mut members = values.next()?.ok()?;
        if data[values.byte_offset()..].trim_start().starts_with('{') {
            // The first of several objects does not speak for all.
            return None;
        }
        let field = |name: &str| {
            let raw = members.remove(name)?.get();
            let value = match serde_json::from_str::<Vec<&RawValue>>(raw) {
                Ok(items) => Items::List(items.iter().map(|item| compact(item.get())).collect()),
                Err(_) => Items::One(compact(raw)),
            };
            Some(Field {
                name: Value::from(name).to_string(),
                value,
            })
        };
        let fields: Vec<Field> = marks.iter().map(AsRef::as_ref).filter_map(field).collect();
        (!fields.is_empty()).then_some(Self(fields))
    }

    /// Every field of an object that holds only kept fields.
    pub fn all(data: &str) -> Option<Self> {
        let names: Map<String, Value> = serde_json::from_str(data).ok()?;
        Self::of(data, &names.keys().collect::<Vec<_>>())
    }

    /// The stub's line, in `bytes` if those hold the names and the counts.
    pub fn line(&self, bytes: usize) -> String {
        let items = || self.0.iter().flat_map(|field| field.value.all());
        let whole = self.with_first(items().count());
        if whole.len() <= bytes {
            return whole;
        }
        // No line has longer counts than the one in which everything is cut.
        let mut room = bytes.checked_sub(self.with_first(0).len());
        let costs = self.0.iter().flat_map(|field| {
            let name = if let Items::One(_) = field.value {
                field.name.len() + 1
            } else {
                0
            };
            field
                .value
                .all()
                .iter()
                .map(move |item| name + item.len() + 1)
        });
        let fitting = costs.take_while(|&cost| {
            room = room.and_then(|room| room.checked_sub(cost));
            room.is_some()
        });
        self.with_first(fitting.count())
    }

    fn with_first(&self, mut items: usize) -> String {
        let (mut members, mut counts) = (Vec::new(), Vec::new());
        for Field { name, value } in &self.0 {
            let (shown, cut) = value.all().split_at(items.min(value.all().len()));
            items -= shown.len();
            match value {
                Items::List(_) => members.push(format!("{name}:[{}]", shown.join(","))),
                Items::One(_) => members.extend(shown.iter().map(|item| format!("{name}:{item}"))),
            }
            counts.extend((!cut.is_empty()).then(|| format!("{name}:{}", cut.len())));
        }
        members.extend((!counts.is_empty()).then(|| format!("\"{CUT}\":{{{}}}", counts.join(","))));
        format!("\n{LEAD}{{{}}}", members.join(","))
    }
}

impl Items {
    fn all(&self) -> &[String] {
        match self {
            Self::List(items) => items,
            Self::One(item) => std::slice::from_ref(item),
        }
    }
}

/// Valid JSON without its white space.
fn compact(json: &str) -> String {
    let (mut in_string, mut escaped) = (false, false);
    let matters = |&letter: &char| {
        in_string ^= letter == '"' && !escaped;
        escaped = letter == '\\' && !escaped;
        in_string || !letter.is_ascii_whitespace()
    };
    json.chars().filter(matters).collect()
}
