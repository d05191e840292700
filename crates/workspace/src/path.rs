//! Paths inside a mount, and how they are written in text.

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fmt::{self, Write};
use std::ops::Deref;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use unicode_normalization::UnicodeNormalization;

/// Every common Unix file system takes a name of this length.
const MAX_NAME_BYTES: usize = 255;

/// Linux takes a path of this length.
const MAX_PATH_BYTES: usize = 4095;

/// The length of an escape such as `\x0a`.
const ESCAPE_BYTES: usize = 4;

/// The reason for refusing a path that leads out of its mount.
pub(crate) const LEAVES_MOUNT: &str = "it leads out of its mount";

/// A path relative to a mount: names joined by `/`. The empty path is the mount itself.
///
/// No name is empty, `.` or `..`, so only a symlink could lead the path out of its mount.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RelPath(Vec<u8>);

impl RelPath {
    /// Reads what [`fmt::Display`] wrote, or what a person typed. The error is the reason for
    /// refusing the path.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let bytes = unescape_if(text.as_bytes(), |_| true);
        if bytes.len() > MAX_PATH_BYTES {
            return Err("a path has at most 4,095 bytes");
        }
        let mut path = Self::default();
        for name in bytes.split(|&byte| byte == b'/') {
            path = match name {
                b"" | b"." => path,
                b".." => path.parent().ok_or(LEAVES_MOUNT)?,
                _ if name.contains(&0) => return Err("a name cannot hold a NUL"),
                _ if name.len() > MAX_NAME_BYTES => return Err("a name has at most 255 bytes"),
                _ => path.join(name),
            };
        }
        Ok(path)
    }

    /// Wraps bytes that are known to be a valid path, such as those from the ledger.
    pub fn from_bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Self(bytes.into())
    }

    /// Wraps the keys of a map that comes from the ledger.
    pub fn wrap_keys<T>(map: BTreeMap<Vec<u8>, T>) -> BTreeMap<Self, T> {
        map.into_iter()
            .map(|(path, value)| (Self(path), value))
            .collect()
    }

    /// The path from `directory` down to `inner`, or `None` if `inner` lies outside `directory`.
    pub fn between(directory: &Path, inner: &Path) -> Option<Self> {
        let rest = inner.strip_prefix(directory).ok()?;
        Some(Self::from_bytes(rest.as_os_str().as_bytes()))
    }

    pub fn join(&self, name: &[u8]) -> Self {
        if self.0.is_empty() {
            return Self::from_bytes(name);
        }
        Self([&self.0[..], b"/", name].concat())
    }

    /// The directory that contains this path. The mount itself has none.
    pub fn parent(&self) -> Option<Self> {
        if self.0.is_empty() {
            return None;
        }
        let last_slash = memchr::memrchr(b'/', &self.0).unwrap_or(0);
        Some(Self::from_bytes(&self.0[..last_slash]))
    }

    /// The directory in which [`Self::name`] is found. For the mount itself, that is the mount.
    pub fn directory(&self) -> Self {
        self.parent().unwrap_or_default()
    }

    /// The directories from the parent up to the mount itself.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(self.parent(), Self::parent)
    }

    pub fn names(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.0
            .split(|&byte| byte == b'/')
            .filter(|name| !name.is_empty())
    }

    /// The last name, or `.` for the mount itself.
    pub fn name(&self) -> &[u8] {
        self.names().next_back().unwrap_or(b".")
    }

    /// Whether `path` is this path or lies below it.
    pub fn covers(&self, path: &[u8]) -> bool {
        if self.0.is_empty() {
            return true;
        }
        matches!(path.strip_prefix(&self.0[..]), Some([] | [b'/', ..]))
    }

    /// Whether one of `paths` covers this path.
    pub fn is_within(&self, paths: &BTreeSet<&Self>) -> bool {
        if paths.is_empty() {
            return false;
        }
        paths.contains(self) || self.ancestors().any(|ancestor| paths.contains(&ancestor))
    }

    /// A form that is the same for all paths which some disk takes for this one.
    pub fn folded(&self) -> Self {
        Self(fold(&self.0))
    }

    /// Whether one of the names is `.git`, in any letter case, since some file systems ignore case.
    pub fn is_in_git(&self) -> bool {
        self.names().any(|name| name.eq_ignore_ascii_case(b".git"))
    }
}

/// Removes the differences of letter case and of Unicode normalization, as macOS and Windows do.
pub(crate) fn fold(name: &[u8]) -> Vec<u8> {
    let mut folded = Vec::with_capacity(name.len());
    for chunk in name.utf8_chunks() {
        let upper = chunk.valid().nfd().flat_map(char::to_uppercase);
        let lower: String = upper.flat_map(char::to_lowercase).collect();
        folded.extend(lower.as_bytes());
        folded.extend(chunk.invalid());
    }
    folded
}

pub(crate) fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

impl Deref for RelPath {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Borrow<[u8]> for RelPath {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

/// Control characters and bytes that are not UTF-8 are written as `\xNN`. So is a backslash that
/// would be read as the start of such an escape. A name therefore never breaks a line, and parsing
/// the text gives the same path again.
impl fmt::Display for RelPath {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        for chunk in self.0.utf8_chunks() {
            let valid = chunk.valid();
            for (offset, character) in valid.char_indices() {
                let looks_like_escape = escaped_byte(&valid.as_bytes()[offset..]).is_some();
                if character.is_ascii_control() || looks_like_escape {
                    write!(formatter, "\\x{:02x}", u32::from(character))?;
                } else {
                    formatter.write_char(character)?;
                }
            }
            for byte in chunk.invalid() {
                write!(formatter, "\\x{byte:02x}")?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for RelPath {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

/// The byte that an escape at the start of `text` stands for. The only printable ASCII character
/// that has an escape is the backslash, so no escape can hide a `.` or a `/`.
pub(crate) fn escaped_byte(text: &[u8]) -> Option<u8> {
    let [b'\\', b'x', high, low, ..] = *text else {
        return None;
    };
    let high = char::from(high).to_digit(16)?;
    let low = char::from(low).to_digit(16)?;
    let byte = (high * 16 + low) as u8;

    let is_printable = (b' '..=b'~').contains(&byte);
    if is_printable && byte != b'\\' {
        return None;
    }
    Some(byte)
}

/// Replaces the escape of each byte that `is_escaped` selects.
pub(crate) fn unescape_if(mut text: &[u8], is_escaped: impl Fn(u8) -> bool) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    while let Some(&first) = text.first() {
        if let Some(byte) = escaped_byte(text)
            && is_escaped(byte)
        {
            bytes.push(byte);
            text = &text[ESCAPE_BYTES..];
        } else {
            bytes.push(first);
            text = &text[1..];
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_parsed_path_cannot_leave_the_mount() {
        assert_eq!(RelPath::parse("./a//b/../c/").unwrap().to_string(), "a/c");
        assert_eq!(RelPath::parse("a/../..").unwrap_err(), LEAVES_MOUNT);
        assert_eq!(&*RelPath::parse(r"\x2e\x2e").unwrap(), br"\x2e\x2e");
        assert!(RelPath::parse(r"a\x00").is_err());
    }

    /// Names made of the bytes of escapes, a line end, and both valid and invalid UTF-8.
    fn awkward_names() -> impl Strategy<Value = Vec<u8>> {
        let bytes = prop::sample::select(&b"\\\\xx5cf0\n\xff\xc3\xa9"[..]);
        prop::collection::vec(bytes, 1..12)
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(5),
            ..Default::default()
        })]
        #[test]
        fn every_name_leads_back_to_itself(name in awkward_names()) {
            let path = RelPath::from_bytes(name);
            prop_assert!(!path.to_string().contains('\n'));
            prop_assert_eq!(RelPath::parse(&path.to_string()), Ok(path));
        }
    }
}
