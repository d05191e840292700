//! JSON read in place. Every value keeps its span, so that an edit can leave all other bytes as they came.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde::de::{Deserializer as _, IgnoredAny, Visitor};

/// A valid JSON text, with the span of each value.
pub(crate) struct Document<'a> {
    text: &'a str,
    /// In the order of their first bytes. An object's names count as values.
    values: Vec<Value>,
}

#[derive(Clone, Copy)]
struct Value {
    start: u32,
    end: u32,
    /// The index of the first value that is not inside this one.
    after: u32,
}

/// A value of a document, or the absence of one: looking into what is absent or of another type finds nothing.
#[derive(Clone, Copy)]
pub(crate) struct Json<'d, 'a> {
    document: &'d Document<'a>,
    index: Option<usize>,
}

impl<'a> Document<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        u32::try_from(bytes.len()).ok()?;
        let text = str::from_utf8(bytes).ok()?;
        // This accepts any depth, any number and lone surrogates, as the providers do.
        serde_json::from_str::<IgnoredAny>(text).ok()?;
        Some(Self {
            text,
            values: locate(bytes),
        })
    }

    pub fn text(&self) -> &'a str {
        self.text
    }

    pub fn root(&self) -> Json<'_, 'a> {
        Json {
            document: self,
            index: Some(0),
        }
    }
}

/// `bytes` must be valid JSON.
fn locate(bytes: &[u8]) -> Vec<Value> {
    let (mut values, mut open) = (Vec::<Value>::new(), Vec::<u32>::new());
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        match byte {
            b' ' | b'\t' | b'\r' | b'\n' | b',' | b':' => continue,
            b'}' | b']' => {
                let after = values.len() as u32;
                let closed = &mut values
                    [open.pop().expect("valid JSON closes only what it opened") as usize];
                (closed.end, closed.after) = (at as u32, after);
                continue;
            }
            b'{' | b'[' => open.push(values.len() as u32),
            b'"' => at += closing_quote(&bytes[at..]).expect("valid JSON closes its strings") + 1,
            _ => {
                at += bytes[at..]
                    .iter()
                    .take_while(|byte| !b",]} \t\r\n".contains(byte))
                    .count()
            }
        }
        values.push(Value {
            start: start as u32,
            end: at as u32,
            after: values.len() as u32 + 1,
        });
    }
    values
}

/// Where the string ends whose content starts `bytes`.
fn closing_quote(bytes: &[u8]) -> Option<usize> {
    let backslashes_before = |at: usize| {
        bytes[..at]
            .iter()
            .rev()
            .take_while(|&&byte| byte == b'\\')
            .count()
    };
    memchr::memchr_iter(b'"', bytes).find(|&at| backslashes_before(at) % 2 == 0)
}

impl<'d, 'a> Json<'d, 'a> {
    /// Empty for an absent value.
    pub fn span(self) -> Range<usize> {
        let value = self.index.map(|index| self.document.values[index]);
        value.map_or(0..0, |value| value.start as usize..value.end as usize)
    }

    pub fn raw(self) -> &'a str {
        &self.document.text[self.span()]
    }

    pub fn exists(self) -> bool {
        self.index.is_some()
    }

    /// Present, and not `null`.
    pub fn is_set(self) -> bool {
        self.exists() && self.raw() != "null"
    }

    pub fn is_true(self) -> bool {
        self.raw() == "true"
    }

    pub fn is_string(self) -> bool {
        self.raw().starts_with('"')
    }

    pub fn is_array(self) -> bool {
        self.raw().starts_with('[')
    }

    pub fn is_object(self) -> bool {
        self.raw().starts_with('{')
    }

    /// Whether this is a string that has any characters.
    pub fn has_text(self) -> bool {
        self.is_string() && self.raw() != "\"\""
    }

    /// Zero for anything but a whole number.
    pub fn count(self) -> u64 {
        self.raw().parse().unwrap_or(0)
    }

    /// A string's content in UTF-8, where a lone surrogate takes three bytes. Empty for any other value.
    pub fn bytes(self) -> Cow<'a, [u8]> {
        if !self.is_string() {
            return Cow::default();
        }
        serde_json::Deserializer::from_str(self.raw())
            .deserialize_bytes(Content)
            .unwrap_or_default()
    }

    /// [`Self::bytes`], for a name.
    pub fn word(self) -> Cow<'a, str> {
        match self.bytes() {
            Cow::Borrowed(bytes) => String::from_utf8_lossy(bytes),
            Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
        }
    }

    pub fn is(self, word: &str) -> bool {
        match self
            .raw()
            .strip_prefix('"')
            .and_then(|rest| rest.strip_suffix('"'))
        {
            Some(content) if content.len() > word.len() && content.contains('\\') => {
                *self.bytes() == *word.as_bytes()
            }
            content => content == Some(word),
        }
    }

    /// The member of this name. Of several, the last counts.
    pub fn get(self, name: &str) -> Self {
        let found = self.members().filter(|(key, _)| key.is(name)).last();
        found.map_or(
            Self {
                index: None,
                ..self
            },
            |(_, value)| value,
        )
    }

    /// This value if it is set, or else the other.
    pub fn or(self, other: Self) -> Self {
        if self.is_set() { self } else { other }
    }

    pub fn items(self) -> impl Iterator<Item = Self> + use<'d, 'a> {
        self.inside(self.is_array())
    }

    pub fn members(self) -> impl Iterator<Item = (Self, Self)> + use<'d, 'a> {
        let mut inside = self.inside(self.is_object());
        std::iter::from_fn(move || Some((inside.next()?, inside.next()?)))
    }

    fn inside(self, wanted: bool) -> impl Iterator<Item = Self> + use<'d, 'a> {
        let values = &self.document.values;
        let mut rest = self
            .index
            .filter(|_| wanted)
            .map_or(0..0, |index| index + 1..values[index].after as usize);
        std::iter::from_fn(move || {
            let index = rest.next()?;
            rest.start = values[index].after as usize;
            Some(Self {
                index: Some(index),
                ..self
            })
        })
    }
}

struct Content;

impl<'a> Visitor<'a> for Content {
    type Value = Cow<'a, [u8]>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_borrowed_bytes<E>(self, bytes: &'a [u8]) -> Result<Self::Value, E> {
        Ok(bytes.into())
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
        Ok(bytes.to_vec().into())
    }
}

/// `text` as a JSON string.
pub(crate) fn quoted(text: &str) -> String {
    serde_json::to_string(text).expect("any text is a JSON string")
}
