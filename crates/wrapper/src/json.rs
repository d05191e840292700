//! JSON read in place, so that whatever is not edited goes on as it came.
//!
//! Only the structure is read, and nothing is validated: clients accept bytes that are not UTF-8, `NaN` and any depth,
//! so a result that has them must be bounded too.

use std::borrow::Cow;
use std::sync::Arc;

/// The members on the way to a result's text. They are opened in the one pass over a message; others, when asked for.
const ENVELOPE: [&[u8]; 5] = [
    b"\"result\"",
    b"\"params\"",
    b"\"error\"",
    b"\"content\"",
    b"\"resource\"",
];

/// Batch, message, task, result, content, block, resource.
const ENVELOPE_DEPTH: usize = 7;

/// A value, or the absence of one: looking into what is absent or of another type finds nothing.
#[derive(Clone, Default)]
pub(crate) struct Json<'a> {
    /// With its quotes. Empty unless this is a member.
    name: &'a [u8],
    raw: &'a [u8],
    inside: Option<Arc<[Json<'a>]>>,
}

impl<'a> Json<'a> {
    /// Absent unless `bytes` is one whole value.
    pub fn parse(bytes: &'a [u8]) -> Self {
        let bytes = bytes
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(bytes)
            .trim_ascii();
        Self::first(bytes, ENVELOPE_DEPTH)
            .filter(|value| value.raw.len() == bytes.len())
            .unwrap_or_default()
    }

    /// The value that starts `bytes`, opened to at most `depth` levels.
    fn first(bytes: &'a [u8], depth: usize) -> Option<Self> {
        let (Some(&opening @ (b'{' | b'[')), 1..) = (bytes.first(), depth) else {
            return Some(Self {
                raw: &bytes[..length(bytes)?],
                ..Self::default()
            });
        };
        let (mut inside, mut rest) = (Vec::new(), bytes[1..].trim_ascii_start());
        while !matches!(rest.first()?, b'}' | b']') {
            let mut name = &rest[..0];
            if opening == b'{' {
                name = &rest[..length(rest)?];
                rest = rest[name.len()..]
                    .trim_ascii_start()
                    .strip_prefix(b":")?
                    .trim_ascii_start();
            }
            let value = Self::first(
                rest,
                if name.is_empty() || ENVELOPE.contains(&name) {
                    depth - 1
                } else {
                    0
                },
            )?;
            rest = rest[value.raw.len()..].trim_ascii_start();
            rest = rest.strip_prefix(b",").unwrap_or(rest).trim_ascii_start();
            inside.push(Self { name, ..value });
        }
        Some(Self {
            name: &[],
            raw: &bytes[..=bytes.len() - rest.len()],
            inside: Some(inside.into()),
        })
    }

    pub fn raw(&self) -> &'a [u8] {
        self.raw
    }

    pub fn exists(&self) -> bool {
        !self.raw.is_empty()
    }

    /// Present, and not `null`.
    pub fn is_set(&self) -> bool {
        self.exists() && self.raw != b"null"
    }

    pub fn is_string(&self) -> bool {
        self.raw.starts_with(b"\"")
    }

    pub fn is_array(&self) -> bool {
        self.raw.starts_with(b"[")
    }

    pub fn is_object(&self) -> bool {
        self.raw.starts_with(b"{")
    }

    /// A string's content, where a lone surrogate takes three bytes. Empty for any other value.
    pub fn bytes(&self) -> Cow<'a, [u8]> {
        unquote(self.raw)
    }

    /// [`Self::bytes`], for a name.
    pub fn word(&self) -> String {
        String::from_utf8_lossy(&self.bytes()).into_owned()
    }

    pub fn is(&self, word: &str) -> bool {
        *self.bytes() == *word.as_bytes()
    }

    pub fn name(&self) -> Cow<'a, [u8]> {
        unquote(self.name)
    }

    /// An object's members, or an array's items.
    pub fn inside(&self) -> Arc<[Self]> {
        self.inside
            .clone()
            .or_else(|| Self::first(self.raw, 1)?.inside)
            .unwrap_or_default()
    }

    /// The member of this name. Of several, the last counts.
    pub fn get(&self, name: &str) -> Self {
        let members = if self.is_object() {
            self.inside()
        } else {
            return Self::default();
        };
        members
            .iter()
            .rfind(|member| *member.name() == *name.as_bytes())
            .cloned()
            .unwrap_or_default()
    }

    /// This object with some members set, or with `None` removed. New ones come last.
    pub fn with(&self, changes: &[(&str, Option<&[u8]>)]) -> Vec<u8> {
        let members = if self.is_object() {
            self.inside()
        } else {
            Arc::default()
        };
        let old = members.iter().filter_map(|member| {
            let change = changes
                .iter()
                .find(|(name, _)| *member.name() == *name.as_bytes());
            Some(
                [
                    member.name,
                    b":",
                    change.map_or(Some(member.raw), |&(_, value)| value)?,
                ]
                .concat(),
            )
        });
        let new = changes.iter().filter(|(name, _)| !self.get(name).exists());
        let new = new.filter_map(|&(name, value)| Some([&quoted(name)[..], b":", value?].concat()));
        [
            b"{",
            &old.chain(new).collect::<Vec<_>>().join(&b',')[..],
            b"}",
        ]
        .concat()
    }

    /// `whole`, of which this value is a part, with `new` in its place.
    pub fn replaced_in(&self, whole: &[u8], new: &[u8]) -> Vec<u8> {
        let start = self.raw.as_ptr().addr() - whole.as_ptr().addr();
        [&whole[..start], new, &whole[start + self.raw.len()..]].concat()
    }
}

pub(crate) fn array<'a>(items: impl IntoIterator<Item = Cow<'a, [u8]>>) -> Vec<u8> {
    [
        b"[",
        &items.into_iter().collect::<Vec<_>>().join(&b',')[..],
        b"]",
    ]
    .concat()
}

pub(crate) fn quoted(text: &str) -> Vec<u8> {
    serde_json::to_vec(text).expect("any text is a JSON string")
}

/// The length of the value that starts `bytes`, if it ends there. It is never zero.
fn length(bytes: &[u8]) -> Option<usize> {
    if !matches!(bytes.first()?, b'"' | b'{' | b'[') {
        return Some(
            bytes
                .iter()
                .take_while(|byte| !b",:]} \t\r\n".contains(byte))
                .count(),
        )
        .filter(|&len| len > 0);
    }
    let (mut at, mut depth) = (0, 0_usize);
    loop {
        match bytes.get(at)? {
            b'"' => at += 1 + string_end(&bytes[at + 1..])?,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
        if depth == 0 {
            return Some(at);
        }
    }
}

/// Where the string ends whose content starts `bytes`.
fn string_end(bytes: &[u8]) -> Option<usize> {
    memchr::memchr_iter(b'"', bytes).find(|&at| !ends_in_escape(&bytes[..at]))
}

/// Whether the byte after these is escaped.
pub(crate) fn ends_in_escape(bytes: &[u8]) -> bool {
    bytes
        .iter()
        .rev()
        .take_while(|&&byte| byte == b'\\')
        .count()
        % 2
        == 1
}

fn unquote(string: &[u8]) -> Cow<'_, [u8]> {
    let [b'"', content @ .., b'"'] = string else {
        return Cow::default();
    };
    let (mut text, mut done) = (Vec::new(), 0);
    for at in memchr::memchr_iter(b'\\', content) {
        if at >= done {
            text.reserve(content.len() - done);
            text.extend_from_slice(&content[done..at]);
            done = at + unescape(&content[at..], &mut text);
        }
    }
    if done == 0 {
        return content.into();
    }
    text.extend_from_slice(&content[done..]);
    text.into()
}

/// Appends what the escape at the start of `bytes` stands for, and returns its length. A wrong one stands for itself.
fn unescape(bytes: &[u8], text: &mut Vec<u8>) -> usize {
    let byte = match bytes.get(1) {
        Some(b'n') => b'\n',
        Some(b't') => b'\t',
        Some(b'r') => b'\r',
        Some(b'b') => 0x08,
        Some(b'f') => 0x0c,
        Some(&byte @ (b'"' | b'\\' | b'/')) => byte,
        _ => {
            let Some(unit) = code_unit(bytes) else {
                text.push(b'\\');
                return 1;
            };
            let units = std::iter::once(unit)
                .chain(std::iter::once_with(|| code_unit(&bytes[6..])).flatten());
            let Some(Ok(letter)) = char::decode_utf16(units).next() else {
                text.extend([
                    0xed,
                    0x80 | (unit >> 6) as u8 & 0x3f,
                    0x80 | unit as u8 & 0x3f,
                ]);
                return 6;
            };
            text.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
            return 6 * letter.len_utf16();
        }
    };
    text.push(byte);
    2
}

fn code_unit(bytes: &[u8]) -> Option<u16> {
    let digits = bytes.strip_prefix(b"\\u")?.get(..4)?;
    digits.iter().try_fold(0, |unit, &digit| {
        Some(unit << 4 | char::from(digit).to_digit(16)? as u16)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random(random: &mut fastrand::Rng, pieces: &[&str]) -> String {
        (0..random.usize(..12))
            .map(|_| pieces[random.usize(..pieces.len())])
            .collect()
    }

    #[test]
    fn strings_decode_as_they_do_in_serde() {
        let pieces = [
            "a",
            "é",
            "u",
            r"\\",
            r#"\""#,
            r"\n",
            r"\/",
            r"\b",
            r"\u00e9",
            r"\u0000",
            r"\ud83d\uDE00",
            "}",
        ];
        let mut seeded = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let string = format!("\"{}\"", random(&mut seeded, &pieces));
            let message = format!(r#"{{"result": {{"a": [{string}], "text": {string}}}}}"#);
            let text = Json::parse(message.as_bytes())
                .get("result")
                .get("text")
                .word();
            assert_eq!(text, serde_json::from_str::<String>(&string).unwrap());
        }
        assert_eq!(
            *Json::parse(br#""\ud83d\u0041\x""#).bytes(),
            *b"\xed\xa0\xbdA\\x"
        );
    }

    #[test]
    fn whatever_is_valid_is_read_and_nothing_panics() {
        let pieces = [
            "{",
            "}",
            "[",
            "]",
            "\"result\":",
            "\"",
            "\\",
            ",",
            ":",
            "1",
            " ",
            "\"a\"",
        ];
        let mut seeded = fastrand::Rng::with_seed(2);
        for _ in 0..50_000 {
            let text = random(&mut seeded, &pieces);
            let json = Json::parse(text.as_bytes());
            let edited = json.with(&[("result", None)]);
            if let Ok(value) = serde_json::from_str::<serde_json::Value>(&text) {
                assert_eq!(json.raw(), text.trim().as_bytes());
                assert_eq!(json.get("result").exists(), value.get("result").is_some());
                assert!(
                    serde_json::from_slice::<serde_json::Value>(&edited)
                        .unwrap()
                        .get("result")
                        .is_none()
                );
            }
        }
    }
}
