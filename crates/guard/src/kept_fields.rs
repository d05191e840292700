//! Kept fields: the part of a result that says what its tool acted on.

use std::collections::HashMap;

use serde_json::value::RawValue;
use serde_json::{Deserializer, Map, Value};

/// The words in front of the kept fields in a stub.
const LINE_START: &str = "Kept from its result: ";

/// The key of the member that counts the items that were cut from each field.
const CUT_COUNTS_KEY: &str = "items_cut";

const BYTE_ORDER_MARK: char = '\u{feff}';

/// The kept fields of one result, in the order in which they were named.
pub(crate) struct KeptFields(Vec<Field>);

/// One kept field. Its name and its items are JSON text, so that numbers and escapes stay as the
/// tool wrote them.
struct Field {
    name: String,
    value: FieldValue,
}

enum FieldValue {
    /// An array, which can be cut item by item.
    List(Vec<String>),
    /// Any other value. It counts as one item.
    Single(String),
}

impl KeptFields {
    /// The fields of `text` that have one of `names`. There are none unless `text` starts with a
    /// JSON object. Other text may follow the object, because some clients append their own.
    pub fn named(text: &str, names: &[impl AsRef<str>]) -> Option<Self> {
        let text = text.trim_start_matches(BYTE_ORDER_MARK);
        let mut values = Deserializer::from_str(text).into_iter::<HashMap<String, &RawValue>>();
        let mut members = values.next()?.ok()?;

        // If there are several objects, the fields of the first would misrepresent the result.
        let rest = text[values.byte_offset()..].trim_start();
        if rest.starts_with('{') {
            return None;
        }

        let mut fields = Vec::new();
        for name in names.iter().map(AsRef::as_ref) {
            if let Some(value) = members.remove(name) {
                fields.push(Field::new(name, value));
            }
        }
        if fields.is_empty() {
            return None;
        }
        Some(Self(fields))
    }

    /// Every field of a JSON object that holds only kept fields.
    pub fn all(object: &str) -> Option<Self> {
        let members: Map<String, Value> = serde_json::from_str(object).ok()?;
        let names: Vec<&String> = members.keys().collect();
        Self::named(object, &names)
    }

    /// The line for a stub, with a line feed in front. Items are cut from the end until the line
    /// fits in `max_bytes`. The names of lists and the counts of cut items stay, even if they do
    /// not fit.
    pub fn line(&self, max_bytes: usize) -> String {
        let whole = self.line_with(usize::MAX);
        if whole.len() <= max_bytes {
            return whole;
        }
        self.line_with(self.items_that_fit(max_bytes))
    }

    fn items_that_fit(&self, max_bytes: usize) -> usize {
        // The counts of cut items are longest when every item is cut, so start from that line.
        let mut line_bytes = self.line_with(0).len();
        let mut count = 0;
        for field in &self.0 {
            // The name of a list is in the line already. Any other name comes with its value.
            let name_bytes = match field.value {
                FieldValue::List(_) => 0,
                FieldValue::Single(_) => field.name.len() + ":".len(),
            };
            for item in field.items() {
                line_bytes += name_bytes + item.len() + ",".len();
                if line_bytes > max_bytes {
                    return count;
                }
                count += 1;
            }
        }
        count
    }

    /// The line that shows the first `max_items` items, counted across all fields.
    fn line_with(&self, max_items: usize) -> String {
        let mut items_left = max_items;
        let mut members = Vec::new();
        let mut cut_counts = Vec::new();
        for field in &self.0 {
            let name = &field.name;
            let items = field.items();
            let (shown, cut) = items.split_at(items_left.min(items.len()));
            items_left -= shown.len();

            match &field.value {
                FieldValue::List(_) => members.push(format!("{name}:[{}]", shown.join(","))),
                FieldValue::Single(_) if shown.is_empty() => {}
                FieldValue::Single(value) => members.push(format!("{name}:{value}")),
            }
            if !cut.is_empty() {
                cut_counts.push(format!("{name}:{}", cut.len()));
            }
        }
        if !cut_counts.is_empty() {
            members.push(format!("\"{CUT_COUNTS_KEY}\":{{{}}}", cut_counts.join(",")));
        }
        format!("\n{LINE_START}{{{}}}", members.join(","))
    }
}

impl Field {
    fn new(name: &str, value: &RawValue) -> Self {
        let value = match serde_json::from_str::<Vec<&RawValue>>(value.get()) {
            Ok(items) => FieldValue::List(items.into_iter().map(compact).collect()),
            Err(_) => FieldValue::Single(compact(value)),
        };
        Self {
            name: Value::from(name).to_string(),
            value,
        }
    }

    fn items(&self) -> &[String] {
        match &self.value {
            FieldValue::List(items) => items,
            FieldValue::Single(item) => std::slice::from_ref(item),
        }
    }
}

/// The text of `json` without the white space between its tokens.
fn compact(json: &RawValue) -> String {
    let mut compacted = String::new();
    let mut in_string = false;
    let mut is_escaped = false;
    for character in json.get().chars() {
        if character == '"' && !is_escaped {
            in_string = !in_string;
        }
        if in_string || !character.is_ascii_whitespace() {
            compacted.push(character);
        }
        is_escaped = character == '\\' && !is_escaped;
    }
    compacted
}
