//! Reading and editing a JSON settings file, with its comments and layout left as they are.

use anyhow::{Context as _, Result, bail};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};
use serde_json::{Value, json};

/// Some clients accept comments and trailing commas. None accepts the parser's other extensions.
const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// A parsed file. Each method takes the names that lead to a key.
pub(super) struct Document(CstRootNode);

impl Document {
    pub fn parse(text: &str) -> Result<Self> {
        let root = CstRootNode::parse(text, &SYNTAX)?;
        if root.value().is_some() && root.object_value().is_none() {
            bail!("it does not hold a JSON object");
        }
        Ok(Self(root))
    }

    pub fn text(&self) -> String {
        self.0.to_string()
    }

    pub fn get(&self, names: &[String]) -> Result<Option<Value>> {
        Ok(self.node(names)?.and_then(|node| node.to_serde_value()))
    }

    /// Whether the key holds an object or a list with nothing in it, not even a comment.
    pub fn is_empty_container(&self, names: &[String]) -> Result<bool> {
        let Some(node) = self.node(names)? else {
            return Ok(false);
        };
        let text: String = node.to_string().split_whitespace().collect();
        Ok(text == "{}" || text == "[]")
    }

    pub fn set(&self, names: &[String], value: &Value) -> Result<()> {
        if let Some(property) = self.property(names)? {
            property.set_value(input_of(value));
            return Ok(());
        }

        let (name, parents) = names.split_last().context("a key needs a name")?;
        let object = if parents.is_empty() {
            Some(self.0.object_value_or_set())
        } else {
            self.node(parents)?.and_then(|node| node.as_object())
        };
        let Some(object) = object else {
            return self.set(parents, &json!({name: value}));
        };

        let member = format!("{}: {value}", json!(name));
        match on_one_line(&object.clone().into(), &member) {
            Some(text) => drop(object.replace_with(text)),
            None => drop(object.append(name, input_of(value))),
        }
        Ok(())
    }

    pub fn remove(&self, names: &[String]) -> Result<()> {
        if let Some(property) = self.property(names)? {
            property.remove();
        }
        Ok(())
    }

    pub fn has_item(&self, names: &[String], item: &Value) -> Result<bool> {
        Ok(self.find_item(names, item)?.is_some())
    }

    pub fn add_item(&self, names: &[String], item: &Value) -> Result<()> {
        let Some(list) = self.list(names)? else {
            return self.set(names, &Value::Array(vec![item.clone()]));
        };
        match on_one_line(&list.clone().into(), &item.to_string()) {
            Some(text) => drop(list.replace_with(text)),
            None => drop(list.append(input_of(item))),
        }
        Ok(())
    }

    pub fn remove_item(&self, names: &[String], item: &Value) -> Result<()> {
        if let Some(node) = self.find_item(names, item)? {
            node.remove();
        }
        Ok(())
    }

    fn find_item(&self, names: &[String], item: &Value) -> Result<Option<CstNode>> {
        let Some(list) = self.list(names)? else {
            return Ok(None);
        };
        let mut elements = list.elements().into_iter();
        Ok(elements.rfind(|node| node.to_serde_value().as_ref() == Some(item)))
    }

    fn list(&self, names: &[String]) -> Result<Option<CstArray>> {
        let Some(node) = self.node(names)? else {
            return Ok(None);
        };
        match node.as_array() {
            Some(list) => Ok(Some(list)),
            None => bail!("{:?} is not a list", names.join(".")),
        }
    }

    fn node(&self, names: &[String]) -> Result<Option<CstNode>> {
        Ok(self.property(names)?.and_then(|property| property.value()))
    }

    fn property(&self, names: &[String]) -> Result<Option<CstObjectProp>> {
        let (name, parents) = names.split_last().context("a key needs a name")?;
        let Some(mut object) = self.0.object_value() else {
            return Ok(None);
        };
        for parent in parents {
            let Some(property) = property_of(&object, parent) else {
                return Ok(None);
            };
            let inner = property.object_value();
            object = inner.with_context(|| format!("{parent:?} is not an object"))?;
        }
        Ok(property_of(&object, name))
    }
}

/// If an object has a name twice, the clients take the last one.
fn property_of(object: &CstObject, name: &str) -> Option<CstObjectProp> {
    let mut properties = object.properties().into_iter();
    properties.rfind(|property| property.decoded_name().as_deref() == Some(name))
}

/// The object or list `container` with `member` at its end, if the user keeps it on one line. The
/// parser's own way to append would spread it, and all around it, over several lines.
fn on_one_line(container: &CstNode, member: &str) -> Option<CstInputValue> {
    let text = container.to_string();
    let is_plain_json = serde_json::from_str::<Value>(&text).is_ok();
    if text.contains('\n') || !is_plain_json {
        return None;
    }
    let start = text[..text.len() - 1].trim_end();
    let end = &text[start.len()..];

    // An empty container has no layout of its own, so it follows the one that holds it.
    let is_empty = start.len() == 1;
    let mut ancestors = container.ancestors();
    let holder = ancestors.find(|node| node.as_object().is_some() || node.as_array().is_some());
    if is_empty && holder.is_none_or(|holder| holder.to_string().contains('\n')) {
        return None;
    }

    // The text of a number is the only input that the parser writes as it is.
    let separator = if is_empty { "" } else { ", " };
    let extended = format!("{start}{separator}{member}{end}");
    Some(CstInputValue::Number(extended))
}

fn input_of(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input_of).collect()),
        Value::Object(members) => {
            let members = members.iter();
            let inputs = members.map(|(name, member)| (name.clone(), input_of(member)));
            CstInputValue::Object(inputs.collect())
        }
    }
}
